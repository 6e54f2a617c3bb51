"""A whole experiment: open the data, fit and score every row in every fold, and write the outputs."""

import os
import time
from pathlib import Path
from typing import Any

import torch
from omegaconf import DictConfig

from scenecov.experiments import outputs
from scenecov.experiments.cross_validation import CrossValidation
from scenecov.experiments.feature_store import FeatureStore
from scenecov.experiments.fingerprint import code_digest, digest
from scenecov.experiments.fitting import Fitter
from scenecov.experiments.launch import config_choices
from scenecov.experiments.preparation import Plan, prepare
from scenecov.experiments.run_folder import RunFolder, refuse_finished
from scenecov.experiments.settings import plain
from scenecov.ops.devices import pick_device
from scenecov.terminal import say
from scenecov.training import processes

_LEADER_FOLDER = "SCENECOV_RUN_FOLDER"  # how the first process of a DDP run tells those that Lightning starts
_FREE_TO_CHANGE = ("output_dir", "cache_dir", "memory_gb", "device")  # between a stop and a resume


def run(config: DictConfig) -> dict[str, Any]:
    """Run the experiment and return what ``metrics.json`` holds. Of several DDP processes, only the first writes."""
    started = time.perf_counter()
    device, is_leader = _device_and_role(config)
    chosen = None if config.output_dir is None else Path(str(config.output_dir)).expanduser()
    if chosen and is_leader:
        refuse_finished(chosen)

    plan = prepare(config, device, speak=is_leader)
    fitter = Fitter(plan.parts, FeatureStore(plan.photos, device), config.memory_gb)
    key = _run_key(plan, fitter)
    if not is_leader:
        fitter.folder = Path(os.environ.get(_LEADER_FOLDER) or chosen or "outputs")
        CrossValidation(plan, fitter).follow()
        return {}

    if chosen:
        folder = RunFolder(chosen, key)
    else:
        folder = RunFolder.first_free(Path("outputs", f"{config.name}-{plan.photos.dataset.name}"), key)
    try:
        return _lead(plan, fitter, folder, started)
    finally:
        folder.release()


def _device_and_role(config: DictConfig) -> tuple[torch.device, bool]:
    """This process's device, and whether it is the one that writes."""
    device = pick_device(config.device)
    if not processes.has_several_processes(plain(config.trainer), device):
        return device, True
    if device.type == "cuda":
        device = pick_device(f"cuda:{processes.local_rank()}")
    return device, processes.is_first_process()


def _run_key(plan: Plan, fitter: Fitter) -> str:
    """A digest of the settings, data and code. A stopped run goes on only if it is the same."""
    settings = {key: value for key, value in plan.settings.items() if key not in _FREE_TO_CHANGE}
    parts = [fitter.parts_digest(method) for method in plan.methods]
    return digest(settings, plan.photos.data_digest, plan.folds.tolist(), parts, code_digest(__name__))


def _lead(plan: Plan, fitter: Fitter, folder: RunFolder, started: float) -> dict[str, Any]:
    settings, dataset, device = plan.settings, plan.photos.dataset, plan.parts.device
    fitter.folder = folder.path
    os.environ[_LEADER_FOLDER] = str(folder.path.resolve())
    doing = "Resuming" if folder.resumed else "Writing to"
    say(f"{settings['name']}: {len(plan.photos)} photos of {dataset.name}, on {device}. {doing} {folder.path}")
    outputs.write_settings(folder.path, settings | {"output_dir": str(folder.path)}, dataset.note)

    told = len(plan.photos.notices)
    validation = CrossValidation(plan, fitter)
    for notice in plan.photos.notices[told:]:
        say(notice, "yellow")
    results = validation.results(folder)
    if (model := validation.final_model()) is not None:
        model.save(folder.path / "model")

    seconds, choices = time.perf_counter() - started, config_choices(settings)
    metrics = outputs.write_results(folder.path, settings, results, str(device), seconds, choices=choices)
    folder.finish()
    outputs.print_summary(results, folder.path)
    return metrics
