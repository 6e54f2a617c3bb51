"""Small caches that keep only their newest entries."""

from collections.abc import Mapping
from typing import TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")


def with_newest(known: Mapping[Key, Value], new: Mapping[Key, Value], most: int) -> dict[Key, Value]:
    """The last ``most`` of both. It is a new dict, so that threads may go on reading the old one.

    >>> with_newest({"a": 1, "b": 2}, {"a": 1, "c": 3}, most=2)
    {'a': 1, 'c': 3}
    """
    older = [(key, value) for key, value in known.items() if key not in new]
    return dict([*older, *new.items()][-most:])
