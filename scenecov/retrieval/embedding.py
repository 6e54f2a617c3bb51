"""The vector that a photo is searched by. Each module maps a photo's COV and its mean region features to one."""

from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from scenecov.fitted import Fitted
from scenecov.ops.products import products, signed_root


class UnitCOV(nn.Module):
    """The COV at unit length, as Alqasrawi compares all vectors."""

    def forward(self, cov: Tensor, appearance: Tensor) -> Tensor:
        return F.normalize(cov.float())


class MeanFeatures(nn.Module):
    """The mean region features at unit length: for an encoder, its mean patch embedding."""

    def forward(self, cov: Tensor | None, appearance: Tensor) -> Tensor:
        return F.normalize(appearance.float())


class JointEmbedding(Fitted):
    """The square root of the COV, joined with the ``dimensions`` principal components of the mean region features.

    Each part is centred on the training photos and scaled to unit length; ``appearance`` is the second part's share
    of the squared length. No category label is used. ``root`` takes the features' square roots, for histograms.
    """

    cov_mean: Tensor
    appearance_mean: Tensor
    components: Tensor

    def __init__(self, dimensions: int = 32, appearance: float = 0.5, root: bool = False) -> None:
        super().__init__("cov_mean", "appearance_mean", "components")
        self.dimensions, self.appearance, self.root = dimensions, appearance, root

    def _prepare(self, cov: Tensor, appearance: Tensor) -> tuple[Tensor, Tensor]:
        appearance = appearance.float()
        if self.root:
            appearance = signed_root(appearance)
        return (cov.float() + 1e-6).sqrt(), F.normalize(appearance)

    def fit(self, cov: Tensor, appearance: Tensor) -> Self:
        cov, appearance = self._prepare(cov, appearance)
        self.cov_mean, self.appearance_mean = cov.mean(0), appearance.mean(0)
        centred = (appearance - self.appearance_mean).cpu().double()
        _, directions = torch.linalg.eigh(centred.T @ centred)  # as columns, the weakest first
        strongest = directions.flip(1)[:, : self.dimensions]
        self.components = strongest.T.contiguous().to(cov)
        return self

    def forward(self, cov: Tensor, appearance: Tensor) -> Tensor:
        self.require_fitted()
        cov, appearance = self._prepare(cov, appearance)
        compact = products(appearance - self.appearance_mean, self.components.float())
        cov_part = F.normalize(cov - self.cov_mean) * (1 - self.appearance) ** 0.5
        appearance_part = F.normalize(compact) * self.appearance**0.5
        return torch.cat([cov_part, appearance_part], 1)
