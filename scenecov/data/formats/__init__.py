"""The formats that labelled sets come in. Each gives a ``Dataset``."""
