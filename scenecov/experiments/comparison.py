"""Several runs as one table."""

import csv
import io
import json
import re
import statistics
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from scenecov.data.text_files import as_text
from scenecov.errors import InputError, choices
from scenecov.experiments.results import metric_names
from scenecov.terminal import say

_FORMATS = ("markdown", "csv", "latex")
_SAME_METHOD = (
    "output_dir",
    "cache_dir",
    "memory_gb",
    "device",
    "only",
    "save_model",
    "captions",
    "rows",
    "parts",
    "name",
)
_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": "$<$",
    ">": "$>$",
    "[": "{[}",
}


class Line(NamedTuple):
    """One row of one run."""

    row: str
    settings: dict[str, str]
    seeds: tuple[Any, Any]
    metrics: dict[str, Any]
    note: str


def _flat(value: Any, key: str = "") -> dict[str, str]:
    if isinstance(value, list) and any(isinstance(item, dict) for item in value):
        value = dict(enumerate(value))
    if not isinstance(value, dict):
        return {
            key.removesuffix("._target_"): str(value).rpartition(".")[2] if key.endswith("_target_") else str(value)
        }
    parts = (_flat(item, f"{key}.{name}" if key else name) for name, item in value.items())
    return {name: text for part in parts for name, text in part.items()}


def _read(folder: Path) -> list[Line]:
    try:
        metrics = json.loads((folder / "metrics.json").read_bytes())
        config = yaml.safe_load((folder / "config.yaml").read_bytes())
        seeds, lines = (config["seed"], config["split_seed"]), []
        for row, values in metrics["rows"].items():
            own = {key: value for key, value in config.items() if key not in _SAME_METHOD}
            flat = _flat(own | ((config["rows"] or {}).get(row) or {}))
            settings = {
                k: v for k, v in flat.items() if k == "data.seed" or k.rpartition(".")[2] not in ("seed", "split_seed")
            }
            lines.append(Line(row, settings, seeds, values, metrics.get("note", "")))
    except (OSError, ValueError, KeyError, TypeError, AttributeError, yaml.YAMLError) as error:
        raise InputError(f"{folder} is not a whole run's folder ({type(error).__name__}: {error}).") from error
    return lines


def _telling(lines: Sequence[Line]) -> list[str]:
    """As few settings as tell apart the lines that share a row's name; the data's name comes first."""
    keys = sorted(
        {key for line in lines for key in line.settings}, key=lambda key: (key != "data.name", key.count("."), key)
    )

    def kinds(chosen: list[str]) -> int:
        return len({(line.row, *(line.settings.get(key) for key in chosen)) for line in lines})

    chosen = ["data.name"] if len({line.settings.get("data.name") for line in lines}) > 1 else []
    for key in keys:
        chosen += [key] if kinds([*chosen, key]) > kinds(chosen) else []
    return chosen


def compare(folders: Sequence[Path], form: str = "markdown", metrics: Sequence[str] = ()) -> str:
    """The table as text. Cells are the mean and the sample standard deviation over seeds."""
    if form not in _FORMATS:
        raise InputError(f"{form!r} is not a format. {choices(form, _FORMATS)}")
    lines = []
    for folder in folders:
        if not any(folder.rglob("metrics.json")):
            raise InputError(f"There is no finished run (no metrics.json) in {folder}.")
        for stopped in folder.rglob(".unfinished"):
            say(f"Left out {stopped.parent}, which has not finished.", "yellow")
    for run in dict.fromkeys(
        file.parent.resolve() for folder in folders for file in sorted(folder.rglob("metrics.json"))
    ):
        lines += _read(run)
    known = metric_names([line.metrics for line in lines])
    for name in metrics:
        if name not in known:
            raise InputError(f"No run has the metric {name!r}. {choices(name, known)}")
    names, keys = list(metrics or known), _telling(lines)
    groups: dict[tuple[str, ...], dict[Any, Line]] = defaultdict(dict)
    for line in lines:  # a run repeated with the same seeds counts once
        groups[(line.row, *(line.settings.get(key, "") for key in keys))][line.seeds] = line

    header, table = ["row", *keys, "seeds"], []
    header += [f"{name}{part}" for name in names for part in (("", "_std") if form == "csv" else ("",))]
    for labels, runs in groups.items():
        cells: list[Any] = [*labels, len(runs)]
        for name in names:
            values = [line.metrics[name] for line in runs.values() if name in line.metrics]
            pair = statistics.fmean(values) if values else None, statistics.stdev(values) if len(values) > 1 else None
            cells += pair if form == "csv" else [" ± ".join(f"{value:.3f}" for value in pair if value is not None)]
        table.append(cells)
    note = " ".join(dict.fromkeys(line.note for line in lines if line.note))
    return {"csv": _csv, "markdown": _markdown, "latex": _latex}[form]([header, *table], 1 + len(keys), note)


def _csv(table: list[list[Any]], labels: int, note: str) -> str:
    text, extra = io.StringIO(), [["note"], *[[note]] * (len(table) - 1)] if note else [[]] * len(table)
    csv.writer(text, lineterminator="\n").writerows(
        map(as_text, row + more) for row, more in zip(table, extra, strict=True)
    )
    return text.getvalue()


def _markdown(table: list[list[Any]], labels: int, note: str) -> str:
    rows = [[re.sub(r"([\\|*<>`\[\]]|\b_|_\b)", r"\\\1", str(cell)) for cell in row] for row in table]
    rows.insert(1, ["---"] * labels + ["---:"] * (len(table[0]) - labels))
    return "".join(f"| {' | '.join(row)} |\n" for row in rows) + (f"\n{note}\n" if note else "")


def _latex(table: list[list[Any]], labels: int, note: str) -> str:
    def escape(cell: Any) -> str:
        return re.sub(r"[\\~^<>\[&%$#_{}]", lambda match: _LATEX.get(match[0], "\\" + match[0]), str(cell)).replace(
            "±", r"$\pm$"
        )

    rows = [" & ".join(map(escape, row)) + r" \\" for row in table]
    columns = "l" * labels + "r" * (len(table[0]) - labels)
    body = [rf"\begin{{tabular}}{{{columns}}}", r"\hline", rows[0], r"\hline", *rows[1:], r"\hline", r"\end{tabular}"]
    return "\n".join([*body, *(["", escape(note)] if note else [])]) + "\n"
