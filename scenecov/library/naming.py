"""The names that a user may give to a concept or a category."""

import re
from collections.abc import Sequence

from scenecov.data.labels import UNLABELLED
from scenecov.errors import InputError
from scenecov.library.search.parser import Language
from scenecov.library.search.typed import forms, tokens

_LONGEST = 60
_OWNERS = ("my", "our")  # "our woods" takes nothing from "woods"


def known_spelling(name: str, names: Sequence[str]) -> str | None:
    """The one of ``names`` that a query could not tell from ``name``."""
    spoken = tokens(name)
    return next((known for known in names if spoken and spoken in forms(tokens(known) or ("",))), None)


def new_name(name: str, language: Language, taken: Sequence[str]) -> str:
    """``name`` as it is stored. A query must be able to find it, and must not mean something else by it already."""
    name, spoken = " ".join(name.split()), tokens(name)
    has_letter = any(re.search(r"[^\W\d]", word) for word in spoken)
    if not has_letter or not name.isprintable() or len(name) > _LONGEST or re.search("[/+]", name):
        raise InputError(
            f"{name[:80]!r} cannot be a name: it needs a letter, at most {_LONGEST} characters, and no / or +."
        )
    if spoken[0] not in _OWNERS or len(spoken) == 1:
        _refuse_a_known_meaning(name, language)
    if name.casefold() in UNLABELLED or known_spelling(name, taken):
        raise InputError(f"{name!r} already means something else in a query. Choose another name.")
    return name.casefold()


def _refuse_a_known_meaning(name: str, language: Language) -> None:
    if meaning := language.meaning_of(name):
        raise InputError(f"In a query, {name!r} is already {meaning}. Choose another name.")
