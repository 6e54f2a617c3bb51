"""Category prototypes: the mean vector of each category's photos."""

from typing import Self

import torch
from torch import Tensor

from scenecov.errors import InputError, choices
from scenecov.fitted import Fitted
from scenecov.ops.products import full_precision

_DISTANCES = ("euclidean", "mahalanobis")


class Prototypes(Fitted):
    """Scores are minus the distance to each prototype.

    A COV's shares sum to 1, so its covariance Σ is singular. The Mahalanobis distance uses each category's
    ``(1 − shrinkage)·Σ + shrinkage·σ²·I``, where σ² is the mean variance of all the training vectors.
    """

    means: Tensor
    whitening: Tensor

    def __init__(self, distance: str = "euclidean", shrinkage: float = 0.1) -> None:
        super().__init__("means", "whitening")
        if distance not in _DISTANCES:
            raise InputError(f"{distance!r} is not a distance. {choices(distance, _DISTANCES)}")
        if not 0 < shrinkage <= 1:
            raise InputError(f"shrinkage must be above 0 and at most 1, got {shrinkage}.")
        self.distance, self.shrinkage = distance, shrinkage

    def fit(self, vectors: Tensor, categories: Tensor, count: int) -> Self:
        members = [vectors[categories == number].detach().float() for number in range(count)]
        if empty := [number for number, some in enumerate(members) if not len(some)]:
            raise InputError(f"Category {empty[0]} has no photo to fit on.")
        self.means = torch.stack([some.mean(0) for some in members])
        if self.distance == "mahalanobis":
            identity = torch.eye(vectors.shape[1], dtype=torch.float64)
            sphere = identity * (float(vectors.var(0, correction=0).mean()) + 1e-12)
            spreads = torch.stack([some.cpu().double().T.cov(correction=0).view_as(identity) for some in members])
            lower = torch.linalg.cholesky(spreads.lerp(sphere, self.shrinkage))
            self.whitening = torch.linalg.solve_triangular(lower, identity, upper=False).to(self.means).contiguous()
        return self

    def forward(self, vectors: Tensor) -> Tensor:
        self.require_fitted()
        offsets = vectors.float() - self.means.float()[:, None]
        if self.distance == "mahalanobis":
            with full_precision(vectors):
                offsets = offsets @ self.whitening.float().mT
        return -offsets.norm(dim=2).T
