"""Several runs as one table."""

import json
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from scenecov.errors import InputError, choices
from scenecov.experiments.results import metric_names
from scenecov.experiments.table_formats import FORMATS, Table
from scenecov.terminal import say

_SAME_METHOD = "output_dir cache_dir memory_gb device only save_model captions rows parts name".split()


class Line(NamedTuple):
    """One row of one run."""

    folder: Path
    row: str
    settings: dict[str, str]  # by dotted name, less the seeds
    seeds: tuple[Any, Any]
    data: str  # which photos and labels the run found
    metrics: dict[str, Any]
    note: str


Groups = dict[tuple[str, ...], list[Line]]  # the runs that share a line of the table, by its first cells


def compare(folders: Sequence[Path], form: str = "markdown", metrics: Sequence[str] = ()) -> str:
    """The table as text. Cells are the mean and the sample standard deviation over seeds."""
    if form not in FORMATS:
        raise InputError(f"{form!r} is not a format. {choices(form, FORMATS)}")
    lines = [line for run in _finished_runs(folders) for line in _read(run)]
    known = metric_names([line.metrics for line in lines])
    for name in metrics:
        if name not in known:
            raise InputError(f"No run has the metric {name!r}. {choices(name, known)}")
    names = list(metrics or known)
    labels, groups = _grouped(lines)

    header = [*labels, "seeds"]
    for name in names:
        header += [name, f"{name}_std"] if form == "csv" else [name]
    table_lines = []
    for first_cells, runs in groups.items():
        cells: list[Any] = [*first_cells, len(runs)]
        for name in names:
            cells += _cells([run.metrics[name] for run in runs if name in run.metrics], form)
        table_lines.append(cells)
    notes = dict.fromkeys(line.note for line in lines if line.note)
    return FORMATS[form](Table(header, table_lines, len(labels), " ".join(notes)))


def _cells(values: list[float], form: str) -> list[Any]:
    """The mean and the deviation: two numbers in a CSV, and otherwise one cell of text."""
    mean = statistics.fmean(values) if values else None
    deviation = statistics.stdev(values) if len(values) > 1 else None
    if form == "csv":
        return [mean, deviation]
    return [" ± ".join(f"{value:.3f}" for value in (mean, deviation) if value is not None)]


def _finished_runs(folders: Sequence[Path]) -> list[Path]:
    runs = []
    for folder in folders:
        found = sorted(folder.rglob("metrics.json"))
        if not found:
            raise InputError(f"There is no finished run (no metrics.json) in {folder}.")
        runs += [file.parent.resolve() for file in found]
        for stopped in folder.rglob(".unfinished"):
            say(f"Left out {stopped.parent}, which has not finished.", "yellow")
    return list(dict.fromkeys(runs))


def _read(folder: Path) -> list[Line]:
    try:
        metrics = json.loads((folder / "metrics.json").read_bytes())
        config = yaml.safe_load((folder / "config.yaml").read_bytes())
        seeds, note = (config["seed"], config["split_seed"]), metrics.get("note", "")
        data = f"{metrics['photos']} photos {metrics.get('data_digest', '')[:8]}".strip()
        rows = metrics["rows"].items()
        return [Line(folder, row, _settings(config, row), seeds, data, values, note) for row, values in rows]
    except (OSError, ValueError, KeyError, TypeError, AttributeError, yaml.YAMLError) as error:
        raise InputError(f"{folder} is not a whole run's folder ({type(error).__name__}: {error}).") from error


def _settings(config: dict[str, Any], row: str) -> dict[str, str]:
    shared = {key: value for key, value in config.items() if key not in _SAME_METHOD}
    rows = config["rows"] or {}
    own = rows.get(row) or {}
    return {name: text for name, text in _flat(shared | own) if not _is_seed(name)}


def _is_seed(name: str) -> bool:
    """The data's own seed draws other photos, so it counts as a setting."""
    return name != "data.seed" and name.rpartition(".")[2] in ("seed", "split_seed")


def _flat(value: Any, name: str = "") -> Iterator[tuple[str, str]]:
    """Each setting's dotted name and its text. A part goes by the name of its class."""
    if isinstance(value, list) and any(isinstance(item, dict) for item in value):
        value = dict(enumerate(value))
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _flat(item, f"{name}.{key}" if name else key)
    elif name.endswith("._target_"):
        yield name.removesuffix("._target_"), str(value).rpartition(".")[2]
    else:
        yield name, str(value)


def _grouped(lines: Sequence[Line]) -> tuple[list[str], Groups]:
    """The names of the columns that tell runs apart, and the runs of each line. No differing result is dropped."""
    keys, shows_data = _telling_settings(lines), _data_differs_unsaid(lines)
    groups: Groups = defaultdict(list)
    for line in lines:
        cells = [line.row] + [line.settings.get(key, "") for key in keys]
        if shows_data:
            cells.append(line.data)
        runs = groups[tuple(cells)]
        is_repeat = any(run.seeds == line.seeds and run.metrics == line.metrics for run in runs)
        if not is_repeat:
            runs.append(line)

    labels = ["row", *keys]
    if shows_data:
        labels.append("photos")
    if any(_share_seeds(runs) for runs in groups.values()):
        return [*labels, "run"], _parted_by_folder(groups)
    return labels, groups


def _telling_settings(lines: Sequence[Line]) -> list[str]:
    """As few settings as tell apart the lines that share a row's name. The data's name comes first."""

    def kinds(keys: list[str]) -> int:
        return len({(line.row, tuple(line.settings.get(key) for key in keys)) for line in lines})

    chosen = []
    if len({line.settings.get("data.name") for line in lines}) > 1:
        chosen.append("data.name")
    every_key = {key for line in lines for key in line.settings}
    for key in sorted(every_key, key=lambda key: (key.count("."), key)):
        if kinds([*chosen, key]) > kinds(chosen):
            chosen.append(key)
    return chosen


def _data_differs_unsaid(lines: Sequence[Line]) -> bool:
    """Whether the same data settings found other photos or labels, as when a folder changed between two runs."""
    found = defaultdict(set)
    for line in lines:
        data_settings = frozenset(item for item in line.settings.items() if item[0].startswith("data."))
        found[data_settings].add(line.data)
    return any(len(versions) > 1 for versions in found.values())


def _share_seeds(runs: list[Line]) -> bool:
    return len({run.seeds for run in runs}) < len(runs)


def _parted_by_folder(groups: Groups) -> Groups:
    """Runs with equal settings, data and seeds can still differ, as in their code. Each then has its own line."""
    parted: Groups = {}
    for cells, runs in groups.items():
        if _share_seeds(runs):
            parted |= {(*cells, str(run.folder)): [run] for run in runs}
        else:
            parted[*cells, ""] = runs
    return parted
