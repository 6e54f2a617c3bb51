"""Fitting one method on the training photos of one fold."""

import gc
from collections.abc import Callable, Iterator
from copy import deepcopy
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from scenecov import spec
from scenecov.concepts import KNNClassifier, TextClassifier
from scenecov.errors import InputError
from scenecov.experiments import training_record
from scenecov.experiments.feature_store import FeatureStore, has_room, is_fixed
from scenecov.experiments.fingerprint import digest, module_digest
from scenecov.experiments.fold_trainer import FoldTrainer
from scenecov.experiments.parts import Parts
from scenecov.experiments.photo_set import UNKNOWN
from scenecov.experiments.settings import ANNOTATED, Method
from scenecov.experiments.shared_search import SharedSearch, copies_needed
from scenecov.model import Description, SceneModel

_DESCRIBE_BATCH = 128


def stage_key(method: Method, training: Tensor) -> str:
    """A digest of all that decides the features, classifier and decoder that are fitted on those photos."""
    how = method.training, method.trainer, method.region_labels
    return digest(method.features, method.classifier, method.pooling, method.decoder, how, training.tolist())


class Fitter:
    """Fits methods a fold at a time. Methods with the same features, classifier and training share that stage."""

    def __init__(self, parts: Parts, store: FeatureStore, memory_gb: float) -> None:
        self.parts, self.store, self.photos = parts, store, store.photos
        self.memory = memory_gb * 2**30
        self.folder = Path()  # for checkpoints and logs
        self.fold, self.training = "", torch.empty(0, dtype=torch.int64)
        self._stages: dict[str, SceneModel] = {}
        self._vectors: dict[str, tuple[Tensor | None, Tensor]] = {}  # of the training photos, by the last stage
        self._adopted: dict[str, nn.Module] = {}
        self._searches: dict[str, SharedSearch] = {}  # by row

    def start_fold(self, name: str, training: Tensor) -> None:
        """Forget what was fitted, unless the photos are the same, as they are for the final model of a fixed split."""
        if not torch.equal(training, self.training):
            self.store.start_fold()
            self._stages.clear()
            self._vectors.clear()
        self.fold, self.training = name, training

    def parts_digest(self, method: Method) -> list[str]:
        """Builds every part of a method, which shows a mistake in its config before any long work."""
        model = self._assemble(method, self.parts.features(method), self.parts.classifier(method))
        spec.build(method.search)
        if method.has_classifier and method.decoder:
            spec.build(method.decoder["network"], in_features=1, num_concepts=len(self.photos.concepts))
        later_parts = [part for part in model.children() if part is not model.features]
        return [self.store.key(model.features)] + [module_digest(part) for part in later_parts]

    def trains_by_gradients(self, method: Method) -> bool:
        return method.has_classifier and (bool(method.decoder) or not hasattr(self.parts.classifier(method), "fit"))

    def trainer(self, method: Method, training: Tensor) -> FoldTrainer:
        return FoldTrainer(self.parts, self.store, method, training, self.fold, self.folder, self.memory)

    def adopt(self, method: Method, training: Tensor, classifier: nn.Module) -> None:
        """Take a classifier that has been trained on those photos. It serves only a fold with the very same ones."""
        self._adopted[stage_key(method, training)] = classifier

    def can_share_search(self, method: Method) -> bool:
        """Whether its folds all look for neighbours among the same regions, and there is room for those of all."""
        classifier = self.parts.classifier(method)
        if type(classifier) is not KNNClassifier or self.parts.start is not None or method.region_labels < 1:
            return False
        features = self.parts.features(method)
        if not is_fixed(features):
            return False
        sample = self.store.gather(features, torch.arange(1))
        self.parts.check_features(method, features, sample)
        return has_room(sample, len(self.photos) * copies_needed(sample, classifier.k), self.memory)

    def share_search(self, method: Method, tick: Callable[[float], None]) -> None:
        classifier: Any = self.parts.classifier(method)
        features = self.store.gather(self.parts.features(method), torch.arange(len(self.photos)))
        self._searches[method.name] = SharedSearch(features, self.photos.labels(), classifier.k, tick)

    def _assemble(
        self, method: Method, features: nn.Module, classifier: nn.Module | None, decoder: nn.Module | None = None
    ) -> SceneModel:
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
            decoder=decoder,
        )
        return model.to(self.store.device).eval()

    def concept_stage(self, method: Method, tick: Callable[[float], None]) -> SceneModel:
        """A model whose features, classifier and decoder are fitted."""
        key = stage_key(method, self.training)
        if key not in self._stages:
            self._stages = {key: self._fit_concepts(method, tick)}  # a k-NN holds every region, so one is kept
            if method.has_classifier and key not in self._adopted:
                gc.collect()  # a Trainer and its module refer to each other, and to this fold's features
        stage = self._stages[key]
        return self._assemble(method, stage.features, stage.classifier, stage.decoder)

    def _fit_concepts(self, method: Method, tick: Callable[[float], None]) -> SceneModel:
        features = self.parts.features(method)
        if self.parts.start_of(method) is None:
            self.store.fit(features, self.training)
        sample = self.store.gather(features, self.training[:1])
        self.parts.check_features(method, features, sample)
        model = self._assemble(method, features, self.parts.classifier(method, sample.shape[1]))
        if model.classifier is None:
            return model

        trainer = self.trainer(method, self.training)
        share = 0.5 if method.decoder else 1.0  # of the progress bar
        if (adopted := self._adopted.get(stage_key(method, self.training))) is not None:
            model.classifier = adopted
        elif isinstance(model.classifier, TextClassifier):
            model.classifier.fit()
        elif hasattr(model.classifier, "fit"):
            self._fit_classifier(model, trainer, sample)
        else:
            trainer.train_classifier(model, sample, lambda done: tick(done * share))
        if method.decoder:
            model.decoder = trainer.trained_decoder(model, sample, lambda done: tick(share + done * share))
        elif self.parts.start is not None:
            model.decoder = deepcopy(self.parts.start.decoder)
        return model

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
        if (earlier := self.parts.trained_on) is not None:
            record = training_record.combined(record, earlier)
        model.trained_on = record.to(embeddings.device)
        return model, embeddings

    def _training_vectors(self, model: SceneModel, method: Method) -> tuple[Tensor | None, Tensor]:
        """The training photos' COVs, and as much of their region features as the model's ``embed`` reads."""
        bare = SceneModel(model.features, model.classifier, model.pooling, model.concepts)
        embeds_every_region = model.embedding is None and model.pooling is None
        key = digest(stage_key(method, self.training), embeds_every_region)
        if key in self._vectors:
            return self._vectors[key]
        self._vectors.clear()
        covs, appearances = [], []
        for features, description in self._describe(bare, method, self.training, seen=True):
            covs.append(description.cov)
            appearances.append(features if embeds_every_region else features.mean((2, 3), keepdim=True))
        self._vectors[key] = _joined(covs), torch.cat(appearances)
        return self._vectors[key]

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
            elif (search := self._searches.get(method.name)) and isinstance(model.classifier, KNNClassifier):
                concept_map = search.logits(model.classifier, self.training, features, photos[places]).softmax(1)
            elif seen and (logits := getattr(model.classifier, "training_logits", None)):
                concept_map = logits(features, places).softmax(1)
            yield features, model.describe_features(features, concept_map)

    def _fit_classifier(self, model: SceneModel, trainer: FoldTrainer, sample: Tensor) -> None:
        """By its own ``fit``. ``sample`` is one photo's features."""
        classifier: Any = model.classifier
        if self.parts.teacher is not None:
            raise InputError(f"A teacher needs a classifier that trains by gradients, not {type(classifier).__name__}.")
        if has_room(sample, 2 * len(self.training), self.memory):
            features = self.store.gather(model.features, self.training)
        else:
            features = self.store.mapped(model.features, self.training)
        classifier.fit(features, trainer.labels(0))
        classifier.to(self.store.device)


def _joined(batches: list[Any]) -> Tensor | None:
    """One part of several descriptions, or None if the model lacks it."""
    return None if batches[0] is None else torch.cat(batches)
