"""Tensors on disk, one file for each photo and view, so that work can stop anywhere and runs can share it."""

from collections.abc import Mapping
from pathlib import Path

import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor

from scenecov.atomic import whole_file

Entry = tuple[Tensor, ...]


def write_tensors(path: Path, tensors: Mapping[str, Tensor]) -> None:
    """Write a safetensors file, whole or not at all."""
    dense = {key: value.detach().cpu().clone(memory_format=torch.contiguous_format) for key, value in tensors.items()}
    with whole_file(path, durable=False) as scratch:  # a damaged file is made again
        scratch.write_bytes(safetensors.torch.save(dense))


def read_tensors(path: Path) -> dict[str, Tensor] | None:
    """None if the file is absent or damaged."""
    try:
        return safetensors.torch.load(path.read_bytes())
    except (FileNotFoundError, SafetensorError):
        return None


class Shelf:
    """The entries of one feature, in ``folder``. It reads and writes like a dict."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder

    def __contains__(self, key: str) -> bool:
        return (self.folder / key).exists()

    def get(self, key: str) -> Entry | None:
        tensors = read_tensors(self.folder / key)
        return None if tensors is None else tuple(tensors[str(place)] for place in range(len(tensors)))

    def __setitem__(self, key: str, entry: Entry) -> None:
        write_tensors(self.folder / key, {str(place): tensor for place, tensor in enumerate(entry)})
