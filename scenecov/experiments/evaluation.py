"""Scoring a saved model on a labelled set, as a run scores a fold, and writing what a run writes."""

import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from omegaconf import DictConfig
from torch import Tensor, nn

from scenecov import spec
from scenecov.data import Dataset, Views
from scenecov.data.locations import cache_folder
from scenecov.errors import InputError, choices, listing
from scenecov.experiments import outputs, scoring, training_record
from scenecov.experiments.fingerprint import digest
from scenecov.experiments.mask_labels import label_notices
from scenecov.experiments.matching import MOST_NAMES, dataset_for
from scenecov.experiments.photo_set import PhotoSet
from scenecov.experiments.pixel_scoring import PixelScorer
from scenecov.experiments.results import RowResult
from scenecov.experiments.run_folder import RunFolder, refuse_finished
from scenecov.experiments.settings import plain
from scenecov.model import Description, SceneModel
from scenecov.predictor import Predictor
from scenecov.terminal import progress, say

_TRAINED_ON = ("skip", "score")
# What a format says of its train and test folders, and what holds here.
_REWORDED = {"held out, and the others trained on. For folds instead": "scored alone. To score every photo"}


def run(config: DictConfig) -> dict[str, Any]:
    """Score the model and return what ``metrics.json`` holds."""
    started, settings = time.perf_counter(), plain(config)
    _check(settings)
    chosen = None if settings["output_dir"] is None else Path(str(settings["output_dir"])).expanduser()
    if chosen:
        refuse_finished(chosen)
    search = spec.build(settings["search"])
    source = str(settings["model"])
    predictor = Predictor(source, settings["device"], settings["precision"], settings["batch_size"], settings["trust"])
    name = settings["name"] = str(settings["name"] or _name_of(source))

    photos = _open_photos(predictor.model, settings)
    try:
        tested, scored = _choose_photos(photos, predictor.model, settings["trained_on"])
        _check_labels(photos, predictor.model, scored, search)
    finally:  # a notice may explain why nothing can be scored
        for notice in [photos.dataset.note, *photos.notices]:
            say(notice, "yellow")

    key = digest(settings, photos.data_digest)
    stem = Path("outputs", f"{Path(name).name}-{photos.dataset.name}")
    folder = RunFolder(chosen, key) if chosen else RunFolder.first_free(stem, key)
    try:
        say(f"{name}: scoring {len(scored)} photos of {photos.dataset.name}, on {predictor.device}.")
        result = RowResult(name, [_score(predictor, photos, scored, search)], photos, predictor.model.categories)
        _note_absent_concepts(result)
        outputs.write_settings(folder.path, settings | {"output_dir": str(folder.path)}, photos.dataset.note)
        facts = {"model": source, "photos_left_out": len(tested) - len(scored)}
        seconds = time.perf_counter() - started
        metrics = outputs.write_results(folder.path, settings, [result], str(predictor.device), seconds, **facts)
        folder.finish()
    finally:
        folder.release()
    outputs.print_summary([result], folder.path)
    return metrics


def _check(settings: dict[str, Any]) -> None:
    if settings["model"] is None:
        raise InputError("Name the model to score, as in model=accurate or model=FOLDER.")
    if settings["trained_on"] not in _TRAINED_ON:
        wrong = str(settings["trained_on"])
        raise InputError(f"trained_on cannot be {wrong!r}. {choices(wrong, _TRAINED_ON)}")
    if not isinstance(settings["category_mapping"], dict | None):
        raise InputError("category_mapping pairs names, as in 'category_mapping={beach:coast}'.")


def _name_of(source: str) -> str:
    """A shipped model's name, or its folder's. A run's ``model`` and a sweep's numbers say too little alone."""
    folder = Path(source).expanduser().resolve()
    if folder.name == "model":
        folder = folder.parent
    return f"{folder.parent.name}-{folder.name}" if folder.name.isdigit() else folder.name


def _open_photos(model: SceneModel, settings: dict[str, Any]) -> PhotoSet:
    dataset = dataset_for(model, settings["data"], settings["category_mapping"])
    if not _needs_every_photo(dataset, model, settings):
        dataset = replace(dataset, samples=[sample for sample in dataset.samples if sample.test])
    cache = Path(str(settings["cache_dir"])).expanduser() if settings["cache_dir"] else cache_folder()
    with progress("Opening photos") as tick:
        photos = PhotoSet(dataset, model.size, Views(), cache, tick, model.grid)
    if any(sample.test for sample in dataset.samples) and not any(sample.test for sample in photos.samples):
        raise InputError(f"None of the test photos can be read. {' '.join(photos.notices[-3:])}")

    on_training = label_notices(photos.samples, photos.concepts, photos.labels())
    photos.notices = [notice for notice in photos.notices if notice not in on_training]
    for old, new in _REWORDED.items():
        photos.notices = [notice.replace(old, new) for notice in photos.notices]
    return photos


def _needs_every_photo(dataset: Dataset, model: SceneModel, settings: dict[str, Any]) -> bool:
    """Photos outside a test list are opened only to be searched, or if they may tie a test photo to a training one."""
    if not any(sample.test for sample in dataset.samples):
        return True
    is_searched = settings["search"] is not None and len(dataset.categories) > 1
    has_groups = any(sample.group for sample in dataset.samples)
    knows_only_files = model.trained_on.ndim == 1 and len(model.trained_on) > 0
    return is_searched or has_groups or knows_only_files


def _is_tested(photos: PhotoSet) -> Tensor:
    """Whether each photo is in the test list, or else all are."""
    listed = torch.tensor([sample.test for sample in photos.samples])
    return listed if listed.any() else ~listed


def _choose_photos(photos: PhotoSet, model: SceneModel, trained_on: str) -> tuple[Tensor, Tensor]:
    """The photos that are asked for, and those of them that are scored. ``photos`` gets a notice of any difference."""
    is_tested, units = _is_tested(photos), torch.tensor(photos.units)
    tested = is_tested.nonzero()[:, 0]
    if not len(model.trained_on):
        photos.notices.append("The model has no record of its training photos, so none can be left out.")
        return tested, tested
    is_seen = torch.isin(units, units[training_record.is_among(photos.record, model.trained_on)]) & is_tested
    seen = [photos.samples[photo].name for photo in is_seen.nonzero()[:, 0].tolist()]
    if not seen:
        return tested, tested
    if trained_on == "score":
        warning = f"The model was trained on {len(seen)} of the {len(tested)} scored photos, so its scores flatter it."
        photos.dataset = replace(photos.dataset, note=f"{photos.dataset.note} {warning}".strip())
        return tested, tested
    if len(seen) == len(tested):
        raise InputError(
            "The model was trained on every photo that would be scored. Give it other photos, "
            "or set trained_on=score to score these all the same."
        )
    photos.notices.append(
        f"{len(seen)} photos that the model was trained on, or their copies or group-mates, are not scored: "
        f"{listing(seen, 4)}. trained_on=score takes them in."
    )
    return tested, (is_tested & ~is_seen).nonzero()[:, 0]


def _check_labels(photos: PhotoSet, model: SceneModel, scored: Tensor, search: nn.Module | None) -> None:
    """Refuse if nothing can be measured, and add notices of the photos and concepts that have no labels."""
    labels, samples = photos.labels()[scored], [photos.samples[photo] for photo in scored.tolist()]
    is_labelled = labels.shares.flatten(1).any(1)
    categories = {sample.category for sample in samples} & set(photos.categories)
    can_name = bool(categories & set(model.categories))
    can_search = search is not None and len(photos.categories) > 1 and bool(categories)
    if not (is_labelled.any() or can_name or can_search):
        raise InputError(
            "There is nothing to score: no photo has a pixel of one of the model's concepts, or one of its "
            "categories. See data.mapping, data.categories and category_mapping."
        )
    if not len(labels.allowed):
        return
    if bare := [sample.name for sample, labelled in zip(samples, is_labelled, strict=True) if not labelled]:
        photos.notices.append(f"Photos with no pixel of the model's concepts ({len(bare)}): {listing(bare)}.")
    is_present = labels.allowed[labels.shares.sum((0, 2, 3)) > 0].any(0)
    if absent := [concept for concept, present in zip(model.concepts, is_present, strict=True) if not present]:
        photos.notices.append(
            f"Concepts that the labels lack: {listing(absent, MOST_NAMES)}. A labelled pixel given to one is wrong."
        )


def _note_absent_concepts(result: RowResult) -> None:
    """A model with more concepts than the data has a low mIoU for that alone."""
    concepts = result.metrics.get("per_concept_pixels", {}).values()
    present = [concept["iou"] for concept in concepts if concept["pixels"]]
    if 0 < len(present) < len(concepts):
        result.photos.notices.append(
            f"miou counts a concept that is predicted but never true as 0. Over the {len(present)} concepts "
            f"that the labels have, it is {statistics.fmean(present):.3f}."
        )
        say(result.photos.notices[-1], "yellow")


@torch.no_grad()
def _score(predictor: Predictor, photos: PhotoSet, scored: Tensor, search: nn.Module | None) -> scoring.Scores:
    model, pixels = predictor.model, PixelScorer(photos, scored)
    searches = search is not None and len(photos.categories) > 1
    batches, embeddings = [], []
    with progress("Scoring") as tick:
        for batch, (features, *word_arrays), described in _described(predictor, photos, scored, tick):
            found = scoring.description_scores(model, described, photos.labels()[batch])
            if model.classifier is not None:
                found |= pixels.counts(model, batch, features, predictor.run, word_arrays)
                found |= pixels.masks(model, batch, features, predictor.run, word_arrays)
            batches.append(found)
            if searches:
                embeddings.append(described.embedding)
    scores = {"photo": scored, "fold": torch.zeros_like(scored)} | scoring.joined(batches)
    if search is not None and searches:
        queries = scoring.Embedded.among(photos, scored, torch.cat(embeddings))
        scores |= scoring.example_scores(search, queries, _gallery(predictor, photos, queries))
    return scores


def _gallery(predictor: Predictor, photos: PhotoSet, queries: scoring.Embedded) -> scoring.Embedded:
    """What a run would search: the photos outside the test list, less copies and group-mates of those in it."""
    units = torch.tensor(photos.units)
    others = (~torch.isin(units, units[_is_tested(photos)]) & (photos.category >= 0)).nonzero()[:, 0]
    if not len(others):
        return scoring.Embedded.among(photos, others, queries.embeddings[:0])
    with progress(f"Describing the {len(others)} other photos, to search them (search=null skips this)") as tick:
        embeddings = [described.embedding for _, _, described in _described(predictor, photos, others, tick)]
    return scoring.Embedded.among(photos, others, torch.cat(embeddings))


def _described(
    predictor: Predictor, photos: PhotoSet, chosen: Tensor, tick: Callable[[float], None]
) -> Iterator[tuple[Tensor, list[Tensor], Description]]:
    """Batches of the ``chosen`` photos, with what is kept to segment them, and their description."""
    done = 0
    for batch in chosen.split(predictor.batch_size):
        pixels = photos.pixels(batch.tolist(), [0] * len(batch))
        found: Any = predictor.run(predictor.model.describe_and_keep, pixels)
        yield batch, found[4:], Description(*found[:4])
        done += len(batch)
        tick(done / len(chosen))
