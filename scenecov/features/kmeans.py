"""Seeded k-means on the points' device."""

import torch
from torch import Tensor

from scenecov.errors import InputError, require_positive
from scenecov.ops import quantize


@torch.no_grad()
def kmeans(points: Tensor, clusters: int, iterations: int = 20, seed: int = 0) -> Tensor:
    """``(clusters, D)`` centres of ``(N, D)`` points, by Lloyd's algorithm.

    An empty cluster restarts at a random point.
    """
    require_positive(clusters=clusters)
    if points.ndim != 2 or not len(points):
        raise InputError(f"k-means needs points (N, D) with N of at least 1; got {tuple(points.shape)}.")
    points, generator = points.float(), torch.Generator().manual_seed(seed)
    first = torch.randperm(len(points), generator=generator)[torch.arange(clusters) % len(points)]
    restarts = torch.randint(len(points), (iterations, clusters), generator=generator).to(points.device)
    centres, ones = points[first.to(points.device)], points.new_ones(len(points))
    for restart in restarts:
        nearest = quantize(points, centres)
        sizes = points.new_zeros(clusters).index_add_(0, nearest, ones)[:, None]
        sums = torch.zeros_like(centres).scatter_add_(0, nearest[:, None].expand_as(points), points)
        centres = torch.where(sizes > 0, sums / sizes.clamp(min=1), points[restart])
    return centres
