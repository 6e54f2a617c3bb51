"""Features in the space of SigLIP 2's text vectors: of each region, and of the whole photo."""

from collections.abc import Sequence

import torch.nn.functional as F
from torch import Tensor, nn

from scenecov.errors import InputError
from scenecov.features.compose import Composite
from scenecov.features.siglip import PatchVectors
from scenecov.layout import DEFAULT_GRID, Grid


class WordSpace(Composite):
    """Unit vectors that can be compared with words."""

    def __init__(self, grid: Grid = DEFAULT_GRID) -> None:
        super().__init__()
        self.grid, self.vectors = grid, PatchVectors(grid)

    def inputs(self) -> Sequence[nn.Module]:
        return [self.vectors]


class SigLIPRegions(WordSpace):
    """``(B, 768, rows, cols)``: each region's mean patch vector, plus ``whole`` times the photo's own vector."""

    def __init__(self, grid: Grid = DEFAULT_GRID, whole: float = 0.15) -> None:
        super().__init__(grid)
        if not isinstance(whole, int | float):
            raise InputError(f"whole must be a number, got {whole!r}.")
        self.whole = whole

    def combine(self, *outputs: tuple[Tensor, Tensor]) -> Tensor:
        regions, photo = outputs[0]
        return F.normalize(regions + self.whole * photo)


class SigLIPPhoto(WordSpace):
    """``(B, 768, 1, 1)``: the photo's own vector. It shares its cache with the regions on ``grid``."""

    def combine(self, *outputs: tuple[Tensor, Tensor]) -> Tensor:
        _, photo = outputs[0]
        return photo
