"""Choosing where to run."""

import torch

from scenecov.errors import InputError


def pick_device(name: str | None = None) -> torch.device:
    """The device called ``name``; for None or "auto", CUDA if there is one, then Apple's MPS, then the CPU."""
    if name in (None, "auto"):
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        return torch.empty(1, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"The device {name!r} cannot be used here: {str(error).splitlines()[0]}") from error
