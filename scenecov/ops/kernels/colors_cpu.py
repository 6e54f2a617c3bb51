"""Counting the colours of one grid row in Numba: vectorised loops find pixels' places in a table, a scalar one counts.

The counters are laid out (slot, column). There is a slot for each hue, and one for each tone: saturation and brightness
jointly, which saves an increment.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch

from scenecov.jit import Array, helper, inline, jit, unsigned
from scenecov.ops import rules
from scenecov.ops.kernels.cpu import Band, add, columns_of_pixels, hue_key, padded, prefetch_row, read_row
from scenecov.ops.rules import HUE_SIDE, LEVELS

Bins = tuple[int, int, int]  # hue, saturation, brightness
_TONES_AT = HUE_SIDE**2  # where the joined table's second part starts


class ColorPlan(NamedTuple):
    hsv: bool
    bins: Bins
    table: Array
    visits: Array


def plan_colors(hsv: bool, bins: Bins, width: int, cols: int) -> ColorPlan:
    return ColorPlan(hsv, bins, _joined_table(hsv, bins, cols), _visits(width, cols))


@lru_cache(maxsize=16)
def _joined_table(hsv: bool, bins: Bins, cols: int) -> Array:
    """The two tables as one, holding counters' places. One pointer saves the counting loop a register."""
    hues, saturations, brightnesses = bins
    dtype = np.uint16 if (hues + saturations * brightnesses) * cols < 2**16 else np.uint32
    hue = rules.hue_table(hsv, hues, torch.device("cpu")).numpy().astype(dtype)
    tone = rules.tone_table(hsv, saturations, brightnesses, torch.device("cpu")).numpy().astype(dtype)
    return np.concatenate([hue, hues + tone]) * cols


@lru_cache(maxsize=64)
def _visits(width: int, cols: int) -> Array:
    """A row's pixels in the order to count them, each as ``column << 32 | x``.

    Neighbours mostly share a bin, and an increment must wait for the last one of its counter. Golden-ratio jumps keep
    those far apart, within stretches short enough to stay in the cache.
    """
    x = np.arange(width)
    stretches = x * math.ceil(width / 1024) // width
    x = np.lexsort((x * 0.6180339887 % 1, stretches))
    return (columns_of_pixels(width, cols)[x] << 32 | x).astype(np.uint64)


@inline
def _find_hue_keys(red: Array, green: Array, blue: Array, keys: Array) -> None:
    for x in range(unsigned(len(keys))):
        keys[x] = hue_key(red[x], green[x], blue[x])


@inline
def _find_tone_keys(
    red: Array, green: Array, blue: Array, hsv: bool, darkest: Array, level: Array, keys: Array
) -> None:
    for x in range(unsigned(len(keys))):  # in a loop of their own, these stay 16 bits wide
        r, g, b = red[x], green[x], blue[x]
        darkest[x] = min(r, g, b)
        level[x] = np.uint16(max(r, g, b)) if hsv else np.uint16(r + g + b)
    for x in range(unsigned(len(keys))):
        keys[x] = _TONES_AT + darkest[x] * LEVELS + level[x]


@helper
def _counters_of(visit: int, hue_keys: Array, tone_keys: Array, table: Array) -> tuple[np.uint32, ...]:
    x, col = np.uint32(visit), visit >> unsigned(32)
    return np.uint32(col + table[hue_keys[x]]), np.uint32(col + table[tone_keys[x]])


@helper
def _count(hue_keys: Array, tone_keys: Array, table: Array, visits: Array, counters: Array) -> None:
    """Four pixels are looked up before any is counted, which takes a fifth less time than doing each in turn."""
    fours = unsigned(len(visits) // 4)
    for four in range(fours):
        first = unsigned(4) * four
        for counter in (
            _counters_of(visits[first], hue_keys, tone_keys, table)
            + _counters_of(visits[first + unsigned(1)], hue_keys, tone_keys, table)
            + _counters_of(visits[first + unsigned(2)], hue_keys, tone_keys, table)
            + _counters_of(visits[first + unsigned(3)], hue_keys, tone_keys, table)
        ):
            counters[counter] += 1
    for last in range(unsigned(4) * fours, unsigned(len(visits))):
        for counter in _counters_of(visits[last], hue_keys, tone_keys, table):
            counters[counter] += 1


@helper
def _count_rows(band: Band, plan: ColorPlan, scratch: tuple[Array, ...], counters: Array) -> None:
    channels, tones, keys = scratch
    red, green, blue = channels[0, : band.width], channels[1], channels[2]
    hue_keys, tone_keys = keys[0], keys[1]
    for y in range(band.top, band.bottom):
        read_row(band.pixels, band.strides, band.image, y, red, green, blue)
        _find_hue_keys(red, green, blue, hue_keys)
        _find_tone_keys(red, green, blue, plan.hsv, tones[0], tones[1], tone_keys)
        prefetch_row(band, y + 1)
        _count(hue_keys, tone_keys, plan.table, plan.visits, counters)


@helper
def _unfold(counters: Array, bins: Bins, cols: int, totals: Array) -> None:
    """Add to ``totals`` (bin, column), in loops long enough to vectorise."""
    hues, saturations, brightnesses = bins
    add(counters, 0, 1, totals, 0, hues * cols)
    for brightness in range(brightnesses):
        start = (hues + brightness * saturations) * cols
        add(counters, start, 1, totals, hues * cols, saturations * cols)
        left = saturations
        while left > 1:
            add(counters, start + (left - left // 2) * cols, 1, counters, start, left // 2 * cols)
            left -= left // 2
        add(counters, start, 1, totals, (hues + saturations + brightness) * cols, cols)


@jit
def count_colors(band: Band, plan: ColorPlan, cols: int, totals: Array) -> None:
    """Add the band's pixels to ``totals`` (bin, column)."""
    hues, saturations, brightnesses = plan.bins
    counters = np.zeros((hues + saturations * brightnesses) * cols, np.int32)
    length = padded(band.width)
    scratch = np.empty((3, length), np.uint8), np.empty((2, length), np.int16), np.empty((2, length), np.uint32)
    _count_rows(band, plan, scratch, counters)
    _unfold(counters, plan.bins, cols, totals)
