"""The benchmark's rows. Each runs in a new process, so that its first call is a true first call."""

import math
import multiprocessing
import os
import platform
import signal
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Any

import torch

from scenecov import ops
from scenecov.errors import InputError, choices, require_positive
from scenecov.ops.moments import moments_body, wavelet_body
from scenecov.terminal import progress
from scenecov.timing import (
    backbone_cases,
    classifier_cases,
    job_cases,
    library_cases,
    op_cases,
    product_cases,
    word_cases,
)
from scenecov.timing.inputs import Inputs, as_list
from scenecov.timing.measure import Case, measure

ROWS: dict[str, Callable[[Inputs], Iterator[Case]]] = {
    "files_to_cov": product_cases.files_to_cov,
    "files_to_features": product_cases.files_to_features,
    "decoding": product_cases.decoding,
    "fast": partial(backbone_cases.backbone, "fast"),
    "accurate": partial(backbone_cases.backbone, "accurate"),
    "index": library_cases.index,
    "search": library_cases.search,
    "open": word_cases.index,
    "free_words": word_cases.search,
    "hsi_edge_histogram": partial(op_cases.histograms, ops.hsi_edge_histogram, [36, 32, 16, 72]),
    "hsi_histogram": partial(op_cases.histograms, ops.hsi_histogram, [36, 32, 16, 0]),
    "hsv_histogram": partial(op_cases.histograms, ops.hsv_histogram, [36, 32, 16, 0]),
    "edge_histogram": partial(op_cases.histograms, ops.edge_histogram, [0, 0, 0, 72]),
    "color_moments": partial(op_cases.statistics, ops.color_moments, moments_body, "OpenCV", "opencv_moments"),
    "wavelet_features": partial(
        op_cases.statistics, ops.wavelet_features, wavelet_body, "PyWavelets", "pywavelets_features"
    ),
    "dense_sift": op_cases.dense_sift,
    "quantize": op_cases.quantize,
    "word_histogram": op_cases.word_histogram,
    "region_words": op_cases.region_words,
    "kmeans": op_cases.k_means,
    "cov_pool": op_cases.cov_pool,
    "knn": op_cases.knn,
    "region_svm": classifier_cases.region_svm,
    "region_knn": classifier_cases.region_knn,
    "context_net": classifier_cases.context_net,
    "main_job": job_cases.main_job,
}
USUAL = (
    "files_to_cov",
    "files_to_features",
    "fast",
    "search",
    "hsi_edge_histogram",
    "dense_sift",
    "quantize",
    "region_words",
    "knn",
    "region_svm",
)


def chosen_rows(settings: dict[str, Any]) -> list[str]:
    only = [str(name) for name in as_list(settings["only"])]
    for name in only:
        if name not in ROWS:
            raise InputError(f"only: there is no row {name!r}. {choices(name, ROWS)}")
    return list(dict.fromkeys(only or (ROWS if settings["full"] else USUAL)))


def time_row(name: str, settings: dict[str, Any], files: list[Path]) -> list[dict[str, Any]]:
    signal.signal(signal.SIGINT, signal.default_int_handler)  # so that a stopped row removes its scratch files
    if settings["threads"]:
        torch.set_num_threads(settings["threads"])
    inputs = Inputs(settings)
    inputs.files = files
    return [
        {"row": name} | measure(case, inputs.device, settings["repeats"], settings["seconds"])
        for case in ROWS[name](inputs)
    ]


class Suite:
    """Any mistake in the settings shows when it is made, and not when its row comes."""

    def __init__(self, settings: dict[str, Any]) -> None:
        self.inputs, self.names = Inputs(settings), chosen_rows(settings)
        _check_numbers(settings)
        self.inputs.check()

    def run(self) -> Iterator[dict[str, Any]]:
        """What ``benchmark.json`` holds, after each row."""
        rows: list[dict[str, Any]] = []
        results = {
            "format": 1,
            "machine": machine(self.inputs),
            "photos": "own" if self.inputs.settings["photos"] else "drawn",
            "note": self.inputs.why_fewer_files(),
            "rows": rows,
        }
        for name in self.names:
            rows += self._in_a_new_process(name)
            yield results

    def _in_a_new_process(self, name: str) -> list[dict[str, Any]]:
        """While that process imports, Ctrl-C ends it at once. As an exception, it would print a traceback there."""
        spawning = multiprocessing.get_context("spawn")
        process = ProcessPoolExecutor(1, spawning, signal.signal, (signal.SIGINT, signal.SIG_DFL))
        with progress(name), process:
            try:
                return process.submit(time_row, name, self.inputs.settings, self.inputs.files).result()
            except BrokenProcessPool:
                raise MemoryError(f"The process of the row {name} was killed, perhaps for lack of memory.") from None


def _check_numbers(settings: dict[str, Any]) -> None:
    require_positive(repeats=settings["repeats"])
    if settings["threads"] is not None:
        require_positive(threads=settings["threads"])
    seconds = settings["seconds"]
    if not isinstance(seconds, int | float) or not 0 <= seconds < math.inf:
        raise InputError(f"seconds must be a number of 0 or more, got {seconds!r}.")


def machine(inputs: Inputs) -> dict[str, Any]:
    processor = platform.processor() or platform.machine()
    if (details := Path("/proc/cpuinfo")).exists():
        models = [
            line.partition(":")[2].strip() for line in details.read_text().splitlines() if line.startswith("model name")
        ]
        processor = models[0] if models else processor
    wanted = tuple("scenecov torch numba triton opencv faiss kornia scikit-learn timm pillow nvidia-dali".split())
    facts = {
        "processor": processor,
        "cores": os.cpu_count(),
        "threads": inputs.settings["threads"] or torch.get_num_threads(),
        "device": inputs.device.type,
        "python": platform.python_version(),
        "packages": dict(
            sorted((d.name, d.version) for d in metadata.distributions() if (d.name or "").lower().startswith(wanted))
        ),
    }
    if inputs.device.type == "cuda":
        facts |= {"device": torch.cuda.get_device_name(inputs.device), "bytes_per_second": _bandwidth(inputs.device)}
    return facts


def _bandwidth(device: torch.device) -> float:
    """What a plain copy reads and writes in a second."""
    source, target = torch.randint(256, (2, 2**29), dtype=torch.uint8, device=device)
    return 2 * measure(Case("", len(source), partial(target.copy_, source)), device, 3, 0.05)["rate"]
