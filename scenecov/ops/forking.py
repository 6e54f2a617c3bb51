"""Working after ``fork``.

GNU OpenMP keeps a team of threads for each thread that has run a parallel torch op. A forked child inherits the record
of its team but not the threads, and its next parallel op waits for them for ever.
"""

import ctypes
import os
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial, wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import torch

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
_SOFT_PAUSE = 1  # omp_pause_soft
_FORKED_WITHOUT_EXEC = 0x40  # Linux's PF_FORKNOEXEC


def openmp_function(name: str) -> Any:
    """A function of the GNU OpenMP library that torch uses, or None."""
    if sys.platform != "linux":
        return None
    return getattr(ctypes.CDLL(torch._C.__file__), name, None)


def is_forked() -> bool:
    """Whether Linux made this process by a fork alone, which may have been before scenecov was imported."""
    try:
        after_name = Path("/proc/self/stat").read_bytes().rpartition(b")")[2]
    except OSError:
        return False
    flags = int(after_name.split()[6])
    return bool(flags & _FORKED_WITHOUT_EXEC)


def on_a_new_thread(build: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """For building a lookup table. A new thread gets a team of its own, whenever the process was forked."""

    @wraps(build)
    def run(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(build, *args, **kwargs).result()

    return run


def _make_forks_safe() -> None:
    """Dismiss the forking thread's team first, so that parent and child each start a new one when they need it."""
    if dismiss_team := openmp_function("omp_pause_resource_all"):
        os.register_at_fork(before=partial(dismiss_team, _SOFT_PAUSE))
    elif openmp_function("GOMP_parallel"):  # older than OpenMP 5: do as DataLoader's workers do
        os.register_at_fork(after_in_child=partial(torch.set_num_threads, 1))


_make_forks_safe()
