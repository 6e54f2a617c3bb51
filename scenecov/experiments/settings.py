"""From a Hydra config to the methods that a run compares."""

import inspect
from dataclasses import dataclass, fields, replace
from typing import Any

from omegaconf import DictConfig, OmegaConf

from scenecov.errors import InputError, choices, listing
from scenecov.experiments.photo_set import PhotoSet

ANNOTATED = "annotated"  # as a classifier: take the concept map from the region labels


@dataclass(frozen=True)
class Method:
    """One row of a run's tables. Each field is the config's key of that name, unless the row has its own."""

    name: str
    features: dict[str, Any]
    classifier: dict[str, Any] | str | None
    pooling: dict[str, Any]
    embedding: dict[str, Any] | None
    retrieval: dict[str, Any]
    search: dict[str, Any]
    training: dict[str, Any]
    trainer: dict[str, Any]
    region_labels: float


def plain(config: DictConfig) -> dict[str, Any]:
    resolved: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    return resolved


def methods_of(config: dict[str, Any], photos: PhotoSet) -> list[Method]:
    """The rows to run, once each is known to have the labels that it needs."""
    keys = [field.name for field in fields(Method)][1:]
    rows = {str(name): row or {} for name, row in (config["rows"] or {config["name"]: {}}).items()}
    only = [config["only"]] if isinstance(config["only"], str) else config["only"]
    for name in only or []:
        if name not in rows:
            raise InputError(f"only: there is no row {name!r}. {choices(name, rows)}")
    labelled, methods = bool(photos.labels().shares.any()), []
    for name in only or rows:
        row = dict(rows[name])
        optional = row.pop("optional", False)
        if unknown := [key for key in row if key not in keys]:
            raise InputError(f"The row {name} sets {unknown[0]!r}, which a row cannot. {choices(unknown[0], keys)}")
        method = Method(name, **{key: row.get(key, config[key]) for key in keys})
        if config.get("halves") and isinstance(method.classifier, dict):
            method = replace(
                method, classifier={"_target_": "scenecov.concepts.Halves", "classifier": method.classifier}
            )
        if optional and not only and (not labelled if method.classifier else len(photos.categories) < 2):
            continue
        if method.classifier and not labelled:
            raise InputError(
                f"{name} needs region labels, and this data has none. {' '.join(photos.notices[:2])} "
                "For photos with categories alone, use +experiment=bow_images."
            )
        _check(method, photos)
        methods.append(method)
    return methods


def _check(method: Method, photos: PhotoSet) -> None:
    if isinstance(method.classifier, str) and method.classifier != ANNOTATED:
        raise InputError(f"{method.name}: a classifier is a config with a _target_, {ANNOTATED} or null.")
    if not isinstance(method.classifier, dict) and len(photos.categories) < 2:
        raise InputError(f"{method.name} ranks photos by category, so it needs two or more. Set data.categories.")
    if not isinstance(method.region_labels, int | float) or not 0 < method.region_labels <= 1:
        raise InputError(f"region_labels is a share above 0 and up to 1, got {method.region_labels!r}.")
    if isinstance(method.classifier, dict):
        from lightning import Trainer

        from scenecov.training import SceneModule

        for group, kind in (("training", SceneModule), ("trainer", Trainer)):
            known = [*inspect.signature(kind).parameters, "checkpoints"]
            if unknown := [key for key in getattr(method, group) if key not in known]:
                raise InputError(f"{group} has no setting {listing(unknown)}. {choices(unknown[0], known)}")
