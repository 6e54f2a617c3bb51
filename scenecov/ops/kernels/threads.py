"""Sharing a kernel's jobs between threads.

Kernels release the GIL. Numba's own pools do not survive ``fork`` or calls from several threads at once, and DataLoader
workers and servers do both, so they are not used.
"""

import ctypes
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import torch

from scenecov.ops.forking import is_forked, openmp_function
from scenecov.ops.kernels.teams import Team

_WORTH_A_THREAD = 60_000  # pixels
_WORTH_A_TEAM = 16_000  # pixels, for threads that never enter Python
_Task = ctypes.CFUNCTYPE(None, ctypes.c_void_p)


def _on_new_threads(task: Callable[[Any], Any], threads: int) -> None:
    with ThreadPoolExecutor(threads - 1) as pool:
        for _ in range(threads - 1):
            pool.submit(task, None)
        task(None)


def _on_torchs_threads(task: Callable[[Any], Any], threads: int) -> None:
    """After each torch op its OpenMP threads spin for milliseconds, and would starve others. So they do the work.

    On two Zen 5 cores, a model of histograms and words takes 35 ms for 32 photos this way, and 46 ms on new threads.
    """
    _gomp_parallel(_Task(task), None, threads, 0)


def _leave_torchs_threads() -> None:
    global _run
    _run = _on_new_threads


_gomp_parallel = openmp_function("GOMP_parallel")
_run = _on_new_threads
if _gomp_parallel and not is_forked():  # a forked child may have lost torch's threads
    _gomp_parallel.argtypes = _Task, ctypes.c_void_p, ctypes.c_uint, ctypes.c_uint
    _gomp_parallel.restype = None
    _gomp_address: Any = ctypes.cast(_gomp_parallel, ctypes.c_void_p).value
    _run = _on_torchs_threads
    os.register_at_fork(after_in_child=_leave_torchs_threads)


def team_for(jobs: int, pixels: int) -> Team | None:
    """Torch's threads, for ``teams.on_team``; or None where they cannot be used, and :func:`share` must serve."""
    if _run is not _on_torchs_threads:
        return None
    if pixels < _WORTH_A_TEAM:
        return Team(_gomp_address, 1, jobs, jobs)
    threads = torch.get_num_threads()  # all of them, since OpenMP ends those that a team leaves out
    return Team(_gomp_address, threads, jobs, max(1, jobs // (32 * threads)))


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

    # Nothing can be raised through OpenMP, and Ctrl-C strikes at the next Python code, even at the start of a function
    # before its try. So each worker is a generator that is first run up to the yield inside its try.
    workers = [work() for _ in range(threads)]
    for worker in workers:
        next(worker)
    # A thread's task is made of built-ins alone, so that no Python code runs outside that try.
    resumed_workers = map(next, workers)  # lazy: taking an item runs one more worker to its end
    run_one_worker = partial(next, resumed_workers)  # the task's argument is what next returns at that end
    _run(run_one_worker, threads)
    if failures:
        raise failures[0]
