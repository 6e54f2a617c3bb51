"""Replaying a step's launches as CUDA graphs. On a few photos, launching takes far longer than the GPU's work."""

import threading
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

Outputs = Sequence[Tensor | None]  # each with a row for each image
Step = Callable[[Tensor], Outputs]
_COUNTS = (1, 2, 4, 8, 16, 32, 64)  # photos in a graph. A larger batch hides its own launches.
_capturing = threading.Lock()  # torch allows a process one capture at a time


class Graph(NamedTuple):
    pixels: Tensor
    replay: Callable[[], None]  # fills ``outputs`` from ``pixels``
    outputs: Outputs


def capture(step: Step, pixels: Tensor) -> Graph:
    """Raises RuntimeError if ``step`` waits for the host, or if memory runs out."""
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream(pixels.device)
    stream.wait_stream(torch.cuda.current_stream(pixels.device))
    with _capturing, torch.cuda.device(pixels.device), torch.cuda.stream(stream):
        for _ in range(2):  # so that kernels are compiled, tables filled and cuDNN's choices made
            step(pixels)
        with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
            outputs = step(pixels)
    return Graph(pixels, graph.replay, outputs)


class Replayer:
    """``step`` on uint8 batches ``(B, 3, *size)``, each through the smallest graph that holds it.

    The graphs are captured at once, for batches of up to ``most``. ``step`` must treat each photo by itself, since a
    graph's spare rows hold earlier ones. Several threads may call it, on any streams.
    """

    def __init__(self, step: Step, size: Sequence[int], device: torch.device, most: int) -> None:
        self._step = step  # which also keeps the weights that the graphs read
        self._graphs = []
        for count in sorted({min(count, most) for count in _COUNTS}):
            pixels = torch.zeros(count, *size, 3, dtype=torch.uint8, device=device).permute(0, 3, 1, 2)
            self._graphs.append(capture(step, pixels))
        self._streams = torch.get_device_module(device)
        self._last_stream, self._replaying = self._streams.current_stream(device), threading.Lock()

    def __call__(self, pixels: Tensor) -> Outputs:
        count = len(pixels)
        graph = next((graph for graph in self._graphs if 0 < count <= len(graph.pixels)), None)
        if graph is None:
            return self._step(pixels)
        with self._replaying:
            self._wait_for_the_last_call(pixels.device)
            graph.pixels[:count] = pixels
            graph.replay()
            return [None if part is None else part[:count].clone() for part in graph.outputs]

    def _wait_for_the_last_call(self, device: torch.device) -> None:
        """The lock orders only the launches. On another stream, the GPU may still be working on them."""
        stream = self._streams.current_stream(device)
        if stream != self._last_stream:
            stream.wait_stream(self._last_stream)
            self._last_stream = stream
