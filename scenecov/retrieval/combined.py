"""SVMs and prototypes together, as Vogel and Schiele suggest: each suits some categories better."""

from copy import deepcopy
from typing import Any, Self

import torch
from torch import Tensor, nn

from scenecov.fitted import Fitted
from scenecov.retrieval.metrics import average_precision

_MIXES = (0.0, 0.125, 0.25, 0.5, 0.75, 1.0)
_INNER_FOLDS = 3


class Combined(Fitted):
    """For each category, a mix of two scorers' standardised scores.

    The share of ``second`` is the one with the best average precision in a cross-validation within the training photos.
    """

    weights: Tensor  # (2, categories)
    bias: Tensor

    def __init__(self, first: nn.Module, second: nn.Module) -> None:
        super().__init__("weights", "bias")
        self.first: Any = first
        self.second: Any = second

    def fit(self, vectors: Tensor, categories: Tensor, count: int) -> Self:
        scorers = self.first.fit(vectors, categories, count), self.second.fit(vectors, categories, count)
        scores = torch.stack([scorer(vectors) for scorer in scorers])
        mix = scores.new_zeros(count)
        members = categories[:, None] == torch.arange(count, device=categories.device)
        if members.sum(0).min() >= _INNER_FOLDS:
            number_in_category = (members.cumsum(0) * members).sum(1)
            for fold in range(_INNER_FOLDS):
                held = number_in_category % _INNER_FOLDS == fold
                for place, scorer in enumerate(scorers):
                    without_held = deepcopy(scorer).fit(vectors[~held], categories[~held], count)
                    scores[place, held] = without_held(vectors[held])
            mix = _best_mix(scores, members)
        self.weights = torch.stack([1 - mix, mix]) / scores.std(1).clamp(min=1e-9)
        self.bias = -(self.weights * scores.mean(1)).sum(0)
        return self

    def forward(self, vectors: Tensor) -> Tensor:
        self.require_fitted()
        return self.weights[0] * self.first(vectors) + self.weights[1] * self.second(vectors) + self.bias


def _best_mix(scores: Tensor, members: Tensor) -> Tensor:
    """For ``(2, N, categories)`` scores, each category's share of the second that ranks its members best."""
    first, second = scores / scores.std(1, keepdim=True).clamp(min=1e-9)
    quality = []
    for share in _MIXES:
        order = first.lerp(second, share).argsort(0, descending=True)
        quality.append(average_precision(members.gather(0, order).T))
    return scores.new_tensor(_MIXES)[torch.stack(quality).argmax(0)]
