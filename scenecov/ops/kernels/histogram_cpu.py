"""Region histograms in Numba. A grid row's colours are counted, then its edges while its pixels are in the cache."""

import numpy as np
import torch
from torch import Tensor

from scenecov.jit import Array, inline, jit, unsigned
from scenecov.ops.histograms import histogram_body
from scenecov.ops.kernels.colors_cpu import ColorPlan, count_colors, plan_colors
from scenecov.ops.kernels.cpu import Band, empty, flat_pixels
from scenecov.ops.kernels.edges_cpu import MOST_COLUMNS, EdgePlan, count_edges, plan_edges
from scenecov.ops.kernels.threads import share


@inline
def _write_shares(totals: Array, height: int, width: int, image: int, row: int, out: Array) -> None:
    """``totals`` (bin, column) of a grid row that is ``height`` × ``width`` pixels, as shares of their regions."""
    bins, cols = unsigned(out.shape[1]), out.shape[3]
    per_pixel = np.empty(cols, np.float64)  # float64, so that products round to other devices' float32 quotients
    for col in range(cols):
        per_pixel[col] = 1 / (height * ((col + 1) * width // cols - col * width // cols))
    for slot in range(bins):
        for col in range(unsigned(cols)):
            out[unsigned(image), slot, unsigned(row), col] = totals[slot * unsigned(cols) + col] * per_pixel[col]


@jit
def _kernel(
    first: int,
    last: int,
    pixels: Array,
    strides: tuple[int, ...],
    size: tuple[int, int],
    colors: ColorPlan | None,
    edges: EdgePlan | None,
    color_bins: int,
    out: Array,
) -> None:
    """Each job is one grid row of one image. A part whose plan is None is not compiled."""
    (height, width), (_, bins, rows, cols) = size, out.shape
    for job in range(first, last):
        image, row = divmod(job, rows)
        top, bottom = row * height // rows, (row + 1) * height // rows
        band = Band(pixels, strides, height, width, image, top, bottom)
        totals = np.zeros(bins * cols, np.int32)
        if colors is not None:
            count_colors(band, colors, cols, totals)
        if edges is not None:
            count_edges(band, edges, cols, totals[color_bins * cols :])
        _write_shares(totals, bottom - top, width, image, row, out)


def run(images: Tensor, grid: list[int], hsv: bool, bins: list[int], threshold: float) -> Tensor:
    (batch, _, height, width), (rows, cols) = images.shape, grid
    hues, saturations, brightnesses, directions = bins
    if directions and cols > MOST_COLUMNS:
        return histogram_body(images, grid, hsv, bins, threshold)
    colors = plan_colors(hsv, (hues, saturations, brightnesses), width, cols) if hues else None
    edges = plan_edges(directions, threshold, width, cols) if directions else None
    out = empty(batch, sum(bins), rows, cols)
    arguments = *flat_pixels(images), (height, width), colors, edges, sum(bins[:3]), out
    share(_kernel, batch * rows, batch * height * width, *arguments)
    return torch.from_numpy(out)
