"""Timing one piece of work beside its peers."""

import ctypes
import statistics
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import psutil
import torch

Work = Callable[[], Any]
Verdict = tuple[bool, str]  # whether two outputs agree, and how closely
_SLOW = 2.0  # seconds: work that takes longer is timed once
_OURS, _TRANSFER = "ours", "ours, with transfer"  # names beside those of the peers


@dataclass
class Case:
    """``ours`` and each of ``peers`` handle the same ``count`` items.

    A peer is made on demand, so it may be missing.
    """

    input: str
    count: int
    ours: Work
    peers: dict[str, Callable[[], Work]] = field(default_factory=dict)
    agree: Callable[[Any, Any], Verdict] | None = None  # None: the peers do other work for the same purpose
    unit: str = "photos"
    with_transfer: Work | None = None  # on a GPU: the same, from host memory
    bytes_read: int = 0  # with the result's, the least that the work must move
    note: str = ""  # for under the table
    once: bool = False  # a long command, which is run a single time


def _timed(work: Work, device: torch.device, calls: int = 1) -> tuple[float, Any]:
    started = time.perf_counter()
    for _ in range(calls):
        result = work()
    if device.type != "cpu":
        torch.accelerator.synchronize(device)
    return (time.perf_counter() - started) / calls, result


def warmed(work: Work) -> Work:
    """For a peer whose first call compiles, or starts processes. That call could be mistaken for its usual time."""
    work()
    return work


@torch.no_grad()
def graphed(work: Work) -> Work:
    """``work`` as a CUDA graph, which replays its launches as one."""
    work()  # compiles the kernels, and fills their tables
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        result = work()

    def replay(kept: Work = work) -> Any:  # ``work`` holds the tensors that the graph reads
        graph.replay()
        return result

    return replay


def _bytes(result: Any) -> int:
    return sum(map(_bytes, result)) if isinstance(result, tuple) else result.nbytes


def peak_memory(work: Work, device: torch.device) -> int:
    """The most bytes that ``work`` holds at once, its result included."""
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
        before = torch.cuda.memory_allocated(device)
        work()
        return torch.cuda.max_memory_allocated(device) - before
    with suppress(OSError, AttributeError, TypeError):  # glibc would hide the rise by using freed pages again
        ctypes.CDLL(None).malloc_trim(0)
    process, done = psutil.Process(), threading.Event()
    seen = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(0.002):
            seen.append(process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        result = work()
        seen.append(process.memory_info().rss)
        del result
    finally:
        done.set()
        watcher.join()
    return max(seen) - seen[0]


def _wait_for_idle_threads() -> None:
    """Up to half a second. After a product in NumPy, its threads spin on, and take cores from whoever is next."""
    for _ in range(50):
        used = time.process_time()
        time.sleep(0.01)
        if time.process_time() - used < 0.002:
            return


def _in_turns(
    works: dict[str, Work], costs: dict[str, float], device: torch.device, repeats: int, seconds: float
) -> dict[str, list[float]]:
    """Each one's seconds a call. They take turns, so that noise falls on all alike. ``costs`` are from one call."""
    times: dict[str, list[float]] = {name: [] for name in works}
    for repeat in range(repeats):
        for name, work in works.items():
            cost = times[name][-1] if repeat else costs[name]
            if cost > _SLOW and repeat > 0:
                continue
            if cost > 5 * _SLOW:  # warming up changes nothing here
                times[name].append(cost)
                continue
            _wait_for_idle_threads()
            if cost < seconds:  # wakes this contender's threads
                _timed(work, device, 1 + int(0.02 / cost))
            times[name].append(_timed(work, device, 1 + int(seconds / cost))[0])
    return times


def _rates(count: int, times: list[float]) -> dict[str, Any]:
    return {"rate": count / statistics.median(times), "low": count / max(times), "high": count / min(times)}


def measure(case: Case, device: torch.device, repeats: int, seconds: float) -> dict[str, Any]:
    """A line of ``benchmark.json``. Rates are the median of ``repeats``."""
    first, output = _timed(case.ours, device)
    works, costs = {}, {}
    if not case.once:
        works[_OURS], costs[_OURS] = case.ours, _timed(case.ours, device)[0]
    if case.with_transfer and device.type != "cpu":
        works[_TRANSFER], costs[_TRANSFER] = case.with_transfer, _timed(case.with_transfer, device)[0]
    missing, failed, verdicts = [], {}, {}
    for name, make in case.peers.items():
        try:
            work = make()
            costs[name], theirs = _timed(work, device)
        except ImportError:
            missing.append(name)
        except Exception as error:  # no compiler, or a kind of file that it cannot read: the other peers still count
            failed[name] = f"{type(error).__name__}: {error}".splitlines()[0]
        else:
            works[name] = work
            if case.agree:
                verdicts[name] = case.agree(output, theirs)
    times = {_OURS: [first]} | _in_turns(works, costs, device, repeats, seconds)
    rates = {name: _rates(case.count, each) for name, each in times.items()}
    peers = {name: rates[name] for name in case.peers if name in rates}
    for name, (agrees, closeness) in verdicts.items():
        peers[name] |= {"agrees": bool(agrees), "agreement": closeness}
    fastest = max(peers, key=lambda name: peers[name]["rate"], default=None)
    return rates[_OURS] | {
        "input": case.input,
        "unit": case.unit,
        "note": case.note,
        "once": case.once,
        "first_call_seconds": first,
        "peak_bytes": None if case.once else peak_memory(case.ours, device),
        "rate_with_transfer": rates.get(_TRANSFER, {}).get("rate"),
        "bytes_per_second": (case.bytes_read + _bytes(output)) * rates[_OURS]["rate"] / case.count
        if case.bytes_read
        else None,
        "peers": peers,
        "missing": missing,
        "failed": failed,
        "fastest_peer": fastest,
        "ratio": fastest and rates[_OURS]["rate"] / peers[fastest]["rate"],
    }


def close(ours: Any, theirs: Any, tolerance: float) -> Verdict:
    """Whether the mean absolute difference is within ``tolerance`` of the mean magnitude."""
    ours, theirs = (torch.as_tensor(value).cpu().double().flatten() for value in (ours, theirs))
    error = float((ours - theirs).abs().mean() / ours.abs().mean().clamp(min=1e-12))
    return error <= tolerance, "equal" if error < 1e-5 else f"within {error:.1%}"


def same(ours: Any, theirs: Any, share: float = 0.999) -> Verdict:
    """Whether at least ``share`` of the entries are equal."""
    equal = float((torch.as_tensor(ours).cpu().flatten() == torch.as_tensor(theirs).cpu().flatten()).double().mean())
    return equal >= share, "equal" if equal == 1 else f"{equal:.2%} equal"
