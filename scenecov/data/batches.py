"""From many files to batches, decoded in parallel and in bounded memory."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import TypeVar

import torch
from torch import Tensor

from scenecov.data import gpu_jpeg
from scenecov.data.photos import PhotoError, decode_photo, read_bytes, read_image
from scenecov.ops.images import resize

Item = TypeVar("Item")
Result = TypeVar("Result")


def chunks(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    source = iter(items)
    while chunk := list(islice(source, size)):
        yield chunk


def in_threads(work: Callable[[Item], Result], items: Iterable[Item], ahead: int = 2) -> Iterator[Result]:
    """``map`` on a thread per core, in order, with at most ``ahead`` items per thread begun early."""
    threads = torch.get_num_threads()
    pool = ThreadPoolExecutor(threads)
    waiting: deque[Future[Result]] = deque()
    try:
        for item in items:
            waiting.append(pool.submit(work, item))
            if len(waiting) > ahead * threads:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def stack(images: Sequence[Tensor], device: torch.device) -> Tensor:
    """Equal ``(3, H, W)`` images as a batch on ``device``. A GPU takes it from pinned memory while the host goes on."""
    if not all(image.is_cpu for image in images):
        return torch.stack([image.to(device) for image in images])
    batch = torch.empty(len(images), *images[0].shape[1:], 3, dtype=torch.uint8, pin_memory=device.type == "cuda")
    for place, image in zip(batch.numpy(), images, strict=True):
        place[...] = image.permute(1, 2, 0).numpy()
    return batch.to(device, non_blocking=device.type == "cuda").permute(0, 3, 1, 2)


def batch_size(device: torch.device) -> int:
    """As many photos as suit a CPU's cache, or a GPU's free memory at 16 MB each."""
    return max(1, min(256, torch.cuda.mem_get_info(device)[0] // 2**24)) if device.type == "cuda" else 32


def map_batches(
    step: Callable[[Tensor], Result],
    paths: Iterable[str | os.PathLike[str]],
    size: Sequence[int],
    device: torch.device | str = "cpu",
) -> Iterator[Result]:
    """``step``, such as a model, on each of :func:`read_batches`, without gradients.

    On a CPU each core takes its own batches from file to result, so that none waits for another.
    """
    place, threads, step = torch.device(device), torch.get_num_threads(), torch.no_grad()(step)
    if place.type != "cpu":
        yield from map(step, read_batches(paths, size, place))
        return

    def work(some: list[str | os.PathLike[str]]) -> Result:
        if torch.get_num_threads() > 1:
            torch.set_num_threads(1)
        return step(stack([resize(read_image(path, size)[None], size)[0] for path in some], place))

    try:
        yield from in_threads(work, chunks(paths, batch_size(place)))
    finally:
        torch.set_num_threads(threads)  # a worker's setting is its own, but it is also what new threads start with


def read_batches(
    paths: Iterable[str | os.PathLike[str]],
    size: Sequence[int],
    device: torch.device | str = "cpu",
    batch: int | None = None,
) -> Iterator[Tensor]:
    """The photos as uint8 batches ``(B, 3, *size)`` on ``device``, in order. A bad file raises ``PhotoError``.

    Later files are read while earlier batches are in use. A GPU decodes plain JPEGs itself, if torchcodec is installed.
    """
    place = torch.device(device)
    on_device, count = gpu_jpeg.decodes_on(place), batch or batch_size(place)

    def read(path: str | os.PathLike[str]) -> Tensor | gpu_jpeg.Jpeg:
        content = read_bytes(path)
        jpeg = gpu_jpeg.plain_jpeg(content, path) if on_device else None
        return jpeg or decode_photo(content, path, size).resized(size)

    def read_some(some: list[str | os.PathLike[str]]) -> list[Tensor | gpu_jpeg.Jpeg]:
        return [read(path) for path in some]

    for found in chunks(chain.from_iterable(in_threads(read_some, chunks(paths, 4), count // 4 + 1)), count):
        jpegs = [item for item in found if isinstance(item, gpu_jpeg.Jpeg)]
        decoded, images = iter(gpu_jpeg.decode_jpegs(jpegs, size, place) if jpegs else []), []
        for item in found:
            image = item if isinstance(item, Tensor) else next(decoded)
            if isinstance(image, PhotoError):
                raise image
            images.append(image if image is item else resize(image[None], size)[0])
        yield stack(images, place)
