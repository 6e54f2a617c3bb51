"""The stages of a method that learn by gradient descent: the classifier with its features, and then the decoder."""

import inspect
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from hydra.utils import get_class, instantiate
from torch import Tensor, nn

from scenecov import spec
from scenecov.data import RegionLabels
from scenecov.errors import InputError
from scenecov.experiments.feature_store import FeatureStore, has_room, is_trainable
from scenecov.experiments.parts import Parts
from scenecov.experiments.settings import Method
from scenecov.experiments.teacher_labels import taught_labels
from scenecov.model import SceneModel

if TYPE_CHECKING:
    from scenecov.training import SceneModule

_CALIBRATION_PHOTOS = 400  # at least, where there are so many
Tick = Callable[[float], None]


class FoldTrainer:
    """Trains one method on the ``training`` photos of one fold. Checkpoints and logs go into ``folder``."""

    def __init__(
        self,
        parts: Parts,
        store: FeatureStore,
        method: Method,
        training: Tensor,
        fold: str,
        folder: Path,
        memory: float,
    ) -> None:
        self.parts, self.store, self.photos, self.method = parts, store, store.photos, method
        self.training, self.fold, self.folder, self.memory = training, fold, folder, memory
        self.shown = self._photos_with_shown_labels()

    def _photos_with_shown_labels(self) -> Tensor:
        """Of each training photo, whether it is among the share ``region_labels`` of the labelled ones."""
        labelled = self.photos.labels()[self.training].shares.flatten(1).any(1).nonzero()[:, 0]
        order = torch.randperm(len(labelled), generator=torch.Generator().manual_seed(self.parts.seed))
        shown = torch.zeros(len(self.training), dtype=torch.bool)
        shown[labelled[order[: max(1, round(self.method.region_labels * len(labelled)))]]] = True
        return shown

    def labels(self, view: int) -> RegionLabels:
        labels = self.photos.labels(view)[self.training]
        labels.shares[~self.shown] = 0
        return labels.to(self.store.device)

    def train_classifier(self, model: SceneModel, sample: Tensor, tick: Tick) -> None:
        """And with it, the features that can be trained."""
        from scenecov.training import train

        module = self.scene_module(model, sample, tick)
        train(module, self.store.device, tick=tick, **self._trainer_options(self.fold))
        if module.data.pixels:
            self.store.trained(model.features)

    def scene_module(self, model: SceneModel, sample: Tensor, tick: Tick) -> "SceneModule":
        """The model, with its classifier calibrated, ready to be trained."""
        from scenecov.training import SceneModule, TrainingSet

        classifier: Any = model.classifier
        if hasattr(classifier, "calibrate") and self.parts.start is None:
            classifier.calibrate(self._some_features(model.features))
        concepts, (rows, cols) = len(model.concepts), sample.shape[2:]
        if classifier(sample).shape[1:] != (concepts, rows, cols):
            raise InputError(f"{self.method.name}: the classifier must give logits (B, {concepts}, {rows}, {cols}).")

        from_pixels = is_trainable(model.features)
        inputs = self._pixels if from_pixels else self._features(model.features, sample, tick)
        categories = self.photos.category[self.training]
        twins = self.photos.views.twin_of_each()
        data = TrainingSet(inputs, self._labels_of_views(), categories, from_pixels, self._teacher_features(), twins)
        return SceneModule(model, data, seed=self.parts.seed, **self.method.training)

    def trained_decoder(self, model: SceneModel, sample: Tensor, tick: Tick) -> nn.Module:
        """The method's decoder, for a model whose features and classifier are fitted."""
        from scenecov.training import MaskModule, train

        settings: Any = self.method.decoder
        classifier: Any = model.classifier
        torch.manual_seed(self.parts.seed)
        decoder = spec.build(settings["network"], in_features=sample.shape[1], num_concepts=len(model.concepts))

        @torch.no_grad()
        def batch(places: Tensor, views: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
            photos = self.training[places].tolist()
            features = self._stored(model.features, places, views)
            masks = torch.stack(list(map(self.photos.small_mask, photos, views.tolist())))
            return self._pixels(places, views), features, classifier(features).softmax(1), masks

        allowed, places = self.photos.labels().allowed, self.shown.nonzero()[:, 0]
        module = MaskModule(
            decoder, batch, allowed, places, self.photos.views.count, seed=self.parts.seed, **settings["training"]
        )
        options = self._trainer_options(f"{self.fold}-decoder") | {"max_epochs": settings["max_epochs"]}
        train(module, self.store.device, tick=tick, **options)
        return decoder

    def _some_features(self, features: nn.Module) -> Tensor:
        stride = max(1, len(self.training) // _CALIBRATION_PHOTOS)
        return self.store.gather(features, self.training[::stride])

    def _teacher_features(self) -> Callable[[Tensor, Tensor], Tensor] | None:
        """By place and view, less their mean. Only imitation reads them."""
        if self.parts.teacher is None or not self.method.training.get("imitation"):
            return None
        features = self.parts.teacher.features
        mean = self._some_features(features).mean((0, 2, 3), keepdim=True)
        return lambda places, views: self._stored(features, places, views) - mean

    def _stored(self, features: nn.Module, places: Tensor, views: Tensor) -> Tensor:
        return self.store.get(features, self.training[places].tolist(), views.tolist())

    def _labels_of_views(self) -> list[RegionLabels]:
        """The masks' labels, and beside them a teacher's, which count as much."""
        own = [self.labels(view) for view in range(self.photos.views.count)]
        if self.parts.teacher is None:
            return own
        masks = torch.stack([self.photos.small_mask(photo) for photo in self.training.tolist()])
        masks[~self.shown] = 0
        taught = taught_labels(self.parts.teacher, self.store, self.training, masks)
        return [labels.beside(more.to(self.store.device)) for labels, more in zip(own, taught, strict=True)]

    def _trainer_options(self, stage: str) -> dict[str, Any]:
        """The method's ``trainer``, with checkpoints and logs in a folder for this row and ``stage``."""
        row = "".join(letter if letter.isalnum() else "_" for letter in self.method.name)
        options = dict(self.method.trainer)
        keeps_checkpoints = options.pop("checkpoints", False)
        if logger := options.get("logger"):
            logs = self.folder / "logs"
            where = {"save_dir": str(logs), "name": row, "version": _unused_name(logs / row, stage)}
            accepted = inspect.signature(get_class(logger["_target_"])).parameters
            options["logger"] = {key: value for key, value in where.items() if key in accepted} | logger
        options = instantiate(options, _convert_="all")
        if keeps_checkpoints:
            options["checkpoints"] = self.folder / "checkpoints" / row / stage
        return options

    def _pixels(self, places: Tensor, views: Tensor) -> Tensor:
        return self.photos.pixels(self.training[places].tolist(), views.tolist())

    def _features(self, features: nn.Module, sample: Tensor, tick: Tick) -> Callable[[Tensor, Tensor], Tensor]:
        """Features by place and view: held on the device if they fit, else streamed from the cache."""
        training = self.training
        if (shared := self.store.held(features)) is not None:
            return lambda places, views: shared[views, training[places]].movedim(3, 1)
        if not has_room(sample, self.photos.views.count * len(training), self.memory):
            return partial(self._stored, features)
        held = self.store.every_view(features, training, lambda done: tick(0))
        return lambda places, views: held[views, places].movedim(3, 1)


def _unused_name(folder: Path, stage: str) -> str:
    """A logger clears the folder that it is given, so a stage that is resumed logs into a new one."""
    name, attempt = stage, 1
    while (folder / name).exists():
        attempt += 1
        name = f"{stage}-part-{attempt}"
    return name
