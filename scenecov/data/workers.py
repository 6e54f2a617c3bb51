"""Ordered work on a thread for each core, in bounded memory."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

import torch

Item = TypeVar("Item")
Result = TypeVar("Result")


def chunks(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    source = iter(items)
    while chunk := list(islice(source, size)):
        yield chunk


def _keep_to_one_core() -> None:
    """Otherwise each worker's torch ops would start a thread for every core."""
    if torch.get_num_threads() > 1:
        torch.set_num_threads(1)


def in_threads(
    work: Callable[[Item], Result], items: Iterable[Item], ahead: int = 2, threads: int | None = None
) -> Iterator[Result]:
    """``map`` in order, with at most ``ahead`` items per thread begun early."""
    usual = torch.get_num_threads()
    threads = threads or usual
    pool = ThreadPoolExecutor(threads, initializer=_keep_to_one_core)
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
        torch.set_num_threads(usual)  # a worker's setting is its own, but it is also what new threads start with
