"""Jobs in forked processes, one to a core. They share this process's memory, so nothing is loaded or sent twice."""

import gc
import mmap
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from functools import partial

import numpy as np
import torch

from scenecov.terminal import progress

Job = Callable[[Callable[[float], None]], object]  # is given a function to call with the share that it has done
_POLL_SECONDS = 0.25
_workers_jobs: list[Callable[[], object]] = []  # filled only in a worker


def run_jobs(title: str, jobs: Sequence[Job], processes: int) -> None:
    """Run each job on one thread, however many ``processes`` there are. Jobs leave their results in files.

    An error in one job, or Ctrl-C, stops them all.
    """
    processes = min(processes, len(jobs))
    if processes > 1:
        _side_by_side(title, jobs, processes)
    elif jobs:
        _in_turn(title, jobs)


def _in_turn(title: str, jobs: Sequence[Job]) -> None:
    with _one_thread(), progress(title) as tick:
        for place, job in enumerate(jobs):
            job(partial(tick_part, tick, place, len(jobs)))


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
        running: set[Future[None]] = {pool.submit(_work, place) for place in range(len(jobs))}
        with progress(title) as tick:  # after the forks, since a bar has a thread
            while running:
                finished, running = wait(running, _POLL_SECONDS, FIRST_EXCEPTION)
                for future in finished:
                    future.result()
                tick(float(shares_done.mean()))
    except BrokenProcessPool:
        raise MemoryError(
            "A worker process was killed, perhaps for lack of memory. The same command goes on from here; "
            "with OMP_NUM_THREADS=1 it runs one fold at a time."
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
