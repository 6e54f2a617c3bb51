"""Distances from a few queries to every row in Numba, in one pass over the rows."""

import numpy as np
from torch import Tensor

from scenecov.jit import Array, jit, prefetch, unsigned
from scenecov.ops.kernels.threads import share

_AHEAD = 2048  # bytes. The processor does not read ahead past the end of a page by itself.


@jit
def _kernel(first: int, last: int, queries: Array, base: Array, out: Array) -> None:
    for row in range(unsigned(first), unsigned(last)):
        start = base.ctypes.data + row * unsigned(base.strides[0])
        for byte in range(_AHEAD, _AHEAD + base.strides[0], 64):
            prefetch(start + unsigned(byte))
        for query in range(unsigned(len(queries))):
            total = base.dtype.type(0)
            for place in range(unsigned(base.shape[1])):
                difference = queries[query, place] - base[row, place]
                total += difference * difference
            out[query, row] = np.sqrt(total)


def run(queries: Tensor, base: Tensor) -> Tensor:
    out = base.new_empty(len(queries), len(base))
    arrays = [tensor.contiguous().numpy() for tensor in (queries, base, out)]
    share(_kernel, len(base), len(queries) * base.numel() // 8, *arrays)
    return out
