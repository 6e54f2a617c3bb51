"""Colour moments and wavelet energies of each region, on the H, S and V channels."""

import torch
from torch import Tensor

from scenecov.ops.grid import Grid, check_grid, region_means
from scenecov.ops.images import as_rgb
from scenecov.ops.rules import hexcone_hue


def _hsv(images: Tensor) -> Tensor:
    """``(B, 3, H, W)`` float32 in [0, 1]."""
    red, green, blue = as_rgb(images).float().unbind(1)
    turns, whole = hexcone_hue(red - green, green - blue)
    top = red.maximum(green).maximum(blue)
    return torch.stack([turns / whole, (top - red.minimum(green).minimum(blue)) / top.clamp(min=1), top / 255], 1)


def _mean_and_deviation(values: Tensor, grid: Grid) -> Tensor:
    """``(B, D, H, W)`` to ``(B, 2·D, rows, cols)``: each channel's mean, then its standard deviation."""
    corner = values[:, :, :1, :1]  # measured from here, a flat image has no deviation at all
    shifted = values - corner
    mean = region_means(shifted, grid)
    deviation = (region_means(shifted.square(), grid) - mean.square()).clamp(min=0).sqrt()
    return torch.stack([mean + corner, deviation], 2).flatten(1, 2)


def color_moments(images: Tensor, grid: Grid = (10, 10)) -> Tensor:
    """The mean and standard deviation of H, of S and of V, each in [0, 1]: ``(B, 6, rows, cols)`` float32.

    >>> color_moments(torch.tensor([0.0, 1.0]).view(1, 1, 1, 2), grid=(1, 1)).flatten().tolist()
    [0.0, 0.0, 0.0, 0.0, 0.5, 0.5]
    """
    hsv = _hsv(images)
    return _mean_and_deviation(hsv, check_grid(grid, hsv.shape[2], hsv.shape[3]))


def wavelet_features(images: Tensor, grid: Grid = (10, 10)) -> Tensor:
    """Haar detail in H, in S and in V: ``(B, 18, rows, cols)`` float32.

    Each channel has six values: the mean magnitude of the horizontal, vertical and diagonal details at level 1, then
    at level 2. The image needs 4 pixels for each region's side.

    >>> stripes = torch.tensor([0.0, 1.0, 0.0, 1.0]).expand(1, 1, 4, 4)
    >>> wavelet_features(stripes, grid=(1, 1)).flatten()[12:].tolist()
    [0.0, 1.0, 0.0, 0.0, 0.0, 0.0]
    """
    smooth = _hsv(images)
    rows, cols = check_grid(grid, smooth.shape[2], smooth.shape[3])
    check_grid((4 * rows, 4 * cols), smooth.shape[2], smooth.shape[3])
    energies = []
    for _ in range(2):
        upper, lower = smooth[:, :, :-1:2], smooth[:, :, 1::2]
        low, high = (upper + lower) / 2, (upper - lower) / 2
        smooth = low[..., :-1:2] + low[..., 1::2]
        details = (
            high[..., :-1:2] + high[..., 1::2],
            low[..., :-1:2] - low[..., 1::2],
            high[..., :-1:2] - high[..., 1::2],
        )
        energies += [region_means(detail.abs(), (rows, cols)) for detail in details]
    return torch.stack(energies, 2).flatten(1, 2)
