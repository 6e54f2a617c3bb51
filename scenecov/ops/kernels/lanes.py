"""Leaving out an array's zeros with vector instructions, which no Numba loop compiles to.

The two steps are written in LLVM's own terms, so any processor can run them. Neither checks its bounds.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from scenecov.jit import Array, inline, unsigned

LANES = 8
_NUMBER = ir.IntType(32)
_VECTOR = ir.VectorType(_NUMBER, LANES)
_SHIFTS = 4 * np.arange(LANES)  # an order is eight lane numbers, of four bits each

_IS_SET = np.arange(2**LANES)[:, None] >> np.arange(LANES) & 1  # (mask, lane)
_SET_LANES = _IS_SET.sum(1).astype(np.uint8)
_SET_LANES_FIRST = (np.argsort(-_IS_SET, kind="stable") << _SHIFTS).sum(1).astype(np.uint32)


def _address(context: Any, builder: Any, kind: Any, array: Any, start: Any) -> Any:
    first = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(first, [start]), _VECTOR.as_pointer())


def _type_nonzero_mask(typing: Any, values: Any, start: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = builder.load(_address(context, builder, values, *arguments), align=4)
        mask = builder.bitcast(builder.icmp_unsigned("!=", lanes, _VECTOR(None)), ir.IntType(LANES))
        return builder.zext(mask, context.get_value_type(numba.uintp))

    return numba.uintp(values, numba.uintp), emit


def _type_move(typing: Any, values: Any, start: Any, target: Any, place: Any, order: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        source, start, destination, place, order = arguments
        lanes = builder.load(_address(context, builder, values, source, start), align=4)
        in_first_lane = builder.insert_element(_VECTOR(None), order, _NUMBER(0))
        in_every_lane = builder.shuffle_vector(in_first_lane, in_first_lane, _VECTOR(None))
        sources = builder.and_(builder.lshr(in_every_lane, _VECTOR(_SHIFTS.tolist())), _VECTOR([LANES - 1] * LANES))
        moved = _VECTOR(None)
        for lane in map(_NUMBER, range(LANES)):  # LLVM knows this pattern, and makes it one instruction
            picked = builder.extract_element(lanes, builder.extract_element(sources, lane))
            moved = builder.insert_element(moved, picked, lane)
        builder.store(moved, _address(context, builder, target, destination, place), align=4)

    return numba.void(values, numba.uintp, target, numba.uintp, numba.uint32), emit


_nonzero_mask: Any = intrinsic(_type_nonzero_mask)  # a bit for each of values[start:][:8]
_move: Any = intrinsic(_type_move)  # target[place:][:8] = values[start:][order]


@inline
def append_nonzero(values: Array, target: Array, length: int) -> np.intp:
    """Put the ``values`` that are not 0 behind the first ``length`` of ``target``, and return its new length.

    Both are contiguous, and hold 32-bit integers. ``values`` fills whole vectors, and ``target`` has room for them.
    """
    end = unsigned(length)
    for vector in range(unsigned(len(values)) // unsigned(LANES)):
        start = vector * unsigned(LANES)
        mask = _nonzero_mask(values, start)
        _move(values, start, target, end, _SET_LANES_FIRST[mask])
        end += _SET_LANES[mask]
    return np.intp(end)
