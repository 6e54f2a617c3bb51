"""The histogram ops as modules. Arguments and results are those of the ops."""

from collections.abc import Sequence

from torch import Tensor, nn

from scenecov import ops
from scenecov.layout import DEFAULT_GRID, Grid


class HSIHistogram(nn.Module):
    """:func:`scenecov.ops.hsi_histogram`."""

    def __init__(self, grid: Grid = DEFAULT_GRID, bins: Sequence[int] = (36, 32, 16)) -> None:
        super().__init__()
        self.grid, self.bins = grid, bins

    def forward(self, images: Tensor) -> Tensor:
        return ops.hsi_histogram(images, self.grid, self.bins)


class HSVHistogram(nn.Module):
    """:func:`scenecov.ops.hsv_histogram`. With ``grey``, for sets of grey photos, 36 bins of brightness alone."""

    def __init__(self, grid: Grid = DEFAULT_GRID, bins: Sequence[int] = (36, 32, 16), grey: bool = False) -> None:
        super().__init__()
        self.grid, self.bins, self.grey = grid, bins, grey

    def forward(self, images: Tensor) -> Tensor:
        if self.grey:
            return ops.hsv_histogram(images, self.grid, (1, 1, 36))[:, 2:]
        return ops.hsv_histogram(images, self.grid, self.bins)


class EdgeHistogram(nn.Module):
    """:func:`scenecov.ops.edge_histogram`."""

    def __init__(self, grid: Grid = DEFAULT_GRID, bins: int = 72, threshold: float = 32.0) -> None:
        super().__init__()
        self.grid, self.bins, self.threshold = grid, bins, threshold

    def forward(self, images: Tensor) -> Tensor:
        return ops.edge_histogram(images, self.grid, self.bins, self.threshold)


class HSIEdgeHistogram(nn.Module):
    """:func:`scenecov.ops.hsi_edge_histogram`: Vogel and Schiele's 156 bins."""

    def __init__(
        self,
        grid: Grid = DEFAULT_GRID,
        bins: Sequence[int] = (36, 32, 16),
        edge_bins: int = 72,
        threshold: float = 32.0,
    ) -> None:
        super().__init__()
        self.grid, self.bins, self.edge_bins, self.threshold = grid, bins, edge_bins, threshold

    def forward(self, images: Tensor) -> Tensor:
        return ops.hsi_edge_histogram(images, self.grid, self.bins, self.edge_bins, self.threshold)
