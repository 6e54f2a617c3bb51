"""Fitting and scoring every method in every fold, and fitting the model that is saved."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

from scenecov import spec
from scenecov.data.folds import UNUSED
from scenecov.errors import InputError
from scenecov.experiments import scoring, side_by_side, stacking
from scenecov.experiments.feature_store import BATCH, is_fixed
from scenecov.experiments.fitting import Fitter, stage_key
from scenecov.experiments.forks import may_fork, process_count, processes_for_photos, run_jobs, tick_part
from scenecov.experiments.pixel_scoring import PixelScorer
from scenecov.experiments.preparation import Plan
from scenecov.experiments.results import RowResult
from scenecov.experiments.run_folder import RunFolder, kept_scores
from scenecov.experiments.settings import ANNOTATED, Method
from scenecov.experiments.splitting import fold_numbers, training_photos
from scenecov.model import SceneModel
from scenecov.terminal import progress, say

Tick = Callable[[float], None]
_SEGMENT_BATCH = 128
_FOLDS_TO_SHARE = 3  # for fewer, work on all photos at once saves little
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
        waiting = [fold for fold in self.numbers if self._unscored(folder.path, fold)]
        self._share_searches(folder, waiting)
        if self.plan.settings.get("stacked"):
            self._train_stacked()
        if waiting and side_by_side.suits(self.plan):
            self._score_side_by_side(folder, waiting)
        else:
            self._score_in_turn(folder, waiting)
        return [self._result(folder, method.name) for method in self.plan.methods]

    def _share_searches(self, folder: RunFolder, folds: list[int]) -> None:
        for method in self.plan.methods:
            unscored = [fold for fold in folds if kept_scores(folder.path, method.name, fold) is None]
            if len(unscored) >= _FOLDS_TO_SHARE and self.fitter.can_share_search(method):
                with progress("Neighbours of regions") as tick:
                    self.fitter.share_search(method, tick)

    def _hold_features(self) -> None:
        """Keep those of the first row that trains by gradients on the device, so that no fold reads them again."""
        method = next(filter(self.fitter.trains_by_gradients, self.plan.methods), None)
        if method is None:
            return
        features = self.plan.parts.features(method)
        if is_fixed(features) and self.fitter.store.held(features) is None:
            if may_fork(self.plan.settings, self.plan.parts.device):
                self.plan.photos.make_views(processes_for_photos(len(self.plan.photos)))
            with progress("Features") as tick:
                self.fitter.store.hold(features, self.fitter.memory, tick)

    def _score_in_turn(self, folder: RunFolder, folds: list[int]) -> None:
        if len(folds) >= _FOLDS_TO_SHARE:
            self._hold_features()
        for fold in folds:
            with progress(f"Fold {self.numbers.index(fold) + 1} of {len(self.numbers)}") as tick:
                self._score_fold(folder, fold, tick)

    def _train_stacked(self) -> None:
        """A resumed run stacks its finished folds too, so that dropout draws the same."""
        methods = [method for method in self.plan.methods if self.fitter.trains_by_gradients(method)]
        trainings = [training_photos(self.plan.folds, fold) for fold in self.numbers]
        final = self._final_photos()
        if self._saved_method() in methods and not torch.equal(final, trainings[0]):
            trainings.append(final)
        graphed = bool(self.plan.settings.get("cuda_graph")) and self.plan.parts.device.type == "cuda"
        self._hold_features()
        for method in {stage_key(method, final): method for method in methods}.values():
            reason = stacking.obstacle(self.fitter, method, len(trainings))
            if reason is None:
                with progress(f"Training {len(trainings)} models as one") as tick:
                    stacking.train_together(self.fitter, method, trainings, graphed, tick)
            else:
                say(f"{method.name} trains fold by fold, since {reason}.", "yellow")

    def _unscored(self, folder: Path, fold: int) -> list[Method]:
        return [method for method in self.plan.methods if kept_scores(folder, method.name, fold) is None]

    def _result(self, folder: RunFolder, row: str) -> RowResult:
        folds = []
        for fold in self.numbers:
            if (scores := kept_scores(folder.path, row, fold)) is None:
                raise InputError(f"Scores were deleted from {folder.path} during the run. Give the same command again.")
            folds.append(scores)
        return RowResult(row, folds, self.plan.photos)

    def _score_fold(self, folder: RunFolder, fold: int, tick: Tick) -> None:
        self._start_fold(fold)
        methods = self._unscored(folder.path, fold)
        for place, method in enumerate(methods):
            tick_method = partial(tick_part, tick, place, len(methods))
            folder.keep(method.name, fold, self.score(method, fold, tick_method))
            tick_method(1)

    def _score_side_by_side(self, folder: RunFolder, folds: list[int]) -> None:
        """What every fold needs is made first, so that the processes share it."""
        photos, store, memory = self.plan.photos, self.fitter.store, self.fitter.memory
        first, *others = (self.plan.parts.features(method) for method in self.plan.methods if method.has_classifier)
        batches = torch.arange(len(photos)).split(BATCH)
        jobs = [partial(self._cache_views, first, batch) for batch in batches]
        run_jobs("Features", jobs, process_count(side_by_side.bytes_to_compute(first, photos.size)))
        store.hold(first, memory)
        for view in range(photos.views.count):
            photos.labels(view)

        bytes_each = side_by_side.bytes_to_fit(store.gather(first, batches[0][:1]))
        if store.held(first) is None or any(features is not first for features in others):
            bytes_each += memory  # a fold may hold features of its own
        processes = process_count(bytes_each)
        title = f"Folds ({len(folds)}, {min(processes, len(folds))} at a time)"
        run_jobs(title, [partial(self._score_fold, folder, fold) for fold in folds], processes)

    def _cache_views(self, features: nn.Module, batch: Tensor, tick: Tick) -> None:
        for view in range(self.plan.photos.views.count):
            self.fitter.store.gather(features, batch, view)
        tick(1)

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
            waiting[fold] = [method for method in self._unscored(fitter.folder, fold) if method in trained]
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
        self.fitter.start_fold("all", self._final_photos())

    def _final_photos(self) -> Tensor:
        tested = torch.tensor([sample.test for sample in self.plan.photos.samples])
        used = self.plan.folds != UNUSED
        return (used & ~tested).nonzero()[:, 0]

    def _saved_method(self) -> Method | None:
        """The only row, or the one named after the experiment. One that reads region labels makes no model."""
        methods, settings = self.plan.methods, self.plan.settings
        if len(methods) > 1:
            methods = [method for method in methods if method.name == settings["name"]]
        if not settings["save_model"] or not methods or methods[0].classifier == ANNOTATED:
            return None
        return methods[0]
