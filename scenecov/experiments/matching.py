"""A data set in a saved model's terms: classes matched to its concepts, and categories to its own, by name."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from hydra.errors import InstantiationException
from hydra.utils import instantiate

from scenecov.data import Dataset
from scenecov.data.dataset import NO_CATEGORY
from scenecov.data.labels import Meaning
from scenecov.data.text_files import fold_name
from scenecov.errors import InputError, choices, listing
from scenecov.model import SceneModel

Config = dict[str, Any]
_OPEN_FORMATS = ("scenecov.data.masks", "scenecov.data.coco", "scenecov.data.siftflow")  # they take any concepts
_GRID, _JOIN = "scenecov.data.grid", "scenecov.data.join"
_SHORT_LIST = "Classes that map to no concept"  # how a format starts its own notice, which names only a few
MOST_NAMES = 200


def dataset_for(model: SceneModel, config: Config, category_mapping: Mapping[str, str] | None) -> Dataset:
    """The set that ``config`` describes, with the model's concepts. Its notices say what matched nothing."""
    if model.classifier is None:
        dataset = instantiate(config, _convert_="all")
        samples = [replace(sample, mask=None, meanings=()) for sample in dataset.samples]
        notices = ["The model has no concepts, so the region labels are not used."] if dataset.concepts else []
        dataset = replace(dataset, samples=samples, concepts=(), notices=[*dataset.notices, *notices])
    else:
        dataset = _with_concepts(model, config)
    return _with_categories(dataset, model.categories, category_mapping or {})


def _with_concepts(model: SceneModel, config: Config) -> Dataset:
    dataset = instantiate(_offering(model, config), _convert_="all")
    spelled = {fold_name(concept): concept for concept in model.concepts}
    tables: dict[int, list[Meaning]] = {}  # samples that shared a table of meanings still do
    for sample in dataset.samples:
        if id(sample.meanings) not in tables:
            tables[id(sample.meanings)] = [_known_part(meaning, spelled) for meaning in sample.meanings]
    samples = [replace(sample, meanings=tables[id(sample.meanings)]) for sample in dataset.samples]
    matched = replace(dataset, samples=samples, concepts=model.concepts)

    stray_classes = _stray_classes(config, model.concepts)
    foreign = [concept for concept in dataset.concepts if fold_name(concept) not in spelled]
    unmatched = list(dict.fromkeys([*foreign, *stray_classes]))
    kinds, _ = matched.kinds()
    if not kinds and any(sample.mask for sample in samples):
        raise InputError(
            f"No class of the data ({listing(unmatched, 30)}) has the name of a concept of the model "
            f"({listing(model.concepts, 30)}). Match them with 'data.mapping={{CLASS:CONCEPT,...}}'."
        )
    notices = [notice for notice in dataset.notices if not (stray_classes and _SHORT_LIST in notice)]
    if unmatched:
        notices.append(
            f"Classes that match no concept of the model are not scored: {listing(unmatched, MOST_NAMES)}. "
            "data.mapping can match them."
        )
    listed = {fold_name(concept) for concept in config.get("concepts") or model.concepts}
    if beyond := sorted({concept for kind in kinds for concept in kind if fold_name(concept) not in listed}):
        notices.append(f"Concepts of the model that are scored too, beyond data.concepts: {listing(beyond, 30)}.")
    return replace(matched, notices=notices)


def _known_part(meaning: Meaning, spelled: Mapping[str, str]) -> Meaning:
    return tuple(sorted(spelled[key] for key in map(fold_name, meaning) if key in spelled))


def _offering(model: SceneModel, config: Config) -> Config:
    """``config`` with the model's concepts beside its own, so that a class can match one by name or by mapping."""
    kind = config.get("_target_")
    if kind == _JOIN:
        return config | {"sets": {key: _offering(model, part) for key, part in config["sets"].items()}}
    if kind == _GRID:  # each name in its file is a concept already
        return config | {"run_grid": list(model.grid)}
    if kind not in _OPEN_FORMATS:
        return config
    concepts = {fold_name(concept): concept for concept in [*model.concepts, *(config.get("concepts") or [])]}
    return config | {"concepts": list(concepts.values())}


def _stray_classes(config: Config, concepts: Sequence[str]) -> list[str]:
    """The classes that neither a name, nor the mapping, nor ``rest`` gives a meaning."""
    kind = config.get("_target_")
    if kind == _JOIN:
        return [name for part in config["sets"].values() for name in _stray_classes(part, concepts)]
    if kind not in _OPEN_FORMATS or config.get("rest"):
        return []
    named = {fold_name(name) for name in [*concepts, *(config.get("mapping") or {})]}
    with suppress(InstantiationException):  # a label map may be in doubt without the model's names
        classes = instantiate(config | {"concepts": None, "mapping": None}, _convert_="all").concepts
        return [name for name in classes if fold_name(name) not in named]
    return []


def _with_categories(dataset: Dataset, known: Sequence[str], mapping: Mapping[str, str]) -> Dataset:
    """``dataset`` with each category that the model knows spelled as the model spells it."""
    spelled = {_letters(name): name for name in [*known, NO_CATEGORY]}
    own = {_letters(name) for name in dataset.categories}
    renamed = dict(spelled)
    for name, target in mapping.items():
        if _letters(name) not in own:
            advice = choices(str(name), dataset.categories) if own else "It has none: set data.categories."
            raise InputError(f"category_mapping names {name!r}, which is not a category of the data. {advice}")
        if _letters(target) not in spelled:
            advice = choices(str(target), spelled.values())
            raise InputError(f"category_mapping gives {target!r}, which is not a category of the model. {advice}")
        renamed[_letters(name)] = spelled[_letters(target)]
    names: dict[str | None, str] = {name: renamed.get(_letters(name), name) for name in dataset.categories}
    samples = [replace(sample, category=names.get(sample.category, sample.category)) for sample in dataset.samples]
    dataset = replace(dataset, samples=samples)

    notices = list(dataset.notices)
    if known and (unknown := [name for name in dataset.categories if name not in known]):
        notices.append(
            f"Categories that the model does not know are left out of category_accuracy and the EERs: "
            f"{listing(unknown, MOST_NAMES)}. It knows {listing(known, 30)}; category_mapping can match them."
        )
    return replace(dataset, notices=notices)


def _letters(name: object) -> str:
    """``Open country``, ``open_country`` and ``opencountry`` are one category."""
    return re.sub(r"[ _-]", "", fold_name(name))
