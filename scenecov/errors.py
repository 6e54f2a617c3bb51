"""The error that means "fix what you passed"."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """A file, setting or tensor that scenecov cannot use. Entry points print it without a traceback."""


def choices(wrong: str, known: Iterable[str]) -> str:
    """A sentence that offers the names closest to ``wrong``, or all of them when none is close."""
    names = list(known)
    close = difflib.get_close_matches(wrong, names, n=3)
    return f"Did you mean {' or '.join(close)}?" if close else f"Choose from: {', '.join(names)}."


def listing(names: Iterable[object], most: int = 8) -> str:
    """The first few of ``names``, and how many more there are."""
    shown = [str(name) for name in names]
    more = f" and {len(shown) - most} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more


def require_positive(**values: int) -> None:
    """Refuse any of ``values`` that is not a whole number of at least 1."""
    for name, value in values.items():
        if isinstance(value, bool) or not hasattr(value, "__index__") or value < 1:
            raise InputError(f"{name} must be a whole number of at least 1, got {value!r}.")
