"""Describe a photo by what is in it and where, and retrieve photos by that.

Names resolve on first use, so ``import scenecov`` does not import torch.
"""

from typing import TYPE_CHECKING

from scenecov.lazy import lazy_names

if TYPE_CHECKING:
    from scenecov.errors import InputError
    from scenecov.library import Library
    from scenecov.model import SceneModel, load
    from scenecov.photos.batches import read_image
    from scenecov.predictor import Predictor

__all__ = ["InputError", "Library", "Predictor", "SceneModel", "load", "read_image"]

_HOMES = {
    "InputError": "errors",
    "Library": "library",
    "Predictor": "predictor",
    "SceneModel": "model",
    "load": "model",
    "read_image": "photos.batches",
}
_PACKAGES = dict.fromkeys(["ops", "data", "features", "concepts", "retrieval", "training"])
__getattr__, __dir__ = lazy_names(__name__, {**_HOMES, **_PACKAGES})
