"""Replaying a step's launches as CUDA graphs. For a small model or few photos, launching takes longer than the work."""

import gc
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple, TypeVar

import torch
from torch import Tensor

Outputs = Sequence[Tensor | None]  # each with a row for each image
Step = Callable[[Tensor], Outputs]
Table = TypeVar("Table")
_COUNTS = (1, 2, 4, 8, 16, 32, 64, 128, 192, 256, 384, 512)  # photos in a graph
_WARMING_CALLS = 3  # in which libraries and optimisers make what they keep
_capturing = threading.Lock()  # torch allows a process one capture at a time
_tables_read: dict[int, list[object]] = {}  # by the thread that captures


def kept_for_graphs(table: Table) -> Table:
    """For a launcher that takes a table from a cache. A graph still reads it after the cache has let it go."""
    if _tables_read:
        _tables_read.get(threading.get_ident(), []).append(table)
    return table


class Graph(NamedTuple):
    pixels: Tensor
    replay: Callable[[], None]  # fills ``outputs`` from ``pixels``
    outputs: Outputs
    tables: Sequence[object] = ()


@contextmanager
def _one_capture() -> Iterator[list[object]]:
    """Gives the tables that are read. It collects no garbage, since freeing an older graph would spoil this one."""
    with _capturing:
        collects = gc.isenabled()
        gc.disable()
        try:
            yield _tables_read.setdefault(threading.get_ident(), [])
        finally:
            _tables_read.clear()
            if collects:
                gc.enable()


def capture(step: Step, batches: Sequence[Tensor]) -> list[Graph]:
    """A graph for each of ``batches``, which ascend in size. They share their memory, so only one may run at a time.

    Raises RuntimeError if ``step`` waits for the host, or if memory runs out.
    """
    device, graphs = batches[0].device, []
    stream, pool = torch.cuda.Stream(device), torch.cuda.graph_pool_handle()
    stream.wait_stream(torch.cuda.current_stream(device))
    with _one_capture() as tables, torch.cuda.device(device), torch.cuda.stream(stream):
        for pixels in batches:  # so that kernels are compiled, tables filled and cuDNN's choices made
            step(pixels)
        for pixels in reversed(batches):  # the smaller ones fit in what the largest has freed
            with torch.cuda.graph(graph := torch.cuda.CUDAGraph(), pool, stream, "thread_local"):
                outputs = step(pixels)
            graphs.append(Graph(pixels, graph.replay, outputs, tables))
    return graphs[::-1]


class Replayer:
    """``step`` on uint8 batches ``(B, 3, *size)``, each through the smallest graph that holds it.

    The graphs are captured at once, for batches of up to ``most``. ``step`` must treat each photo by itself, since a
    graph's spare rows hold earlier ones. Several threads may call it, on any streams.
    """

    def __init__(self, step: Step, size: Sequence[int], device: torch.device, most: int) -> None:
        self._step = step  # which also keeps the weights that the graphs read
        counts = sorted({min(count, most) for count in _COUNTS})
        pixels = torch.zeros(counts[-1], *size, 3, dtype=torch.uint8, device=device).permute(0, 3, 1, 2)
        self._graphs = capture(step, [pixels[:count] for count in counts])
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


class Repeated:
    """A ``step`` that takes no arguments and works in place. After its first few calls, it is captured and replayed."""

    def __init__(self, step: Callable[[], None], device: torch.device) -> None:
        self._step, self._device, self._stream = step, device, torch.cuda.Stream(device)
        self._graph, self._calls = torch.cuda.CUDAGraph(), 0

    def __call__(self) -> None:
        self._calls += 1
        if self._calls <= _WARMING_CALLS:
            self._on_its_own_stream()
            return
        if self._calls == _WARMING_CALLS + 1:
            with _one_capture() as self._tables, torch.cuda.graph(self._graph, None, self._stream, "thread_local"):
                self._step()
        self._graph.replay()

    def _on_its_own_stream(self) -> None:
        usual = torch.cuda.current_stream(self._device)
        self._stream.wait_stream(usual)
        with torch.cuda.stream(self._stream):
            self._step()
        usual.wait_stream(self._stream)
