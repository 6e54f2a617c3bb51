"""Jobs in forked processes, one to a core. They share this process's memory, so nothing is loaded or sent twice."""

import gc
import mmap
import multiprocessing
import os
import pickle
import signal
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
import psutil
import torch

from scenecov.terminal import progress
from scenecov.workers import core_count

Job = Callable[[Callable[[float], None]], object]  # is given a function to call with the share that it has done
WORKER_BYTES = 2**30  # a generous guess of what a worker usually needs
_LARGEST_PHOTO_BYTES = 2**31  # large photos wait for each other only within one process
_POLL_SECONDS = 0.25
_MANY_CORES, _PHOTOS_EACH = 4, 64  # with fewer, threads are as quick as processes
_SAFE_TO_FORK = ("scenecov.", "lightning.pytorch.loggers.CSVLogger")  # other classes may hold threads or connections
_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_workers_jobs: list[Callable[[], object]] = []  # filled only in a worker


def survives_forking(config: object) -> bool:
    """Whether every ``_target_`` within ``config`` is known to."""
    if isinstance(config, dict):
        if "_target_" in config and not str(config["_target_"]).startswith(_SAFE_TO_FORK):
            return False
        config = list(config.values())
    return not isinstance(config, list) or all(map(survives_forking, config))


def may_fork(settings: dict[str, Any], device: torch.device) -> bool:
    """Whether a run's photos may be prepared in processes. Beside a GPU, that comes with ``stacked``."""
    is_allowed = device.type == "cpu" or settings.get("stacked")
    return bool(is_allowed and settings.get("side_by_side") and survives_forking(settings["data"]))


def process_count(bytes_each: float) -> int:
    """One for each core, as far as memory allows."""
    if multiprocessing.current_process().daemon:  # it may not have children
        return 1
    if "faiss" in sys.modules:  # a child could wait for ever for its threads
        return 1
    return max(1, min(core_count(), int(_free_memory() // bytes_each)))


def processes_for_photos(count: int) -> int:
    """For small steps on each photo, where many threads would only wait for the GIL. 1 means that threads will do.

    As a DataLoader's workers do, they keep to the CPU, so they may be forked once a GPU is in use.
    """
    processes = min(process_count(WORKER_BYTES + _LARGEST_PHOTO_BYTES), count // _PHOTOS_EACH)
    return processes if sys.platform == "linux" and processes >= _MANY_CORES else 1


def _free_memory() -> int:
    """Of the machine, or of the container if that has less."""
    free = int(psutil.virtual_memory().available)
    for limit in _CGROUP_LIMITS:
        with suppress(OSError, ValueError):  # it is absent, or says "max"
            free = min(free, int(Path(limit).read_text()) - psutil.Process().memory_info().rss)
    return free


def run_jobs(title: str, jobs: Sequence[Job], processes: int) -> list[Any]:
    """The jobs' results, which should be small. Each runs on one thread, however many ``processes`` there are.

    An error in one job, or Ctrl-C, stops them all.
    """
    processes = min(processes, len(jobs))
    if processes > 1:
        with tempfile.TemporaryFile() as file:
            results = _Results(file)
            _side_by_side(title, [partial(results.keep, *numbered) for numbered in enumerate(jobs)], processes)
            return results.in_order(len(jobs))
    return _in_turn(title, jobs) if jobs else []


class _Results:
    """Workers' results, in a shared file. A worker that ended while it sent much down a pipe would hang the pool."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._writing = file, multiprocessing.get_context("fork").Lock()

    def keep(self, place: int, job: Job, tick: Callable[[float], None]) -> None:
        result = job(tick)
        with self._writing:
            pickle.dump((place, result), self._file)
            self._file.flush()

    def in_order(self, count: int) -> list[Any]:
        self._file.seek(0)
        by_place = dict(pickle.load(self._file) for _ in range(count))
        return [by_place[place] for place in range(count)]


def _in_turn(title: str, jobs: Sequence[Job]) -> list[Any]:
    with _one_thread(), progress(title) as tick:
        return [job(partial(tick_part, tick, place, len(jobs))) for place, job in enumerate(jobs)]


def tick_part(tick: Callable[[float], None], place: int, count: int, done: float) -> None:
    """Report progress within one of ``count`` equal parts."""
    tick((place + done) / count)


@contextmanager
def _one_thread() -> Iterator[None]:
    usual = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(usual)


def _side_by_side(title: str, jobs: Sequence[Job], processes: int) -> None:
    shares_done = np.frombuffer(mmap.mmap(-1, 8 * len(jobs)), np.float64)  # workers write to the same memory
    ready = [partial(job, partial(shares_done.put, place)) for place, job in enumerate(jobs)]
    watched, lifeline = os.pipe()
    start = partial(_start, ready, watched, lifeline)
    pool = ProcessPoolExecutor(processes, multiprocessing.get_context("fork"), start)
    try:
        running = {pool.submit(_work, place) for place in range(len(jobs))}
        with progress(title) as tick:  # after the forks, since a bar has a thread
            while running:
                finished, running = wait(running, _POLL_SECONDS, FIRST_EXCEPTION)
                for future in finished:
                    future.result()
                tick(float(shares_done.mean()))
    except BrokenProcessPool:
        raise MemoryError(
            "A worker process was killed, perhaps for lack of memory. The same command goes on from here; "
            "with side_by_side=false it keeps to one process."
        ) from None
    finally:
        os.close(lifeline)
        os.close(watched)
        pool.shutdown(cancel_futures=True)


def _start(jobs: Sequence[Callable[[], object]], watched: int, lifeline: int) -> None:
    """A worker lives until its parent's end of a pipe is closed, as it also is if the parent is killed."""

    def leave_with_parent() -> None:
        os.read(watched, 1)
        os._exit(0)

    os.close(lifeline)
    threading.Thread(target=leave_with_parent, daemon=True).start()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to answer
    gc.freeze()  # collecting would visit, and so copy, all of the parent's objects
    torch.set_num_threads(1)
    _workers_jobs[:] = jobs


def _work(place: int) -> None:
    _workers_jobs[place]()
