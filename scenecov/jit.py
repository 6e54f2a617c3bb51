"""Compiling loops with Numba."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic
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


def _prefetch(typing: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        number = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, number, number, number])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [builder.inttoptr(arguments[0], cgutils.voidptr_t), number(0), number(3), number(1)])

    return numba.void(numba.uintp), emit


prefetch: Any = intrinsic(_prefetch)  # asks for the cache line at an address; one that is not valid is ignored
