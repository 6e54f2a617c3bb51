"""How others bring files to a GPU, reading later ones while earlier ones are in use. Each also runs on a CPU.

A loader gives one pass over its files each time that it is called, as uint8 batches ``(B, 3, *SIZE)`` on the device.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from statistics import fmean
from typing import Any

import cv2
import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor
from torch.utils.data import DataLoader

from scenecov.ops.devices import batch_size
from scenecov.ops.images import resize

SIZE = (256, 256)
Loader = Callable[[], Iterator[Tensor]]
_GROUP_BYTES, _LEAST_GROUP = 2**23, 32  # of files that a GPU decodes in one call


def pillow_reduced(path: Path) -> Any:
    """``(H, W, 3)`` upright pixels, decoded at the least size that covers ``SIZE``."""
    with Image.open(path) as image:
        image.draft("RGB", SIZE)
        ImageOps.exif_transpose(image, in_place=True)
        return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def pillow_resized(path: Path) -> Any:
    pixels = pillow_reduced(path)
    return pixels if pixels.shape[:2] == SIZE else cv2.resize(pixels, SIZE[::-1], interpolation=cv2.INTER_AREA)


def _decoded(files: list[Path]) -> Tensor:
    cv2.setNumThreads(1)  # each core has a worker
    return torch.from_numpy(np.stack([pillow_resized(file) for file in files]))


def _contents(files: list[Path]) -> tuple[Tensor, list[int]]:
    """The files' bytes and their lengths. One tensor passes between processes much faster than many."""
    contents = [file.read_bytes() for file in files]
    return torch.frombuffer(bytearray().join(contents), dtype=torch.uint8), [len(content) for content in contents]


def _in_workers(read: Callable[[list[Path]], Any], files: Any, group: int, pinned: bool) -> Iterable[Any]:
    """``read`` on each ``group`` of files, in a process for each core. The processes stay from pass to pass."""
    workers = min(torch.get_num_threads(), math.ceil(len(files) / group))
    return DataLoader(
        files,
        group,
        collate_fn=read,
        num_workers=workers,
        pin_memory=pinned,
        persistent_workers=True,
        multiprocessing_context="spawn",
    )


def _group(files: list[Path], device: torch.device) -> int:
    """How many files to decode at once: enough to fill the decoder, and so few that reading overlaps with it."""
    fitting = int(_GROUP_BYTES / fmean(file.stat().st_size for file in files))
    return min(max(fitting, _LEAST_GROUP), batch_size(device))


def _full_batches(groups: Iterable[Tensor], device: torch.device) -> Iterator[Tensor]:
    """Small groups are joined, or a model would wait for its launches."""
    held, wanted = [], batch_size(device)
    for group in groups:
        held.append(group)
        if sum(map(len, held)) >= wanted:
            yield torch.cat(held)
            held = []
    if held:
        yield torch.cat(held)


def pillow(files: list[Path], device: torch.device) -> Loader:
    """A DataLoader's workers decode at reduced size, and the pixels go through pinned memory."""
    group = min(math.ceil(len(files) / torch.get_num_threads()), batch_size(device))
    groups = _in_workers(_decoded, files, group, pinned=device.type == "cuda")

    def moved() -> Iterator[Tensor]:
        for pixels in groups:
            yield pixels.to(device, non_blocking=True).permute(0, 3, 1, 2)

    return lambda: _full_batches(moved(), device)


def nvjpeg(files: list[Path], device: torch.device) -> Loader:
    """A DataLoader's workers read the files, and torchcodec decodes them in batches. It gets our resize kernel."""
    from torchcodec.decoders import decode_jpeg

    groups = _in_workers(_contents, files, _group(files, device), pinned=False)

    def decoded() -> Iterator[Tensor]:
        for contents, lengths in groups:
            images = list(decode_jpeg(list(contents.split(lengths)), device=device))
            if len({image.shape for image in images}) == 1:
                yield resize(torch.stack(images), SIZE)
            else:
                yield torch.cat([resize(image[None], SIZE) for image in images])

    return lambda: _full_batches(decoded(), device)


def dali(files: list[Path], device: torch.device) -> Loader:
    """NVIDIA DALI reads, decodes and resizes.

    It is handed the paths. Its own reader never ends, so it would start on the next pass before that is timed.
    """
    from nvidia.dali import Pipeline, fn

    on_gpu, group = device.type == "cuda", _group(files, device)
    names = [np.frombuffer(bytes(file), np.uint8) for file in files]
    groups = [names[start : start + group] for start in range(0, len(names), group)]
    with Pipeline(group, torch.get_num_threads(), device.index if on_gpu else None, exec_dynamic=True) as pipeline:
        contents = fn.io.file.read(fn.external_source(groups, cycle="raise"))
        images = fn.decoders.image(contents, device="mixed" if on_gpu else "cpu")
        pipeline.set_outputs(fn.resize(images, size=SIZE))
    pipeline.build()

    def decoded() -> Iterator[Tensor]:
        while True:
            try:
                (pixels,) = pipeline.run()
            except StopIteration:
                pipeline.reset()
                return
            yield torch.from_dlpack(pixels.as_tensor()).permute(0, 3, 1, 2)

    return lambda: _full_batches(decoded(), device)


LOADERS = {"Pillow in a DataLoader": pillow, "nvJPEG in a DataLoader": nvjpeg, "DALI": dali}
