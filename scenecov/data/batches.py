"""From many files to batches, decoded in parallel and in bounded memory."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from os import PathLike

import torch
from torch import Tensor

from scenecov.data import gpu_jpeg
from scenecov.data.photos import Photo, PhotoError, decode_photo, read_bytes, read_resized
from scenecov.data.workers import Item, Result, chunks, in_tasks, in_tasks_if_slow, in_threads

Paths = Iterable[str | PathLike[str]]
_DECODERS = 2  # groups of files that a GPU decodes at once


def stack(images: Sequence[Tensor], device: torch.device) -> Tensor:
    """Equal ``(3, H, W)`` images as a batch on ``device``. A GPU takes it from pinned memory while the host goes on."""
    if len(host := [image for image in images if image.is_cpu]) < len(images):
        moved = iter(stack(host, device).unbind() if host else ())
        return torch.stack([next(moved) if image.is_cpu else image for image in images])
    pinned, shape = device.type == "cuda", (len(images), *images[0].shape)
    batch = torch.empty(shape, dtype=torch.uint8, pin_memory=pinned, memory_format=torch.channels_last)
    return torch.stack(list(images), out=batch).to(device, non_blocking=pinned)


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
    count = batch or batch_size(place)

    def read(path: str | PathLike[str]) -> Tensor | gpu_jpeg.Jpeg:
        content = read_bytes(path)
        return gpu_jpeg.waiting(content, path, place) or decode_photo(content, path, size).resized(size)

    def finish(found: list[Tensor | gpu_jpeg.Jpeg]) -> Tensor:
        images = gpu_jpeg.decode_waiting(found, size, place)
        for image in images:
            if isinstance(image, PhotoError):
                raise image
        return stack([image.resized(size) if isinstance(image, Photo) else image for image in images], place)

    found = (in_tasks_if_slow if gpu_jpeg.decodes_on(place) else in_tasks)(read, paths, 64)
    groups, parts = _groups(found, count), []
    for part in _on_side_streams(finish, groups, place) if place.type == "cuda" else in_threads(finish, groups, 1, 1):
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


def _on_side_streams(work: Callable[[Item], Tensor], items: Iterable[Item], device: torch.device) -> Iterator[Tensor]:
    """``map``, while the caller's own work on the GPU goes on."""
    streams = [torch.cuda.Stream(device) for _ in range(_DECODERS)]

    def aside(numbered: tuple[int, Item]) -> tuple[Tensor, torch.cuda.Event]:
        with torch.cuda.stream(stream := streams[numbered[0] % _DECODERS]):
            return work(numbered[1]), stream.record_event()

    for result, done in in_threads(aside, enumerate(items), 1, _DECODERS):
        torch.cuda.current_stream(device).wait_event(done)
        result.record_stream(torch.cuda.current_stream(device))
        yield result
