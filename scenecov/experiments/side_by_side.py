"""Which runs give each fold one core, and how many of their folds run at once.

A small net gains little from a second thread, but twice the folds fit on twice the cores. Rounding depends on the
number of threads, so whether a fold has one must not depend on free memory, or on which folds are left to run.
"""

import math
import sys
from collections.abc import Sequence
from dataclasses import asdict

import torch
from torch import Tensor, nn

from scenecov.experiments.feature_store import is_fixed
from scenecov.experiments.forks import WORKER_BYTES, survives_forking
from scenecov.experiments.preparation import Plan
from scenecov.experiments.settings import Method
from scenecov.experiments.splitting import fold_numbers
from scenecov.training.processes import has_several_processes
from scenecov.workers import core_count

_USUAL_PIXELS = 256 * 256  # for which a worker's usual memory is enough
_PHOTOS_AT_ONCE = 1024  # a fold describes 128 photos together, with several copies of their features
_ENOUGH_FOLDS = 4  # to beat one fold on all of the threads, however many cores there are
_CONTEXT_NET = "scenecov.concepts.ContextNet"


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
    return survives_forking(asdict(method)) and is_fixed(plan.parts.features(method))


def bytes_to_compute(features: nn.Module, size: Sequence[int]) -> float:
    """What a worker may need for a batch of features. Activations grow with the photos and with the network."""
    weights = sum(parameter.nbytes for parameter in features.parameters())
    return (WORKER_BYTES + weights) * max(1, math.prod(size) / _USUAL_PIXELS)


def bytes_to_fit(sample: Tensor) -> float:
    """What a fold may need, besides its training features. ``sample`` is one photo's."""
    return WORKER_BYTES + _PHOTOS_AT_ONCE * sample.nbytes
