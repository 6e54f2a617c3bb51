"""Fitting and scoring every method in every fold, and fitting the model that is saved."""

from collections.abc import Callable, Iterator
from functools import partial
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

from scenecov import spec
from scenecov.data.folds import UNUSED
from scenecov.experiments import scoring
from scenecov.experiments.fitting import Fitter
from scenecov.experiments.pixel_scoring import PixelScorer
from scenecov.experiments.preparation import Plan
from scenecov.experiments.results import RowResult
from scenecov.experiments.run_folder import RunFolder, kept_scores
from scenecov.experiments.settings import ANNOTATED, Method
from scenecov.experiments.splitting import fold_numbers, training_photos
from scenecov.model import SceneModel
from scenecov.terminal import progress

Tick = Callable[[float], None]
_SEGMENT_BATCH = 128
_FEW_CLASSIFIERS, _FEW_PHOTOS = 4, 500  # past both, segmenting would be much of a run's time


class CrossValidation:
    def __init__(self, plan: Plan, fitter: Fitter) -> None:
        self.plan, self.fitter = plan, fitter
        self.numbers = fold_numbers(plan.folds)[: plan.settings["max_folds"]]
        scored = torch.isin(plan.folds, torch.tensor(self.numbers)).nonzero()[:, 0]
        self.pixels = PixelScorer(plan.photos, scored, keep=len(plan.methods) > 1)
        self._segmented = WeakKeyDictionary[nn.Module, scoring.Scores]()
        self.counts_pixels = self._counts_pixels(len(scored))

    def _counts_pixels(self, scored: int) -> bool:
        """The setting ``pixel_metrics``. By default they are left out only of a long table on many photos."""
        if (asked := self.plan.settings["pixel_metrics"]) is not None:
            return bool(asked)
        classifiers = sum(method.has_classifier for method in self.plan.methods)
        if classifiers <= _FEW_CLASSIFIERS or scored <= _FEW_PHOTOS:
            return True
        self.plan.photos.notices.append(
            f"pixel_accuracy and miou are left out, as they would slow down a table of {classifiers} classifiers. "
            "pixel_metrics=true adds them."
        )
        return False

    def results(self, folder: RunFolder) -> list[RowResult]:
        """Each method's held-out scores. Those that ``folder`` holds from a stopped run are not found again."""
        methods = self.plan.methods
        scores: dict[str, list[scoring.Scores]] = {method.name: [] for method in methods}
        for count, fold in enumerate(self.numbers, 1):
            self._start_fold(fold)
            with progress(f"Fold {count} of {len(self.numbers)}") as tick:
                for place, method in enumerate(methods):
                    tick_method = partial(_tick_part, tick, place, len(methods))
                    found = kept_scores(folder.path, method.name, fold)
                    if found is None:
                        found = self.score(method, fold, tick_method)
                        folder.keep(method.name, fold, found)
                    scores[method.name].append(found)
                    tick_method(1)
        return [RowResult(name, found, self.plan.photos) for name, found in scores.items()]

    def score(self, method: Method, fold: int, tick: Tick) -> scoring.Scores:
        """Fit a method in the fold that has been started, and measure its held-out photos."""
        photos = self.plan.photos
        held_out = (self.plan.folds == fold).nonzero()[:, 0]
        model, training_embeddings = self.fitter.fit(method, tick)
        described = self.fitter.describe(model, method, held_out)
        found = {"photo": held_out, "fold": torch.full_like(held_out, fold)}
        with torch.no_grad():
            found |= scoring.description_scores(model, described, photos.labels()[held_out])
            found |= self._pixel_scores(model, held_out, described.concept_map)
            if len(photos.categories) > 1:
                queries = scoring.Embedded.among(photos, held_out, described.embedding)
                base = scoring.Embedded.among(photos, self.fitter.training, training_embeddings)
                found |= scoring.example_scores(spec.build(method.search), queries, base)
        return found

    def _pixel_scores(self, model: SceneModel, held_out: Tensor, concept_maps: Tensor) -> scoring.Scores:
        """Rows that differ only in their later stages have the very same last part, and share its masks."""
        if model.classifier is None:
            return {}
        last_part = model.classifier if model.decoder is None else model.decoder
        if last_part not in self._segmented:
            self._segmented[last_part] = scoring.joined(self._segment(model, held_out, concept_maps))
        return self._segmented[last_part]

    def _segment(self, model: SceneModel, held_out: Tensor, concept_maps: Tensor) -> Iterator[scoring.Scores]:
        is_wanted = torch.isin(held_out, self.pixels.examples) | self.counts_pixels
        if not is_wanted.any():
            return
        # With no decoder, the concept map is all that segment needs. A k-NN would take long to find it again.
        from_logits = SceneModel(nn.Identity(), nn.Identity(), concepts=model.concepts).to(model.device)
        for places in is_wanted.nonzero()[:, 0].split(_SEGMENT_BATCH):
            batch = held_out[places]
            if model.decoder is None:
                segmenter, features = from_logits, concept_maps[places].log()
            else:
                segmenter, features = model, self.fitter.store.gather(model.features, batch)
            yield self.pixels.masks(segmenter, batch, features)
            if self.counts_pixels:
                yield self.pixels.counts(segmenter, batch, features)

    def final_model(self) -> SceneModel | None:
        """The model to save, if there is one, fitted on all of the data less a test list."""
        method = self._saved_method()
        if method is None:
            return None
        self._start_final()
        with progress("Fitting the final model") as tick:
            model, _ = self.fitter.fit(method, tick)
        return model

    def follow(self) -> None:
        """A further DDP process takes part in each training that the first one does, and in nothing else."""
        fitter = self.fitter
        trained = [method for method in self.plan.methods if fitter.trains_by_gradients(method)]
        waiting = {}  # read at once, before the first process keeps more scores
        for fold in self.numbers:
            waiting[fold] = [method for method in trained if kept_scores(fitter.folder, method.name, fold) is None]
        for fold, methods in waiting.items():
            self._start_fold(fold)
            for method in methods:
                fitter.concept_stage(method, lambda done: None)
        saved = self._saved_method()
        if saved is not None and saved in trained:
            self._start_final()
            fitter.concept_stage(saved, lambda done: None)

    def _start_fold(self, fold: int) -> None:
        self.pixels.forget()
        self.fitter.start_fold(f"fold-{fold}", training_photos(self.plan.folds, fold))

    def _start_final(self) -> None:
        tested = torch.tensor([sample.test for sample in self.plan.photos.samples])
        used = self.plan.folds != UNUSED
        self.fitter.start_fold("all", (used & ~tested).nonzero()[:, 0])

    def _saved_method(self) -> Method | None:
        """The only row, or the one named after the experiment. One that reads region labels makes no model."""
        methods, settings = self.plan.methods, self.plan.settings
        if len(methods) > 1:
            methods = [method for method in methods if method.name == settings["name"]]
        if not settings["save_model"] or not methods or methods[0].classifier == ANNOTATED:
            return None
        return methods[0]


def _tick_part(tick: Tick, place: int, count: int, done: float) -> None:
    """Report progress within one of ``count`` equal parts."""
    tick((place + done) / count)
