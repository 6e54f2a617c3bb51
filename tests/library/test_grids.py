"""Models on other grids than the default, from training to teaching."""

import csv

import numpy as np
import pytest
from helpers import experiment, fill, masks_data, tiny_model

import scenecov
from scenecov import InputError
from scenecov.library.painting import on_grid
from scenecov.library.records import Painting


@pytest.mark.parametrize("side", [8, 20])
def test_a_trained_model_is_searched_by_place_painted_and_taught(side, scenes, fresh, tmp_path):
    experiment(tmp_path / "run", *masks_data(scenes), f"grid=[{side},{side}]", "max_folds=1", "trainer.max_epochs=12")
    fresh.index(scenes / "images", tmp_path / "run")
    assert fresh.grid == scenecov.load(tmp_path / "run").grid == (side, side)
    assert fresh.search("lots of sky at the top").total > 2 * fresh.search("lots of sky at the bottom").total
    corner = {(row, col): "mark" for row in range(side // 2, side) for col in range(side // 2)}
    for match in fresh.search(k=3):
        fresh.teacher.label(match, corner)
    with pytest.raises(InputError, match=f"0 to {side - 1}"):
        fresh.teacher.label(match, {(side, 0): "sky"})
    fresh.teacher.apply(fresh.teacher.train())
    assert {m.id for m in fresh.search("only mark in the lower left")} >= set(fresh.teacher.labelled())
    assert fresh.search(layout={(side - 1, 0): "mark"}).total >= 3


@pytest.mark.parametrize("grid", [(8, 8), (20, 20), (7, 13), (1, 1), (20, 40)])
def test_a_place_is_a_fraction_of_the_photo(grid, fresh, tmp_path):
    tiny_model(grid).save(tmp_path / "model")
    (photo,) = fill(tmp_path / "album", [0])
    fresh.index(photo.parent, tmp_path / "model")
    fine = np.kron(fresh.concept_map(photo)[0][0], np.ones((6, 6)))  # each region as 6×6, so that sixths are whole
    height, width = fine.shape
    places = {
        "at the top": fine[: height // 3],
        "on the right": fine[:, -width // 3 :],
        "in the bottom half": fine[height // 2 :],
        "in the upper left": fine[: height // 2, : width // 2],
        "in the centre": fine[height // 3 : -height // 3, width // 3 : -width // 3],
    }
    for words, part in places.items():
        assert float(fresh.photo(photo, f"up {words}").reasons[0][2][:-1]) == pytest.approx(100 * part.mean(), abs=0.06)


def test_labels_keep_their_place_and_their_detail_across_grids(fresh, tmp_path):
    for side in (20, 8):
        tiny_model((side, side)).save(tmp_path / str(side))
    photo, *_ = fill(tmp_path / "album", range(3))
    fresh.index(photo.parent, tmp_path / "20")
    painted = {(row, col): "haze" for row in range(5) for col in range(20)} | {(19, 19): "dot"}
    fresh.teacher.label(photo, painted)
    fresh.index(model=tmp_path / "8")
    assert fresh.teacher.labels(photo) == {(r, c): "haze" for r in range(2) for c in range(8)} | {(7, 7): "dot"}
    fresh.teacher.export_labels(tmp_path / "labels.csv")
    with (tmp_path / "labels.csv").open(encoding="utf-8-sig") as file:
        assert {(row["rows"], row["cols"]) for row in csv.DictReader(file)} == {("20", "20")}
    (sample,) = scenecov.data.grid(tmp_path).samples
    mask = sample.mask()
    assert np.mean([sample.meanings[value] == ("haze",) for value in mask.flatten()]) == 0.25
    fresh.index(model=tmp_path / "20")
    assert fresh.teacher.labels(photo) == painted


def test_no_label_falls_between_two_grids():
    draw = np.random.default_rng(0)
    for _ in range(200):
        old, new = (tuple(draw.integers(1, 25, 2).tolist()) for _ in range(2))
        cell = tuple(draw.integers(old).tolist())
        middle = tuple(int((at + 0.5) * after / before) for at, before, after in zip(cell, old, new, strict=True))
        assert middle in on_grid(Painting({cell: "a"}, old), new)
        assert len(on_grid(Painting(dict.fromkeys(np.ndindex(old), "a"), old), new)) == new[0] * new[1]
