"""Ordered work on a thread for each core, in bounded memory."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import TypeVar

import torch

Item = TypeVar("Item")
Result = TypeVar("Result")
_QUICK, _SLACK = 1.5e-4, 5e-3  # seconds: an item's fair time, and how far work may fall behind that
_TASK, _STRETCH = 4, 2048  # items that a thread takes at once, and that threads take before work is tried without them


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


def in_tasks(work: Callable[[Item], Result], items: Iterable[Item], ahead: int) -> Iterator[Result]:
    """``in_threads`` for small items, with about ``ahead`` of them begun early, or two tasks for each thread."""
    tasks = max(2, ahead // (_TASK * torch.get_num_threads()))
    return chain.from_iterable(in_threads(lambda some: list(map(work, some)), chunks(items, _TASK), tasks))


def in_tasks_if_slow(work: Callable[[Item], Result], items: Iterable[Item], ahead: int) -> Iterator[Result]:
    """``in_tasks``, unless items are so quick that threads would only fight over the GIL, as small cached files are."""
    source, slack = iter(items), _SLACK
    for item in source:
        started = time.perf_counter()
        result = work(item)
        slack = min(_SLACK, slack + _QUICK - (time.perf_counter() - started))
        yield result
        if slack < -_SLACK:
            yield from in_tasks(work, islice(source, _STRETCH), ahead)
            slack = _SLACK
