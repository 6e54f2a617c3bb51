"""Features of a photo set, each computed once: on disk if it is fixed, and for one fold if it is fitted."""

import inspect
import tempfile
from collections.abc import Callable, Iterator, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor, nn

from scenecov.errors import InputError
from scenecov.experiments.cache import Entry, Shelf
from scenecov.experiments.fingerprint import digest, module_digest
from scenecov.experiments.photo_set import PhotoSet
from scenecov.features import Composite
from scenecov.features.compose import photos_to_fit

BATCH = 32


def learns(feature: nn.Module) -> bool:
    """Whether this very step, as against its inputs, is fitted."""
    return hasattr(feature, "learn" if isinstance(feature, Composite) else "fit")


def is_fixed(feature: nn.Module) -> bool:
    """Whether nothing in ``feature`` is fitted or trained."""
    return not any(map(learns, feature.modules())) and not any(p.requires_grad for p in feature.parameters())


def _together(batches: Sequence[Any], join: Callable[[Any], Tensor]) -> Any:
    return tuple(map(join, zip(*batches, strict=True))) if isinstance(batches[0], tuple) else join(batches)


class FeatureStore:
    def __init__(self, photos: PhotoSet, device: torch.device) -> None:
        self.photos, self.device = photos, device
        self._keys = WeakKeyDictionary[nn.Module, str]()
        self._shelves: dict[str, Shelf] = {}
        self._states: dict[str, dict[str, Any]] = {}
        self._outputs: dict[str, dict[str, Entry]] = {}

    def start_fold(self) -> None:
        """Forget all that was fitted."""
        self._states.clear()
        self._outputs.clear()

    def key(self, feature: nn.Module) -> str:
        """A digest of ``feature`` as it was when first seen, before any fitting."""
        if feature not in self._keys:
            self._keys[feature] = digest(module_digest(feature), self.photos.key)
        return self._keys[feature]

    def trained(self, feature: nn.Module) -> None:
        """Note that gradient descent changed ``feature``, so that nothing known of it holds."""
        for part in feature.modules():
            if any(parameter.requires_grad for parameter in part.parameters()):
                self._keys.pop(part, None)

    def fit(self, feature: nn.Module, training: Tensor) -> None:
        """Fit every step of ``feature`` on the ``training`` photos, unless an equal step has been in this fold."""
        key = self.key(feature) if learns(feature) else ""
        for part in feature.inputs() if isinstance(feature, Composite) else []:
            self.fit(part, training)
        if not key:
            return
        if key in self._states and isinstance(feature, Composite):
            feature.load_state_dict(self._states[key])
            return
        chosen = training[photos_to_fit(feature, len(training), self.photos.category[training])]
        categories, step = self.photos.category[chosen].to(self.device), feature  # type: (Tensor, Any)
        if isinstance(feature, Composite):
            step.learn(*(self.gather(part, chosen) for part in feature.inputs()), categories)
        else:
            pixels = self.photos.pixels(chosen.tolist(), [0] * len(chosen)).to(self.device)
            step.fit(*(pixels, categories)[: len(inspect.signature(step.fit).parameters)])
            self._outputs.pop(key, None)
        self._states[key] = feature.state_dict()

    def batches(
        self, feature: nn.Module, photos: Tensor, view: int = 0, size: int = BATCH
    ) -> Iterator[tuple[Tensor, Any]]:
        """Places in ``photos``, and those photos' features on the device."""
        for places in torch.arange(len(photos)).split(size):
            yield places, self.get(feature, photos[places].tolist(), [view] * len(places))

    def gather(self, feature: nn.Module, photos: Tensor, view: int = 0) -> Any:
        return _together([values for _, values in self.batches(feature, photos, view)], torch.cat)

    def mapped(self, feature: nn.Module, photos: Tensor) -> Tensor:
        """``gather`` for more than memory holds: a nameless file in the cache folder, read as it is used."""
        with tempfile.TemporaryFile(dir=self.photos.cache) as file:
            for _, values in self.batches(feature, photos):
                file.write(values.float().movedim(1, 3).contiguous().cpu().numpy().data)
            shape = len(photos), *values.shape[2:], values.shape[1]
            return torch.from_numpy(np.memmap(file, np.float32, "r+", shape=shape)).movedim(3, 1)

    @torch.no_grad()
    def get(self, feature: nn.Module, photos: Sequence[int], views: Sequence[int]) -> Any:
        """What ``feature`` gives for those views of those photos."""
        if learns(feature) or (not isinstance(feature, Composite) and not is_fixed(feature)):
            kept: Shelf | dict[str, Entry] = self._outputs.setdefault(self.key(feature), {})
        elif isinstance(feature, Composite) or not getattr(feature, "cached", True):
            return self._compute(feature, photos, views)
        else:
            key = self.key(feature)
            kept = self._shelves.get(key) or self._shelves.setdefault(key, Shelf(self.photos.cache / "features" / key))
        names = [self.photos.entry_name(photo, view) for photo, view in zip(photos, views, strict=True)]
        entries: list[Any] = [kept.get(name) for name in names]
        if missing := [place for place, entry in enumerate(entries) if entry is None]:
            fresh = self._compute(feature, [photos[place] for place in missing], [views[place] for place in missing])
            parts = [part.cpu() for part in (fresh if isinstance(fresh, tuple) else (fresh,))]
            for place, entry in zip(missing, zip(*parts, strict=True), strict=True):
                if not all(part.isfinite().all() for part in entry if part.is_floating_point()):
                    raise InputError(
                        f"{type(feature).__name__} gives NaN or infinity for {self.photos.samples[photos[place]].path}."
                    )
                kept[names[place]] = entries[place] = entry
        values = tuple(part.to(self.device) for part in _together(entries, torch.stack))
        return values if len(values) > 1 else values[0]

    def _compute(self, feature: nn.Module, photos: Sequence[int], views: Sequence[int]) -> Any:
        if isinstance(feature, Composite):
            return feature.combine(*(self.get(part, photos, views) for part in feature.inputs()))
        return feature(self.photos.pixels(photos, views).to(self.device))
