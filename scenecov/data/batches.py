"""From many files to batches, decoded in parallel and in bounded memory."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from scenecov.data.photos import read_image
from scenecov.ops.images import resize

Item = TypeVar("Item")
Result = TypeVar("Result")


def chunks(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    source = iter(items)
    while chunk := list(islice(source, size)):
        yield chunk


def in_threads(work: Callable[[Item], Result], items: Iterable[Item], ahead: int = 2) -> Iterator[Result]:
    """``map`` on a thread per core, in order, with at most ``ahead`` items per thread begun before they are asked for."""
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


def read_batches(
    paths: Iterable[str | os.PathLike[str]], size: Sequence[int], batch_size: int = 32
) -> Iterator[Tensor]:
    """The photos as uint8 batches ``(B, 3, *size)``, in order. Later ones are decoded while earlier ones are in use."""

    def read(some: list[str | os.PathLike[str]]) -> Tensor:
        batch = np.empty((len(some), *size, 3), np.uint8)
        for place, path in enumerate(some):
            batch[place] = resize(read_image(path, size)[None], size)[0].permute(1, 2, 0).numpy()
        return torch.from_numpy(batch).permute(0, 3, 1, 2)

    return in_threads(read, chunks(paths, batch_size))
