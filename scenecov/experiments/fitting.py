"""Fitting one method on the training photos of one fold."""

import gc
import inspect
from collections.abc import Callable, Iterator
from copy import deepcopy
from pathlib import Path
from typing import Any

import torch
from hydra.utils import get_class, instantiate
from torch import Tensor, nn

from scenecov import spec
from scenecov.data import RegionLabels
from scenecov.errors import InputError
from scenecov.experiments.feature_store import FeatureStore, is_fixed
from scenecov.experiments.fingerprint import digest
from scenecov.experiments.photo_set import UNKNOWN
from scenecov.experiments.settings import ANNOTATED, Method
from scenecov.model import Description, SceneModel

_DESCRIBE_BATCH = 128


class Fitter:
    """Fits methods a fold at a time. Methods with the same features, classifier and training share that stage."""

    def __init__(
        self, store: FeatureStore, folder: Path, seed: int, memory_gb: float, start: SceneModel | None = None
    ) -> None:
        self.store, self.photos, self.folder = store, store.photos, folder
        self.seed, self.memory, self.start = seed, memory_gb * 2**30, start
        self._fixed: dict[str, nn.Module] = {}
        self._stages: dict[str, SceneModel] = {}
        self.fold, self.training = "", torch.empty(0, dtype=torch.int64)

    def start_fold(self, name: str, training: Tensor) -> None:
        """Forget what was fitted, unless the photos are the same, as they are for the final model of a fixed split."""
        if not torch.equal(training, self.training):
            self.store.start_fold()
            self._stages.clear()
        self.fold, self.training = name, training

    def features(self, method: Method) -> nn.Module:
        """A method's unfitted features. Fixed ones are built once, since an encoder takes seconds to load."""
        key = digest(method.features, self._starts(method))
        if key in self._fixed:
            return self._fixed[key]
        torch.manual_seed(self.seed)
        features = deepcopy(self.start.features) if self.start and self._starts(method) else spec.build(method.features)
        features = features.to(self.store.device).eval()
        if is_fixed(features):
            self._fixed[key] = features
        return features

    def _starts(self, method: Method) -> bool:
        return self.start is not None and isinstance(method.classifier, dict)

    def assemble(self, method: Method, features: nn.Module, classifier: nn.Module | None) -> SceneModel:
        """A model with the method's later stages, still unfitted."""
        ranked = len(self.photos.categories) > 1
        scorers = {name: scorer for name, scorer in method.retrieval["scorers"].items() if scorer and ranked}
        return (
            SceneModel(
                features,
                classifier,
                spec.build(method.pooling),
                self.photos.concepts if method.classifier else (),
                self.photos.categories if scorers else (),
                spec.build(scorers),
                method.retrieval["method"],
                spec.build(method.embedding),
                method.retrieval["scored"],
                self.photos.size,
                method.retrieval.get("floor"),
                note=self.photos.dataset.note,
            )
            .to(self.store.device)
            .eval()
        )

    def classifier(self, method: Method, in_features: int) -> nn.Module | None:
        if not isinstance(method.classifier, dict):
            return None
        if self.start is not None:
            return deepcopy(self.start.classifier)
        torch.manual_seed(self.seed)
        return spec.build(method.classifier, in_features=in_features, num_concepts=len(self.photos.concepts))

    def concept_stage(self, method: Method, tick: Callable[[float], None]) -> SceneModel:
        """A model whose features and classifier are fitted."""
        key = digest(
            method.features, method.classifier, method.training, method.trainer, method.region_labels, method.pooling
        )
        if key not in self._stages:
            features = self.features(method)
            if not self._starts(method):
                self.store.fit(features, self.training)
            sample = self.store.gather(features, self.training[:1])
            if (
                not isinstance(sample, Tensor)
                or sample.ndim != 4
                or (method.classifier and sample.shape[2:] != (10, 10))
            ):
                raise InputError(f"{method.name}: features must be (B, D, 10, 10), or any grid without a classifier.")
            model = self.assemble(method, features, self.classifier(method, sample.shape[1]))
            if model.classifier is not None:
                self._fit_classifier(model, method, sample, tick)
                gc.collect()  # a Trainer and its module refer to each other, and to this fold's features
            self._stages = {key: model}  # a k-NN holds every region, so only the latest is kept
        return self.assemble(method, self._stages[key].features, self._stages[key].classifier)

    def fit(self, method: Method, tick: Callable[[float], None] = lambda done: None) -> tuple[SceneModel, Tensor]:
        """The fitted model, and the embeddings of the training photos."""
        model = self.concept_stage(method, tick)
        with torch.no_grad():
            bare = SceneModel(model.features, model.classifier, model.pooling, model.concepts)
            covs, looks = [], []
            for features, description in self._describe(bare, method, self.training, seen=True):
                covs.append(description.cov)
                looks.append(
                    features
                    if model.embedding is None and model.pooling is None
                    else features.mean((2, 3), keepdim=True)
                )
            cov, appearance = None if model.pooling is None else torch.cat(covs), torch.cat(looks)
            if fit := getattr(model.embedding, "fit", None):
                fit(cov, appearance.flatten(1))
            embeddings = model.embed(cov, appearance)
        categories = self.photos.category[self.training].to(embeddings.device)
        known = categories != UNKNOWN
        for scorer in model.scorers.values():
            scorer.fit(model.scored_vector(cov, embeddings)[known], categories[known], len(model.categories))  # type: ignore[operator]
        earlier = [self.start.trained_on.long().cpu()] if self.start else []
        model.trained_on = torch.cat([self.photos.identities()[self.training], *earlier]).unique().to(embeddings.device)
        return model, embeddings

    @torch.no_grad()
    def describe(self, model: SceneModel, method: Method, photos: Tensor) -> Description:
        """The model's description of held-out photos."""
        batches = [description for _, description in self._describe(model, method, photos)]
        return Description(*(None if part[0] is None else torch.cat(part) for part in zip(*batches, strict=True)))  # type: ignore[arg-type]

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
        labels = self.photos.labels(view)[self.training]
        labelled = self.photos.labels()[self.training].shares.flatten(1).any(1).nonzero()[:, 0]
        order = torch.randperm(len(labelled), generator=torch.Generator().manual_seed(self.seed))
        labels.shares[labelled[order[max(1, round(method.region_labels * len(order))) :]]] = 0
        return labels.to(self.store.device)

    def _fit_classifier(self, model: SceneModel, method: Method, sample: Tensor, tick: Callable[[float], None]) -> None:
        classifier: Any = model.classifier
        if hasattr(classifier, "fit"):
            gather = self.store.gather if self._holds(sample, 2 * len(self.training)) else self.store.mapped
            classifier.fit(gather(model.features, self.training), self._labels(method, 0))
            classifier.to(self.store.device)
            return
        from scenecov.training import SceneModule, TrainingSet, train

        if hasattr(classifier, "calibrate") and self.start is None:
            classifier.calibrate(self.store.gather(model.features, self.training[:: max(1, len(self.training) // 400)]))
        if classifier(sample).shape[1:] != (len(model.concepts), 10, 10):
            raise InputError(f"{method.name}: the classifier must give logits (B, {len(model.concepts)}, 10, 10).")
        pixels = any(parameter.requires_grad for parameter in model.features.parameters())
        labels = [self._labels(method, view) for view in range(self.photos.views.count)]
        data = TrainingSet(
            self._inputs(model.features, sample, pixels, tick), labels, self.photos.category[self.training], pixels
        )
        options = dict(method.trainer)
        place = Path("".join(c if c.isalnum() else "_" for c in method.name), self.fold)
        checkpoints = self.folder / "checkpoints" / place if options.pop("checkpoints", False) else None
        if logger := options.get("logger"):
            where = {"save_dir": str(self.folder / "logs"), "name": str(place.parent), "version": place.name}
            accepted = inspect.signature(get_class(logger["_target_"])).parameters
            options["logger"] = {key: value for key, value in where.items() if key in accepted} | logger
        module = SceneModule(model, data, seed=self.seed, **method.training)
        train(module, self.store.device, checkpoints, tick, **instantiate(options, _convert_="all"))
        if pixels:
            self.store.trained(model.features)

    def _holds(self, sample: Tensor, count: int) -> bool:
        """Whether the device has room for the features of ``count`` photos."""
        return count * sample.nbytes <= (
            torch.cuda.mem_get_info(sample.device)[0] / 2 if sample.is_cuda else self.memory
        )

    def _inputs(
        self, features: nn.Module, sample: Tensor, pixels: bool, tick: Callable[[float], None]
    ) -> Callable[[Tensor, Tensor], Tensor]:
        """Training inputs by place and view: held on the device if they fit, else streamed from the cache."""
        training, views = self.training, self.photos.views.count
        if pixels:
            return lambda places, view: self.photos.pixels(training[places].tolist(), view.tolist())
        if not self._holds(sample, views * len(training)):
            return lambda places, view: self.store.get(features, training[places].tolist(), view.tolist())
        held = sample.new_empty(
            views, len(training), *sample.shape[2:], sample.shape[1]
        )  # channels last, as nets read it
        for number in range(views):
            for places, values in self.store.batches(features, training, number):
                held[number, places] = values.movedim(1, 3)
                tick(0)
        return lambda places, view: held[view, places].movedim(3, 1)
