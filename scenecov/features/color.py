"""Colour statistics of regions. With ``grey``, for sets of grey photos, only those of brightness are kept."""

import torch
from torch import Tensor, nn

from scenecov import ops
from scenecov.features.compose import over_grids
from scenecov.layout import DEFAULT_GRID, Grid
from scenecov.ops.images import as_rgb, resize


class ColorMoments(nn.Module):
    """:func:`scenecov.ops.color_moments` on a grid, or on a pyramid of levels 0 to ``pyramid``."""

    def __init__(self, grid: Grid = DEFAULT_GRID, pyramid: int | None = None, grey: bool = False) -> None:
        super().__init__()
        self.grid, self.pyramid, self.grey = grid, pyramid, grey

    def forward(self, images: Tensor) -> Tensor:
        first = 4 if self.grey else 0  # the values of H and S come before those of V
        return over_grids(lambda grid: ops.color_moments(images, grid)[:, first:], self.grid, self.pyramid)


class Wavelet(nn.Module):
    """:func:`scenecov.ops.wavelet_features`."""

    def __init__(self, grid: Grid = DEFAULT_GRID, grey: bool = False) -> None:
        super().__init__()
        self.grid, self.grey = grid, grey

    def forward(self, images: Tensor) -> Tensor:
        first = 12 if self.grey else 0
        return ops.wavelet_features(images, self.grid)[:, first:]


class MeanColor(nn.Module):
    """Brightness, red against green and blue against yellow, in ``parts`` × ``parts`` blocks of each region."""

    def __init__(self, grid: Grid = DEFAULT_GRID, parts: int = 2) -> None:
        super().__init__()
        self.grid, self.parts = grid, parts

    def forward(self, images: Tensor) -> Tensor:
        small = resize(as_rgb(images), (self.grid[0] * self.parts, self.grid[1] * self.parts)).float()
        blocks = small.unflatten(3, (self.grid[1], self.parts)).unflatten(2, (self.grid[0], self.parts))
        red, green, blue = blocks.permute(0, 1, 3, 5, 2, 4).flatten(2, 3).unbind(1)
        light = red + green + blue + 24  # the offset keeps noise in the dark from counting as colour
        return torch.cat([light / 765, (red - green) / light, (blue - (red + green) / 2) / light], 1)
