"""Registration of an op that has a torch body, a Numba kernel and a Triton kernel."""

import os
import shutil
from collections.abc import Callable, Collection
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import torch


@cache
def has_triton() -> bool:
    """Whether Triton can launch kernels: it builds their launchers with ``$CC``, gcc or clang."""
    compiler = os.environ.get("CC") or shutil.which("gcc") or shutil.which("clang")
    return find_spec("triton") is not None and compiler is not None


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
    use. ``body`` serves the devices that are not in ``kernels``, and CUDA where Triton is missing.
    """

    def on_cpu(*args: Any) -> Any:
        return _kernel(name, "cpu").run(*args)

    def on_cuda(*args: Any) -> Any:
        if not has_triton():
            return body(*args)
        with torch.cuda.device(args[0].get_device()):  # Triton launches on the current device, not the tensor's
            return _kernel(name, "cuda").run(*args)

    qualified = f"scenecov::{name}"
    torch.library.define(qualified, schema)
    torch.library.impl(qualified, "default", body)
    for kind in kernels:
        torch.library.impl(qualified, kind, {"cpu": on_cpu, "cuda": on_cuda}[kind])
    torch.library.register_fake(qualified, fake)
