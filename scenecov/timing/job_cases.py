"""The row for the main job, as a user starts it."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import torch

from scenecov.errors import InputError
from scenecov.timing.inputs import Inputs
from scenecov.timing.measure import Case

_NOTE = "One run, from an empty cache and with start-up counted. Kernels that were compiled before stay so."


def _train(overrides: list[str]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        command = [sys.executable, "-m", "scenecov.train", "+experiment=cov_svm", *overrides]
        command.append(f"output_dir={Path(scratch, 'run')}")
        settings = {"SCENECOV_CACHE": str(Path(scratch, "cache")), "OMP_NUM_THREADS": str(torch.get_num_threads())}
        finished = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
    if finished.returncode:
        raise InputError(f"The main job failed:\n{finished.stderr[-2000:].strip()}")


def main_job(inputs: Inputs) -> Iterator[Case]:
    overrides, title = [f"device='{inputs.device}'"], "drawn scenes"
    note = f"{_NOTE} It needs labels, so it takes siftflow=DIR, and not the photos."
    if inputs.siftflow is not None:
        overrides += ["data=siftflow_natural", f"data.root={inputs.siftflow.absolute()}"]
        title, note = "siftflow_natural", _NOTE
    yield Case(f"cov_svm, {title}", 1, partial(_train, overrides), unit="runs", note=note, once=True)
