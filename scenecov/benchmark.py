"""Time scenecov beside its peers.

python -m scenecov.benchmark
python -m scenecov.benchmark photos=DIR only=[hsi_edge_histogram,dense_sift] full=true
"""

import itertools
import json
from pathlib import Path
from typing import Any

from omegaconf import DictConfig, OmegaConf

from scenecov.errors import InputError
from scenecov.experiments.launch import launch
from scenecov.terminal import fail, print_table, say
from scenecov.timing import tables


def benchmark(config: DictConfig) -> None:
    """Print the table, and write it with ``benchmark.json`` and a chart. Fails if a peer's output differs from ours."""
    settings: Any = OmegaConf.to_container(config, resolve=True)
    if settings["compare"] is not None:
        if not isinstance(settings["compare"], list) or len(settings["compare"]) != 2:
            raise InputError("compare takes two folders, as in compare=[BEFORE,AFTER].")
        print_table(*tables.comparison(*map(tables.read_results, settings["compare"])), left=(0, 1))
        return
    from scenecov.timing.suite import run_suite

    earlier = tables.read_results(settings["against"]) if settings["against"] else None
    fresh = (Path(f"outputs/benchmark-{number}") for number in itertools.count(1))
    folder = (
        Path(str(settings["output_dir"])).expanduser()
        if settings["output_dir"]
        else next(f for f in fresh if not f.exists())
    )
    if (folder / "benchmark.json").exists():
        raise InputError(
            f"{folder} already holds a benchmark, and no run overwrites results. Choose another output_dir."
        )
    for results in run_suite(settings):  # a run that is stopped keeps its finished rows
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "benchmark.json").write_text(json.dumps(results, indent=1) + "\n")
    print(tables.describe_machine(results))
    print_table(*tables.table(results), left=(0, 1, 4, 7))
    for note in tables.notes(results):
        print(note)
    if earlier:
        print_table(*tables.comparison(earlier, results), left=(0, 1))
    (folder / "benchmark.md").write_text(tables.markdown(results), encoding="utf-8")
    tables.chart(results, folder / "benchmark.png")
    say(f"Wrote benchmark.json, benchmark.md and benchmark.png in {folder}.")
    if not all(peer.get("agrees", True) for row in results["rows"] for peer in row["peers"].values()):
        fail("Some outputs differ from a peer's.")


if __name__ == "__main__":
    launch(benchmark, "benchmark")
