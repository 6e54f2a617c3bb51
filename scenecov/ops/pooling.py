"""From a concept map to a concept-occurrence vector."""

import torch
from torch import Tensor

from scenecov.errors import InputError, require_positive


def cov_pool(concept_map: Tensor, areas: int = 3) -> Tensor:
    """Mean concept shares in equal horizontal bands: ``(B, C, rows, cols)`` to ``(B, areas·C)``, top band first.

    A grid row that straddles two bands counts in each by its overlap. Differentiable.

    >>> sky = torch.tensor([1.0, 1.0, 0.0]).view(1, 1, 3, 1)
    >>> [round(share, 2) for share in cov_pool(sky, areas=2)[0].tolist()]
    [1.0, 0.33]
    """
    require_positive(areas=areas)
    if concept_map.ndim != 4 or not concept_map.is_floating_point():
        raise InputError(
            f"Pass a float concept map (B, C, rows, cols); got {concept_map.dtype} {tuple(concept_map.shape)}."
        )
    batch, concepts, rows, cols = concept_map.shape
    slices = torch.cat([concept_map] * areas, 3)  # each row `areas` times, so that a band is `rows` of them
    return slices.reshape(batch, concepts, areas, rows * cols).transpose(1, 2).mean(3).flatten(1)
