"""Euclidean distances that can be trusted, and how far a matrix product's estimate of one can be off."""

import torch
from torch import Tensor

from scenecov.ops.dispatch import register


def block_size(tensor: Tensor) -> int:
    """How many numbers to hold at once: what a CPU's cache takes, or enough to keep a GPU busy."""
    return 2**21 if tensor.is_cpu else 2**27


def distances_body(queries: Tensor, base: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """The plain-torch form of the op."""
    step = max(1, block_size(base) // (4 * base.shape[1]))
    found = []
    for some_rows, some_columns in zip(rows.split(step), columns.split(step), strict=True):
        differences = queries[some_rows].double() - base[some_columns]
        found.append(_lengths(differences) if base.dtype == torch.float64 else differences.norm(dim=1))
    return torch.cat(found)


def _lengths(vectors: Tensor) -> Tensor:
    """Lengths, also of vectors whose squares float64 cannot hold. Scaling by a power of two rounds nothing."""
    exponents = torch.frexp(vectors.abs().amax(1)).exponent.clamp(-1000, 1000)
    scale = torch.exp2(exponents.double())
    return (vectors / scale[:, None]).norm(dim=1) * scale


def _fake(queries: Tensor, base: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    return queries.new_empty(rows.shape, dtype=torch.float64)


_SCHEMA = "(Tensor queries, Tensor base, Tensor rows, Tensor columns) -> Tensor"
register("distances", _SCHEMA, distances_body, _fake, kernels=["cpu"])


def pair_distances(queries: Tensor, base: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """The float64 distance from ``queries[rows]`` to ``base[columns]``, from their differences.

    ``rows`` and ``columns`` broadcast to the shape of the result. No pair's distance depends on the other pairs.
    """
    rows, columns = torch.broadcast_tensors(rows, columns)
    return torch.ops.scenecov.distances.default(queries, base, rows.flatten(), columns.flatten()).view(rows.shape)


def longest_safe(dtype: torch.dtype) -> float:
    """Sums of a few products of vectors up to this long cannot overflow."""
    return torch.finfo(dtype).max ** 0.5 / 4


def product_error(offsets: Tensor, distances: Tensor, width: int, dtype: torch.dtype) -> Tensor:
    """The most that ``‖q‖² + ‖b‖² − 2q·b`` in ``dtype`` can miss a squared distance by, in any order of summing.

    It holds for a query that is ``offsets`` from the origin, and every row within ``distances`` of that query. Such a
    row is at most ``offsets + distances`` long, so outliers elsewhere in the base do not matter.
    """
    limits = torch.finfo(dtype)
    reach = 2 * offsets + distances
    rounding = (width + 8) * limits.eps * reach.square()
    underflow = 8 * width * limits.tiny
    return torch.where(2 * reach < longest_safe(dtype), rounding + underflow, torch.inf)
