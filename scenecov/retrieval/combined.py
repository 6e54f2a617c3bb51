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
            fold = (members.cumsum(0) * members).sum(1) % _INNER_FOLDS
            for held in (fold == number for number in range(_INNER_FOLDS)):
                for place, scorer in enumerate(scorers):
                    scores[place, held] = deepcopy(scorer).fit(vectors[~held], categories[~held], count)(vectors[held])
            standard = scores / scores.std(1, keepdim=True).clamp(min=1e-9)
            orders = [standard[0].lerp(standard[1], share).argsort(0, descending=True) for share in _MIXES]
            quality = torch.stack([average_precision(members.gather(0, order).T) for order in orders])
            mix = scores.new_tensor(_MIXES)[quality.argmax(0)]
        self.weights = torch.stack([1 - mix, mix]) / scores.std(1).clamp(min=1e-9)
        self.bias = -(self.weights * scores.mean(1)).sum(0)
        return self

    def forward(self, vectors: Tensor) -> Tensor:
        self.require_fitted()
        return self.weights[0] * self.first(vectors) + self.weights[1] * self.second(vectors) + self.bias
