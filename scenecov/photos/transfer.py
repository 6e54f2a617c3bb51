"""Getting pixels onto a device while it goes on with other work."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import Protocol, TypeVar

import numpy as np
import torch
from torch import Tensor

from scenecov.workers import Item, in_threads

_STREAMS = 3  # groups of files that a GPU decodes at once


class _HasPixels(Protocol):
    @property
    def pixels(self) -> Tensor: ...


Result = TypeVar("Result", bound=_HasPixels)


def stack(images: Sequence[Tensor], size: Sequence[int], device: torch.device) -> Tensor:
    """``(3, *size)`` images, each on the host or on ``device``, as a batch there."""
    on_host = [image for image in images if image.is_cpu]
    if len(on_host) < len(images):
        moved = iter(stack(on_host, size, device).unbind() if on_host else ())
        return torch.stack([next(moved) if image.is_cpu else image for image in images])
    pinned = device.type == "cuda"  # a GPU takes pinned memory while the host goes on
    batch = torch.empty(len(images), *size, 3, dtype=torch.uint8, pin_memory=pinned).permute(0, 3, 1, 2)
    for room, image in zip(batch.numpy(), images, strict=True):
        np.copyto(room, image.numpy())  # torch's copy would wake its threads, which then spin beside the decoders
    return batch.to(device, non_blocking=pinned)


@cache
def _side_stream(device: torch.device, number: int) -> torch.cuda.Stream:
    """Always the same few, since torch keeps freed memory apart for each stream."""
    return torch.cuda.Stream(device)


def on_side_streams(work: Callable[[Item], Result], items: Iterable[Item], device: torch.device) -> Iterator[Result]:
    """``map``, while the caller's own work on the GPU goes on."""

    def aside(numbered: tuple[int, Item]) -> tuple[Result, torch.cuda.Event]:
        number, item = numbered
        stream = _side_stream(device, number % _STREAMS)
        with torch.cuda.stream(stream):
            return work(item), stream.record_event()

    for result, done in in_threads(aside, enumerate(items), 1, _STREAMS):
        torch.cuda.current_stream(device).wait_event(done)
        result.pixels.record_stream(torch.cuda.current_stream(device))
        yield result
