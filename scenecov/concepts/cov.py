"""The layer from a concept map to a concept-occurrence vector."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from scenecov.errors import require_positive
from scenecov.ops import cov_pool

_AREA_NAMES = {1: ("all",), 2: ("top", "bottom"), 3: ("top", "middle", "bottom")}


class COVPool(nn.Module):
    """Concept shares ``(B, C, rows, cols)`` to their means in ``areas`` horizontal bands, ``(B, areas·C)``.

    With ``hard``, each region counts for its top concept alone, as in the paper, and the gradient is the soft one's.

    >>> COVPool(areas=1, hard=True)(torch.tensor([0.6, 0.4]).view(1, 2, 1, 1)).tolist()
    [[1.0, 0.0]]
    """

    def __init__(self, areas: int = 3, hard: bool = False) -> None:
        super().__init__()
        require_positive(areas=areas)
        self.areas, self.hard = areas, hard

    def forward(self, concept_map: Tensor) -> Tensor:
        if self.hard:
            share, top = concept_map.detach().max(1, keepdim=True)
            votes = torch.zeros_like(concept_map).scatter(1, top, (share > 0).to(share.dtype))  # unlabelled: no vote
            concept_map = votes + (concept_map - concept_map.detach())
        return cov_pool(concept_map, self.areas)

    def feature_names(self, concepts: Sequence[str]) -> list[str]:
        """A name for each entry of the COV: ``sky_top``, or ``sky_area1`` with more than three areas."""
        numbered = [f"area{number + 1}" for number in range(self.areas)]
        areas = _AREA_NAMES.get(self.areas, numbered)
        return [f"{concept}_{area}" for area in areas for concept in concepts]
