"""From many files to batches, decoded in parallel and in bounded memory."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from functools import cache
from os import PathLike
from typing import Any

import torch
from torch import Tensor

from scenecov.data import gpu_jpeg
from scenecov.data.photos import Photo, PhotoError, decode_photo, read_bytes, read_resized
from scenecov.data.workers import Item, Result, chunks, in_tasks, in_tasks_if_slow, in_threads

Paths = Iterable[str | PathLike[str]]
_DECODERS = 3  # groups of files that a GPU decodes at once


def _room(count: int, size: Sequence[int], device: torch.device) -> Tensor:
    """Host memory for a batch on its way to ``device``."""
    return torch.empty(count, *size, 3, dtype=torch.uint8, pin_memory=device.type == "cuda").permute(0, 3, 1, 2)


def stack(images: Sequence[Tensor], device: torch.device) -> Tensor:
    """Equal ``(3, H, W)`` images as a batch on ``device``. A GPU takes it from pinned memory while the host goes on."""
    if len(host := [image for image in images if image.is_cpu]) < len(images):
        moved = iter(stack(host, device).unbind() if host else ())
        return torch.stack([next(moved) if image.is_cpu else image for image in images])
    batch = torch.stack(list(images), out=_room(len(images), images[0].shape[1:], device))
    return batch.to(device, non_blocking=device.type == "cuda")


def batch_size(device: torch.device) -> int:
    """As many photos as suit a CPU's cache, or a GPU's free memory at 16 MB each."""
    return max(1, min(512, torch.cuda.mem_get_info(device)[0] // 2**24)) if device.type == "cuda" else 32


def map_batches(
    step: Callable[[Tensor], Result], paths: Paths, size: Sequence[int], device: torch.device | str = "cpu"
) -> Iterator[Result]:
    """``step``, such as a model, on each of :func:`read_batches`, without gradients.

    On a CPU each core takes its own batches from file to result, so that none waits for another.
    """
    place, step = torch.device(device), torch.no_grad()(step)
    if place.type != "cpu":
        return map(step, read_batches(paths, size, place))
    count, threads = batch_size(place), torch.get_num_threads()
    if isinstance(paths, Sized) and len(paths):  # as many batches for each core
        count = math.ceil(len(paths) / (threads * math.ceil(len(paths) / (threads * count))))
    return in_threads(
        lambda some: step(stack([read_resized(path, size) for path in some], place)), chunks(paths, count)
    )


def read_batches(
    paths: Paths, size: Sequence[int], device: torch.device | str = "cpu", batch: int | None = None
) -> Iterator[Tensor]:
    """The photos as uint8 batches ``(B, 3, *size)`` on ``device``, in order. A bad file raises ``PhotoError``.

    Later files are read while earlier batches are in use. A GPU decodes plain JPEGs itself, if torchcodec is installed.
    """
    place = torch.empty(0, device=device).device  # with its index, since each thread has its own current GPU
    decode = _decoded_on_device if gpu_jpeg.decodes_on(place) else _decoded_on_cores
    return decode(paths, size, place, batch or batch_size(place))


def _decoded_on_cores(paths: Paths, size: Sequence[int], place: torch.device, count: int) -> Iterator[Tensor]:
    def slots() -> Iterator[Any]:
        for some in chunks(paths, count):
            batch = _room(len(some), size, place)
            yield from zip(some, batch.numpy(), [None] * (len(some) - 1) + [batch], strict=True)

    def fill(slot: Any) -> Tensor | None:
        path, pixels, finished = slot
        pixels[...] = read_resized(path, size).numpy()
        return finished

    for batch in in_tasks(fill, slots(), count):
        if batch is not None:
            yield batch.to(place, non_blocking=place.type == "cuda")


def _decoded_on_device(paths: Paths, size: Sequence[int], place: torch.device, count: int) -> Iterator[Tensor]:
    def read(path: str | PathLike[str]) -> Tensor | gpu_jpeg.Jpeg:
        content = read_bytes(path)
        return gpu_jpeg.waiting(content, path, place) or decode_photo(content, path, size).resized(size)

    def finish(found: list[Tensor | gpu_jpeg.Jpeg]) -> Tensor:
        images = gpu_jpeg.decode_waiting(found, size, place)
        for image in images:
            if isinstance(image, PhotoError):
                raise image
        return stack([image.resized(size) if isinstance(image, Photo) else image for image in images], place)

    groups, parts = _groups(in_tasks_if_slow(read, paths, 64), count), []
    for part in _on_side_streams(finish, groups, place) if place.type == "cuda" else map(finish, groups):
        parts.append(part)
        if sum(map(len, parts)) == count:
            yield torch.cat(parts) if len(parts) > 1 else part
            parts = []
    if parts:
        yield torch.cat(parts)


def _groups(items: Iterable[Item], count: int) -> Iterator[list[Item]]:
    """Batches of ``count``, cut further where the files that wait for the GPU would take much memory."""
    group, held = [], 0
    for number, item in enumerate(items, 1):
        group.append(item)
        held += len(item.content) if isinstance(item, gpu_jpeg.Jpeg) else 0
        if number % count == 0 or held > gpu_jpeg.GROUP_BYTES:
            yield group
            group, held = [], 0
    if group:
        yield group


@cache
def _side_stream(device: torch.device, number: int) -> torch.cuda.Stream:
    """Always the same few, since torch keeps freed memory apart for each stream."""
    return torch.cuda.Stream(device)


def _on_side_streams(work: Callable[[Item], Tensor], items: Iterable[Item], device: torch.device) -> Iterator[Tensor]:
    """``map``, while the caller's own work on the GPU goes on."""

    def aside(numbered: tuple[int, Item]) -> tuple[Tensor, torch.cuda.Event]:
        with torch.cuda.stream(stream := _side_stream(device, numbered[0] % _DECODERS)):
            return work(numbered[1]), stream.record_event()

    for result, done in in_threads(aside, enumerate(items), 1, _DECODERS):
        torch.cuda.current_stream(device).wait_event(done)
        result.record_stream(torch.cuda.current_stream(device))
        yield result
