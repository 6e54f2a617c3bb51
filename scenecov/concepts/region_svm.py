"""An RBF support vector machine for hundreds of thousands of regions."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Self

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from scenecov.concepts.regions import as_map, as_regions, pure_places
from scenecov.data.labels import RegionLabels
from scenecov.errors import InputError, require_positive
from scenecov.fitted import Fitted
from scenecov.ops.products import full_precision, products, rbf_kernel
from scenecov.ops.tiles import in_blocks

_USUAL_GAMMA = 0.5  # suits histograms, and features of unit length
_MOST_FADING = 2.0  # a chosen gamma, times the mean squared distance between regions
_ROWS = 4096  # regions in a block of the kernel matrix
_ACTIVE = 0.1  # about the share of margins that lie on the hinge's rounded corner
_GAIN = 0.02  # of the loss: three iterations that together gain less are the last
_LINE_SEARCH = 25  # evaluations in one iteration, at most
_HELD_BYTES = 2**31  # blocks beyond this much are computed again at each step, at several times the cost
_LAST = 4  # so they get this many times fewer iterations


class SVMClassifier(Fitted):
    """A multi-class SVM (Weston and Watkins) with the kernel ``exp(−γ‖x − y‖²)``, fitted on pure regions.

    Its support vectors are at most ``landmarks`` training regions (Nyström's method), so fitting takes time in
    proportion to the regions. Logits are margins. With no ``gamma`` it is 0.5, or less where the features lie so far
    apart that their kernel would be nearly 0.
    """

    support: Tensor
    weights: Tensor
    bias: Tensor

    def __init__(
        self,
        num_concepts: int,
        C: float = 8.0,
        gamma: float | None = None,
        landmarks: int = 1024,
        iterations: int = 30,
        seed: int = 0,
    ) -> None:
        super().__init__("support", "weights", "bias")
        require_positive(landmarks=landmarks, iterations=iterations)
        if not (C > 0 and (gamma is None or gamma > 0)):
            raise InputError(f"C and gamma must be above 0; got {C} and {gamma}.")
        self.num_concepts, self.C, self.gamma = num_concepts, C, gamma
        self.landmarks, self.iterations, self.seed = landmarks, iterations, seed

    def fit(self, features: Tensor, labels: RegionLabels) -> Self:
        """``features`` are read a block at a time, so they may be a mapped file. A GPU works if either is on it."""
        places, concepts = pure_places(labels if features.is_cpu else labels.to(features.device))
        regions, places = features.detach().movedim(1, 3), places.to(features.device)
        return self._fit(lambda numbers: regions[places[numbers].unbind(1)], concepts)

    def fit_regions(self, regions: Tensor, concepts: Tensor) -> Self:
        """Fit on ``(n, D)`` regions and their ``(n,)`` concept numbers."""
        return self._fit(lambda numbers: regions[numbers], concepts.to(regions.device))

    def _gamma(self) -> float | Tensor:
        if self.gamma is not None:
            return self.gamma
        support = self.support.float()
        mean_squared_distance = 2 * (support - support.mean(0)).square().sum(1).mean()
        return (_MOST_FADING / mean_squared_distance).clamp(max=_USUAL_GAMMA)

    @torch.no_grad()
    def _fit(self, read: Callable[[Tensor], Tensor], concepts: Tensor) -> Self:
        """Minimise ``½‖w‖² + C·Σ hinge`` in the primal, by L-BFGS in coordinates that make the problem round.

        It starts on as large a sample as it can hold the kernel of. Any other regions join for a few last iterations.
        """
        count, device = len(concepts), concepts.device
        order = torch.randperm(count, generator=torch.Generator().manual_seed(self.seed))
        self.support = read(order[: self.landmarks]).to(device, torch.float32)
        gamma = self._gamma()
        sampled = min(count, max(_ROWS, _HELD_BYTES // (4 * len(self.support))))

        def kernel(numbers: Tensor) -> Tensor:
            return rbf_kernel(read(numbers).to(device, torch.float32), self.support, gamma)

        held = [(kernel(numbers), concepts[numbers]) for numbers in order[:sampled].split(_ROWS)]
        mean = held[0][0].mean(0)  # the bias absorbs it; without it, float32 sums lose the small directions
        held = [(block.sub_(mean), truth) for block, truth in held]
        gram = rbf_kernel(self.support, self.support, gamma)
        seen = torch.cat([block for block, _ in held[:2]]).T.contiguous()
        curvature = gram + products(seen, seen) * (self.C * _ACTIVE * count / seen.shape[1])
        whiten = _whitening(curvature.cpu().double()).to(gram).contiguous()
        unwhiten, bias_scale = whiten.T.contiguous(), (self.C * _ACTIVE * count) ** -0.5
        point = gram.new_zeros(self.num_concepts, len(gram) + 1)

        def solution() -> tuple[Tensor, Tensor]:
            return products(unwhiten, point[:, :-1]).T.contiguous(), point[:, -1] * bias_scale

        def blocks(others: Sequence[Tensor]) -> Iterator[tuple[Tensor, Tensor]]:
            yield from held
            for numbers in others:
                yield kernel(numbers).sub_(mean), concepts[numbers]

        def objective(others: Sequence[Tensor]) -> Tensor:
            weights, bias = solution()
            slope, bias_slope = products(gram, weights).T.contiguous(), torch.zeros_like(bias)
            loss = (slope * weights).sum() / 2
            for block, truth in blocks(others):
                hinge, pull = _hinge(products(block, weights, bias).T, truth)
                loss.add_(hinge, alpha=self.C)
                slope.add_(_pulled(pull, block), alpha=self.C)
                bias_slope.add_(pull.sum(1), alpha=self.C)
            point.grad = torch.cat([products(whiten, slope).T, bias_slope[:, None] * bias_scale], 1)
            return loss

        with full_precision(gram):
            _minimise(point, partial(objective, []), self.iterations)
            if sampled < count:
                others = order[sampled:].sort().values.split(_ROWS)
                _minimise(point, partial(objective, others), math.ceil(self.iterations / _LAST))
            self.weights, bias = solution()
            self.bias = bias - self.weights @ mean
        self.bias[torch.bincount(concepts, minlength=self.num_concepts) == 0] = -1e4  # never seen, so never given
        return self

    def forward(self, features: Tensor) -> Tensor:
        self.require_fitted()
        support, weights, bias = self.support.float(), self.weights.float(), self.bias.float()
        blocks, gamma = in_blocks(as_regions(features), _ROWS), self._gamma()
        margins = [products(weights, _quick_kernel(block, support, gamma)).T + bias for block in blocks]
        return as_map(torch.cat(margins), features)


def _quick_kernel(regions: Tensor, support: Tensor, gamma: float | Tensor) -> Tensor:
    """``rbf_kernel`` in two passes over a large result: two more columns bring the lengths into the product."""
    left = torch.cat([regions, regions.square().sum(1, keepdim=True), torch.ones_like(regions[:, :1])], 1)
    right = torch.cat([2 * support, -torch.ones_like(support[:, :1]), -support.square().sum(1, keepdim=True)], 1)
    return products(left, right * (gamma / math.log(2))).exp2_()


def _whitening(curvature: Tensor) -> Tensor:
    """The inverse of its Cholesky factor. With few features it is singular, and rounding then needs a larger ridge."""
    identity = torch.eye(len(curvature), dtype=curvature.dtype)
    ridge = 1e-5 * curvature.diagonal().mean() + 1e-3
    for _ in range(12):
        lower, failed = torch.linalg.cholesky_ex(curvature + ridge * identity)
        if not failed:
            return torch.linalg.solve_triangular(lower, identity, upper=False)
        ridge *= 10
    raise InputError("The SVM cannot be fitted: the features hold NaN, or values too large for its gamma.")


def _minimise(point: Tensor, objective: Callable[[], Tensor], iterations: int) -> None:
    """Move ``point`` downhill, until the last three iterations together gain little."""
    optimizer = torch.optim.LBFGS(
        [point], max_iter=1, max_eval=_LINE_SEARCH, history_size=20, line_search_fn="strong_wolfe"
    )
    evaluated_at, loss = point.clone(), objective()

    def current_loss() -> Tensor:
        """Each step starts by asking for the point that the last one ended on. Its loss and gradient are at hand."""
        nonlocal loss
        if not torch.equal(point, evaluated_at):
            evaluated_at.copy_(point)
            loss = objective()
        return loss

    losses = [float(loss)]
    for _ in range(iterations):
        optimizer.step(current_loss)
        losses.append(float(current_loss()))
        if len(losses) > 3 and losses[-1] > (1 - _GAIN) * losses[-4]:
            break


def _hinge(scores: Tensor, truth: Tensor) -> tuple[Tensor, Tensor]:
    """The hinge loss of each true concept against each other one, quadratic in the margin, and its gradient.

    ``scores`` and the gradient are ``(concepts, regions)``.
    """
    scores, truth = scores.contiguous(), truth[None]
    highest_allowed = scores.gather(0, truth) - 1
    shortfall = (scores - highest_allowed).clamp_(min=0)
    shortfall.scatter_(0, truth, 0)  # a concept does not compete with itself
    pull = shortfall.clamp(max=1)
    loss = torch.dot(pull.view(-1), shortfall.sub_(pull, alpha=0.5).view(-1))
    return loss, pull.scatter_(0, truth, -pull.sum(0, keepdim=True))


def _pulled(pull: Tensor, block: Tensor) -> Tensor:
    """``pull @ block``. Most margins are met and pull at nothing, so a CPU sums the other rows alone."""
    if not pull.is_cpu:
        return pull @ block
    pulls = pull.numpy()
    places = np.flatnonzero(pulls != 0)  # concept by concept
    rows = torch.from_numpy(places % len(block))
    amounts = torch.from_numpy(pulls.take(places))
    concept_starts = torch.from_numpy(places.searchsorted(np.arange(0, pulls.size, len(block))))
    return F.embedding_bag(rows, block, concept_starts, mode="sum", per_sample_weights=amounts)
