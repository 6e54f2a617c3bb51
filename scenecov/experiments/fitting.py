"""Fitting one method on the training photos of one fold."""

import gc
import inspect
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from hydra.utils import get_class, instantiate
from torch import Tensor, nn

from scenecov import spec
from scenecov.data import RegionLabels
from scenecov.errors import InputError
from scenecov.experiments import training_record
from scenecov.experiments.feature_store import FeatureStore, is_trainable
from scenecov.experiments.fingerprint import digest, module_digest
from scenecov.experiments.parts import Parts
from scenecov.experiments.photo_set import UNKNOWN
from scenecov.experiments.settings import ANNOTATED, Method
from scenecov.model import Description, SceneModel

_DESCRIBE_BATCH = 128
_CALIBRATION_PHOTOS = 400  # at least, where there are so many


class Fitter:
    """Fits methods a fold at a time. Methods with the same features, classifier and training share that stage."""

    def __init__(self, parts: Parts, store: FeatureStore, memory_gb: float) -> None:
        self.parts, self.store, self.photos = parts, store, store.photos
        self.memory = memory_gb * 2**30
        self.folder = Path()  # for checkpoints and logs
        self.fold, self.training = "", torch.empty(0, dtype=torch.int64)
        self._stages: dict[str, SceneModel] = {}

    def start_fold(self, name: str, training: Tensor) -> None:
        """Forget what was fitted, unless the photos are the same, as they are for the final model of a fixed split."""
        if not torch.equal(training, self.training):
            self.store.start_fold()
            self._stages.clear()
        self.fold, self.training = name, training

    def parts_digest(self, method: Method) -> list[str]:
        """Builds every part of a method, which shows a mistake in its config before any long work."""
        model = self._assemble(method, self.parts.features(method), self._classifier(method))
        spec.build(method.search)
        later_parts = [part for part in model.children() if part is not model.features]
        return [self.store.key(model.features)] + [module_digest(part) for part in later_parts]

    def trains_by_gradients(self, method: Method) -> bool:
        return method.has_classifier and not hasattr(self._classifier(method), "fit")

    def _classifier(self, method: Method, in_features: int = 1) -> nn.Module | None:
        return self.parts.classifier(method, in_features, len(self.photos.concepts))

    def _assemble(self, method: Method, features: nn.Module, classifier: nn.Module | None) -> SceneModel:
        """A model with the method's later stages, still unfitted."""
        scorers = {}
        if len(self.photos.categories) > 1:
            scorers = {name: scorer for name, scorer in method.retrieval["scorers"].items() if scorer}
        model = SceneModel(
            features,
            classifier,
            pooling=spec.build(method.pooling),
            concepts=self.photos.concepts if method.classifier else (),
            categories=self.photos.categories if scorers else (),
            scorers=spec.build(scorers),
            method=method.retrieval["method"],
            embedding=spec.build(method.embedding),
            scored=method.retrieval["scored"],
            size=self.photos.size,
            floor=method.retrieval.get("floor"),
            note=self.photos.dataset.note,
        )
        return model.to(self.store.device).eval()

    def concept_stage(self, method: Method, tick: Callable[[float], None]) -> SceneModel:
        """A model whose features and classifier are fitted."""
        key = digest(
            method.features, method.classifier, method.training, method.trainer, method.region_labels, method.pooling
        )
        if key not in self._stages:
            features = self.parts.features(method)
            if self.parts.start_of(method) is None:
                self.store.fit(features, self.training)
            sample = self.store.gather(features, self.training[:1])
            self.parts.check_features(method, features, sample)
            model = self._assemble(method, features, self._classifier(method, sample.shape[1]))
            if hasattr(model.classifier, "fit"):
                self._fit_classifier(model, method, sample)
            elif model.classifier is not None:
                self._train_classifier(model, method, sample, tick)
            if model.classifier is not None:
                gc.collect()  # a Trainer and its module refer to each other, and to this fold's features
            self._stages = {key: model}  # a k-NN holds every region, so only the latest is kept
        return self._assemble(method, self._stages[key].features, self._stages[key].classifier)

    def fit(self, method: Method, tick: Callable[[float], None] = lambda done: None) -> tuple[SceneModel, Tensor]:
        """The fitted model, and the embeddings of the training photos."""
        model = self.concept_stage(method, tick)
        with torch.no_grad():
            cov, appearance = self._training_vectors(model, method)
            if fit := getattr(model.embedding, "fit", None):
                fit(cov, appearance.flatten(1))
            embeddings = model.embed(cov, appearance)

        categories = self.photos.category[self.training].to(embeddings.device)
        known = categories != UNKNOWN
        vectors = model.scored_vector(cov, embeddings)
        for scorer in model.scorers.values():
            scorer.fit(vectors[known], categories[known], len(model.categories))  # type: ignore[operator]

        record = self.photos.record[self.training].unique(dim=0)
        if self.parts.start is not None:
            record = training_record.combined(record, self.parts.start.trained_on)
        model.trained_on = record.to(embeddings.device)
        return model, embeddings

    def _training_vectors(self, model: SceneModel, method: Method) -> tuple[Tensor | None, Tensor]:
        """The training photos' COVs, and as much of their region features as the model's ``embed`` reads."""
        bare = SceneModel(model.features, model.classifier, model.pooling, model.concepts)
        embeds_every_region = model.embedding is None and model.pooling is None
        covs, appearances = [], []
        for features, description in self._describe(bare, method, self.training, seen=True):
            covs.append(description.cov)
            appearances.append(features if embeds_every_region else features.mean((2, 3), keepdim=True))
        return _joined(covs), torch.cat(appearances)

    @torch.no_grad()
    def describe(self, model: SceneModel, method: Method, photos: Tensor) -> Description:
        """The model's description of held-out photos."""
        batches = [description for _, description in self._describe(model, method, photos)]
        return Description(
            concept_map=_joined([batch.concept_map for batch in batches]),
            cov=_joined([batch.cov for batch in batches]),
            embedding=torch.cat([batch.embedding for batch in batches]),
            category_scores=_joined([batch.category_scores for batch in batches]),
        )

    def _describe(
        self, model: SceneModel, method: Method, photos: Tensor, seen: bool = False
    ) -> Iterator[tuple[Tensor, Description]]:
        for places, features in self.store.batches(model.features, photos, size=_DESCRIBE_BATCH):
            concept_map = None
            if method.classifier == ANNOTATED:
                concept_map = self.photos.labels()[photos[places]].even().to(features.device)
            elif seen and (logits := getattr(model.classifier, "training_logits", None)):
                concept_map = logits(features, places).softmax(1)
            yield features, model.describe_features(features, concept_map)

    def _labels(self, method: Method, view: int) -> RegionLabels:
        """The training photos' labels, of which only the share ``region_labels`` is shown."""
        has_labels = self.photos.labels()[self.training].shares.flatten(1).any(1)
        labelled = has_labels.nonzero()[:, 0]
        order = torch.randperm(len(labelled), generator=torch.Generator().manual_seed(self.parts.seed))
        shown = max(1, round(method.region_labels * len(labelled)))
        hidden = labelled[order[shown:]]
        labels = self.photos.labels(view)[self.training]
        labels.shares[hidden] = 0
        return labels.to(self.store.device)

    def _fit_classifier(self, model: SceneModel, method: Method, sample: Tensor) -> None:
        """By its own ``fit``. ``sample`` is one photo's features."""
        classifier: Any = model.classifier
        if self._holds(sample, 2 * len(self.training)):
            features = self.store.gather(model.features, self.training)
        else:
            features = self.store.mapped(model.features, self.training)
        classifier.fit(features, self._labels(method, 0))
        classifier.to(self.store.device)

    def _train_classifier(
        self, model: SceneModel, method: Method, sample: Tensor, tick: Callable[[float], None]
    ) -> None:
        """By gradient descent, and with it the features that can be trained."""
        from scenecov.training import SceneModule, TrainingSet, train

        classifier: Any = model.classifier
        if hasattr(classifier, "calibrate") and self.parts.start is None:
            stride = max(1, len(self.training) // _CALIBRATION_PHOTOS)
            classifier.calibrate(self.store.gather(model.features, self.training[::stride]))
        concepts, (rows, cols) = len(model.concepts), sample.shape[2:]
        if classifier(sample).shape[1:] != (concepts, rows, cols):
            raise InputError(f"{method.name}: the classifier must give logits (B, {concepts}, {rows}, {cols}).")

        from_pixels = is_trainable(model.features)
        inputs = self._training_pixels if from_pixels else self._training_features(model.features, sample, tick)
        labels = [self._labels(method, view) for view in range(self.photos.views.count)]
        data = TrainingSet(inputs, labels, self.photos.category[self.training], from_pixels)
        module = SceneModule(model, data, seed=self.parts.seed, **method.training)
        train(module, self.store.device, tick=tick, **self._trainer_options(method))
        if from_pixels:
            self.store.trained(model.features)

    def _trainer_options(self, method: Method) -> dict[str, Any]:
        """The method's ``trainer``, with checkpoints and logs in a folder for this row and fold."""
        row = "".join(letter if letter.isalnum() else "_" for letter in method.name)
        options = dict(method.trainer)
        keeps_checkpoints = options.pop("checkpoints", False)
        if logger := options.get("logger"):
            where = {"save_dir": str(self.folder / "logs"), "name": row, "version": self.fold}
            accepted = inspect.signature(get_class(logger["_target_"])).parameters
            options["logger"] = {key: value for key, value in where.items() if key in accepted} | logger
        options = instantiate(options, _convert_="all")
        if keeps_checkpoints:
            options["checkpoints"] = self.folder / "checkpoints" / row / self.fold
        return options

    def _holds(self, sample: Tensor, count: int) -> bool:
        """Whether the device has room for the features of ``count`` photos."""
        room = self.memory
        if sample.is_cuda:
            free, _ = torch.cuda.mem_get_info(sample.device)
            room = free / 2
        return count * sample.nbytes <= room

    def _training_pixels(self, places: Tensor, views: Tensor) -> Tensor:
        return self.photos.pixels(self.training[places].tolist(), views.tolist())

    def _training_features(
        self, features: nn.Module, sample: Tensor, tick: Callable[[float], None]
    ) -> Callable[[Tensor, Tensor], Tensor]:
        """Features by place and view: held on the device if they fit, else streamed from the cache."""
        training, view_count = self.training, self.photos.views.count
        if not self._holds(sample, view_count * len(training)):
            return lambda places, views: self.store.get(features, training[places].tolist(), views.tolist())
        _, channels, rows, cols = sample.shape
        held = sample.new_empty(view_count, len(training), rows, cols, channels)  # channels last, as nets read it
        for view in range(view_count):
            for places, values in self.store.batches(features, training, view):
                held[view, places] = values.movedim(1, 3)
                tick(0)
        return lambda places, views: held[views, places].movedim(3, 1)


def _joined(batches: list[Any]) -> Tensor | None:
    """One part of several descriptions, or None if the model lacks it."""
    return None if batches[0] is None else torch.cat(batches)
