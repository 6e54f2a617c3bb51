"""Vogel and Schiele's k-nearest-neighbour region classifier."""

from typing import Self

import torch
from torch import Tensor

from scenecov.concepts.regions import as_map, as_regions, pure_regions
from scenecov.data.labels import RegionLabels
from scenecov.errors import require_positive
from scenecov.fitted import Fitted
from scenecov.ops import knn


class KNNClassifier(Fitted):
    """The ``k`` nearest pure training regions vote. Logits are log votes; the nearest voter breaks a tie."""

    regions: Tensor
    concepts: Tensor
    photos: Tensor

    def __init__(self, num_concepts: int, k: int = 30) -> None:
        super().__init__("regions", "concepts", "photos")
        require_positive(k=k)
        self.num_concepts, self.k = num_concepts, k

    def fit(self, features: Tensor, labels: RegionLabels) -> Self:
        self.regions, self.concepts, self.photos = pure_regions(features.detach(), labels)
        return self

    def forward(self, features: Tensor) -> Tensor:
        return self._vote(features, None)

    def training_logits(self, features: Tensor, photos: Tensor) -> Tensor:
        """Logits for training photos, given their places ``(B,)`` in ``fit``. A photo's own regions do not vote."""
        return self._vote(features, photos)

    def _vote(self, features: Tensor, photos: Tensor | None) -> Tensor:
        self.require_fitted()
        per_photo = features.shape[2] * features.shape[3]
        wanted = self.k if photos is None else self.k + per_photo
        _, near = knn(as_regions(features), self.regions.float(), min(wanted, len(self.regions)))
        votes = torch.ones_like(near, dtype=torch.bool)
        if photos is not None:
            votes = self.photos[near] != photos.to(near.device).repeat_interleave(per_photo)[:, None]
        rank = votes.cumsum(1)
        tie_breaker = 1e-3 * 0.5 ** rank.float()
        weights = (votes & (rank <= self.k)) * (1 + tie_breaker)
        counts = weights.new_zeros(near.shape[0], self.num_concepts).scatter_add_(1, self.concepts[near], weights)
        return as_map(counts.clamp(min=1e-9).log(), features)
