"""Training by gradient descent. Lightning takes seconds to import, so it loads with the names that need it."""

from typing import TYPE_CHECKING

from scenecov.lazy import lazy_names

if TYPE_CHECKING:
    from scenecov.training.losses import region_loss, retrieval_loss
    from scenecov.training.masks import MaskModule
    from scenecov.training.module import SceneModule, TrainingSet
    from scenecov.training.running import train

__all__ = ["MaskModule", "SceneModule", "TrainingSet", "region_loss", "retrieval_loss", "train"]

_HOMES = {
    "MaskModule": "masks",
    "SceneModule": "module",
    "TrainingSet": "module",
    "region_loss": "losses",
    "retrieval_loss": "losses",
    "train": "running",
}
__getattr__, __dir__ = lazy_names(__name__, _HOMES)
