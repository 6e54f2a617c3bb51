"""A benchmark's results as tables and a chart, and two runs side by side."""

import json
from pathlib import Path
from typing import Any

from scenecov.errors import InputError

Table = tuple[list[str], list[list[str]]]


def _number(rate: float) -> str:
    rounded = float(f"{rate:.3g}")
    return f"{rounded:,.0f}" if rounded >= 100 else f"{rounded:g}"


def _outputs(row: dict[str, Any]) -> str:
    """How they compare with the fastest peer's, unless any peer's differ."""
    peers = row["peers"]
    differing = [f"{name}, {peer['agreement']}" for name, peer in peers.items() if not peer.get("agrees", True)]
    if differing:
        return f"DIFFER: {'; '.join(differing)}"
    return peers[row["fastest_peer"]].get("agreement", "other work") if peers else ""


def notes(results: dict[str, Any]) -> list[str]:
    """What goes under the table: why rows use other files than were given, and why a peer failed."""
    rows_of: dict[str, dict[str, None]] = {}
    for row in results["rows"]:
        failures = [f"{name} failed ({cause})." for name, cause in row.get("failed", {}).items()]
        for note in filter(None, [row.get("note"), *failures]):
            rows_of.setdefault(note, {})[row["row"]] = None
    general = [results["note"]] if results.get("note") else []
    return general + [f"{', '.join(rows)}: {note}" for note, rows in rows_of.items()]


def table(results: dict[str, Any]) -> Table:
    bandwidth = results["machine"].get("bytes_per_second")
    header = [
        "row",
        "input",
        "per second",
        "spread",
        "fastest peer",
        "its rate",
        "ratio",
        "outputs",
        "first call",
        "peak memory",
    ]
    lines = []
    for row in results["rows"]:
        peer = row["peers"].get(row["fastest_peer"], {})
        absent = [f"{name} is missing" for name in row["missing"]]
        absent += [f"{name} failed" for name in row.get("failed", ())]
        line = [
            row["row"],
            row["input"],
            f"one in {_number(1 / row['rate'])} s" if row.get("once") else f"{_number(row['rate'])} {row['unit']}",
            "" if row.get("once") else f"±{(row['high'] - row['low']) / row['rate'] / 2:.0%}",
            "; ".join(filter(None, [row["fastest_peer"], *absent])) or "none",
            _number(peer["rate"]) if peer else "",
            f"{row['ratio']:.2f}×" if peer else "",
            _outputs(row),
            f"{row['first_call_seconds']:.2f} s",
            "" if row["peak_bytes"] is None else f"{row['peak_bytes'] / 1e6:,.0f} MB",
        ]
        if bandwidth:
            line.append(_number(row["rate_with_transfer"]) if row["rate_with_transfer"] else "")
            line.append(f"{row['bytes_per_second'] / bandwidth:.0%}" if row["bytes_per_second"] else "")
        lines.append(line)
    return header + (["with transfer", "of bandwidth"] if bandwidth else []), lines


def describe_machine(results: dict[str, Any]) -> str:
    facts = results["machine"]
    photos = "drawn scenes" if results["photos"] == "drawn" else "real photos"
    version = facts["packages"].get("torch")
    threads = "1 thread" if facts["threads"] == 1 else f"{facts['threads']} threads"
    return f"{facts['processor']}, {threads}, on {facts['device']}, torch {version}; {photos}."


def markdown(results: dict[str, Any]) -> str:
    header, lines = table(results)
    grid = "".join(f"| {' | '.join(line)} |\n" for line in [header, ["---"] * len(header), *lines])
    under = "".join(f"- {note}\n" for note in notes(results))
    return "\n".join(filter(None, [f"{describe_machine(results)}\n", grid, under]))


def chart(results: dict[str, Any], path: Path) -> None:
    """Each row's rate as a multiple of its fastest peer's."""
    from matplotlib.figure import Figure

    rows = [row for row in results["rows"] if row["ratio"]]
    figure = Figure((9.5, 0.26 * len(rows) + 1.1), layout="constrained")
    axis = figure.subplots()
    ratios = [row["ratio"] for row in rows]
    for place, (row, ratio) in enumerate(zip(rows, ratios, strict=True)):
        axis.barh(place, ratio - 1, left=1, color="#4f8fc0" if ratio >= 1 else "#d1603d")
        axis.text(1.04 * max(ratio, 1), place, f"{ratio:.2f}× {row['fastest_peer']}", va="center", fontsize=8)
    axis.set_yticks(range(len(rows)), [f"{row['row']}: {row['input']}" for row in rows], fontsize=8)
    axis.set_xscale("log")
    axis.set(
        xlim=(min([1, *ratios]) / 1.1, max([2, *ratios]) * 4),
        ylim=(len(rows) - 0.3, -0.7),
    )
    axis.set_xlabel("times the fastest peer's rate")
    axis.xaxis.set_major_formatter("{x:g}×")
    axis.tick_params(axis="x", which="minor", labelbottom=False)
    axis.axvline(1, color="#333", linewidth=0.8)
    axis.spines[["top", "right"]].set_visible(False)
    figure.suptitle(describe_machine(results), fontsize=9)
    figure.savefig(path, dpi=110)


def read_results(folder: object) -> dict[str, Any]:
    path = Path(str(folder)).expanduser()
    path = path / "benchmark.json" if path.is_dir() else path
    try:
        results = json.loads(path.read_bytes())
        table(results)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is not a benchmark's results ({error}).") from error
    return results


def comparison(before: dict[str, Any], after: dict[str, Any]) -> Table:
    """Rates move with the machine's noise, so the ratios to the peers stand beside them."""
    runs = [{(row["row"], row["input"]): row for row in results["rows"]} for results in (before, after)]
    lines = []
    for key in runs[0] | runs[1]:
        old, new = (run.get(key) for run in runs)
        rates = [_number(row["rate"]) if row else "" for row in (old, new)]
        ratios = [f"{row['ratio']:.2f}×" if row and row["ratio"] else "" for row in (old, new)]
        lines.append([*key, *rates, f"{new['rate'] / old['rate'] - 1:+.0%}" if old and new else "", *ratios])
    return ["row", "input", "before", "after", "change", "ratio before", "ratio after"], lines
