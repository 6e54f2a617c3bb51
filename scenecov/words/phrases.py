"""From a phrase to its vector: a shipped one if it is common, and else the text tower's."""

from collections.abc import Sequence

import numpy as np

from scenecov.recent import with_newest
from scenecov.words.stored import Floats

_OTHER_FORMS = {
    "person": "people, human, humans, somebody, someone",
    "man": "men",
    "woman": "women",
    "child": "children",
    "leaf": "leaves",
    "wolf": "wolves",
    "shelf": "shelves",
    "knife": "knives",
    "foot": "feet",
    "goose": "geese",
    "mouse": "mice",
    "cactus": "cacti",
    "autumn": "fall",
    "waterfall": "falls",
}
_REMEMBERED = 1024  # phrases that are not common


def plural(phrase: str) -> str:
    """By the regular rules.

    >>> [plural(word) for word in ("dog", "beach", "city", "donkey")]
    ['dogs', 'beaches', 'cities', 'donkeys']
    """
    if phrase.endswith(("s", "x", "ch", "sh")):
        return f"{phrase}es"
    if phrase.endswith("y") and phrase[-2:-1] not in "aeiou":
        return f"{phrase[:-1]}ies"
    return f"{phrase}s"


class Vocabulary:
    """``vectors`` has a row for each of the common ``phrases``. A plural has the vector of its singular."""

    def __init__(self, phrases: Sequence[str], vectors: Floats) -> None:
        rows = {phrase: row for row, phrase in enumerate(phrases)}
        plurals = {plural(phrase): row for phrase, row in rows.items()}
        others = {form: rows[word] for word in rows.keys() & _OTHER_FORMS for form in _OTHER_FORMS[word].split(", ")}
        self.phrases, self.rows, self._vectors = list(phrases), plurals | others | rows, vectors
        self._encoded: dict[str, Floats] = {}

    def vectors(self, phrases: Sequence[str]) -> Floats:
        """``(len(phrases), 768)``. The text tower is loaded only for a phrase that is not common."""
        encoded = self._encoded
        if new := [phrase for phrase in dict.fromkeys(phrases) if phrase not in self.rows and phrase not in encoded]:
            from scenecov.words.text_tower import text_tower

            fresh = dict(zip(new, text_tower()(new), strict=True))
            self._encoded = with_newest(encoded, fresh, _REMEMBERED)
            encoded = encoded | fresh
        found = [self._vectors[self.rows[phrase]] if phrase in self.rows else encoded[phrase] for phrase in phrases]
        return np.array(found, np.float32).reshape(len(phrases), self._vectors.shape[1])
