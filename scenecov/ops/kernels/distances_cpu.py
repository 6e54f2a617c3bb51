"""Distances of chosen pairs in Numba: float32 rows are read where they lie, and summed in float64."""

import numpy as np
import torch
from torch import Tensor

from scenecov.jit import Array, jit, unsigned
from scenecov.ops.distances import distances_body
from scenecov.ops.kernels.threads import share


@jit
def _kernel(first: int, last: int, queries: Array, base: Array, rows: Array, columns: Array, out: Array) -> None:
    for pair in range(unsigned(first), unsigned(last)):
        row, column, total = unsigned(rows[pair]), unsigned(columns[pair]), 0.0
        for place in range(unsigned(base.shape[1])):
            difference = np.float64(queries[row, place]) - np.float64(base[column, place])
            total += difference * difference
        out[pair] = np.sqrt(total)


def run(queries: Tensor, base: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    if base.dtype != torch.float32:
        return distances_body(queries, base, rows, columns)
    out = np.empty(len(rows), np.float64)
    arrays = [tensor.contiguous().numpy() for tensor in (queries, base, rows, columns)]
    share(_kernel, len(out), len(out) * base.shape[1] // 8, *arrays, out)
    return torch.from_numpy(out)
