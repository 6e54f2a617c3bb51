"""From a Hydra config to a run's size and grid, and the methods that it compares."""

import inspect
import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

from omegaconf import DictConfig, OmegaConf

from scenecov import spec
from scenecov.concepts import TextClassifier
from scenecov.data import Views
from scenecov.errors import InputError, choices, listing, require_positive
from scenecov.experiments.photo_set import PhotoSet
from scenecov.experiments.switches import require_switch
from scenecov.ops.images import MIN_SIDE

ANNOTATED = "annotated"  # as a classifier: take the concept map from the region labels
MAX_CELLS = 128  # along a side of the grid
_DECODER_TRAINING = ["learning_rate", "weight_decay", "batch_size", "agreement"]  # the run gives MaskModule the rest


class Layout(NamedTuple):
    """Each field is the config's key of that name, down and across."""

    size: tuple[int, int]
    grid: tuple[int, int]
    label_grid: tuple[int, int]


@dataclass(frozen=True)
class Method:
    """One row of a run's tables. Each field is the config's key of that name, unless the row has its own."""

    name: str
    features: dict[str, Any]
    classifier: dict[str, Any] | str | None
    decoder: dict[str, Any] | None
    pooling: dict[str, Any]
    embedding: dict[str, Any] | None
    retrieval: dict[str, Any]
    search: dict[str, Any]
    training: dict[str, Any]
    trainer: dict[str, Any]
    region_labels: float
    optional: bool = False  # a row's own: it is left out where the data lacks its labels

    @property
    def has_classifier(self) -> bool:
        """Whether it classifies regions, as against taking their labels or having no concepts."""
        return isinstance(self.classifier, dict)

    @property
    def is_zero_shot(self) -> bool:
        """Whether its classifier is made of the concepts' names."""
        if not isinstance(self.classifier, dict) or "_target_" not in self.classifier:
            return False
        return issubclass(spec.resolve(self.classifier["_target_"]), TextClassifier)

    @property
    def needs_region_labels(self) -> bool:
        """A decoder learns from masks, whatever the classifier."""
        return bool(self.decoder if self.is_zero_shot else self.classifier)


_ROW_KEYS = [field.name for field in fields(Method) if field.name not in ("name", "optional")]


def plain(config: DictConfig) -> dict[str, Any]:
    resolved: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    return resolved


def layout_of(settings: dict[str, Any]) -> Layout:
    size = _pair(settings, "size", "[HEIGHT,WIDTH]", MIN_SIDE)
    return Layout(size, _grid(settings, "grid", size), _grid(settings, "label_grid", size))


def _pair(settings: dict[str, Any], key: str, form: str, least: int) -> tuple[int, int]:
    value = settings[key]
    is_pair = isinstance(value, list) and len(value) == 2
    if not is_pair or not all(type(number) is int and number >= least for number in value):
        raise InputError(f"{key} must be {form}, two whole numbers of at least {least}; got {value!r}.")
    return value[0], value[1]


def _grid(settings: dict[str, Any], key: str, size: tuple[int, int]) -> tuple[int, int]:
    rows, cols = _pair(settings, key, "[ROWS,COLS]", 1)
    if max(rows, cols) > MAX_CELLS:
        raise InputError(f"{key}=[{rows},{cols}] is past the limit of {MAX_CELLS} regions along a side.")
    if rows > size[0] or cols > size[1]:
        raise InputError(f"{key}=[{rows},{cols}] has more regions than size=[{size[0]},{size[1]}] has pixels.")
    return rows, cols


def views_of(settings: dict[str, Any]) -> Views:
    _check_keys("views", settings["views"], [field.name for field in fields(Views)])
    return Views(**settings["views"])


def check_losses(method: Method, concepts: Sequence[str], views: Views) -> None:
    """Training would refuse these too, but only once every photo's features are worked out."""
    if not method.has_classifier:
        return
    from scenecov.training.module import favour_by_concept, require_twins

    if concepts:  # data with none has no region labels, which is said once its photos are seen
        favour_by_concept(method.training.get("favour", {}), concepts)
    require_twins(method.training.get("steadiness", 0), views.twin_of_each())


def methods_of(settings: dict[str, Any]) -> list[Method]:
    """The rows that the settings ask for, whatever the data."""
    rows = {str(name): row or {} for name, row in (settings["rows"] or {}).items()}
    rows = rows or {settings["name"]: {}}
    only = [settings["only"]] if isinstance(settings["only"], str) else settings["only"]
    if not only:
        return [_method(name, row, settings) for name, row in rows.items()]
    for name in only:
        if name not in rows:
            raise InputError(f"only: there is no row {name!r}. {choices(name, rows)}")
    return [_method(name, rows[name] | {"optional": False}, settings) for name in only]


def _method(name: str, row: dict[str, Any], settings: dict[str, Any]) -> Method:
    if unknown := [key for key in row if key not in _ROW_KEYS and key != "optional"]:
        raise InputError(f"The row {name} sets {unknown[0]!r}, which a row cannot. {choices(unknown[0], _ROW_KEYS)}")
    if missing := [key for key in _ROW_KEYS if key not in settings]:
        raise InputError(f"A run needs the setting {listing(missing)}, which cannot be removed.")
    inherited = {key: settings[key] for key in _ROW_KEYS}
    method = Method(name, **(inherited | row))
    if settings.get("halves") and method.has_classifier and not method.is_zero_shot:
        if settings["grid"][0] < 2:
            raise InputError(f"{name}: halves needs a grid of two or more rows. Set halves=false.")
        method = replace(method, classifier={"_target_": "scenecov.concepts.Halves", "classifier": method.classifier})
    if method.decoder and method.has_classifier and settings["grid"] == [1, 1]:
        raise InputError(f"{name}: a decoder needs a grid of two or more regions. Set decoder=none.")
    _check(method)
    return method


def _check(method: Method) -> None:
    if isinstance(method.classifier, str) and method.classifier != ANNOTATED:
        raise InputError(f"{method.name}: a classifier is a config with a _target_, {ANNOTATED} or null.")
    if not isinstance(method.region_labels, int | float) or not 0 < method.region_labels <= 1:
        raise InputError(f"region_labels is a share above 0 and up to 1, got {method.region_labels!r}.")
    if method.has_classifier:
        from lightning import Trainer

        from scenecov.training import SceneModule

        for group, kind in (("training", SceneModule), ("trainer", Trainer)):
            _check_keys(group, getattr(method, group), [*inspect.signature(kind).parameters, "checkpoints"])
        _check_numbers("training", method.training)
        _check_trainer(method.trainer, inspect.signature(Trainer))
        if method.decoder:
            _check_decoder(method.decoder)


def _check_keys(group: str, settings: object, known: list[str]) -> None:
    if not isinstance(settings, dict):
        raise InputError(f"{group} is a group of settings, each given as {group}.NAME=VALUE; got {settings!r}.")
    if unknown := [key for key in settings if key not in known]:
        raise InputError(f"{group} has no setting {listing(unknown)}. {choices(unknown[0], known)}")


def _check_trainer(trainer: dict[str, Any], signature: inspect.Signature) -> None:
    switches = [name for name, parameter in signature.parameters.items() if parameter.annotation in (bool, bool | None)]
    for key in [*switches, "checkpoints"]:
        require_switch(f"trainer.{key}", trainer.get(key))
    logger = trainer.get("logger")
    if logger and not (isinstance(logger, dict) and "_target_" in logger):
        raise InputError(f"trainer.logger is false or a config with a _target_, as in trainer=logged; got {logger!r}.")


def _check_decoder(decoder: dict[str, Any]) -> None:
    """It is trained last, so a mistake in its settings would cost the classifier's training."""
    _check_keys("decoder", decoder, ["network", "max_epochs", "training"])
    _check_keys("decoder.training", decoder.get("training"), _DECODER_TRAINING)
    network, epochs = decoder.get("network"), decoder.get("max_epochs")
    if not isinstance(network, dict) or "_target_" not in network:
        raise InputError("decoder.network is a config with a _target_. For no decoder, write decoder=none.")
    if type(epochs) is not int:
        raise InputError(f"decoder.max_epochs must be a whole number, got {epochs!r}.")
    _check_numbers("decoder.training", decoder["training"])


def _check_numbers(group: str, training: dict[str, Any]) -> None:
    for key, value in training.items():
        if key == "batch_size":
            require_positive(**{f"{group}.{key}": value})
        elif key == "favour":
            if not isinstance(value, dict):
                raise InputError(f"{group}.favour gives a number for some concepts, as in {{sand: 1}}; got {value!r}.")
            _check_numbers(f"{group}.favour", value)
        elif not isinstance(value, int | float) or not math.isfinite(value):
            raise InputError(f"{group}.{key} must be a number, got {value!r}.")


def methods_for(photos: PhotoSet, methods: list[Method]) -> list[Method]:
    """The methods that have the labels that they need. One that lacks them is refused, unless it is optional."""
    labelled, categorised = bool(photos.labels().shares.any()), len(photos.categories) > 1
    kept = []
    for method in methods:
        lacks_regions = method.needs_region_labels and not labelled
        lacks_categories = not method.classifier and not categorised
        if method.optional and (lacks_regions or lacks_categories):
            continue
        if lacks_regions:
            raise InputError(
                f"{method.name} needs region labels, and this data has none. {' '.join(photos.notices[:2])} "
                "For photos with categories alone, use +experiment=cov_zero_shot or +experiment=bow_images."
            )
        if not method.has_classifier and not categorised:
            raise InputError(f"{method.name} ranks photos by category, so it needs two or more. Set data.categories.")
        kept.append(method)
    return kept
