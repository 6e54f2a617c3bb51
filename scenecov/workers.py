"""Ordered work on a thread for each core, in bounded memory."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import TypeVar

import torch

Item = TypeVar("Item")
Result = TypeVar("Result")
_TASK = 4  # small items that a thread takes at once
_changing_threads = threading.Lock()
if hasattr(os, "register_at_fork"):  # a child must not start with the lock held
    os.register_at_fork(
        before=_changing_threads.acquire,
        after_in_parent=_changing_threads.release,
        after_in_child=_changing_threads.release,
    )


def chunks(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    source = iter(items)
    while chunk := list(islice(source, size)):
        yield chunk


def core_count() -> int:
    """The threads that torch gives this thread."""
    with _changing_threads:
        return torch.get_num_threads()


def _keep_to_one_core() -> None:
    """Otherwise each worker's torch ops would start a thread for every core.

    torch's setting belongs to the thread that makes it, but is also what later threads start with. So a passing
    thread puts the usual count back at once.
    """
    with _changing_threads:
        usual = torch.get_num_threads()
        if usual > 1:
            torch.set_num_threads(1)
            passing = threading.Thread(target=torch.set_num_threads, args=(usual,))
            passing.start()
            passing.join()


def in_threads(
    work: Callable[[Item], Result], items: Iterable[Item], ahead: int = 2, threads: int | None = None
) -> Iterator[Result]:
    """``map`` in order, with at most ``ahead`` items per thread begun early."""
    threads = threads or core_count()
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


def in_tasks(work: Callable[[Item], Result], items: Iterable[Item], ahead: int) -> Iterator[Result]:
    """``in_threads`` for small items, with about ``ahead`` of them begun early, or two tasks for each thread."""

    def task(some: list[Item]) -> list[Result]:
        return [work(item) for item in some]

    tasks_ahead = max(2, ahead // (_TASK * core_count()))
    return chain.from_iterable(in_threads(task, chunks(items, _TASK), tasks_ahead))
