"""A promise that no weight will change, under which layers keep what they work out from their weights.

What they keep is no part of the model, so it is never copied, saved or trained with it.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import torch
from torch import nn

Layer = TypeVar("Layer", bound=nn.Module)
Kept = TypeVar("Kept")
_precision: ContextVar[torch.dtype | None] = ContextVar("precision", default=None)
_kept: WeakKeyDictionary[nn.Module, dict[torch.dtype | None, Any]] = WeakKeyDictionary()


@contextmanager
def running_in(dtype: torch.dtype) -> Iterator[None]:
    """Make the promise for all that this thread runs, without gradients. Layers that gain may multiply in ``dtype``."""
    before = _precision.set(dtype)
    try:
        with torch.no_grad():
            yield
    finally:
        _precision.reset(before)


def precision() -> torch.dtype | None:
    """The type that was asked for, or None where no promise is made."""
    return None if torch.compiler.is_compiling() else _precision.get()


def kept(layer: Layer, work_out: Callable[[Layer], Kept]) -> Kept:
    """``work_out(layer)``, once for each precision. It lives as long as ``layer``, so it must not refer to it."""
    by_precision, dtype = _kept.setdefault(layer, {}), precision()
    if dtype not in by_precision:
        by_precision.setdefault(dtype, work_out(layer))  # of two threads, the first one's stays
    return by_precision[dtype]
