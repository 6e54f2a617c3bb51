"""The words that stand for each concept, in a classifier that is made of words."""

from collections.abc import Mapping, Sequence

from scenecov.data.labels import is_unlabelled
from scenecov.errors import InputError, choices

Synonyms = Mapping[str, str | Sequence[str] | None]

# What the first paper's concepts cover, beyond their names.
USUAL_SYNONYMS = {
    "water": ["sea", "river"],
    "foliage": ["trees"],
    "rocks": ["mountain"],
    "trunks": ["tree trunks"],
}
# Nothing looks like the word "other", so that concept stands for whichever of these no other concept has.
ANYTHING = (
    "person animal bird car bus bicycle boat aeroplane train furniture food machine sign pole fence wall floor "
    "building road sky water grass trees flowers field rocks mountain sand snow"
).split()
_CATCH_ALLS = ("other", "others", "rest", "misc")


def concept_words(concepts: Sequence[str], synonyms: Synonyms | None = None, usual: bool = True) -> list[list[str]]:
    """Each concept's name, and its ``synonyms`` or else its ``usual`` ones. No word stands for two concepts.

    >>> concept_words(["water", "River", "palm_tree"], {"palm_tree": ["palm"]})
    [['water', 'sea'], ['river'], ['palm tree', 'palm']]
    """
    names = [_spoken(concept) for concept in concepts]
    given = _checked_synonyms(synonyms, names)
    words = {name: given.get(name, []) if _is_catch_all(name) else [name, *given.get(name, [])] for name in names}
    if len(words) < len(names) or not names or not all(names):
        raise InputError(f"The concepts must be one or more different words; got {list(concepts)}.")
    _refuse_shared(words)

    for name in names:
        if usual and name not in given:
            words[name] += _untaken(USUAL_SYNONYMS.get(name, []), words)
    for name in names:
        if not words[name]:
            words[name] = _untaken(ANYTHING, words) or [name]
    return list(words.values())


def _spoken(name: object) -> str:
    return " ".join(str(name).lower().replace("_", " ").replace("-", " ").split())


def _is_catch_all(name: str) -> bool:
    return name in _CATCH_ALLS or is_unlabelled(name)


def _checked_synonyms(synonyms: Synonyms | None, names: list[str]) -> dict[str, list[str]]:
    if not isinstance(synonyms, Mapping | None):
        raise InputError(f"synonyms gives words for concepts, as in {{rocks:[cliff,stones]}}; got {synonyms!r}.")
    given = {}
    for concept, listed in (synonyms or {}).items():
        name = _spoken(concept)
        if name not in names:
            raise InputError(f"synonyms names {concept!r}, which is not a concept. {choices(name, names)}")
        words = [listed] if isinstance(listed, str) else listed or []
        if not isinstance(words, Sequence) or not all(isinstance(word, str) and _spoken(word) for word in words):
            raise InputError(f"The synonyms of {concept} must be a list of words; got {listed!r}.")
        given[name] = [_spoken(word) for word in words]
    return given


def _refuse_shared(words: dict[str, list[str]]) -> None:
    owners: dict[str, str] = {}
    for name, its_words in words.items():
        for word in its_words:
            if owners.setdefault(word, name) != name:
                raise InputError(f"The word {word!r} cannot stand for both {owners[word]} and {name}.")


def _untaken(candidates: Sequence[str], words: dict[str, list[str]]) -> list[str]:
    """The candidates that no concept has yet, in the singular or the plural."""
    taken = {word.removesuffix("s") for its_words in words.values() for word in its_words}
    return [word for word in candidates if word.removesuffix("s") not in taken]
