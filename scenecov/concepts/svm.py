"""An RBF support vector machine for hundreds of thousands of regions."""

from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor

from scenecov.concepts.regions import as_map, as_regions, pure_regions
from scenecov.data.labels import RegionLabels
from scenecov.errors import InputError, require_positive
from scenecov.fitted import Fitted
from scenecov.ops.products import full_precision, products, rbf_kernel

_ROWS = 4096  # regions in a block of the kernel matrix
_ACTIVE = 0.1  # about the share of margins that lie on the hinge's rounded corner
_HELD_BYTES = 2**31  # blocks beyond this much are computed again when needed


class SVMClassifier(Fitted):
    """A multi-class SVM (Weston and Watkins) with the kernel ``exp(−γ‖x − y‖²)``, fitted on pure regions.

    Its support vectors are at most ``landmarks`` training regions (Nyström's method), so fitting takes time in
    proportion to the regions. Logits are margins.
    """

    support: Tensor
    weights: Tensor
    bias: Tensor

    def __init__(
        self,
        num_concepts: int,
        C: float = 8.0,
        gamma: float = 0.5,
        landmarks: int = 1024,
        iterations: int = 30,
        seed: int = 0,
    ) -> None:
        super().__init__("support", "weights", "bias")
        require_positive(landmarks=landmarks, iterations=iterations)
        if not (C > 0 and gamma > 0):
            raise InputError(f"C and gamma must be above 0; got {C} and {gamma}.")
        self.num_concepts, self.C, self.gamma = num_concepts, C, gamma
        self.landmarks, self.iterations, self.seed = landmarks, iterations, seed

    def fit(self, features: Tensor, labels: RegionLabels) -> Self:
        regions, concepts, _ = pure_regions(features.detach(), labels)
        return self.fit_regions(regions, concepts)

    @torch.no_grad()
    def fit_regions(self, regions: Tensor, concepts: Tensor) -> Self:
        """Fit on ``(n, D)`` regions and their ``(n,)`` concept numbers."""
        generator = torch.Generator().manual_seed(self.seed)
        order = torch.randperm(len(regions), generator=generator).to(regions.device)
        regions, concepts = regions[order].float(), concepts[order]
        self.support = regions[: self.landmarks].clone()
        with full_precision(regions):
            self.weights, self.bias = self._solve(regions.split(_ROWS), concepts.split(_ROWS))
        self.bias[torch.bincount(concepts, minlength=self.num_concepts) == 0] = -1e4  # never seen, so never given
        return self

    def _solve(self, regions: tuple[Tensor, ...], concepts: tuple[Tensor, ...]) -> tuple[Tensor, Tensor]:
        """Minimise ``½‖w‖² + C·Σ hinge`` in the primal, by L-BFGS in coordinates that make the problem round."""
        size, count = len(self.support), sum(map(len, regions))
        held = [
            rbf_kernel(block, self.support, self.gamma) for block in regions[: _HELD_BYTES // (4 * _ROWS * size) + 1]
        ]
        mean = held[0].mean(0)  # the bias absorbs it; without it, float32 sums lose the small directions
        held = [block.sub_(mean) for block in held]
        gram = rbf_kernel(self.support, self.support, self.gamma)
        seen = torch.cat(held[:2]).T.contiguous()
        curvature = (gram + products(seen, seen) * (self.C * _ACTIVE * count / seen.shape[1])).cpu().double()
        whiten = _whitening(curvature).to(gram)
        bias_scale = (self.C * _ACTIVE * count) ** -0.5
        point = gram.new_zeros(self.num_concepts, size + 1)

        def objective() -> Tensor:
            weights, bias = point[:, :-1] @ whiten, point[:, -1] * bias_scale
            slope, bias_slope = weights @ gram, torch.zeros_like(bias)
            loss = (slope * weights).sum() / 2
            for number, truth in enumerate(concepts):
                block = (
                    held[number]
                    if number < len(held)
                    else rbf_kernel(regions[number], self.support, self.gamma).sub_(mean)
                )
                hinge, pull = _hinge(F.linear(block, weights, bias), truth)
                loss += self.C * hinge
                slope.addmm_(pull.T, block, alpha=self.C)
                bias_slope += self.C * pull.sum(0)
            point.grad = torch.cat([slope @ whiten.T, bias_slope[:, None] * bias_scale], 1)
            return loss

        torch.optim.LBFGS([point], max_iter=self.iterations, history_size=20, line_search_fn="strong_wolfe").step(
            objective
        )
        weights = point[:, :-1] @ whiten
        return weights, point[:, -1] * bias_scale - weights @ mean

    def forward(self, features: Tensor) -> Tensor:
        self.require_fitted()
        support, weights, bias = self.support.float(), self.weights.float(), self.bias.float()
        margins = [
            products(rbf_kernel(block, support, self.gamma), weights, bias)
            for block in as_regions(features).split(_ROWS)
        ]
        return as_map(torch.cat(margins), features)


def _whitening(curvature: Tensor) -> Tensor:
    """The inverse of its Cholesky factor. With few features it is singular, and rounding then needs a larger ridge."""
    identity, ridge = torch.eye(len(curvature), dtype=curvature.dtype), 1e-5 * curvature.diagonal().mean() + 1e-3
    for _ in range(12):
        lower, failed = torch.linalg.cholesky_ex(curvature + ridge * identity)
        if not failed:
            return torch.linalg.solve_triangular(lower, identity, upper=False)
        ridge *= 10
    raise InputError("The SVM cannot be fitted: the features hold NaN, or values too large for its gamma.")


def _hinge(scores: Tensor, truth: Tensor) -> tuple[Tensor, Tensor]:
    """The hinge loss of each true concept against each other one, quadratic in the margin, and its gradient."""
    shortfall = (scores - scores.gather(1, truth[:, None]) + 1).clamp_(min=0).scatter_(1, truth[:, None], 0)
    pull = shortfall.clamp(max=1)
    loss = (pull * (shortfall - pull / 2)).sum()
    return loss, pull.scatter_(1, truth[:, None], -pull.sum(1, keepdim=True))
