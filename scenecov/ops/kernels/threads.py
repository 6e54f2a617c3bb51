"""Sharing a kernel's jobs between threads.

Kernels release the GIL. Numba's own pools do not survive ``fork`` or calls from several threads at once, and DataLoader
workers and servers do both, so they are not used.
"""

import ctypes
import os
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import torch

_WORTH_A_THREAD = 60_000  # pixels
_Task = ctypes.CFUNCTYPE(None, ctypes.c_void_p)


def _on_new_threads(work: Callable[[Any], Any], threads: int) -> None:
    with ThreadPoolExecutor(threads - 1) as pool:
        for _ in range(threads - 1):
            pool.submit(work, None)
        work(None)


def _on_torchs_threads(work: Callable[[Any], Any], threads: int) -> None:
    """After each torch op its OpenMP threads spin for milliseconds, and would starve others. So they do the work."""
    _gomp_parallel(_Task(work), None, threads, 0)


def _leave_torchs_threads() -> None:
    global _run
    _run = _on_new_threads  # GNU OpenMP's threads do not exist in a forked child


_gomp_parallel: Any = (
    getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None) if sys.platform == "linux" else None
)
_run = _on_torchs_threads if _gomp_parallel else _on_new_threads
if _gomp_parallel:
    _gomp_parallel.argtypes, _gomp_parallel.restype = (_Task, ctypes.c_void_p, ctypes.c_uint, ctypes.c_uint), None
    os.register_at_fork(after_in_child=_leave_torchs_threads)


def share(kernel: Callable[..., None], jobs: int, pixels: int, *args: Any) -> None:
    """Run ``kernel(first, last, *args)`` over ``range(jobs)``, on up to ``torch.get_num_threads()`` threads."""
    pieces = min(jobs, pixels // _WORTH_A_THREAD, 8 * torch.get_num_threads())
    threads = min(torch.get_num_threads(), pieces)
    if threads <= 1:
        return kernel(0, jobs, *args)
    waiting = iter(range(pieces))  # shared, so a thread that starts late or meets busy photos takes fewer pieces
    failures: list[BaseException] = []

    def work() -> Iterator[None]:
        try:
            yield
            for piece in waiting:
                kernel(jobs * piece // pieces, jobs * (piece + 1) // pieces, *args)
        except BaseException as error:
            failures.append(error)

    # Nothing can be raised through OpenMP, and Ctrl-C strikes at the next Python code. So each thread resumes a
    # generator that already waits inside its try, through built-ins alone.
    workers = [work() for _ in range(threads)]
    for worker in workers:
        next(worker)
    _run(partial(next, map(next, workers)), threads)
    if failures:
        raise failures[0]
