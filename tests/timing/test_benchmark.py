"""That the benchmark runs and checks outputs. No test judges a speed."""

import json
from types import SimpleNamespace

import pytest
import torch
from helpers import compose, python
from omegaconf import OmegaConf

from scenecov.timing import suite, tables
from scenecov.timing.inputs import Inputs
from scenecov.timing.measure import Case, measure, same

SMALL = "sizes=[[120,160]]", "batches=[2]", "repeats=1", "seconds=0"


def spoiled(row, output):
    """Outputs that a row's check must refuse."""
    if row == "region_svm":
        return [lambda maps: output(maps).roll(1, 1)]
    if row == "region_knn":
        return [SimpleNamespace(regions=output.regions.roll(1, 1))]
    if row == "kmeans":
        return [output.roll(1, 1)]
    if row == "knn":
        return [(output[0], output[1] // 2)]
    if row == "dense_sift":
        return [(output[0].roll(1, 0), output[1])]
    if row == "decoding":
        return [[batch.roll(1, 0) for batch in output]]
    other_photos = output.roll(len(output) // 2, 0) if len(output) > 1 else output.flip(1)
    if row in ("hsi_edge_histogram", "edge_histogram", "files_to_features"):
        return [other_photos, torch.cat([output[:, :-72], 0 * output[:, -72:]], 1)]
    return [other_photos, output.roll(1, 1)] if output.ndim > 1 else [other_photos]


@pytest.mark.parametrize("row", [name for name in suite.ROWS if name not in ("index", "search", "open", "free_words")])
def test_our_outputs_agree_with_each_peers_and_wrong_ones_do_not(row, scenes, device):
    settings = OmegaConf.to_container(
        compose(*SMALL, f"photos={scenes / 'images'}", f"device={device}", name="benchmark")
    )
    case = next(iter(suite.ROWS[row](Inputs(settings))))
    ours = case.ours()
    assert case.count > 0
    for name, make in case.peers.items():
        try:
            theirs = make()()
        except ImportError:
            continue
        if case.agree is not None:
            assert case.agree(ours, theirs)[0], (name, case.agree(ours, theirs))
            assert not any(case.agree(wrong, theirs)[0] for wrong in spoiled(row, ours)), name


def test_a_missing_peer_and_a_wrong_one_are_named():
    case = Case("x", 1, lambda: [1], {"absent": lambda: __import__("no_such_peer"), "wrong": lambda: lambda: [2]}, same)
    row = {"row": "r"} | measure(case, torch.device("cpu"), 1, 0)
    line = " ".join(tables.table({"machine": {}, "rows": [row]})[1][0])
    assert "absent is missing" in line and "DIFFER" in line


def test_the_command_writes_and_compares(tmp_path):
    result = python("-m", "scenecov.benchmark", "only=edge_histogram", *SMALL, cwd=tmp_path)
    assert result.returncode == 0 and "OpenCV" in result.stdout, result.stderr
    folder = tmp_path / "outputs" / "benchmark-1"
    (row,) = json.loads((folder / "benchmark.json").read_text())["rows"]
    assert row["ratio"] == pytest.approx(row["rate"] / row["peers"][row["fastest_peer"]]["rate"])
    assert (folder / "benchmark.png").exists()
    assert "+0%" in python("-m", "scenecov.benchmark", f"compare=['{folder}','{folder}']").stdout
