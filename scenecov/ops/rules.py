"""The colour and edge rules, written once, and the lookup tables that they fill for every device.

Hue depends only on (R−G, G−B). Saturation and brightness, together the *tone*, depend only on the darkest channel and
the *level*: R+G+B in HSI, the brightest channel in HSV. An edge's bin depends only on its gradient.
"""

import math
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from scenecov.ops.forking import on_a_new_thread
from scenecov.ops.replaying import kept_for_graphs

# Rows are longer than the 511 and 2,041 that they need: near a power of two, they would all share a few cache sets.
HUE_REACH, HUE_SIDE = 255, 608  # a difference of two channels lies in ±255
EDGE_REACH, EDGE_SIDE = 1020, 2208  # a Sobel response lies in ±4·255
LEVELS = 766


def angle_bin(y: Tensor, x: Tensor, bins: int) -> Tensor:
    """The bin of ``atan2(y, x)`` in [0°, 360°), for float64 inputs.

    An angle exactly on a boundary can round to just below it. The nudge is far above that error and far below the
    distance from a boundary of any other angle that 8-bit pixels can make.
    """
    return torch.atan2(y, x).mul_(bins / math.tau).add_(1e-11).floor_().int() % bins


def hsi_hue_bin(red_green: Tensor, green_blue: Tensor, bins: int) -> Tensor:
    """The bin of ``H = atan2(√3·(G−B), 2R−G−B)``."""
    return angle_bin(math.sqrt(3) * green_blue.double(), (2 * red_green + green_blue).double(), bins)


def hexcone_hue(red_green: Tensor, green_blue: Tensor) -> tuple[Tensor, Tensor]:
    """Whole numbers ``n`` and ``chroma``, such that HSV hue is ``n / (6·chroma)`` of a turn. It has no branch."""
    over_larger = red_green + green_blue.clamp(max=0)  # red's lead over the larger of green and blue
    under_smaller = (red_green + green_blue.clamp(min=0)).clamp_(max=0)
    chroma = over_larger.clamp(min=0) + green_blue.abs() - under_smaller
    from_red = chroma - over_larger - under_smaller  # the shorter way round, which is backward if blue exceeds green
    return from_red - green_blue.clamp(-1, 0) * (6 * chroma - 2 * from_red), chroma


def ratio_bin(part: Tensor, whole: Tensor, bins: int) -> Tensor:
    """The bin of ``part / whole`` in [0, 1], in whole numbers. 0/0 is 0, and 1 joins the last bin."""
    return (part * bins // whole.clamp(min=1)).clamp(0, bins - 1)


def _table(values: Tensor, device: torch.device) -> Tensor:
    """``values`` in one row of the narrowest type, so that more of it stays in the cache."""
    top = int(values.max())
    narrowest = next(dtype for dtype in (torch.uint8, torch.int16, torch.int32) if top <= torch.iinfo(dtype).max)
    return values.flatten().to(device, narrowest)


def hue_differences() -> tuple[Tensor, ...]:
    """R−G and G−B at each place of a table of hues."""
    steps = torch.arange(HUE_SIDE, device="cpu") - HUE_REACH
    return torch.meshgrid(steps, steps, indexing="ij")


@lru_cache(maxsize=16)
@on_a_new_thread
def hue_table(hsv: bool, bins: int, device: torch.device) -> Tensor:
    """The hue bin at ``(R−G + HUE_REACH)·HUE_SIDE + (G−B + HUE_REACH)``."""
    red_green, green_blue = hue_differences()
    if hsv:
        turns, chroma = hexcone_hue(red_green, green_blue)
        return _table(ratio_bin(turns, 6 * chroma, bins), device)
    return _table(hsi_hue_bin(red_green, green_blue, bins), device)


@lru_cache(maxsize=16)
@on_a_new_thread
def tone_table(hsv: bool, saturations: int, brightnesses: int, device: torch.device) -> Tensor:
    """``brightness bin · saturations + saturation bin`` at ``darkest·LEVELS + level``."""
    darkest, level = torch.arange(256, device="cpu")[:, None], torch.arange(LEVELS, device="cpu")
    channels = 1 if hsv else 3
    saturation = ratio_bin(level - channels * darkest, level, saturations)
    brightness = ratio_bin(level, torch.full_like(level, 255 * channels), brightnesses)
    return _table(brightness * saturations + saturation, device)


def least_edge_square(threshold: float) -> int:
    """The least ``gx² + gy²`` of an edge. No gradient is ``2·EDGE_REACH`` long, and one of 0 has no direction."""
    square = np.float32(min(threshold, 2 * EDGE_REACH) ** 2)  # rounded, so that the square of √2 is not above 2
    return max(math.ceil(square), 1)


@lru_cache(maxsize=16)
@on_a_new_thread
def edge_table(bins: int, threshold: float, device: torch.device) -> Tensor:
    """The direction bin at ``(gy + EDGE_REACH)·EDGE_SIDE + (gx + EDGE_REACH)``, or ``bins`` where there is no edge."""
    steps = torch.arange(EDGE_SIDE, dtype=torch.int32, device="cpu") - EDGE_REACH
    gy, gx = steps[: 2 * EDGE_REACH + 1, None], steps
    weak = gx * gx + gy * gy < least_edge_square(threshold)
    return _table(angle_bin(gy.double(), gx.double(), bins).masked_fill_(weak, bins), device)


def tables(hsv: bool, bins: list[int], threshold: float, device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
    """The hue, tone and edge tables for ``bins`` = [hue, saturation, brightness, direction]. 0 bins: not needed."""
    hues, saturations, brightnesses, directions = bins
    hue = hue_table(hsv, max(hues, 1), device)
    tone = tone_table(hsv, max(saturations, 1), max(brightnesses, 1), device)
    edge = edge_table(directions, threshold, device) if directions else hue  # a stand-in, which is not read
    return kept_for_graphs((hue, tone, edge))
