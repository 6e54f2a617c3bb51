"""Features of a photo set, each computed once: on disk if it is fixed, and for one fold if it is fitted."""

import inspect
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor, nn

from scenecov.errors import InputError
from scenecov.experiments.cache import Entry, Shelf
from scenecov.experiments.fingerprint import digest, module_digest
from scenecov.experiments.photo_set import PhotoSet
from scenecov.features import Composite, EdgeHistogram, Encoder, HSIEdgeHistogram, HSIHistogram, HSVHistogram
from scenecov.features.compose import photos_to_fit
from scenecov.ops import frozen
from scenecov.ops.devices import gains_from_bfloat16, pick_precision

BATCH = 32
_QUICK_ON_CUDA = HSIEdgeHistogram, HSIHistogram, HSVHistogram, EdgeHistogram  # quicker than writing them to a file


def learns(feature: nn.Module) -> bool:
    """Whether this very step, as against its inputs, is fitted."""
    return hasattr(feature, "learn" if isinstance(feature, Composite) else "fit")


def is_trainable(feature: nn.Module) -> bool:
    """Whether gradient descent changes anything in ``feature``."""
    return any(parameter.requires_grad for parameter in feature.parameters())


def is_fixed(feature: nn.Module) -> bool:
    """Whether nothing in ``feature`` is fitted or trained."""
    return not any(learns(step) for step in feature.modules()) and not is_trainable(feature)


def has_room(sample: Tensor, count: int, memory: float) -> bool:
    """Whether ``count`` features like ``sample`` fit in ``memory`` bytes, or in half of what is free on their GPU."""
    if sample.is_cuda:
        free, _ = torch.cuda.mem_get_info(sample.device)
        memory = free / 2
    return count * sample.nbytes <= memory


def _together(batches: Sequence[Any], join: Callable[[Any], Tensor]) -> Any:
    """Join tensors, or tuples of tensors place by place."""
    if isinstance(batches[0], tuple):
        return tuple(join(same_place) for same_place in zip(*batches, strict=True))
    return join(batches)


class FeatureStore:
    def __init__(self, photos: PhotoSet, device: torch.device) -> None:
        self.photos, self.device = photos, device
        self._may_halve = pick_precision() != "float32" and gains_from_bfloat16(device)
        self._keys = WeakKeyDictionary[nn.Module, str]()
        self._shelves: dict[str, Shelf] = {}
        self._states: dict[str, dict[str, Any]] = {}
        self._outputs: dict[str, dict[str, Entry]] = {}
        self._held: dict[nn.Module, Tensor] = {}

    def start_fold(self) -> None:
        """Forget all that was fitted."""
        self._states.clear()
        self._outputs.clear()

    def key(self, feature: nn.Module) -> str:
        """A digest of ``feature`` as it was when first seen, before any fitting."""
        if feature not in self._keys:
            halved = [self._in_bfloat16(part) for part in feature.modules() if isinstance(part, Encoder)]
            self._keys[feature] = digest(module_digest(feature), self.photos.pixels_key, *halved)
        return self._keys[feature]

    def _in_bfloat16(self, feature: nn.Module) -> bool:
        """Whether it is a frozen encoder that is run as ``Predictor`` runs it on a CPU with bfloat16."""
        return self._may_halve and isinstance(feature, Encoder) and is_fixed(feature)

    def trained(self, feature: nn.Module) -> None:
        """Note that gradient descent changed ``feature``, so that nothing known of it holds."""
        for part in feature.modules():
            if is_trainable(part):
                self._keys.pop(part, None)

    def fit(self, feature: nn.Module, training: Tensor) -> None:
        """Fit every step of ``feature`` on the ``training`` photos, unless an equal step has been in this fold."""
        if learns(feature):
            self.key(feature)  # taken now, before its inputs change
        if isinstance(feature, Composite):
            for part in feature.inputs():
                self.fit(part, training)
        if learns(feature):
            self._fit_step(feature, training)

    def _fit_step(self, feature: nn.Module, training: Tensor) -> None:
        key = self.key(feature)
        if key in self._states and isinstance(feature, Composite):
            feature.load_state_dict(self._states[key])
            return
        chosen = training[photos_to_fit(feature, len(training), self.photos.category[training])]
        categories = self.photos.category[chosen].to(self.device)
        step: Any = feature
        if isinstance(feature, Composite):
            inputs = [self.gather(part, chosen) for part in feature.inputs()]
            step.learn(*inputs, categories)
        else:
            pixels = self.photos.pixels(chosen.tolist(), [0] * len(chosen)).to(self.device)
            takes_categories = len(inspect.signature(step.fit).parameters) > 1
            if takes_categories:
                step.fit(pixels, categories)
            else:
                step.fit(pixels)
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

    def every_view(self, feature: nn.Module, photos: Tensor, tick: Callable[[float], None]) -> Tensor:
        """``(views, photos, rows, cols, channels)``: channels last, as nets read them."""
        sample = self.gather(feature, photos[:1])[0].movedim(0, 2)
        stacked = sample.new_empty(self.photos.views.count, len(photos), *sample.shape)
        for view in range(len(stacked)):
            for places, values in self.batches(feature, photos, view):
                stacked[view, places] = values.movedim(1, 3)
                tick((view + int(places[-1] + 1) / len(photos)) / len(stacked))
        return stacked

    def hold(
        self, feature: nn.Module, memory: float, tick: Callable[[float], None] = lambda done: None
    ) -> Tensor | None:
        """Keep a fixed feature's ``every_view`` of all photos for all folds, if there is room."""
        photos = torch.arange(len(self.photos))
        count = self.photos.views.count * len(photos)
        if feature not in self._held and has_room(self.gather(feature, photos[:1]), count, memory):
            self._held[feature] = self.every_view(feature, photos, tick)
        return self.held(feature)

    def held(self, feature: nn.Module) -> Tensor | None:
        return self._held.get(feature)

    def mapped(self, feature: nn.Module, photos: Tensor) -> Tensor:
        """``gather`` for more than memory holds: a nameless file in the cache folder, read as it is used."""
        with tempfile.TemporaryFile(dir=self.photos.cache) as file:
            for _, values in self.batches(feature, photos):
                file.write(values.float().movedim(1, 3).contiguous().cpu().numpy().data)
            _, channels, rows, cols = values.shape
            channels_last = np.memmap(file, np.float32, "r+", shape=(len(photos), rows, cols, channels))
            return torch.from_numpy(channels_last).movedim(3, 1)

    @torch.no_grad()
    def get(self, feature: nn.Module, photos: Sequence[int], views: Sequence[int]) -> Any:
        """What ``feature`` gives for those views of those photos."""
        if (held := self.held(feature)) is not None:
            return held[list(views), list(photos)].movedim(3, 1).contiguous()
        kept = self._keeper(feature)
        if kept is None:
            return self._compute(feature, photos, views)
        names = [self.photos.entry_name(photo, view) for photo, view in zip(photos, views, strict=True)]
        entries = [kept.get(name) for name in names]
        if missing := [place for place, entry in enumerate(entries) if entry is None]:
            fresh = self._entries(feature, [photos[place] for place in missing], [views[place] for place in missing])
            for place, entry in zip(missing, fresh, strict=True):
                kept[names[place]] = entry
                entries[place] = entry
        values = tuple(part.to(self.device) for part in _together(entries, torch.stack))
        return values if len(values) > 1 else values[0]

    def _keeper(self, feature: nn.Module) -> Shelf | dict[str, Entry] | None:
        """Where the outputs of ``feature`` are kept: on disk, in memory for this fold, or nowhere."""
        if isinstance(feature, Composite) and not learns(feature):
            return None  # it only combines outputs that are kept themselves
        key = self.key(feature)
        if not is_fixed(feature):
            return self._outputs.setdefault(key, {})
        if not getattr(feature, "cached", True) or (self.device.type == "cuda" and type(feature) in _QUICK_ON_CUDA):
            return None
        if key not in self._shelves:
            self._shelves[key] = Shelf(self.photos.cache / "features" / key)
        return self._shelves[key]

    def _entries(self, feature: nn.Module, photos: Sequence[int], views: Sequence[int]) -> Iterator[Entry]:
        """Each photo's outputs, newly computed and on the CPU."""
        outputs = self._compute(feature, photos, views)
        if not isinstance(outputs, tuple):
            outputs = (outputs,)
        parts = [part.cpu() for part in outputs]
        finite = [part.isfinite().unsqueeze(1).flatten(1).all(1).tolist() for part in outputs]
        for place, photo in enumerate(photos):
            entry = tuple(part[place] for part in parts)
            if not all(of_part[place] for of_part in finite):
                path = self.photos.samples[photo].path
                raise InputError(f"{type(feature).__name__} gives NaN or infinity for {path}.")
            yield entry

    def _compute(self, feature: nn.Module, photos: Sequence[int], views: Sequence[int]) -> Any:
        if isinstance(feature, Composite):
            inputs = [self.get(part, photos, views) for part in feature.inputs()]
            return feature.combine(*inputs)
        pixels = self.photos.pixels(photos, views, new=True).to(self.device)
        with frozen.running_in(torch.bfloat16) if self._in_bfloat16(feature) else nullcontext():
            return feature(pixels)
