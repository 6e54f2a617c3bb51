"""What the CPU's and the GPU's chains of convolutions share."""

from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from scenecov.layout import Grid, overlaps


class Conv(NamedTuple):
    """A square convolution, padded by half its kernel. The number of its outputs is a multiple of 32."""

    weight: Tensor  # (outputs, inputs, kernel, kernel), or (outputs, 1, kernel, kernel) if it is depthwise
    bias: Tensor
    stride: int
    relu: bool
    added: int | None = None  # an earlier convolution, whose output is added to this one's

    def by_tap(self) -> Tensor:
        """``(kernel · kernel · inputs, outputs)``: the weights in the order of a window's values, channels last."""
        return self.weight.permute(2, 3, 1, 0).flatten(0, 2)


def region_weights(side: int, grid: Grid) -> Any:
    """``(regions, side · side)``: what each pixel of a square map gives to each region's mean."""
    return np.kron(overlaps(side, grid[0]), overlaps(side, grid[1])) / side**2
