"""Several runs as one table."""

import json
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from scenecov.errors import InputError, choices
from scenecov.experiments.results import LOWER_IS_BETTER, metric_names
from scenecov.experiments.table_formats import FORMATS, Best, Table
from scenecov.terminal import say

_SAME_METHOD = """output_dir cache_dir memory_gb side_by_side device only save_model captions rows parts name
    usual_epochs""".split()
_SAME_METHOD += ["batch_size", "pixel_metrics"]
_SAME_PHOTOS = ("data.name", "data.root", "data.test_list")


class Line(NamedTuple):
    """One row of one run."""

    folder: Path
    row: str
    settings: dict[str, str]  # by dotted name, less the seeds
    choices: dict[str, str]  # the file that each group of the settings comes from, where that is known
    seeds: tuple[Any, Any]
    data: str  # which photos and labels the run found
    metrics: dict[str, Any]
    note: str


Groups = dict[tuple[str, ...], list[Line]]  # the runs that share a line of the table, by its first cells


def compare(folders: Sequence[Path], form: str = "markdown", metrics: Sequence[str] = ()) -> str:
    """The table as text. Cells are the mean and the sample standard deviation over seeds.

    Of the lines that were scored on the same set, the best of each metric is marked, except in a CSV.
    """
    if form not in FORMATS:
        raise InputError(f"{form!r} is not a format. {choices(form, FORMATS)}")
    lines = _named_by_choices([line for run in _finished_runs(folders) for line in _read(run)])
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
    best = {name: _best(groups, name) for name in names}
    for first_cells, runs in groups.items():
        cells: list[Any] = [*first_cells, len(runs)]
        for name in names:
            cells += _cells(_values(runs, name), form, first_cells in best[name])
        table_lines.append(cells)
    notes = dict.fromkeys(line.note for line in lines if line.note)
    return FORMATS[form](Table(header, table_lines, len(labels), " ".join(notes)))


def _values(runs: list[Line], metric: str) -> list[float]:
    return [run.metrics[metric] for run in runs if metric in run.metrics]


def _best(groups: Groups, metric: str) -> set[tuple[str, ...]]:
    """The lines with the best value, as it is printed, among two or more on the same photos."""
    rivals: dict[tuple[str | None, ...], dict[tuple[str, ...], float]] = defaultdict(dict)
    for first_cells, runs in groups.items():
        if values := _values(runs, metric):
            photos = tuple(runs[0].settings.get(key) for key in _SAME_PHOTOS)
            rivals[photos][first_cells] = round(statistics.fmean(values), 3)
    pick, winners = min if metric in LOWER_IS_BETTER else max, set()
    for means in rivals.values():
        if len(means) > 1:
            winners |= {first_cells for first_cells, mean in means.items() if mean == pick(means.values())}
    return winners


def _cells(values: list[float], form: str, is_best: bool) -> list[Any]:
    """The mean and the deviation: two numbers in a CSV, and otherwise one cell of text."""
    mean = statistics.fmean(values) if values else None
    deviation = statistics.stdev(values) if len(values) > 1 else None
    if form == "csv":
        return [mean, deviation]
    text = " ± ".join(f"{value:.3f}" for value in (mean, deviation) if value is not None)
    return [Best(text) if is_best else text]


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
        seeds, note = (config.get("seed"), config.get("split_seed")), metrics.get("note", "")
        data = f"{metrics['photos']} photos {metrics.get('data_digest', '')[:8]}".strip()
        if left_out := metrics.get("photos_left_out"):
            data += f", less {left_out} trained on"
        lines = []
        for row, values in metrics["rows"].items():
            settings, chosen = _settings(config, row), _choices(config, row, metrics.get("choices", {}))
            lines.append(Line(folder, row, settings, chosen, seeds, data, values, note))
        return lines
    except (OSError, ValueError, KeyError, TypeError, AttributeError, yaml.YAMLError) as error:
        raise InputError(f"{folder} is not a whole run's folder ({type(error).__name__}: {error}).") from error


def _settings(config: dict[str, Any], row: str) -> dict[str, str]:
    shared = {key: value for key, value in config.items() if key not in _SAME_METHOD}
    return {name: text for name, text in _flat(shared | _own_settings(config, row)) if not _is_seed(name)}


def _own_settings(config: dict[str, Any], row: str) -> dict[str, Any]:
    rows = config.get("rows") or {}
    return rows.get(row) or {}


def _choices(config: dict[str, Any], row: str, recorded: dict[str, str]) -> dict[str, str]:
    """The run's choices, but for the groups that the row sets itself. The data has a name of its own."""
    own = _own_settings(config, row)
    return {group: choice for group, choice in recorded.items() if group not in own and group != "data"}


def _named_by_choices(lines: list[Line]) -> list[Line]:
    """The lines with each group named by its file, in place of its class.

    A run that did not record its choices takes the names of equal settings. If it has other settings for the same
    class, the group keeps to classes, since only those settings tell the runs apart.
    """
    for group in {group for line in lines for group in line.choices}:
        recorded = {_content(line, group): line.choices[group] for line in lines if group in line.choices}
        names = [recorded.get(_content(line, group)) for line in lines]
        named, unnamed = set[object](), set[object]()
        for line, name in zip(lines, names, strict=True):
            if _content(line, group):
                (named if name else unnamed).add((line.row, line.settings.get(group)))
        if not named & unnamed:
            pairs = zip(lines, names, strict=True)
            lines = [line._replace(settings=line.settings | {group: name}) if name else line for line, name in pairs]
    return lines


def _content(line: Line, group: str) -> frozenset[tuple[str, str]]:
    return frozenset(item for item in line.settings.items() if item[0].partition(".")[0] == group)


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
