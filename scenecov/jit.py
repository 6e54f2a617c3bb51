"""Compiling loops with Numba."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
# Numba tests a signed index for wrap-around, which keeps a loop from being vectorised.
unsigned: Any = np.uintp

_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"nnan", "nsz", "reassoc", "contract"}}
# For a kernel's helpers. A real call counts references to its arrays, atomically, which costs as much as a short row.
inline: Any = numba.njit(inline="always", **_OPTIONS)


def jit(function: Callable[..., Any]) -> Any:
    """Compile a kernel, and cache the machine code if there is anywhere to write it."""
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # neither the install nor the user's cache folder is writable
        return numba.njit(**_OPTIONS)(function)
