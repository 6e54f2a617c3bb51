"""Checking the settings that are true or false. Hydra reads "no" and "off" as words, and any word counts as true."""

import inspect
from typing import Any

from omegaconf import OmegaConf

from scenecov import spec
from scenecov.errors import InputError
from scenecov.experiments.launch import CONF

# Switches whose default is null, or that the main config lacks.
_UNMARKED: dict[str, dict[str, Any]] = {
    "train": {"grey": False, "pixel_metrics": False, "halves": False, "optional": False},
    "benchmark": {"compile": False},
}


def check_switches(settings: dict[str, Any], config_name: str) -> None:
    """Check each setting whose default is a truth value: in the main config, or in the class that it is passed to."""
    defaults: Any = OmegaConf.to_container(OmegaConf.load(CONF / f"{config_name}.yaml"), resolve=True)
    defaults |= _UNMARKED[config_name]
    if isinstance(rows := settings.get("rows"), dict):
        defaults["rows"] = dict.fromkeys(rows, defaults)
    for key, value in settings.items():
        _check(key, value, defaults.get(key))


def _check(name: str, value: object, default: object) -> None:
    if isinstance(default, bool):
        require_switch(name, value)
    elif isinstance(value, list):
        for place, item in enumerate(value):
            _check(f"{name}.{place}", item, None)
    elif isinstance(value, dict):
        defaults = _defaults_of_class(value["_target_"]) if "_target_" in value else default
        for key, item in value.items():
            _check(f"{name}.{key}", item, defaults.get(key) if isinstance(defaults, dict) else None)


def _defaults_of_class(target: object) -> dict[str, Any]:
    """A class of another package may take words too, so nothing is assumed of it."""
    if not str(target).startswith("scenecov."):
        return {}
    try:
        kind = spec.resolve(str(target))
    except InputError:  # a data set's function, which has no switches; or a typo, which is reported where it is built
        return {}
    return {name: parameter.default for name, parameter in inspect.signature(kind).parameters.items()}


def require_switch(name: str, value: object) -> None:
    if value not in (True, False, None):
        raise InputError(f"{name} must be true or false, got {value!r}.")
