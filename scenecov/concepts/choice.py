"""The last step of a model whose concepts are the user's own choice of words."""

from collections.abc import Collection, Sequence

import torch
from torch import Tensor

from scenecov.errors import InputError
from scenecov.fitted import Fitted
from scenecov.words.phrases import plural

REST = "other"
_MOST, _LONGEST = 1000, 200  # words, and characters in one


class Choice(Fitted):
    """The shares of ``chosen``, and then the rest. Each is one of the ``known`` concepts, or else a free word.

    No word takes from another, so where two name one thing, a region's shares add up to more than 1.
    """

    word_vectors: Tensor  # of the free words

    def __init__(self, known: Sequence[str], chosen: Sequence[str]) -> None:
        super().__init__("word_vectors")
        self.known, self.chosen = list(known), _distinct(chosen)
        places = [_place_among(self.known, name) for name in self.chosen]
        self.free = [name for name, place in zip(self.chosen, places, strict=True) if place is None]
        self._channels = [
            len(known) + self.free.index(name) if place is None else place
            for name, place in zip(self.chosen, places, strict=True)
        ]

    def forward(self, known_shares: Tensor, free_shares: Tensor | None) -> Tensor:
        shares = known_shares if free_shares is None else torch.cat([known_shares, free_shares], 1)
        chosen = shares[:, self._channels]
        return torch.cat([chosen, (1 - chosen.sum(1, keepdim=True)).clamp(min=0)], 1)


def _distinct(names: Sequence[str]) -> list[str]:
    """Each once, less "other", which always comes last."""
    if not isinstance(names, Collection) or isinstance(names, str) or not all(isinstance(name, str) for name in names):
        raise InputError(f'Concepts are a list of words, such as ["dog", "beach umbrella"], not {names!r}.')
    spellings: dict[str, str] = {}
    for name in names:
        if not any(sign.isalnum() or not sign.isascii() for sign in name) or len(name) > _LONGEST:
            raise InputError(f"{name[:40]!r} cannot be a concept: it needs a word, and at most {_LONGEST} characters.")
        spellings.setdefault(" ".join(name.lower().split()), " ".join(name.split()))
    spellings.pop(REST, None)
    if not 0 < len(spellings) <= _MOST:
        raise InputError(f'Name from 1 to {_MOST:,} concepts, besides "{REST}".')
    return list(spellings.values())


def _place_among(concepts: Sequence[str], name: str) -> int | None:
    """Whatever its letter case, in the singular or the plural."""
    spoken, names = name.lower(), [concept.lower() for concept in concepts]
    if spoken in names:
        return names.index(spoken)
    return next(
        (place for place, known in enumerate(names) if plural(known) == spoken or known == plural(spoken)), None
    )
