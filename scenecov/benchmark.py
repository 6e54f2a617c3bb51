"""Time scenecov beside its peers.

python -m scenecov.benchmark
python -m scenecov.benchmark photos=DIR only=[hsi_edge_histogram,dense_sift] full=true
"""

import itertools
import json
from pathlib import Path
from typing import Any

from omegaconf import DictConfig, OmegaConf

from scenecov.atomic import whole_file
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
    from scenecov.experiments.switches import check_switches
    from scenecov.timing.suite import Suite

    check_switches(settings, "benchmark")
    earlier = tables.read_results(settings["against"]) if settings["against"] else None
    suite = Suite(settings)
    folder = _new_folder(settings["output_dir"])
    for results in suite.run():  # a run that is stopped keeps its finished rows
        with whole_file(folder / "benchmark.json") as file:
            file.write_text(json.dumps(results, indent=1) + "\n")
    print(tables.describe_machine(results))
    print_table(*tables.table(results), left=(0, 1, 4, 7))
    for note in tables.notes(results):
        print(note)
    if earlier:
        print_table(*tables.comparison(earlier, results), left=(0, 1))
    (folder / "benchmark.md").write_text(tables.markdown(results), encoding="utf-8")
    if any(row["ratio"] for row in results["rows"]):
        tables.chart(results, folder / "benchmark.png")
        say(f"Wrote benchmark.json, benchmark.md and benchmark.png in {folder}.")
    else:
        say(f"Wrote benchmark.json and benchmark.md in {folder}. No row has a peer, so there is no chart.")
    if not all(peer.get("agrees", True) for row in results["rows"] for peer in row["peers"].values()):
        fail("Some outputs differ from a peer's.")


def _new_folder(chosen: object) -> Path:
    """It is made before any row, so that one that cannot be made costs no time."""
    if chosen is None:
        numbered = (Path(f"outputs/benchmark-{number}") for number in itertools.count(1))
        folder = next(folder for folder in numbered if not folder.exists())
    else:
        folder = Path(str(chosen)).expanduser()
    if any((folder / f"benchmark.{kind}").exists() for kind in ("json", "md", "png")):
        raise InputError(
            f"{folder} already holds a benchmark, and no run overwrites results. Choose another output_dir."
        )
    folder.mkdir(parents=True, exist_ok=True)
    return folder


if __name__ == "__main__":
    launch(benchmark, "benchmark", stopped="Stopped. Any rows that were finished are in benchmark.json.")
