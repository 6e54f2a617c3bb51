"""Registration of an op that has a torch body, a Numba kernel and a Triton kernel."""

import os
import shutil
import sysconfig
from collections.abc import Callable, Collection
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch

from scenecov.ops.devices import notice

_OLDEST_FOR_TRITON = (7, 0)  # compute capability
BODIES: dict[str, Callable[..., Any]] = {}  # each op's plain-torch form, by its name


@cache
def has_triton() -> bool:
    """Whether Triton can launch kernels here. If it cannot, a notice says why."""
    problem = _triton_problem()
    if problem:
        notice(f"The GPU runs plain torch in place of scenecov's faster kernels: {problem}.")
    return problem is None


def _triton_problem() -> str | None:
    """Triton builds each kernel's launcher as a Python extension, with ``$CC``, or else gcc or clang."""
    if find_spec("triton") is None:
        return "Triton is not installed"
    compilers = [os.environ["CC"]] if "CC" in os.environ else ["gcc", "clang"]
    if not any(shutil.which(compiler) for compiler in compilers):
        return f"Triton needs a C compiler, and {' or '.join(compilers) or '$CC'} was not found"
    if not any(Path(folder, "Python.h").is_file() for folder in _header_folders()):
        return "Triton needs Python.h, which comes with Python's development package (python3-dev)"
    if torch.cuda.is_available() and torch.cuda.get_device_capability() < _OLDEST_FOR_TRITON:
        return "the GPU is too old for Triton"
    return None


def _header_folders() -> list[str]:
    """Python's own, as Triton finds it, and those that the environment gives the compiler."""
    scheme = sysconfig.get_default_scheme()
    if scheme == "posix_local":  # Debian's, whose include folder is not the one that holds Python.h
        scheme = "posix_prefix"
    folders = [sysconfig.get_paths(scheme=scheme)["include"]]
    for variable in ("CPATH", "C_INCLUDE_PATH"):
        folders += os.environ.get(variable, "").split(os.pathsep)
    return [folder for folder in folders if folder]


@cache
def _kernel(name: str, kind: str) -> Any:
    return import_module(f"scenecov.ops.kernels.{name}_{kind}")


def register(
    name: str,
    schema: str,
    body: Callable[..., Any],
    fake: Callable[..., Any],
    kernels: Collection[str] = ("cpu", "cuda"),
) -> None:
    """Define ``torch.ops.scenecov.NAME``.

    CPU tensors go to ``kernels.NAME_cpu.run`` and CUDA tensors to ``kernels.NAME_cuda.run``, each imported on first
    use. ``body`` serves the devices that are not in ``kernels``, and CUDA where Triton cannot run.
    """

    def on_cpu(*args: Any) -> Any:
        return _kernel(name, "cpu").run(*args)

    def on_cuda(*args: Any) -> Any:
        if not has_triton():
            return body(*args)
        with torch.cuda.device(args[0].get_device()):  # Triton launches on the current device, not the tensor's
            return _kernel(name, "cuda").run(*args)

    BODIES[name] = body
    qualified = f"scenecov::{name}"
    torch.library.define(qualified, schema)
    torch.library.impl(qualified, "default", body)
    for kind in kernels:
        torch.library.impl(qualified, kind, {"cpu": on_cpu, "cuda": on_cuda}[kind])
    torch.library.register_fake(qualified, fake)
