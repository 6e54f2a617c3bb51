"""All that comes before the first fold. The quickest checks come first, so that a mistake costs little time."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import torch
from hydra.utils import instantiate
from omegaconf import DictConfig
from torch import Tensor

from scenecov.data import Dataset, Views
from scenecov.data.locations import cache_folder
from scenecov.errors import InputError
from scenecov.experiments.forks import may_fork, processes_for_photos
from scenecov.experiments.parts import Parts
from scenecov.experiments.photo_set import OPENING, PhotoSet
from scenecov.experiments.settings import (
    Layout,
    Method,
    check_losses,
    layout_of,
    methods_for,
    methods_of,
    plain,
    views_of,
)
from scenecov.experiments.switches import check_switches
from scenecov.model import SceneModel, load
from scenecov.terminal import progress, say


class Plan(NamedTuple):
    settings: dict[str, Any]  # the config, resolved
    methods: list[Method]
    parts: Parts
    photos: PhotoSet
    folds: Tensor  # of each photo


def prepare(config: DictConfig, device: torch.device, speak: bool) -> Plan:
    """What the model in ``init`` or the photos decide is written into ``config``, so that its other keys follow."""
    start = _starting_model(config)
    settings = plain(config)
    check_switches(settings, "train")
    layout, views = layout_of(settings), views_of(settings)
    dataset = _with_concepts(instantiate(config.data, _convert_="all"), settings.get("concepts"))
    if start is not None:
        _check_concepts(start, "init", dataset)

    parts = Parts(layout, dataset.concepts, device, config.seed, start, _teacher(settings, dataset, device))
    asked_grey = config.grey
    config.grey = bool(asked_grey)  # until the photos are seen; no grid depends on it
    for method in methods_of(plain(config)):
        check_losses(method, dataset.concepts, views)
        parts.try_features(method)

    photos = _open_photos(dataset, layout, views, settings, device, speak)
    config.grey = photos.grey if asked_grey is None else asked_grey
    try:
        folds = photos.split(config.folds, config.split_seed, config.validation, parts.trained_on)
    finally:  # a notice may explain why the photos cannot be split
        if speak:
            for notice in [dataset.note, *photos.notices]:
                say(notice, "yellow")
    settings = plain(config)
    return Plan(settings, methods_for(photos, methods_of(settings)), parts, photos, folds)


def _with_concepts(dataset: Dataset, concepts: object) -> Dataset:
    """The setting ``concepts`` names those of a set that has no region labels."""
    if concepts is None:
        return dataset
    if dataset.concepts:
        raise InputError("This data has region labels, so its concepts are chosen by data.concepts, not by concepts.")
    if not isinstance(concepts, list) or not all(isinstance(name, str) for name in concepts):
        raise InputError(f"concepts is a list of words, as in concepts=[sky,water,trees,other]; got {concepts!r}.")
    return replace(dataset, concepts=concepts)


def _starting_model(config: DictConfig) -> SceneModel | None:
    if not config.init:
        return None
    start = load(str(config.init), plain(config)["trust"])
    config.size = list(start.size)
    config.grid = list(start.grid)
    config.label_grid = list(start.grid)
    return start


def _teacher(settings: dict[str, Any], dataset: Dataset, device: torch.device) -> SceneModel | None:
    if not settings["teacher"]:
        return None
    teacher = load(str(settings["teacher"]), settings["trust"])
    _check_concepts(teacher, "teacher", dataset)
    if list(teacher.size) != settings["size"]:
        raise InputError(f"The teacher works at size={list(teacher.size)}, and the run at {settings['size']}.")
    return teacher.float().to(device).requires_grad_(False)


def _check_concepts(model: SceneModel, key: str, dataset: Dataset) -> None:
    if model.classifier is None or model.concepts != list(dataset.concepts):
        raise InputError(
            f"The model in {key} has the concepts {model.concepts}, and the data {list(dataset.concepts)}. "
            "Set data.concepts to match."
        )


def _open_photos(
    dataset: Dataset, layout: Layout, views: Views, settings: dict[str, Any], device: torch.device, speak: bool
) -> PhotoSet:
    cache = Path(str(settings["cache_dir"])).expanduser() if settings["cache_dir"] else cache_folder()
    processes = processes_for_photos(len(dataset.samples)) if speak and may_fork(settings, device) else 1
    with progress(OPENING, speak and processes == 1) as tick:  # processes show their own
        return PhotoSet(dataset, layout.size, views, cache, tick, layout.label_grid, processes)
