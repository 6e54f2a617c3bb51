"""Describe a photo by what is in it and where, and retrieve photos by that.

Names resolve on first use, so ``import scenecov`` does not import torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from scenecov.data.photos import read_image
    from scenecov.errors import InputError
    from scenecov.library import Library
    from scenecov.model import SceneModel, load

__all__ = ["InputError", "Library", "SceneModel", "load", "read_image"]

_HOMES = {
    "InputError": "errors",
    "Library": "library",
    "SceneModel": "model",
    "load": "model",
    "read_image": "data.photos",
}
_PACKAGES = ("ops", "data", "features", "concepts", "retrieval", "training")


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"scenecov.{_HOMES[name]}"), name)
    if name in _PACKAGES:
        return import_module(f"scenecov.{name}")
    raise AttributeError(f"module 'scenecov' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_PACKAGES]
