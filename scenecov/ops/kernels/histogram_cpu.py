"""Region histograms in Numba: vectorised loops find a row's table positions, then one scalar loop counts.

A grid row's counters are laid out (slot, column). There is a slot for each hue, each tone (saturation and brightness
jointly, which saves an increment) and each direction, and one for pixels that are no edge.
"""

import math
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from scenecov.jit import Array, inline, jit, unsigned
from scenecov.ops import rules
from scenecov.ops.forking import on_a_new_thread
from scenecov.ops.grid import cell_of
from scenecov.ops.kernels.cpu import add, empty, flat_pixels, grey_row, hue_key, prefetch_row, read_row
from scenecov.ops.kernels.threads import share
from scenecov.ops.rules import EDGE_REACH, EDGE_SIDE, HUE_SIDE, LEVELS

Bins = tuple[int, ...]  # hue, saturation, brightness, direction
TONES_AT = HUE_SIDE**2  # where each part of the joined table starts
EDGES_AT = TONES_AT + 256 * LEVELS


@lru_cache(maxsize=16)
def _joined_table(hsv: bool, bins: Bins, threshold: float, cols: int) -> Array:
    """The three tables as one, holding counters' places. One pointer saves the counting loop two registers."""
    firsts = 0, bins[0], bins[0] + bins[1] * bins[2]
    dtype = np.uint16 if (firsts[2] + bins[3] + 1) * cols < 2**16 else np.uint32
    tables = rules.tables(hsv, list(bins), threshold, torch.device("cpu"))
    return np.concatenate([(t.numpy().astype(dtype) + first) * cols for t, first in zip(tables, firsts, strict=True)])


@inline
def _color_keys(red: Array, green: Array, blue: Array, hsv: bool, hue_keys: Array, tone_keys: Array) -> None:
    for x in range(unsigned(len(red))):
        r, g, b = np.int16(red[x]), np.int16(green[x]), np.int16(blue[x])
        level = max(r, g, b) if hsv else np.int16(r + g + b)
        hue_keys[x] = hue_key(r, g, b)
        tone_keys[x] = TONES_AT + min(r, g, b) * LEVELS + level


@inline
def _edge_keys(above: Array, middle: Array, below: Array, keys: Array) -> None:
    for left in range(unsigned(len(keys))):
        x, right = left + unsigned(1), left + unsigned(2)
        gx = above[right] - above[left] + 2 * (middle[right] - middle[left]) + below[right] - below[left]
        gy = below[left] - above[left] + 2 * (below[x] - above[x]) + below[right] - above[right]
        keys[left] = EDGES_AT + (np.int16(gy) + EDGE_REACH) * EDGE_SIDE + np.int16(gx) + EDGE_REACH


@lru_cache(maxsize=64)
@on_a_new_thread
def _visits(width: int, cols: int) -> Array:
    """A row's pixels in the order to count them, each as ``column << 32 | x``.

    Neighbours mostly share a bin, and an increment must wait for the last one of its counter. Golden-ratio jumps keep
    those far apart, within stretches short enough to stay in the cache.
    """
    x = np.arange(width)
    stretches = x * math.ceil(width / 1024) // width
    x = np.lexsort((x * 0.6180339887 % 1, stretches))
    return (cell_of(torch.from_numpy(x), width, cols).numpy() << 32 | x).astype(np.uint64)


@jit  # not inlined: apart from the kernel's other variables, the loop keeps its own in registers
def _count(
    hue_keys: Array,
    tone_keys: Array,
    edge_keys: Array,
    table: Array,
    visits: Array,
    counters: Array,
    color: bool,
    edges: bool,
) -> None:
    if edges:  # the largest table: in a loop of their own, its cache misses overlap
        for place in range(unsigned(len(visits))):
            edge_keys[place] = table[edge_keys[place]]
    for visit in range(unsigned(len(visits))):
        x, col = np.uint32(visits[visit]), visits[visit] >> unsigned(32)
        edge = edge_keys[x]
        if color:
            hue, tone = table[hue_keys[x]], table[tone_keys[x]]
            counters[col + hue] += 1
            counters[col + tone] += 1
        if edges:
            counters[col + edge] += 1


@inline
def _unfold(counters: Array, bins: Bins, cols: int, totals: Array) -> None:
    """Fill ``totals`` (bin, column), in loops long enough to vectorise."""
    hues, saturations, brightnesses, directions = bins
    totals[:] = 0
    add(counters, 0, 1, totals, 0, hues * cols)
    for brightness in range(brightnesses):
        start = (hues + brightness * saturations) * cols
        add(counters, start, 1, totals, hues * cols, saturations * cols)
        left = saturations
        while left > 1:
            add(counters, start + (left - left // 2) * cols, 1, counters, start, left // 2 * cols)
            left -= left // 2
        add(counters, start, 1, totals, (hues + saturations + brightness) * cols, cols)
    edges = hues + saturations * brightnesses
    add(counters, edges * cols, 1, totals, (hues + saturations + brightnesses) * cols, directions * cols)


@jit
def _kernel(
    first: int,
    last: int,
    pixels: Array,
    strides: tuple[int, ...],
    size: tuple[int, int],
    hsv: bool,
    bins: Bins,
    table: Array,
    visits: Array,
    out: Array,
) -> None:
    """Each job is one grid row of one image."""
    (height, width), rows, cols = size, out.shape[2], out.shape[3]
    counters = np.empty((bins[0] + bins[1] * bins[2] + bins[3] + 1) * cols, np.uint32)
    totals = np.empty(out.shape[1] * cols, np.uint32)
    widths = np.diff(np.arange(cols + 1) * width // cols)
    red, green, blue = np.empty(width, np.uint8), np.empty(width, np.uint8), np.empty(width, np.uint8)
    above, middle, below = np.empty(width + 2, np.int16), np.empty(width + 2, np.int16), np.empty(width + 2, np.int16)
    hue_keys, tone_keys, edge_keys = np.empty(width, np.uint32), np.empty(width, np.uint32), np.empty(width, np.uint32)
    margin = 1 if bins[3] else 0

    for job in range(first, last):
        image, row = divmod(job, rows)
        top, bottom = row * height // rows, (row + 1) * height // rows
        counters[:] = 0
        for y in range(top - margin, bottom + margin):  # a row's edges are known once the next row is read
            color, edges = bins[0] > 0 and top <= y < bottom, bins[3] > 0 and y > top
            read_row(pixels, strides, image, min(max(y, 0), height - 1), red, green, blue)
            if color:
                _color_keys(red, green, blue, hsv, hue_keys, tone_keys)
            if margin:
                above, middle, below = middle, below, above
                grey_row(red, green, blue, below)
            if edges:
                _edge_keys(above, middle, below, edge_keys)
            prefetch_row(pixels, strides, image, y + 2, width)
            _count(hue_keys, tone_keys, edge_keys, table, visits, counters, color, edges)
        _unfold(counters, bins, cols, totals)
        per_pixel = 1 / ((bottom - top) * widths)  # in float64, so products round to other devices' float32 quotients
        for slot in range(unsigned(out.shape[1])):
            for col in range(unsigned(cols)):
                out[unsigned(image), slot, unsigned(row), col] = totals[slot * unsigned(cols) + col] * per_pixel[col]


def run(images: Tensor, grid: list[int], hsv: bool, bins: list[int], threshold: float) -> Tensor:
    batch, _, height, width = images.shape
    out = empty(batch, sum(bins), *grid)
    table = _joined_table(hsv, tuple(bins), threshold, grid[1])
    pixels, strides = flat_pixels(images)
    arguments = pixels, strides, (height, width), hsv, tuple(bins), table, _visits(width, grid[1]), out
    share(_kernel, batch * grid[0], batch * height * width, *arguments)
    return torch.from_numpy(out)
