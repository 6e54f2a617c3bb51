"""Whether a training has several processes, and which one this is. It needs no Lightning."""

import os
from collections.abc import Mapping
from typing import Any

import torch

_RANKS = ("RANK", "LOCAL_RANK", "NODE_RANK", "SLURM_PROCID")  # as Lightning, torchrun and SLURM set them


def has_several_processes(trainer: Mapping[str, Any], device: torch.device) -> bool:
    """``trainer`` holds arguments of Lightning's Trainer."""
    devices = trainer.get("devices", 1)
    if isinstance(devices, list | tuple):
        devices = len(devices)
    elif devices in ("auto", -1):
        devices = torch.cuda.device_count() if device.type == "cuda" else 1
    return devices != 1 or trainer.get("num_nodes", 1) != 1


def is_first_process() -> bool:
    return not any(int(os.environ.get(name, 0)) for name in _RANKS)


def local_rank() -> int:
    """This process's number on its own machine."""
    return int(os.environ.get("LOCAL_RANK") or os.environ.get("SLURM_LOCALID", "0"))
