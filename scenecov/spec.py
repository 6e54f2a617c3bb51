"""A module as plain data, ``{"_target_": class, argument: value}``, and back.

Configs and saved models share the form.
"""

import inspect
import os
import sys
from collections.abc import Collection, Iterator, Mapping
from importlib import import_module
from typing import Any

from torch import nn

from scenecov.errors import InputError, choices

_GIVEN = "_scenecov_arguments"


def resolve(target: str, trust: Collection[str] | None = None) -> type[nn.Module]:
    """The module class with the dotted name ``target``.

    Unless ``trust`` is None, it names the other packages allowed.
    """
    path, _, name = str(target).rpartition(".")

    def require_trusted(module: str) -> None:
        package = module.partition(".")[0]
        if trust is not None and package != "scenecov" and package not in trust:
            raise InputError(
                f"The model needs {target} from the package {package!r}, and building it runs that package's code. "
                f"If you trust it, pass trust=[{package!r}]."
            )

    require_trusted(path)
    try:
        module = import_module(path)
    except (ImportError, ValueError) as error:
        raise InputError(f"Cannot import {target}: {error}. Is its package installed?") from error
    found = getattr(module, name, None)
    if not (isinstance(found, type) and issubclass(found, nn.Module)):
        known = [key for key, kind in inspect.getmembers(module, inspect.isclass) if issubclass(kind, nn.Module)]
        raise InputError(f"{target} is not a torch.nn.Module class. {choices(name, known) if known else ''}")
    require_trusted(found.__module__)  # a trusted module may have imported it from anywhere
    return found


def build(spec: Any, trust: Collection[str] | None = None, **offered: Any) -> Any:
    """Build ``spec`` and the modules within it.

    Each of ``offered`` goes to the classes that take it, unless their spec gives a value. ``grid`` goes only to
    scenecov's own, since another package may mean something else by that word.
    """
    if isinstance(spec, list | tuple):
        return [build(item, trust, **offered) for item in spec]
    if not isinstance(spec, Mapping):
        return spec
    if "_target_" not in spec:
        return {key: build(value, trust, **offered) for key, value in spec.items()}
    kind = resolve(spec["_target_"], trust)
    is_ours, signature = kind.__module__.startswith("scenecov."), inspect.signature(kind)
    arguments = {key: value for key, value in offered.items() if key in signature.parameters}
    if not is_ours:
        arguments.pop("grid", None)
    arguments |= {key: build(value, trust, **offered) for key, value in spec.items() if key != "_target_"}
    try:
        signature.bind(**arguments)
    except TypeError as error:
        raise InputError(f"{spec['_target_']}: {error}. It takes: {', '.join(signature.parameters)}.") from error
    module = kind(**arguments)
    if not is_ours:  # ours keep their arguments as attributes; others need not
        vars(module)[_GIVEN] = arguments
    return module


def describe(value: Any) -> Any:
    """The spec that builds ``value`` again, less its state dict."""
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, list | tuple | nn.ModuleList):
        return [describe(item) for item in value]
    if isinstance(value, Mapping | nn.ModuleDict):
        return {key: describe(item) for key, item in value.items()}
    if not isinstance(value, nn.Module):
        raise InputError(f"A module's arguments must be numbers, text, lists, dicts or modules, not {value!r}.")
    arguments = _arguments(value)
    if saved_arguments := getattr(value, "saved_arguments", None):
        arguments = arguments | saved_arguments()
    return {"_target_": _public_name(type(value))} | {key: describe(item) for key, item in arguments.items()}


def modules_within(spec: Any) -> Iterator[Any]:
    """The spec of each module in ``spec``, outer ones first."""
    if isinstance(spec, Mapping):
        if "_target_" in spec:
            yield spec
        spec = list(spec.values())
    if isinstance(spec, list):
        for item in spec:
            yield from modules_within(item)


def _arguments(module: nn.Module) -> dict[str, Any]:
    if _GIVEN in vars(module):
        return vars(module)[_GIVEN]
    parameters = inspect.signature(type(module)).parameters.values()
    names = [p.name for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    for name in names:
        if not hasattr(module, name):
            raise InputError(f"To be saved, {type(module).__name__} must keep its argument {name!r} as self.{name}.")
    return {name: getattr(module, name) for name in names}


def _public_name(kind: type) -> str:
    """The shortest dotted name, which stays valid when the class moves between its package's files."""
    parts = kind.__module__.split(".")
    for length in range(1, len(parts) + 1):
        path = ".".join(parts[:length])
        if getattr(sys.modules.get(path), kind.__name__, None) is kind:
            return f"{path}.{kind.__name__}"
    raise InputError(f"To be saved, {kind.__name__} must be defined at the top level of a module.")
