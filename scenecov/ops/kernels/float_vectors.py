"""Vectors of float32 for Numba. Left to itself, LLVM does not keep a tile of a matrix product in registers."""

from typing import Any

import numba
import torch
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from scenecov.jit import inline

LANES = 32 if torch.backends.cpu.get_cpu_capability() == "AVX512" else 16  # two registers of an x86 processor
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
Lanes = Any


class _LanesType(numba.types.Type):
    def __init__(self) -> None:
        super().__init__("lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


_lanes = _LanesType()


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Of the vector that starts at a place of a flat array. Those are the first two arguments."""
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.bitcast(builder.gep(array.data, [arguments[1]], inbounds=True), _VECTOR.as_pointer())


def _load(typing: Any, array: Any, place: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4)

    return _lanes(array, numba.uintp), emit


def _store(typing: Any, array: Any, place: Any, values: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)

    return numba.void(array, numba.uintp, _lanes), emit


def _repeated(typing: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_VECTOR(ir.Undefined), arguments[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))

    return _lanes(numba.float32), emit


def _multiply_add(typing: Any, left: Any, right: Any, total: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(_VECTOR, [_VECTOR] * 3)
        return builder.call(
            cgutils.get_or_insert_function(builder.module, kind, f"llvm.fmuladd.v{LANES}f32"), arguments
        )

    return _lanes(_lanes, _lanes, _lanes), emit


def _larger(typing: Any, left: Any, right: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *arguments), *arguments)

    return _lanes(_lanes, _lanes), emit


load: Any = intrinsic(_load)  # neither this nor store checks its bounds
store: Any = intrinsic(_store)
repeated: Any = intrinsic(_repeated)
multiply_add: Any = intrinsic(_multiply_add)
larger: Any = intrinsic(_larger)


@inline
def plus(left: Lanes, right: Lanes) -> Lanes:
    return multiply_add(left, repeated(1), right)
