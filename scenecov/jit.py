"""Compiling loops with Numba."""

import hashlib
import inspect
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, is_jitted
from numpy.typing import NDArray

Array = NDArray[Any]
# Numba tests a signed index for wrap-around, which keeps a loop from being vectorised.
unsigned: Any = np.uintp

_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"nnan", "nsz", "reassoc", "contract"}}
_HELPER_OPTIONS: dict[str, Any] = _OPTIONS | {"_nrt": False, "no_cfunc_wrapper": True}
# For a step that is pasted into its caller. A call of a kernel counts references to its arrays, atomically and slowly.
inline: Any = numba.njit(inline="always", **_OPTIONS)
# For a step that makes no array. It is compiled once and counts no references, so a call for each short row is cheap.
helper: Any = numba.njit(**_HELPER_OPTIONS)


def jit(function: Callable[..., Any]) -> Any:
    """Compile a kernel, and cache the machine code if there is anywhere to write it.

    Numba checks only the kernel's own file for changes, though it compiles in helpers and constants from others. It
    names its cache files after the function, so the name gets a digest of those.
    """
    digest = hashlib.sha256(Path(__file__).read_bytes())
    for ingredient in _ingredients(function, set()):
        digest.update(ingredient)
    function.__qualname__ += f"_{digest.hexdigest()[:12]}"
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # neither the install nor the user's cache folder is writable
        return numba.njit(**_OPTIONS)(function)


def _ingredients(function: Callable[..., Any], seen: set[Callable[..., Any]]) -> Iterator[bytes]:
    """The source of ``function``, and of the helpers within its reach, and the values of their constants."""
    seen.add(function)
    source = Path(inspect.getfile(function))
    if source.is_file():
        yield source.read_bytes()
    for name, value in _within_reach(function):
        if _is_compiled_in(value) and value.__wrapped__ not in seen:
            yield from _ingredients(value.__wrapped__, seen)
        elif isinstance(value, np.ndarray):
            yield f"{name}={value.dtype}{value.shape}".encode() + value.tobytes()
        elif _is_constant(value):
            yield f"{name}={value!r}".encode()


def _within_reach(function: Callable[..., Any]) -> Iterator[tuple[str, Any]]:
    """The globals of its module, and what it may read from a module by a dotted name, such as ``rules.LEVELS``."""
    for name, value in function.__globals__.items():
        if isinstance(value, ModuleType):
            yield from ((used, vars(value)[used]) for used in function.__code__.co_names if used in vars(value))
        elif not name.startswith("__"):
            yield name, value


def _is_compiled_in(value: Any) -> bool:
    """Whether it is a Numba function, or an intrinsic, as ``prefetch`` is."""
    return is_jitted(value) or isinstance(value, type(prefetch))


def _is_constant(value: Any) -> bool:
    if isinstance(value, tuple):
        return all(_is_constant(item) for item in value)
    return isinstance(value, int | float | complex | str | bytes | np.generic)


def _prefetch(typing: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        number = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, number, number, number])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [builder.inttoptr(arguments[0], cgutils.voidptr_t), number(0), number(3), number(1)])

    return numba.void(numba.uintp), emit


prefetch: Any = intrinsic(_prefetch)  # asks for the cache line at an address; one that is not valid is ignored
