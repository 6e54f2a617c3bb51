"""Digests of everything that a cached value depends on: settings, weights, code and library versions."""

import ast
import hashlib
import json
import sys
import sysconfig
from functools import cache
from importlib import metadata
from importlib.util import find_spec, resolve_name
from pathlib import Path
from typing import Any

import torch
from torch import nn

from scenecov import spec

_INSTALLED = [Path(sysconfig.get_path(name)) for name in ("purelib", "platlib", "stdlib")]


def digest(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=str).encode()).hexdigest()[:24]


def module_digest(module: nn.Module) -> str:
    """Changes with the module's arguments, its weights, and the code of its classes."""
    weights = hashlib.sha256()
    for value in module.state_dict().values():
        weights.update(value.detach().cpu().contiguous().flatten().view(torch.uint8).numpy().data)
    homes = sorted({kind.__module__ for part in module.modules() for kind in type(part).__mro__})
    return digest(spec.describe(module), weights.hexdigest(), [code_digest(home) for home in homes])


@cache
def code_digest(name: str) -> str:
    """Changes with the code of the Python module ``name`` and of what it imports, but not with comments or layout.

    Imports are followed within its own package and into code that is not installed. Others count by their version.
    """
    own = name.partition(".")[0]
    waiting = [name]
    seen: dict[str, str] = {}
    while waiting:
        current = waiting.pop()
        package = current.partition(".")[0]
        if current in seen or package in sys.stdlib_module_names or (file := _source(current)) is None:
            continue
        if package in ("torch", "timm") or (package != own and _is_installed(file)):
            seen[package] = _version(package)
            continue
        seen[current], imported = _read(file, current)
        waiting += imported
    return digest(seen)


def _is_installed(file: Path) -> bool:
    return any(file.is_relative_to(folder) for folder in _INSTALLED) or "site-packages" in file.parts


def _source(name: str) -> Path | None:
    """The file of a module, found without importing it or its parents."""
    if file := getattr(sys.modules.get(name), "__file__", None):
        return Path(file)
    package, *rest = name.split(".")
    try:
        found = find_spec(package)
    except (ImportError, ValueError):
        return None
    if found is None or not rest:
        return Path(found.origin) if found and found.origin else None
    for folder in found.submodule_search_locations or []:
        place = Path(folder, *rest)
        for candidate in (place / "__init__.py", place.with_suffix(".py")):
            if candidate.is_file():
                return candidate
    return None


@cache
def _read(file: Path, name: str) -> tuple[str, list[str]]:
    """A digest of a file's code, and the modules that it may import."""
    if file.suffix != ".py":
        return hashlib.sha256(file.read_bytes() if file.is_file() else b"").hexdigest(), []
    tree, imported = ast.parse(file.read_bytes()), []
    package = name if file.name == "__init__.py" else name.rpartition(".")[0]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imported += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            home = resolve_name("." * node.level + (node.module or ""), package)
            members = [f"{home}.{alias.name}" for alias in node.names]
            imported += [member if _source(member) else home for member in members]
            if package and any(alias.name == "import_module" for alias in node.names):
                imported += _modules_beside(file, package)  # it could load any of them
        elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            node.value.value = ""  # a docstring
    return digest(ast.dump(tree)), imported


def _modules_beside(file: Path, package: str) -> list[str]:
    names = []
    for path in file.parent.rglob("[!_]*.py"):
        within = path.relative_to(file.parent).with_suffix("")
        names.append(".".join([package, *within.parts]))
    return names


@cache
def _distributions() -> Any:
    return metadata.packages_distributions()


@cache
def _version(package: str) -> str:
    return " ".join(sorted({metadata.version(name) for name in _distributions().get(package, [])}))
