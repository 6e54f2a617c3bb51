"""The quick first pass of a neighbour search: for each query, the rows that seem nearest."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from scenecov.ops.dispatch import register
from scenecov.ops.distances import block_size, longest_safe
from scenecov.ops.products import exact_product_dtype, products

_FEW = 4  # queries


class Shortlist(NamedTuple):
    """Each query's candidates, and what is needed to tell whether a nearer row can have been left out."""

    indices: Tensor  # (Q, keep)
    cutoffs: Tensor  # (Q,) float64: no row left out had a lower estimated squared distance; inf if the list is not full
    offsets: Tensor  # (Q,) float64: how far the query is from the origin of the estimates
    dtype: torch.dtype  # of the estimates


def nearest_body(best: Tensor, indices: Tensor, scores: Tensor, offset: int) -> tuple[Tensor, Tensor]:
    """Update each row's ``best`` and their ``indices`` with more ``scores``, none NaN, whose first is at ``offset``."""
    (count, keep), width, device = best.shape, scores.shape[1], scores.device
    groups = max(keep, math.isqrt(keep * width))
    size = width // groups
    columns = torch.arange(groups * size, width, device=device).expand(count, -1)
    if size:  # the lowest scores lie in the groups with the lowest minima, and a minimum costs far less than a top-k
        minima = scores[:, : groups * size].view(count, size, groups).amin(1)
        lowest_groups = minima.topk(keep, largest=False, sorted=False).indices
        members = lowest_groups[..., None] + torch.arange(0, groups * size, groups, device=device)
        columns = torch.cat([members.flatten(1), columns], 1)
    best, kept = torch.cat([best, scores.gather(1, columns)], 1).topk(keep, largest=False, sorted=False)
    return best, torch.cat([indices, columns + offset], 1).gather(1, kept)


def _fake(best: Tensor, indices: Tensor, scores: Tensor, offset: int) -> tuple[Tensor, Tensor]:
    return best.new_empty(best.shape), indices.new_empty(indices.shape)


_SCHEMA = "(Tensor best, Tensor indices, Tensor scores, int offset) -> (Tensor, Tensor)"
register("nearest", _SCHEMA, nearest_body, _fake, kernels=["cpu"])


def differences_body(queries: Tensor, base: Tensor) -> Tensor:
    """``(Q, N)`` distances, from differences in the vectors' own type."""
    return (base - queries[:, None]).norm(dim=2)


def _fake_differences(queries: Tensor, base: Tensor) -> Tensor:
    return base.new_empty(queries.shape[0], base.shape[0])


register("differences", "(Tensor queries, Tensor base) -> Tensor", differences_body, _fake_differences, kernels=["cpu"])


class _Lowest:
    """The ``keep`` lowest scores that each of some queries has met, and where."""

    def __init__(self, queries: Tensor, keep: int) -> None:
        self.scores = queries.new_full((len(queries), keep), torch.inf)
        self.indices = torch.arange(keep, device=queries.device).expand(len(queries), -1)

    def meet(self, scores: Tensor, start: int) -> None:
        self.scores, self.indices = torch.ops.scenecov.nearest.default(self.scores, self.indices, scores, start)


def middle_of(base: Tensor) -> Tensor:
    """A point amid the rows. Far from the origin, ``‖b‖² − 2q·b`` cancels to noise, so products are taken about it."""
    sample = base[:: max(1, len(base) // 256)]
    return sample.nan_to_num(0, 0, 0).median(0).values


def centred(vectors: Tensor, middle: Tensor, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    """``vectors - middle`` in ``dtype``, and their lengths.

    One that holds NaN, or is too long for products, becomes zeros with an infinite length.
    """
    wider = torch.promote_types(vectors.dtype, dtype)
    moved = (vectors - middle.to(wider)).to(dtype)
    lengths = moved.norm(dim=1)
    usable = lengths < longest_safe(dtype)
    if not usable.all():
        moved[~usable], lengths[~usable] = 0, torch.inf
    return moved, lengths


def shortlist(queries: Tensor, base: Tensor, keep: int) -> Shortlist:
    """``keep`` candidates for each query, found block by block."""
    few = _FEW if base.is_cpu else 1
    if len(queries) <= few:  # differences take fewer passes over the base
        return _by_differences(queries, base, keep)
    return _by_products(queries, base, keep)


def _by_differences(queries: Tensor, base: Tensor, keep: int) -> Shortlist:
    lowest = _Lowest(queries, keep)
    step = max(256, block_size(base) // (_FEW if base.is_cpu else base.shape[1]))
    for start in range(0, len(base), step):
        distances = torch.ops.scenecov.differences.default(queries, base[start : start + step])
        lowest.meet(distances.nan_to_num_(torch.inf, torch.inf), start)
    cutoffs = lowest.scores.amax(1).double().square()
    return Shortlist(lowest.indices, cutoffs, torch.zeros_like(cutoffs), base.dtype)


def _by_products(queries: Tensor, base: Tensor, keep: int) -> Shortlist:
    dtype, middle = exact_product_dtype(base), middle_of(base)
    queries, offsets = centred(queries, middle, dtype)
    step = max(256, block_size(base) // max(base.shape[1], min(len(queries), 1024)))
    groups = (-2 * queries).split(max(1, block_size(base) // min(step, len(base))))
    found = [_Lowest(group, keep) for group in groups]
    for start in range(0, len(base), step):
        part, lengths = centred(base[start : start + step], middle, dtype)
        squares = lengths.square_()
        for group, lowest in zip(groups, found, strict=True):
            lowest.meet(products(group, part, squares), start)
    indices = torch.cat([lowest.indices for lowest in found])
    highest_kept = torch.cat([lowest.scores.amax(1) for lowest in found])
    offsets = offsets.double()
    return Shortlist(indices, highest_kept + offsets.square(), offsets, dtype)
