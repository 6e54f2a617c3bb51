"""Counting the edges of a band in Numba.

Half of a photo's pixels are no edges. Vectorised loops leave those out, and only the rest are looked up and counted.
An edge's *key* holds its grid column in the high bits, and its place in the table of directions in the low ones.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch

from scenecov.jit import Array, helper, inline, unsigned
from scenecov.ops import rules
from scenecov.ops.kernels.bands import Band, Scratch, columns_of_pixels, prefetch_row
from scenecov.ops.kernels.cpu import grey_row, read_row
from scenecov.ops.kernels.lanes import append_nonzero
from scenecov.ops.rules import EDGE_REACH, EDGE_SIDE

_PLACE_BITS = ((2 * EDGE_REACH + 1) * EDGE_SIDE).bit_length()
MOST_COLUMNS = 2 ** (32 - _PLACE_BITS)
WORTH_COUNTING = 1024  # edges. Counting each row's few would mostly be starting and ending the loop.


class EdgePlan(NamedTuple):
    bins: int
    least_square: int  # of an edge's gradient
    table: Array
    flat_keys: Array  # each pixel's key if its gradient were 0


def plan_edges(bins: int, threshold: float, width: int, cols: int) -> EdgePlan:
    return EdgePlan(bins, rules.least_edge_square(threshold), _table(bins, threshold), _flat_keys(width, cols))


@lru_cache(maxsize=16)
def _table(bins: int, threshold: float) -> Array:
    """Copied by NumPy, which asks Linux for huge pages. Each of its rows would be on a small one of its own."""
    return rules.edge_table(bins, threshold, torch.device("cpu")).numpy().copy()


def _flat_keys(width: int, cols: int) -> Array:
    no_gradient = EDGE_REACH * EDGE_SIDE + EDGE_REACH
    return (columns_of_pixels(width, cols) << _PLACE_BITS | no_gradient).astype(np.uint32)


@inline
def _sobel(above: Array, middle: Array, below: Array, gx: Array, gy: Array) -> None:
    """It runs on into the padding of the scratch rows, whose gradients are not used."""
    for left in range(unsigned(len(gx))):
        x, right = left + unsigned(1), left + unsigned(2)
        across = above[right] - above[left] + 2 * (middle[right] - middle[left]) + below[right] - below[left]
        down = below[left] - above[left] + 2 * (below[x] - above[x]) + below[right] - above[right]
        gx[left], gy[left] = across, down


@inline
def _find_keys(gx: Array, gy: Array, least_square: int, flat_keys: Array, keys: Array) -> None:
    """0 for a pixel that is no edge. No edge's key is 0, since ``gx`` and ``gy`` cannot both be at their lowest."""
    for x in range(unsigned(len(flat_keys))):
        across, down = np.int32(gx[x]), np.int32(gy[x])
        square = np.add(np.square(across), np.square(down))  # unlike + and *, these do not widen to 64 bits
        key = np.uint32(flat_keys[x] + down * EDGE_SIDE + across)
        keys[x] = key if square >= np.int32(least_square) else np.uint32(0)


@helper
def _counter_of(key: int, table: Array, stride: int) -> np.uint32:
    place, col = key & unsigned(2**_PLACE_BITS - 1), key >> unsigned(_PLACE_BITS)
    return np.uint32(col * unsigned(stride) + table[place])


@helper
def _counters_of_four(keys: Array, first: int, table: Array, stride: int) -> tuple[np.uint32, ...]:
    return (
        _counter_of(keys[first], table, stride),
        _counter_of(keys[first + unsigned(1)], table, stride),
        _counter_of(keys[first + unsigned(2)], table, stride),
        _counter_of(keys[first + unsigned(3)], table, stride),
    )


@helper
def _count(keys: Array, table: Array, stride: int, totals: Array) -> None:
    """Eight edges are looked up before any is counted, so that the table's cache misses overlap."""
    eights = unsigned(len(keys) // 8)
    for eight in range(eights):
        first = unsigned(8) * eight
        former = _counters_of_four(keys, first, table, stride)
        latter = _counters_of_four(keys, first + unsigned(4), table, stride)
        for counter in former + latter:
            totals[counter] += 1
    for last in range(unsigned(8) * eights, unsigned(len(keys))):
        totals[_counter_of(keys[last], table, stride)] += 1


@helper
def count_edges(band: Band, plan: EdgePlan, scratch: Scratch, waiting: Array, totals: Array, stride: int) -> None:
    """Count the band in ``totals``, where column ``c`` starts at ``c·stride``.

    ``waiting`` has room for ``WORTH_COUNTING`` keys and a row more.
    """
    red, green, blue = scratch.channels[0, : band.width], scratch.channels[1], scratch.channels[2]
    keys, narrow, bordered = scratch.keys[0], scratch.narrow, band.width + 2
    above, middle, below = narrow[0], narrow[1], narrow[2]
    gx, gy = narrow[3, : len(keys)], narrow[4]
    for x in range(band.width, len(keys)):  # beyond the image
        keys[x] = 0
    edges = 0
    for y in range(band.top - 1, band.bottom + 1):  # a row's edges are known once the next row is read
        above, middle, below = middle, below, above
        read_row(band.pixels, band.strides, band.image, min(max(y, 0), band.height - 1), red, green, blue)
        grey_row(red, green, blue, below[:bordered])
        prefetch_row(band, y + 1)
        if y > band.top:
            _sobel(above, middle, below, gx, gy)
            _find_keys(gx, gy, plan.least_square, plan.flat_keys, keys)
            edges = append_nonzero(keys, waiting, edges)
        if edges >= WORTH_COUNTING or y == band.bottom:
            _count(waiting[:edges], plan.table, stride, totals)
            edges = 0
