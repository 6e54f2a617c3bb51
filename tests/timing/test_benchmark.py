"""That the benchmark runs and checks outputs. No test judges a speed."""

import json

import pytest
import torch
from helpers import compose, python
from omegaconf import OmegaConf

from scenecov.timing import suite, tables
from scenecov.timing.inputs import Inputs
from scenecov.timing.measure import Case, measure, same

SMALL = "sizes=[[120,160]]", "batches=[2]", "repeats=1", "seconds=0"


@pytest.mark.parametrize("row", [name for name in suite.ROWS if name not in ("index", "search", "open", "free_words")])
def test_our_outputs_agree_with_each_peers(row, scenes, device):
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
        assert case.agree is None or case.agree(ours, theirs)[0], (name, case.agree(ours, theirs))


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
