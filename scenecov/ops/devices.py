"""Choosing where to run, and in which precision."""

import os
import re
from functools import cache

import torch

from scenecov.errors import InputError, choices
from scenecov.terminal import say

_PRECISIONS = ("auto", "float32", "bfloat16", "float16")
_JETSONS = {(5, 3), (6, 2), (7, 2), (8, 7), (10, 1)}  # before CUDA 13.2, they run only binaries built for them


def pick_device(name: str | torch.device | None = None) -> torch.device:
    """The device called ``name``; for None or "auto", a CUDA GPU that torch can use, then Apple's MPS, then the CPU."""
    if name is None or name == "auto":
        name = _best_device()
    try:
        device = torch.empty(1, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"The device {name!r} cannot be used here: {str(error).splitlines()[0]}") from error
    if device.type == "cuda" and (problem := _missing_kernels(device)):
        raise InputError(f"The device {name!r} cannot be used here: {problem}.")
    return device


def _best_device() -> str:
    if torch.cuda.is_available():
        problem = _missing_kernels(None)
        if problem is None:
            return "cuda"
        notice(f"Running on the CPU: {problem}. To use the GPU, install a build of torch that supports it.")
    return "mps" if torch.backends.mps.is_available() else "cpu"


@cache
def notice(message: str) -> None:
    """Say once why something runs the slower way."""
    say(message, "yellow")


def _missing_kernels(device: torch.device | None) -> str | None:
    """Why torch cannot run on this GPU, or None if it can. ``cuda.is_available()`` does not look at that."""
    built = torch.cuda.get_arch_list()
    if torch.version.hip or not built:
        return None
    major, minor = torch.cuda.get_device_capability(device)
    if any(_runs_on(code, (major, minor)) for code in built):
        return None
    return f"this torch has no kernels for the GPU's compute capability {major}.{minor}, only for {', '.join(built)}"


def _runs_on(code: str, capability: tuple[int, int]) -> bool:
    """Whether a GPU runs a binary such as ``sm_86``, or can compile PTX such as ``compute_86``."""
    parts = re.fullmatch(r"(sm|compute)_(\d+)(\d)([af]?)", code)
    if parts is None:
        return True  # a kind of code that is newer than these rules
    is_ptx, target, suffix = parts[1] == "compute", (int(parts[2]), int(parts[3])), parts[4]
    cuda_version = tuple(int(number) for number in (torch.version.cuda or "0").split("."))
    if suffix == "a" or (capability in _JETSONS and not is_ptx and cuda_version < (13, 2)):
        return capability == target
    if is_ptx and not suffix:
        return capability >= target
    return capability[0] == target[0] and capability >= target


def pick_precision(name: str = "auto") -> str:
    """``name``, once it is checked. For "auto", ``$SCENECOV_PRECISION`` if that is set."""
    source = ""
    if name == "auto" and (preset := os.environ.get("SCENECOV_PRECISION")):
        name, source = preset, ", in $SCENECOV_PRECISION,"
    if name not in _PRECISIONS:
        raise InputError(f"{name!r}{source} is not a precision. {choices(str(name), _PRECISIONS)}")
    return name


def gains_from_bfloat16(device: torch.device) -> bool:
    """Whether it is a CPU with instructions for bfloat16 products, and oneDNN is there to use them.

    oneDNN's own answer will not do: it is yes for any AVX-512, on which it emulates them, more slowly than float32.
    """
    if device.type != "cpu" or not (torch.backends.mkldnn.is_available() and torch.backends.mkldnn.enabled):
        return False
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))  # every processor with AMX has it too


def batch_size(device: torch.device) -> int:
    """As many photos as suit a CPU's cache, or a GPU's free memory at 16 MB each."""
    if device.type != "cuda":
        return 32
    free_bytes = torch.cuda.mem_get_info(device)[0]
    return max(1, min(512, free_bytes // 2**24))
