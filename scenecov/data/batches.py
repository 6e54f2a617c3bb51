"""From many files to batches, decoded in parallel and in bounded memory."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from itertools import chain
from os import PathLike

import torch
from torch import Tensor

from scenecov.data import gpu_jpeg
from scenecov.data.photos import Photo, PhotoError, decode_photo, read_bytes, read_resized
from scenecov.data.workers import Result, chunks, in_threads

Paths = Iterable[str | PathLike[str]]
_TASK = 4  # files
_DECODERS = 2  # batches that a GPU decodes at once


def stack(images: Sequence[Tensor], device: torch.device) -> Tensor:
    """Equal ``(3, H, W)`` images as a batch on ``device``. A GPU takes it from pinned memory while the host goes on."""
    if len(host := [image for image in images if image.is_cpu]) < len(images):
        moved = iter(stack(host, device).unbind() if host else ())
        return torch.stack([next(moved) if image.is_cpu else image for image in images])
    batch = torch.empty(len(images), *images[0].shape[1:], 3, dtype=torch.uint8, pin_memory=device.type == "cuda")
    for place, image in zip(batch.numpy(), images, strict=True):
        place[...] = image.numpy().transpose(1, 2, 0)
    return batch.to(device, non_blocking=device.type == "cuda").permute(0, 3, 1, 2)


def batch_size(device: torch.device) -> int:
    """As many photos as suit a CPU's cache, or a GPU's free memory at 16 MB each."""
    return max(1, min(256, torch.cuda.mem_get_info(device)[0] // 2**24)) if device.type == "cuda" else 32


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

    tasks = in_threads(
        lambda some: list(map(read, some)), chunks(paths, _TASK), 2 * count // (_TASK * torch.get_num_threads()) + 2
    )
    batches = chunks(chain.from_iterable(tasks), count)
    yield from _on_side_streams(finish, batches, place) if place.type == "cuda" else map(finish, batches)


def _on_side_streams(
    work: Callable[[Result], Tensor], items: Iterable[Result], device: torch.device
) -> Iterator[Tensor]:
    """``map``, while the caller's own work on the GPU goes on."""
    streams = [torch.cuda.Stream(device) for _ in range(_DECODERS)]

    def aside(numbered: tuple[int, Result]) -> tuple[Tensor, torch.cuda.Event]:
        with torch.cuda.stream(stream := streams[numbered[0] % _DECODERS]):
            return work(numbered[1]), stream.record_event()

    for result, done in in_threads(aside, enumerate(items), 1, _DECODERS):
        torch.cuda.current_stream(device).wait_event(done)
        result.record_stream(torch.cuda.current_stream(device))
        yield result
