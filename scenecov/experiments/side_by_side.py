"""Which runs give each fold one core, and how many of their folds run at once.

A small net gains little from a second thread, but twice the folds fit on twice the cores. Rounding depends on the
number of threads, so whether a fold has one must not depend on free memory, or on which folds are left to run.
"""

import math
import multiprocessing
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

import psutil
import torch
from torch import Tensor, nn

from scenecov.experiments.feature_store import is_fixed
from scenecov.experiments.preparation import Plan
from scenecov.experiments.settings import Method
from scenecov.experiments.splitting import fold_numbers
from scenecov.training.processes import has_several_processes
from scenecov.workers import core_count

_WORKER_BYTES, _USUAL_PIXELS = 2**30, 256 * 256  # a generous guess of what a worker needs, at that size of photo
_PHOTOS_AT_ONCE = 1024  # a fold describes 128 photos together, with several copies of their features
_ENOUGH_FOLDS = 4  # to beat one fold on all of the threads, however many cores there are
_CONTEXT_NET = "scenecov.concepts.ContextNet"
_SAFE_TO_FORK = ("scenecov.", "lightning.pytorch.loggers.CSVLogger")  # other classes may hold threads or connections
_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def suits(plan: Plan) -> bool:
    """Whether the run trains context nets on fixed features, in a process that can be forked."""
    if not plan.settings.get("side_by_side") or not _can_fork(plan.parts.device):
        return False
    if len(fold_numbers(plan.folds)) < min(core_count(), _ENOUGH_FOLDS):
        return False
    if plan.parts.start is not None or plan.parts.teacher is not None:
        return False
    trains = any(method.has_classifier for method in plan.methods)
    return trains and all(_is_light(plan, method) for method in plan.methods)


def _can_fork(device: torch.device) -> bool:
    """Windows cannot, macOS's libraries do not survive it, and nor does torch once it has seen a GPU."""
    return sys.platform == "linux" and device.type == "cpu" and not torch.accelerator.is_available()


def _is_light(plan: Plan, method: Method) -> bool:
    if isinstance(method.classifier, dict) and method.classifier.get("_target_") != _CONTEXT_NET:
        return False
    if method.decoder or has_several_processes(method.trainer, plan.parts.device):
        return False
    is_ours = all(name.startswith(_SAFE_TO_FORK) for name in _classes(asdict(method)))
    return is_ours and is_fixed(plan.parts.features(method))


def _classes(config: object) -> Iterator[str]:
    """Every ``_target_`` within ``config``."""
    if isinstance(config, dict):
        if "_target_" in config:
            yield str(config["_target_"])
        config = list(config.values())
    if isinstance(config, list):
        for part in config:
            yield from _classes(part)


def bytes_to_compute(features: nn.Module, size: Sequence[int]) -> float:
    """What a worker may need for a batch of features. Activations grow with the photos and with the network."""
    weights = sum(parameter.nbytes for parameter in features.parameters())
    return (_WORKER_BYTES + weights) * max(1, math.prod(size) / _USUAL_PIXELS)


def bytes_to_fit(sample: Tensor) -> float:
    """What a fold may need, besides its training features. ``sample`` is one photo's."""
    return _WORKER_BYTES + _PHOTOS_AT_ONCE * sample.nbytes


def process_count(bytes_each: float) -> int:
    """One for each core, as far as memory allows."""
    if multiprocessing.current_process().daemon:  # it may not have children
        return 1
    if "faiss" in sys.modules:  # a child could wait for ever for its threads
        return 1
    return max(1, min(core_count(), int(_free_memory() // bytes_each)))


def _free_memory() -> int:
    """Of the machine, or of the container if that has less."""
    free = int(psutil.virtual_memory().available)
    for limit in _CGROUP_LIMITS:
        with suppress(OSError, ValueError):  # it is absent, or says "max"
            free = min(free, int(Path(limit).read_text()) - psutil.Process().memory_info().rss)
    return free
