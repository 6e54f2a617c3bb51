"""Registration of an op that has a torch body, a Numba kernel and a Triton kernel."""

import os
import shutil
from collections.abc import Callable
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


def register(name: str, schema: str, body: Callable[..., Any], fake: Callable[..., Any], triton: bool = True) -> None:
    """Define ``torch.ops.scenecov.NAME``.

    CPU tensors go to ``kernels.NAME_cpu.run`` and CUDA tensors to ``kernels.NAME_cuda.run``, each imported on first
    use. ``body`` serves every other device, and CUDA where Triton is missing or ``triton`` is False.
    """

    def on_cpu(*args: Any) -> Any:
        return import_module(f"scenecov.ops.kernels.{name}_cpu").run(*args)

    def on_cuda(*args: Any) -> Any:
        if not (triton and has_triton()):
            return body(*args)
        with torch.cuda.device(args[0].device):  # Triton launches on the current device, not the tensor's
            return import_module(f"scenecov.ops.kernels.{name}_cuda").run(*args)

    qualified = f"scenecov::{name}"
    torch.library.define(qualified, schema)
    torch.library.impl(qualified, "default", body)
    torch.library.impl(qualified, "cpu", on_cpu)
    torch.library.impl(qualified, "cuda", on_cuda)
    torch.library.register_fake(qualified, fake)
