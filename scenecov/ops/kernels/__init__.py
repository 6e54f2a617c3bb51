"""The loops behind the ops: ``NAME_cpu`` in Numba and ``NAME_cuda`` in Triton. Each is imported on first use."""
