"""Counting the colours of a band in Numba: vectorised loops find pixels' places in a table, a scalar one counts.

The counters are laid out (column, slot). There is a slot for each tone, and then one for each hue. A tone is
saturation and brightness jointly, which saves an increment.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch

from scenecov.jit import Array, helper, inline, unsigned
from scenecov.ops import rules
from scenecov.ops.kernels.bands import Band, Scratch, columns_of_pixels, prefetch_row
from scenecov.ops.kernels.cpu import hue_key, read_row
from scenecov.ops.kernels.lanes import LANES
from scenecov.ops.rules import HUE_SIDE, LEVELS

Bins = tuple[int, int, int]  # hue, saturation, brightness
_TONES_AT = HUE_SIDE**2  # where the joined table's second part starts


class ColorPlan(NamedTuple):
    hsv: bool
    bins: Bins
    slots: int  # for each column
    table: Array
    visits: Array


def plan_colors(hsv: bool, bins: Bins, width: int, cols: int) -> ColorPlan:
    hues, saturations, brightnesses = bins
    slots = math.ceil((saturations * brightnesses + hues) / LANES) * LANES  # so that each column starts on a vector
    return ColorPlan(hsv, bins, slots, _joined_table(hsv, bins), _visits(width, cols, slots))


@lru_cache(maxsize=16)
def _joined_table(hsv: bool, bins: Bins) -> Array:
    """The two tables as one, holding slots. One pointer saves the counting loop a register."""
    hues, saturations, brightnesses = bins
    tones = saturations * brightnesses
    dtype = np.uint16 if tones + hues <= 2**16 else np.uint32
    hue = rules.hue_table(hsv, hues, torch.device("cpu")).numpy().astype(dtype)
    tone = rules.tone_table(hsv, saturations, brightnesses, torch.device("cpu")).numpy().astype(dtype)
    return np.concatenate([tones + hue, tone])


def _visits(width: int, cols: int, slots: int) -> Array:
    """A row's pixels in the order to count them, each as ``its column's first counter << 32 | x``.

    Neighbours mostly share a bin, and an increment must wait for the last one of its counter. Golden-ratio jumps keep
    those far apart, within stretches short enough to stay in the cache.
    """
    x = np.arange(width)
    stretches = x * math.ceil(width / 1024) // width
    x = np.lexsort((x * 0.6180339887 % 1, stretches))
    return (columns_of_pixels(width, cols)[x] * slots << 32 | x).astype(np.uint64)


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
    x, first = np.uint32(visit), visit >> unsigned(32)
    return np.uint32(first + table[hue_keys[x]]), np.uint32(first + table[tone_keys[x]])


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


@inline
def _move(counters: Array, start: int, count: int, totals: Array, first: int) -> np.int32:
    """Add ``counters[start:][:count]`` to ``totals[first:]``, clear them, and return their sum."""
    moved = np.int32(0)
    for step in range(unsigned(count)):
        pixels = counters[unsigned(start) + step]
        counters[unsigned(start) + step] = 0
        totals[unsigned(first) + step] += pixels
        moved = np.int32(moved + pixels)
    return moved


@helper
def _unfold(plan: ColorPlan, counters: Array, totals: Array, stride: int) -> None:
    hues, saturations, brightnesses = plan.bins
    for col in range(len(counters) // plan.slots):
        start, first_hue = col * plan.slots, col * stride
        first_saturation, first_brightness = first_hue + hues, first_hue + hues + saturations
        for brightness in range(brightnesses):
            totals[first_brightness + brightness] = _move(counters, start, saturations, totals, first_saturation)
            start += saturations
        _move(counters, start, hues, totals, first_hue)


@helper
def count_colors(band: Band, plan: ColorPlan, scratch: Scratch, counters: Array, totals: Array, stride: int) -> None:
    """Count the band in ``totals``, where column ``c`` starts at ``c·stride``. ``counters`` start and end as zeros."""
    red, green, blue = scratch.channels[0], scratch.channels[1], scratch.channels[2]
    darkest, level, hue_keys, tone_keys = scratch.narrow[0], scratch.narrow[1], scratch.keys[0], scratch.keys[1]
    for y in range(band.top, band.bottom):
        read_row(band.pixels, band.strides, band.image, y, red[: band.width], green, blue)
        _find_hue_keys(red, green, blue, hue_keys)
        _find_tone_keys(red, green, blue, plan.hsv, darkest, level, tone_keys)
        prefetch_row(band, y + 1)
        _count(hue_keys, tone_keys, plan.table, plan.visits, counters)
    _unfold(plan, counters, totals, stride)
