"""Between feature maps and the lists of single regions that k-NN and the SVM work on."""

from torch import Tensor

from scenecov.data.labels import RegionLabels
from scenecov.errors import InputError


def as_regions(features: Tensor) -> Tensor:
    """``(B, D, rows, cols)`` to ``(B·rows·cols, D)`` float32."""
    return features.movedim(1, 3).flatten(0, 2).float()


def as_map(values: Tensor, features: Tensor) -> Tensor:
    """``(B·rows·cols, C)`` to ``(B, C, rows, cols)``, on the grid of ``features``."""
    return values.view(features.shape[0], *features.shape[2:], values.shape[1]).movedim(3, 1)


def pure_places(labels: RegionLabels) -> tuple[Tensor, Tensor]:
    """The pure regions' photo, row and column ``(n, 3)``, and their concepts ``(n,)``."""
    concepts = labels.pure()
    places = (concepts >= 0).nonzero()
    if not len(places):
        raise InputError("There is no pure region to train on: none is at least 75% one concept.")
    return places, concepts[places.unbind(1)]


def pure_regions(features: Tensor, labels: RegionLabels) -> tuple[Tensor, Tensor, Tensor]:
    """The pure regions' features ``(n, D)``, their concepts ``(n,)`` and the photos that they come from ``(n,)``."""
    places, concepts = (part.to(features.device) for part in pure_places(labels))
    return features.movedim(1, 3)[places.unbind(1)].float(), concepts, places[:, 0].contiguous()
