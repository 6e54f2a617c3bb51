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
    "sand": ["desert"],
}
# This word is a little like everything, so it wins the regions that no other word suits. "Rest" or "void" would not.
OTHER = "other"
_CATCH_ALLS = ("rest", "misc")


def concept_words(concepts: Sequence[str], synonyms: Synonyms | None = None, usual: bool = True) -> list[list[str]]:
    """Each concept's name, and its ``synonyms``, or else those of its ``usual`` ones that no concept has.

    >>> concept_words(["water", "Rivers", "palm_tree", "background"], {"palm_tree": ["palm"]})
    [['water', 'sea'], ['rivers'], ['palm tree', 'palm'], ['other']]
    """
    names = [_spoken(concept) for concept in concepts]
    if not names or not all(names) or len(set(names)) < len(names):
        raise InputError(f"The concepts must be one or more different words; got {list(concepts)}.")
    given = _checked_synonyms(synonyms, names)
    taken = {_singular(word) for name in names for word in [name, *given.get(name, [])]}

    words = []
    for name in names:
        is_catch_all = name in _CATCH_ALLS or is_unlabelled(name)
        first = OTHER if is_catch_all and OTHER not in taken else name
        taken.add(first)
        untaken = [word for word in USUAL_SYNONYMS.get(name, []) if usual and _singular(word) not in taken]
        words.append([first, *given.get(name, untaken)])
    return words


def _spoken(name: object) -> str:
    return " ".join(str(name).lower().replace("_", " ").replace("-", " ").split())


def _singular(word: str) -> str:
    return word.removesuffix("s")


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
