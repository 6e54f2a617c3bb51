"""Colour and edge-direction histograms of every region of a batch."""

from collections.abc import Sequence

import torch
from torch import Tensor

from scenecov.errors import InputError, require_positive
from scenecov.layout import DEFAULT_GRID, Grid
from scenecov.ops import rules
from scenecov.ops.dispatch import register
from scenecov.ops.grid import check_grid, region_areas, region_counts
from scenecov.ops.images import as_bytes, grey

MAX_BINS = 1024


def _sobel(images: Tensor) -> tuple[Tensor, Tensor]:
    level = grey(images)
    level = torch.cat([level[:, :1], level, level[:, -1:]], 1)
    level = torch.cat([level[..., :1], level, level[..., -1:]], 2)
    smooth = level[:, :-2] + 2 * level[:, 1:-1] + level[:, 2:]
    slope = level[:, 2:] - level[:, :-2]
    return smooth[..., 2:] - smooth[..., :-2], slope[..., :-2] + 2 * slope[..., 1:-1] + slope[..., 2:]


def _look_up(table: Tensor, places: Tensor) -> Tensor:
    """``table[places]``, in the form that ONNX allows for int32 places."""
    return table.index_select(0, places.flatten()).view(places.shape)


def histogram_body(images: Tensor, grid: list[int], hsv: bool, bins: list[int], threshold: float) -> Tensor:
    """The plain-torch form of the op. ``bins`` is [hue, saturation, brightness, direction]; 0 leaves a part out."""
    hues, saturations, brightnesses, directions = bins
    hue_table, tone_table, edge_table = rules.tables(hsv, bins, threshold, images.device)
    counts = []
    if hues:
        red, green, blue = images.expand(-1, 3, -1, -1).int().unbind(1)
        hue = _look_up(hue_table, (red - green + rules.HUE_REACH) * rules.HUE_SIDE + green - blue + rules.HUE_REACH)
        level = red.maximum(green).maximum(blue) if hsv else red + green + blue
        tone = _look_up(tone_table, red.minimum(green).minimum(blue) * rules.LEVELS + level).int()
        counts.append(region_counts(hue, hues, grid))
        counts.append(region_counts(tone % saturations, saturations, grid))
        counts.append(region_counts(tone // saturations, brightnesses, grid))
    if directions:
        gx, gy = _sobel(images)
        edge = _look_up(edge_table, (gy + rules.EDGE_REACH) * rules.EDGE_SIDE + gx + rules.EDGE_REACH)
        counts.append(region_counts(edge, directions + 1, grid)[:, :-1])
    return torch.cat(counts, 1).float() / region_areas(images.shape[2], images.shape[3], grid, images.device)


def _fake(images: Tensor, grid: list[int], hsv: bool, bins: list[int], threshold: float) -> Tensor:
    return images.new_empty(images.shape[0], sum(bins), *grid, dtype=torch.float32)


register(
    "histogram", "(Tensor images, int[] grid, bool hsv, int[] bins, float threshold) -> Tensor", histogram_body, _fake
)


def _histogram(
    images: Tensor, grid: Grid, hsv: bool, colors: Sequence[int] | None, directions: int | None, threshold: float
) -> Tensor:
    images = as_bytes(images)
    grid = check_grid(grid, images.shape[2], images.shape[3])
    if colors is not None:
        if isinstance(colors, int) or len(colors) != 3:
            raise InputError(f"Pass three bin counts, for hue, saturation and brightness; got {colors!r}.")
        require_positive(hue_bins=colors[0], saturation_bins=colors[1], brightness_bins=colors[2])
    if directions is not None:
        require_positive(edge_bins=directions)
    bins = [*(colors or (0, 0, 0)), directions or 0]
    if max(bins) > MAX_BINS:
        raise InputError(f"A histogram has at most {MAX_BINS} bins, got {max(bins)}.")
    if not threshold >= 0:
        raise InputError(f"threshold must be 0 or more, got {threshold!r}.")
    return torch.ops.scenecov.histogram.default(images, grid, hsv, bins, threshold)


def hsi_histogram(images: Tensor, grid: Grid = DEFAULT_GRID, bins: Sequence[int] = (36, 32, 16)) -> Tensor:
    """Hue, saturation and intensity histograms: ``(B, sum(bins), rows, cols)`` float32. Each block sums to 1.

    ``images`` is ``(B, 3, H, W)`` or ``(B, 1, H, W)``, uint8 or float in [0, 1].

    >>> yellow = torch.tensor([1.0, 1.0, 0.0]).view(1, 3, 1, 1)
    >>> hsi_histogram(yellow, grid=(1, 1)).flatten().nonzero().flatten().tolist()  # 60°, saturated, I = 170
    [6, 67, 78]
    """
    return _histogram(images, grid, False, bins, None, 0.0)


def hsv_histogram(images: Tensor, grid: Grid = DEFAULT_GRID, bins: Sequence[int] = (36, 32, 16)) -> Tensor:
    """As :func:`hsi_histogram`, for hexcone hue, ``S = 1 − min/max`` and ``V = max``."""
    return _histogram(images, grid, True, bins, None, 0.0)


def edge_histogram(images: Tensor, grid: Grid = DEFAULT_GRID, bins: int = 72, threshold: float = 32.0) -> Tensor:
    """The share of each region's pixels that are edges, by gradient direction: ``(B, bins, rows, cols)`` float32.

    An edge is a pixel whose Sobel gradient of ``(R+G+B)//3`` is at least ``threshold`` long.

    >>> horizon = torch.tensor([0.0, 0.0, 1.0, 1.0]).view(1, 1, 4, 1)
    >>> float(edge_histogram(horizon, grid=(1, 1))[0, 18])  # half of the pixels brighten downward, at 90°
    0.5
    """
    return _histogram(images, grid, False, None, bins, threshold)


def hsi_edge_histogram(
    images: Tensor,
    grid: Grid = DEFAULT_GRID,
    bins: Sequence[int] = (36, 32, 16),
    edge_bins: int = 72,
    threshold: float = 32.0,
) -> Tensor:
    """:func:`hsi_histogram` and :func:`edge_histogram` in one pass: ``(B, 156, rows, cols)`` by default."""
    return _histogram(images, grid, False, bins, edge_bins, threshold)
