"""Exact nearest neighbours in bounded memory."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from scenecov.errors import InputError, require_positive
from scenecov.ops.dispatch import register
from scenecov.ops.products import products

_SPARE = 16  # candidates kept beyond k, for those that rounding in the product puts out of order
_FEW = 4  # queries


def _block(tensor: Tensor) -> int:
    """How many numbers to hold at once: what a CPU's cache takes, or enough to keep a GPU busy."""
    return 2**21 if tensor.device.type == "cpu" else 2**27


def nearest_body(best: Tensor, indices: Tensor, scores: Tensor, offset: int) -> tuple[Tensor, Tensor]:
    """Update each row's ``best`` and their ``indices`` with more ``scores``, none NaN, whose first is at ``offset``."""
    (count, keep), width, device = best.shape, scores.shape[1], scores.device
    groups = max(keep, math.isqrt(keep * width))
    size = width // groups
    columns = torch.arange(groups * size, width, device=device).expand(count, -1)
    if size:  # the lowest scores lie in the groups with the lowest minima, and a minimum costs far less than a top-k
        minima = scores[:, : groups * size].view(count, size, groups).amin(1)
        members = minima.topk(keep, largest=False, sorted=False)[1][..., None]
        columns = torch.cat([(members + torch.arange(0, groups * size, groups, device=device)).flatten(1), columns], 1)
    best, kept = torch.cat([best, scores.gather(1, columns)], 1).topk(keep, largest=False, sorted=False)
    return best, torch.cat([indices, columns + offset], 1).gather(1, kept)


def _fake(best: Tensor, indices: Tensor, scores: Tensor, offset: int) -> tuple[Tensor, Tensor]:
    return best.new_empty(best.shape), indices.new_empty(indices.shape)


_SCHEMA = "(Tensor best, Tensor indices, Tensor scores, int offset) -> (Tensor, Tensor)"
register("nearest", _SCHEMA, nearest_body, _fake, kernels=["cpu"])


def exact_order(queries: Tensor, base: Tensor, candidates: Tensor) -> tuple[Tensor, Tensor]:
    """Each query's ``(Q, k)`` candidates and their distances, computed from differences and sorted. Ties: by index."""
    candidates = candidates.sort(1).values
    width = min(candidates.shape[1], max(1, _block(base) // base.shape[1]))
    step = max(1, _block(base) // (width * base.shape[1]))
    distances = torch.cat(
        [
            torch.cat([(F.embedding(some, base) - query[:, None]).norm(dim=2) for some in near.split(width, 1)], 1)
            for query, near in zip(queries.split(step), candidates.split(step), strict=True)
        ]
    )
    distances, order = distances.sort(dim=1, stable=True)
    return distances, candidates.gather(1, order)


def knn(queries: Tensor, base: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """The ``k`` rows of ``base`` ``(N, D)`` nearest to each of ``queries`` ``(Q, D)``.

    Returns Euclidean distances and int64 indices, both ``(Q, k)``, nearest first. Candidates are ranked by a matrix
    product, block by block; their distances are then computed from differences, so a copy is at exactly 0.

    >>> distances, indices = knn(torch.tensor([[0.0, 0.0]]), torch.tensor([[6.0, 8.0], [3.0, 4.0]]), k=2)
    >>> distances.tolist(), indices.tolist()
    ([[5.0, 10.0]], [[1, 0]])
    """
    require_positive(k=k)
    if queries.ndim != 2 or base.ndim != 2 or queries.shape[1] != base.shape[1]:
        raise InputError(f"Pass queries (Q, D) and base (N, D); got {tuple(queries.shape)} and {tuple(base.shape)}.")
    if k > len(base):
        raise InputError(f"k = {k} is more than the {len(base)} vectors in the base.")
    dtype = torch.promote_types(torch.promote_types(queries.dtype, base.dtype), torch.float32)
    queries, base = queries.to(dtype), base.to(dtype)
    if 8 * k > len(base) and base.shape[1] > 64 and dtype == torch.float32 and base.device.type != "mps":
        return _long_ranking(queries, base, k)
    with torch.no_grad():
        candidates = _candidates(queries, base, min(k + _SPARE, len(base)))
    distances, indices = exact_order(queries, base, candidates)
    return distances[:, :k], indices[:, :k]


def _candidates(queries: Tensor, base: Tensor, keep: int) -> Tensor:
    """``(Q, keep)`` indices that hold each query's nearest."""
    if keep == len(base) or not len(queries):
        return torch.arange(keep, device=base.device).expand(len(queries), -1)
    direct = len(queries) <= (_FEW if base.is_cpu else 1)  # differences take fewer passes over the base
    if not direct:  # far from the origin, ‖b‖² − 2q·b cancels to noise, so both sides move to the middle of the base
        middle = base[:: max(1, len(base) // 256)].nan_to_num(0, 0, 0).median(0).values
        queries = -2 * (queries - middle)
    width = max(256, _block(base) // (_FEW if direct and base.is_cpu else max(base.shape[1], min(len(queries), 1024))))
    groups = queries.split(max(1, _block(base) // min(width, len(base))))
    first = torch.arange(keep, device=base.device)
    found = [(some.new_full((len(some), keep), torch.inf), first.expand(len(some), -1)) for some in groups]
    for start in range(0, len(base), width):
        part = base[start : start + width]
        if not direct:  # a row that holds NaN is infinitely far
            part = part - middle
            lengths = part.norm(dim=1).square_().nan_to_num_(torch.inf, torch.inf)
            part.nan_to_num_(0, 0, 0)
        for number, some in enumerate(groups):
            scores = _distances(some, part) if direct else products(some, part, lengths)
            found[number] = torch.ops.scenecov.nearest.default(*found[number], scores, start)
    return torch.cat([indices for _, indices in found])


def _distances(queries: Tensor, base: Tensor) -> Tensor:
    if base.is_cpu:
        distances = torch.cdist(queries, base, compute_mode="donot_use_mm_for_euclid_dist")
    else:  # where that mode is slow
        distances = (base - queries[:, None]).norm(dim=2)
    return distances.nan_to_num_(torch.inf, torch.inf)


def _long_ranking(queries: Tensor, base: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """When much of the base is kept, a float64 product is as exact as float32 differences, and far faster."""
    found = []
    for some in queries.split(max(1, 4 * _block(base) // len(base))):
        squares = some.new_zeros(len(some), len(base), dtype=torch.float64)
        lengths = torch.zeros_like(squares)
        width = max(64, _block(base) // (len(base) + len(some)))
        for left, right in zip(some.split(width, 1), base.split(width, 1), strict=True):
            left, right = left.double() - right[0].nan_to_num(), right.double() - right[0].nan_to_num()
            squares.addmm_(left, right.T, alpha=-2)
            lengths.add_(left.square().sum(1, keepdim=True)).add_(right.square().sum(1))
        squares += lengths
        distances, indices = squares.masked_fill(squares < 1e-14 * lengths, 0).sqrt().float().sort(dim=1, stable=True)
        found.append((distances[:, :k], indices[:, :k]))
    return torch.cat([distances for distances, _ in found]), torch.cat([indices for _, indices in found])
