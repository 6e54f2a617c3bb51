"""Choosing where to run."""

import torch

from scenecov.errors import InputError


def pick_device(name: str | torch.device | None = None) -> torch.device:
    """The device called ``name``; for None or "auto", CUDA if there is one, then Apple's MPS, then the CPU."""
    if name in (None, "auto"):
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        return torch.empty(1, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"The device {name!r} cannot be used here: {str(error).splitlines()[0]}") from error


def batch_size(device: torch.device) -> int:
    """As many photos as suit a CPU's cache, or a GPU's free memory at 16 MB each."""
    if device.type != "cuda":
        return 32
    free_bytes = torch.cuda.mem_get_info(device)[0]
    return max(1, min(512, free_bytes // 2**24))
