"""Colour moments and wavelet energies of each region, on the H, S and V channels."""

from functools import cache, partial

import torch
from torch import Tensor

from scenecov.layout import DEFAULT_GRID, Grid
from scenecov.ops.dispatch import register
from scenecov.ops.forking import on_a_new_thread
from scenecov.ops.grid import check_grid, region_means
from scenecov.ops.images import as_rgb
from scenecov.ops.rules import hexcone_hue, hue_differences
from scenecov.ops.tiles import tiles

_TILE = 2**19  # pixels
_SCHEMA = "(Tensor images, int[] grid) -> Tensor"


def to_hsv(images: Tensor) -> Tensor:
    """uint8 RGB to ``(B, 3, H, W)`` float32 in [0, 1]."""
    red, green, blue = images.contiguous().short().unbind(1)
    turns, chroma = hexcone_hue(red - green, green - blue)
    top = red.maximum(green).maximum(blue)
    parts = torch.stack([turns, chroma, top], 1).float()
    wholes = torch.stack([6 * chroma, top, torch.full_like(top, 255)], 1)
    return parts.div_(wholes.clamp_(min=1).float())


@cache
@on_a_new_thread
def tables(device: torch.device) -> tuple[Tensor, Tensor]:
    """For the kernels: H where the histograms' table has its bin, and S at ``256·brightest + darkest`` channel."""
    red_green, green_blue = hue_differences()
    colors = torch.stack([red_green, torch.zeros_like(red_green), -green_blue])
    hues = to_hsv(colors[None])[0, 0]
    levels = torch.arange(256, device="cpu")
    top, bottom = torch.meshgrid(levels, levels, indexing="ij")
    saturations = to_hsv(torch.stack([top, bottom, bottom])[None])[0, 1]
    return hues.flatten().to(device), saturations.flatten().to(device)


def _moments(images: Tensor, grid: Grid) -> Tensor:
    values = to_hsv(images)
    corner = values[:, :, :1, :1].clone()  # measured from here, a flat image has no deviation at all
    mean = region_means(values.sub_(corner), grid)
    deviation = (region_means(values.square_(), grid) - mean.square()).clamp(min=0).sqrt()
    return torch.stack([mean + corner, deviation], 2).flatten(1, 2)


def moments_body(images: Tensor, grid: list[int]) -> Tensor:
    """The plain-torch form of the op."""
    return torch.cat([_moments(tile, grid) for tile in tiles(images, _TILE)])


def _fake(values: int, images: Tensor, grid: list[int]) -> Tensor:
    return images.new_empty(images.shape[0], values, *grid, dtype=torch.float32)


register("moments", _SCHEMA, moments_body, partial(_fake, 6))


def color_moments(images: Tensor, grid: Grid = DEFAULT_GRID) -> Tensor:
    """The mean and standard deviation of H, of S and of V, each in [0, 1]: ``(B, 6, rows, cols)`` float32.

    >>> color_moments(torch.tensor([0.0, 1.0]).view(1, 1, 1, 2), grid=(1, 1)).flatten().tolist()
    [0.0, 0.0, 0.0, 0.0, 0.5, 0.5]
    """
    images = as_rgb(images)
    return torch.ops.scenecov.moments.default(images, check_grid(grid, images.shape[2], images.shape[3]))


def _energies(images: Tensor, grid: Grid) -> Tensor:
    smooth, energies = to_hsv(images), []
    for level in (1, 2):
        upper, lower = smooth[:, :, :-1:2], smooth[:, :, 1::2]
        low, high = upper + lower, upper - lower
        smooth = low[..., :-1:2] + low[..., 1::2]
        details = (
            high[..., :-1:2] + high[..., 1::2],
            low[..., :-1:2] - low[..., 1::2],
            high[..., :-1:2] - high[..., 1::2],
        )
        magnitudes = torch.stack(details, 2).abs_().flatten(1, 2)
        energies.append(region_means(magnitudes, grid).unflatten(1, (3, 3)) / 2**level)
    return torch.cat(energies, 2).flatten(1, 2)


def wavelet_body(images: Tensor, grid: list[int]) -> Tensor:
    """The plain-torch form of the op."""
    return torch.cat([_energies(tile, grid) for tile in tiles(images, _TILE)])


register("wavelet", _SCHEMA, wavelet_body, partial(_fake, 18))


def wavelet_features(images: Tensor, grid: Grid = DEFAULT_GRID) -> Tensor:
    """Haar detail in H, in S and in V: ``(B, 18, rows, cols)`` float32.

    Each channel has six values: the mean magnitude of the horizontal, vertical and diagonal details at level 1, then
    at level 2. The image needs 4 pixels for each region's side.

    >>> stripes = torch.tensor([0.0, 1.0, 0.0, 1.0]).expand(1, 1, 4, 4)
    >>> wavelet_features(stripes, grid=(1, 1)).flatten()[12:].tolist()
    [0.0, 1.0, 0.0, 0.0, 0.0, 0.0]
    """
    images = as_rgb(images)
    rows, cols = check_grid(grid, images.shape[2], images.shape[3])
    check_grid((4 * rows, 4 * cols), images.shape[2], images.shape[3])
    return torch.ops.scenecov.wavelet.default(images, (rows, cols))
