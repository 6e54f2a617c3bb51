"""That the benchmark runs and checks outputs. No test judges a speed."""

import json
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from helpers import compose, fill, python
from omegaconf import OmegaConf
from PIL import Image

from scenecov.benchmark import benchmark
from scenecov.data import demo
from scenecov.errors import InputError
from scenecov.timing import suite, tables
from scenecov.timing.inputs import Inputs
from scenecov.timing.measure import Case, measure, same

CPU = torch.device("cpu")
SMALL = "sizes=[[120,160]]", "batches=[2]", "repeats=1", "seconds=0"
LONG = "index", "search", "open", "free_words", "main_job"


def inputs_for(*overrides):
    return Inputs(OmegaConf.to_container(compose(*SMALL, *overrides, name="benchmark")))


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
        first_lost = torch.cat([0 * output[0][:1], output[0][1:]])
        return [(wrong, output[1]) for wrong in (output[0].roll(1, 0), 0 * output[0], first_lost)]
    if row == "decoding":
        return [[batch.roll(1, 0) for batch in output]]
    other_photos = output.roll(len(output) // 2, 0) if len(output) > 1 else output.flip(1)
    if row in ("hsi_histogram", "hsv_histogram"):
        shifted_tones = torch.cat([output[:, :36], output[:, 36:68].roll(1, 1), output[:, 68:]], 1)
        return [other_photos, shifted_tones]
    if row in ("hsi_edge_histogram", "edge_histogram", "files_to_features"):
        return [other_photos, torch.cat([output[:, :-72], 0 * output[:, -72:]], 1)]
    return [other_photos, output.roll(1, 1)] if output.ndim > 1 else [other_photos]


@pytest.mark.parametrize("row", [name for name in suite.ROWS if name not in LONG])
def test_our_outputs_agree_with_each_peers_and_wrong_ones_do_not(row, scenes, device, monkeypatch):
    monkeypatch.setattr("scenecov.timing.classifier_cases.demo", lambda per_category: demo(20))
    case = next(iter(suite.ROWS[row](inputs_for(f"photos={scenes / 'images'}", f"device={device}"))))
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


def test_a_missing_peer_a_broken_one_and_a_wrong_one_are_named():
    peers = {
        "absent": lambda: __import__("no_such_peer"),
        "broken": lambda: lambda: 1 / 0,
        "wrong": lambda: lambda: time.sleep(0.01) or [2],
        "right": lambda: lambda: [1],
    }
    results = {"machine": {}, "rows": [{"row": "r"} | measure(Case("x", 1, lambda: [1], peers, same), CPU, 1, 0)]}
    line = " ".join(tables.table(results)[1][0])
    assert "absent is missing" in line and "broken failed" in line and "DIFFER: wrong" in line
    assert tables.notes(results) == ["r: broken failed (ZeroDivisionError: division by zero)."]


def test_fewer_files_than_were_given_are_explained(tmp_path, monkeypatch):
    for number in range(6):
        Image.new("RGB", (32, 32)).save(tmp_path / f"{number}.png")
    assert inputs_for(f"photos={tmp_path}").why_fewer_files() == ""
    (tmp_path / "2.png").write_bytes(b"no photo")
    monkeypatch.setattr("scenecov.timing.inputs._MOST_FILES", 3)
    note = inputs_for(f"photos={tmp_path}").why_fewer_files()
    assert "2 of the 6" in note and "at most 3" in note and "1 could not be read" in note


def test_photos_that_pillow_reads_otherwise_are_left_out_of_its_rows(tmp_path):
    fill(tmp_path, range(2))
    Image.new("RGBA", (32, 32), (0, 0, 0, 0)).save(tmp_path / "clear.png")
    Image.new("I;16", (32, 32), 1000).save(tmp_path / "deep.png")
    (case,) = suite.ROWS["decoding"](inputs_for(f"photos={tmp_path}", "device=cpu"))
    assert case.count == 2 and "2 of the 4" in case.note
    assert case.agree(case.ours(), case.peers["Pillow"]()())[0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("full=no", "true or false"),
        ("compile=off", "true or false"),
        ("seconds=short", "must be a number"),
        ("threads=0", "at least 1"),
        ("only=5", "no row '5'"),
        ("sizes=[64]", "height, width"),
        ("batches=[0]", "at least 1"),
        ("siftflow=Fotós (2)", "Fotós .2. is not a folder"),
    ],
)
def test_a_mistake_is_refused_before_any_row(change, message, tmp_path):
    with pytest.raises(InputError, match=message):
        benchmark(compose(f"output_dir={tmp_path / 'out'}", change, name="benchmark"))
    assert not (tmp_path / "out").exists()


def test_an_earlier_table_is_not_overwritten(scenes, tmp_path):
    (tmp_path / "benchmark.md").write_text("mine")
    with pytest.raises(InputError, match="already holds"):
        benchmark(compose(f"output_dir={tmp_path}", f"photos={scenes / 'images'}", name="benchmark"))


def test_the_main_job_runs_once_from_an_empty_cache(tmp_path, monkeypatch):
    (root := tmp_path / "Ann's, SIFT Flow").mkdir()
    runs = []

    def run(command, env, **_):
        assert not Path(env["SCENECOV_CACHE"]).exists()
        runs.append(compose(*command[3:]))
        return SimpleNamespace(returncode=len(runs) - 1, stderr="no photos")

    inputs = inputs_for("device=cpu")
    inputs.settings["siftflow"] = root
    monkeypatch.setattr("subprocess.run", run)
    (case,) = suite.ROWS["main_job"](inputs)
    row = {"row": "main_job"} | measure(case, CPU, 5, 0)
    assert [(job.name, job.data.name, job.data.root) for job in runs] == [("cov_svm", "siftflow_natural", str(root))]
    assert tables.table({"machine": {}, "rows": [row]})[1][0][2].startswith("one in ")
    with pytest.raises(InputError, match="no photos"):
        case.ours()


def test_the_command_writes_and_compares(tmp_path):
    result = python("-m", "scenecov.benchmark", "only=edge_histogram", *SMALL, cwd=tmp_path)
    assert result.returncode == 0 and "OpenCV" in result.stdout, result.stderr
    folder = tmp_path / "outputs" / "benchmark-1"
    (row,) = json.loads((folder / "benchmark.json").read_text())["rows"]
    assert row["ratio"] == pytest.approx(row["rate"] / row["peers"][row["fastest_peer"]]["rate"])
    assert (folder / "benchmark.png").exists()
    assert "+0%" in python("-m", "scenecov.benchmark", f"compare=['{folder}','{folder}']").stdout
