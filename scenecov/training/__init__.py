"""Training by gradient descent. Lightning takes seconds to import, so it loads with the names that need it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from scenecov.training.losses import region_loss, retrieval_loss

if TYPE_CHECKING:
    from scenecov.training.module import SceneModule, TrainingSet, train

__all__ = ["SceneModule", "TrainingSet", "region_loss", "retrieval_loss", "train"]


def __getattr__(name: str) -> Any:
    if name in __all__:
        return getattr(import_module("scenecov.training.module"), name)
    raise AttributeError(f"module 'scenecov.training' has no attribute {name!r}")
