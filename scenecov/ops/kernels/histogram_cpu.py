"""Region histograms in Numba. A band's colours are counted, and then its edges, while its pixels are in the cache."""

from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from scenecov.jit import Array, helper, jit, unsigned
from scenecov.layout import Grid
from scenecov.ops.forking import on_a_new_thread
from scenecov.ops.grid import region_areas
from scenecov.ops.histograms import histogram_body
from scenecov.ops.kernels.bands import Band, scratch_for
from scenecov.ops.kernels.colors_cpu import ColorPlan, count_colors, plan_colors
from scenecov.ops.kernels.cpu import empty, flat_pixels
from scenecov.ops.kernels.edges_cpu import MOST_COLUMNS, WORTH_COUNTING, EdgePlan, count_edges, plan_edges
from scenecov.ops.kernels.teams import Team, on_team
from scenecov.ops.kernels.threads import share, team_for


@lru_cache(maxsize=64)
@on_a_new_thread
def _plans(
    size: tuple[int, int], grid: Grid, hsv: bool, bins: tuple[int, ...], threshold: float
) -> tuple[ColorPlan | None, EdgePlan | None, Array]:
    """What the kernel needs for images of one size.

    The last is a pixel's share of each region. In float64, its multiples round to other devices' float32 quotients.
    """
    hues, saturations, brightnesses, directions = bins
    colors = plan_colors(hsv, (hues, saturations, brightnesses), size[1], grid[1]) if hues else None
    edges = plan_edges(directions, threshold, size[1], grid[1]) if directions else None
    return colors, edges, 1 / region_areas(*size, grid, torch.device("cpu")).numpy()


@helper
def _write_shares(totals: Array, pixel_shares: Array, image: int, row: int, out: Array) -> None:
    """Move a band's ``totals`` (column, bin) to its place in ``out``, and leave zeros."""
    bins, cols = unsigned(out.shape[1]), unsigned(out.shape[3])
    for slot in range(bins):
        for col in range(cols):
            out[unsigned(image), slot, unsigned(row), col] = totals[col * bins + slot] * pixel_shares[col]
    for place in range(bins * cols):
        totals[place] = 0


@jit
def _kernel(
    first: int,
    last: int,
    pixels: Array,
    strides: tuple[int, ...],
    size: tuple[int, int],
    colors: ColorPlan | None,
    edges: EdgePlan | None,
    pixel_shares: Array,
    out: Array,
) -> None:
    """Each job is one band. A part whose plan is None is not even compiled."""
    (height, width), (_, bins, rows, cols) = size, out.shape
    scratch, totals = scratch_for(width), np.zeros(cols * bins, np.int32)
    counters = np.zeros(0 if colors is None else cols * colors.slots, np.int32)
    waiting = np.empty(WORTH_COUNTING + scratch.keys.shape[1], np.uint32)
    for job in range(first, last):
        image, row = divmod(job, rows)
        band = Band(pixels, strides, height, width, image, row * height // rows, (row + 1) * height // rows)
        if colors is not None:
            count_colors(band, colors, scratch, counters, totals, bins)
        if edges is not None:
            count_edges(band, edges, scratch, waiting, totals[bins - edges.bins :], bins)
        _write_shares(totals, pixel_shares[row], image, row, out)


@jit
def _kernel_on_team(team: Team, arguments: tuple[Any, ...]) -> None:
    if on_team(team, _kernel, arguments) < team.jobs:
        raise MemoryError  # nothing else in the kernel can fail


def run(images: Tensor, grid: list[int], hsv: bool, bins: list[int], threshold: float) -> Tensor:
    (batch, _, height, width), (rows, cols) = images.shape, grid
    if cols > MOST_COLUMNS and bins[3]:
        return histogram_body(images, grid, hsv, bins, threshold)
    out = empty(batch, sum(bins), rows, cols)
    plans = _plans((height, width), (rows, cols), hsv, tuple(bins), threshold)
    arguments = *flat_pixels(images), (height, width), *plans, out
    jobs, pixels = batch * rows, batch * height * width
    if team := team_for(jobs, pixels):
        _kernel_on_team(team, arguments)
    else:
        share(_kernel, jobs, pixels, *arguments)
    return torch.from_numpy(out)
