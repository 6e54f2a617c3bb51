"""A whole experiment: open the data, fit and score every row in every fold, and write the outputs."""

import os
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
from hydra.utils import instantiate
from omegaconf import DictConfig

from scenecov import spec
from scenecov.data import Views
from scenecov.data.folds import UNUSED
from scenecov.data.locations import cache_folder
from scenecov.errors import InputError
from scenecov.experiments import outputs, scoring
from scenecov.experiments.feature_store import FeatureStore
from scenecov.experiments.fingerprint import code_digest, digest, module_digest
from scenecov.experiments.fitting import Fitter
from scenecov.experiments.photo_set import PhotoSet
from scenecov.experiments.results import RowResult
from scenecov.experiments.run_folder import RunFolder, kept_scores, refuse_finished
from scenecov.experiments.settings import Method, methods_of, plain
from scenecov.model import load
from scenecov.ops.devices import pick_device
from scenecov.terminal import progress, say

_LEADER_FOLDER = "SCENECOV_RUN_FOLDER"  # how the first process of a DDP run tells those that Lightning starts
_RANKS = ("RANK", "LOCAL_RANK", "NODE_RANK", "SLURM_PROCID")  # as Lightning, torchrun and SLURM set them
_FREE_TO_CHANGE = ("output_dir", "cache_dir", "memory_gb", "device")  # between a stop and a resume


def run(config: DictConfig) -> dict[str, Any]:
    """Run the experiment and return what ``metrics.json`` holds. Of several DDP processes, only the first writes."""
    several = config.trainer.devices != 1 or config.trainer.num_nodes != 1
    started, leader = time.perf_counter(), not (several and any(int(os.environ.get(key, 0)) for key in _RANKS))
    chosen = None if config.output_dir is None else Path(str(config.output_dir)).expanduser()
    if chosen and leader:
        refuse_finished(chosen)
    device = pick_device(config.device)
    if several and device.type == "cuda":
        device = pick_device(f"cuda:{os.environ.get('LOCAL_RANK') or os.environ.get('SLURM_LOCALID', 0)}")
    start = load(str(config.init), plain(config)["trust"]) if config.init else None
    config.size = list(start.size) if start else config.size
    dataset = instantiate(config.data, _convert_="all")
    if start and (start.classifier is None or start.concepts != list(dataset.concepts)):
        raise InputError(
            f"The model in init has the concepts {start.concepts}, and the data {list(dataset.concepts)}. Set "
            "data.concepts to match."
        )
    cache = Path(str(config.cache_dir)).expanduser() if config.cache_dir else cache_folder()
    with progress("Opening photos", leader) as tick:
        photos = PhotoSet(dataset, list(config.size), Views(**config.views), cache, tick)
    config.grey = photos.grey if config.grey is None else config.grey
    try:
        folds = photos.split(config.folds, config.split_seed, config.validation, start.trained_on if start else None)
    finally:
        for notice in [dataset.note, *photos.notices] if leader else []:
            say(notice, "yellow")
    settings = plain(config)
    methods = methods_of(settings, photos)
    fitter = Fitter(FeatureStore(photos, device), Path(), config.seed, config.memory_gb, start)
    parts = [_parts_digest(fitter, method) for method in methods]

    if not leader:
        fitter.folder = Path(os.environ.get(_LEADER_FOLDER) or chosen or "outputs")
        _follow(fitter, methods, folds, settings)
        return {}
    labels = photos.labels().shares.double().flatten(1).cumsum(1).sum(1).tolist()
    data = photos.digests, [sample.name for sample in photos.samples], photos.category.tolist(), folds.tolist(), labels
    key = digest({k: v for k, v in settings.items() if k not in _FREE_TO_CHANGE}, data, parts, code_digest(__name__))
    folder = (
        RunFolder(chosen, key)
        if chosen
        else RunFolder.first_free(Path("outputs", f"{config.name}-{dataset.name}"), key)
    )
    try:
        fitter.folder = folder.path
        os.environ[_LEADER_FOLDER] = str(folder.path.resolve())
        say(
            f"{config.name}: {len(photos)} photos of {dataset.name}, on {device}. "
            f"{'Resuming' if folder.resumed else 'Writing to'} {folder.path}"
        )
        outputs.write_settings(folder.path, settings | {"output_dir": str(folder.path)}, dataset.note)
        results = _cross_validate(fitter, methods, folds, settings, folder)
        if saved := _saved_method(methods, settings):
            fitter.start_fold("all", _final_photos(folds, photos))
            with progress("Fitting the final model") as tick:
                fitter.fit(saved, tick)[0].save(folder.path / "model")
        metrics = outputs.write_results(folder.path, settings, results, str(device), time.perf_counter() - started)
        folder.finish()
    finally:
        folder.release()
    outputs.print_summary(results, folder.path)
    return metrics


def _parts_digest(fitter: Fitter, method: Method) -> list[str]:
    """Builds every part of a method, which shows a mistake in its config before any long work."""
    model = fitter.assemble(method, fitter.features(method), fitter.classifier(method, 1))
    spec.build(method.search)
    return [
        fitter.store.key(model.features),
        *(module_digest(part) for part in model.children() if part is not model.features),
    ]


def _fold_numbers(folds: torch.Tensor, settings: dict[str, Any]) -> list[int]:
    return folds[folds >= 0].unique().tolist()[: settings["max_folds"]]


def _training_photos(folds: torch.Tensor, fold: int) -> torch.Tensor:
    return ((folds != fold) & (folds != UNUSED)).nonzero()[:, 0]


def _final_photos(folds: torch.Tensor, photos: PhotoSet) -> torch.Tensor:
    """All of the data, less a test list."""
    return ((folds != UNUSED) & ~torch.tensor([sample.test for sample in photos.samples])).nonzero()[:, 0]


def _saved_method(methods: list[Method], settings: dict[str, Any]) -> Method | None:
    """The only row, or the one named after the experiment."""
    own = [method for method in methods if len(methods) == 1 or method.name == settings["name"]]
    return own[0] if own and settings["save_model"] and not isinstance(own[0].classifier, str) else None


def _cross_validate(
    fitter: Fitter, methods: list[Method], folds: torch.Tensor, settings: dict[str, Any], folder: RunFolder
) -> list[RowResult]:
    numbers = _fold_numbers(folds, settings)
    scores: dict[str, list[scoring.Scores]] = {method.name: [] for method in methods}
    for count, fold in enumerate(numbers, 1):
        fitter.start_fold(f"fold-{fold}", _training_photos(folds, fold))
        with progress(f"Fold {count} of {len(numbers)}") as tick:
            for place, method in enumerate(methods):
                step = partial(_step, tick, place, len(methods))
                if (found := kept_scores(folder.path, method.name, fold)) is None:
                    found = _score(fitter, method, (folds == fold).nonzero()[:, 0], step)
                    found["fold"] = torch.full_like(found["photo"], fold)
                    folder.keep(method.name, fold, found)
                scores[method.name].append(found)
                step(1)
    return [RowResult(name, found, fitter.photos) for name, found in scores.items()]


def _step(tick: Callable[[float], None], place: int, count: int, done: float) -> None:
    tick((place + done) / count)


def _score(fitter: Fitter, method: Method, held_out: torch.Tensor, tick: Callable[[float], None]) -> scoring.Scores:
    photos, device = fitter.photos, fitter.store.device
    model, base = fitter.fit(method, tick)
    described = fitter.describe(model, method, held_out)
    found = {"photo": held_out, "dimensions": torch.full_like(held_out, described.embedding.shape[1])}
    with torch.no_grad():
        if model.classifier is not None:
            found |= scoring.region_scores(described.concept_map, photos.labels()[held_out].to(device))
        if described.cov is not None:
            found["cov"] = described.cov.unflatten(1, (-1, len(photos.concepts)))
        found |= scoring.category_scores(model, described)
        if len(photos.categories) > 1:
            asked, held, training = (
                x.to(device) for x in (photos.category[held_out], photos.category[fitter.training], fitter.training)
            )
            found |= scoring.example_scores(spec.build(method.search), described.embedding, asked, base, held, training)
    return {key: value.cpu() for key, value in found.items()}


def _follow(fitter: Fitter, methods: list[Method], folds: torch.Tensor, settings: dict[str, Any]) -> None:
    """A further DDP process takes part in each training that the first one does, and in nothing else."""
    trained = [m for m in methods if (part := fitter.classifier(m, 1)) is not None and not hasattr(part, "fit")]
    plan = {
        fold: [m for m in trained if kept_scores(fitter.folder, m.name, fold) is None]
        for fold in _fold_numbers(folds, settings)
    }
    for fold, waiting in plan.items():
        fitter.start_fold(f"fold-{fold}", _training_photos(folds, fold))
        for method in waiting:
            fitter.concept_stage(method, lambda done: None)
    if (saved := _saved_method(methods, settings)) and saved in trained:
        fitter.start_fold("all", _final_photos(folds, fitter.photos))
        fitter.concept_stage(saved, lambda done: None)
