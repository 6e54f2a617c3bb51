"""The page and its server: a thin layer on :class:`scenecov.Library`."""
