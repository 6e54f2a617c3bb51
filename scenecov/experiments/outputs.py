"""The files that a run writes, and the table that it prints."""

import json
import platform
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf

from scenecov.data.text_files import write_table
from scenecov.experiments.results import RowResult, metric_names
from scenecov.terminal import print_table, say

_MOST_WITH_ERRORS = 3  # rows of a printed table that has room for standard errors


def write_settings(folder: Path, settings: dict[str, Any], note: str) -> None:
    """``config.yaml`` and ``versions.json``."""
    heading = f"# {note}\n" if note else ""
    (folder / "config.yaml").write_text(
        heading + OmegaConf.to_yaml(settings), encoding="utf-8", errors="backslashreplace"
    )
    packages = dict(sorted((package.name, package.version) for package in metadata.distributions() if package.name))
    versions = _noted(note) | {
        "python": platform.python_version(),
        "platform": platform.platform(),
        "packages": packages,
    }
    (folder / "versions.json").write_text(json.dumps(versions, indent=1) + "\n")


def _noted(note: str) -> dict[str, Any]:
    return {"note": note} if note else {}


def write_results(
    folder: Path, settings: dict[str, Any], results: Sequence[RowResult], device: str, seconds: float, **facts: Any
) -> dict[str, Any]:
    """``predictions.csv``, ``report.html`` and ``metrics.json``, whose content is returned.

    ``facts`` are further entries for it.
    """
    from scenecov.experiments.report import render

    photos = results[0].photos
    note = _noted(photos.dataset.note)
    lines = [line | note for result in results for line in result.predictions()]
    header = list(dict.fromkeys(key for line in lines for key in line if key not in note))
    header += note  # last, since it is long
    cells = ([line.get(key) for key in header] for line in lines)
    write_table(folder / "predictions.csv", header, cells)
    metrics = note | {
        "format": 1,
        "experiment": settings["name"],
        **facts,
        "data": photos.dataset.name,
        "data_digest": photos.data_digest,
        "photos": len(photos),
        "scored_photos": len(results[0].category),
        "folds": len(results[0].metrics["per_fold"]),
        "device": device,
        "seconds": round(seconds, 1),
        "notices": photos.notices,
        "rows": {result.name: result.metrics for result in results},
    }
    (folder / "report.html").write_text(render(metrics, results, settings), encoding="utf-8", errors="backslashreplace")
    (folder / "metrics.json").write_text(json.dumps(metrics, indent=1) + "\n")
    return metrics


def print_summary(results: Sequence[RowResult], folder: Path) -> None:
    """Metrics down the side for a few rows, and across the top for many."""
    names = metric_names([result.metrics for result in results])

    def cell(result: RowResult, name: str) -> str:
        if name not in result.metrics:
            return ""
        value, error = f"{result.metrics[name]:.3f}", result.error(name)
        if error is None or len(results) > _MOST_WITH_ERRORS:
            return value
        return f"{value} ± {error:.3f}"

    if len(results) <= len(names):
        header = ["metric"] + [result.name for result in results]
        lines = [[name] + [cell(result, name) for result in results] for name in names]
    else:
        header = ["row", *names]
        lines = [[result.name] + [cell(result, name) for name in names] for result in results]
    if names:
        print_table(header, lines)
    else:
        say("There are no figures: none of the scored photos has a label to be scored on.", "yellow")
    if note := results[0].photos.dataset.note:
        print(note)
    say(f"Wrote {folder / 'report.html'}, with the other outputs beside it.")
