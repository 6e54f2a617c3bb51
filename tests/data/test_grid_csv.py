"""Grid CSV on any grid, under a run on any other."""

import math

import numpy as np
import pytest
from hydra import compose, initialize_config_dir
from hydra.utils import instantiate
from labelled_files import concept_mask, photo, put

from scenecov import InputError, data
from scenecov.experiments.launch import CONF

LONG = "image,row,col,concept\n"


def load(root, text, **options):
    for name in "ab":
        put(root / f"{name}.jpg", photo())
    put(root / "labels.csv", text)
    return data.grid(root, **options).samples


def pooled(pixels, grid):
    return pixels.reshape(grid[0], len(pixels) // grid[0], grid[1], -1).mean((1, 3))


def grid_of(sample):
    """The grid on which the photo's one sky cell has its size."""
    sky = concept_mask(sample) == "sky"
    return round(1 / sky.any(1).mean()), round(1 / sky.any(0).mean())


def wide(cols, row):
    return f"image,row,{','.join(map(str, range(cols)))}\na,{row},sky\n"


@pytest.mark.parametrize("run_grid", [(10, 10), (8, 8), (20, 20), (3, 7), (31, 37)])
@pytest.mark.parametrize("grid", [(10, 10), (8, 8), (20, 5), (1, 1), (31, 37)])
def test_shares_on_the_runs_grid(tmp_path, grid, run_grid):
    sky = np.random.default_rng(0).integers(3, size=grid)
    lines = [f"a,{row},{col},{['sea', 'sky/sea', 'sky'][halves]}\n" for (row, col), halves in np.ndenumerate(sky)]
    (sample,) = load(tmp_path, LONG + "".join(lines), grid=grid, run_grid=run_grid)
    mask = concept_mask(sample) == "sky"
    assert np.array_equal(pooled(mask, grid), sky / 2)
    assert 0.9 < mask.shape[0] / mask.shape[1] < 1.1  # so it suits a portrait photo and a landscape one
    if max(map(math.lcm, grid, run_grid)) <= 512:
        fine = np.kron(sky / 2, np.ones(run_grid))
        np.testing.assert_allclose(pooled(mask, run_grid), pooled(fine, run_grid))


def test_two_names_stay_even_in_a_thinned_mask(tmp_path):
    (sample,) = load(tmp_path, LONG + "a,0,0,sky/sea\n", grid=(1, 1))
    mask = concept_mask(sample) == "sky"
    assert mask[1::2, 1::2].mean() == mask[2::4, 2::4].mean() == 0.5


def test_each_photo_may_state_its_own_grid(tmp_path):
    text = "image,row,col,concept,rows,cols\na,1,1,sky,8,6\nb,12,3,sky,20,30\n"
    assert [grid_of(sample) for sample in load(tmp_path, text, grid=(4, 4))] == [(8, 6), (20, 30)]


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        (LONG + "a,2,2,sky", {}, (10, 10)),
        (LONG + "a,2,2,sky", {"grid": [4, 5], "run_grid": [20, 20]}, (4, 5)),
        (LONG + "a,12,2,sky", {"run_grid": [20, 20]}, (20, 20)),
        (LONG + "a,9,9,sky", {"run_grid": [20, 20]}, (10, 10)),
        (LONG + "a,8,2,sky", {"run_grid": [8, 8]}, (10, 10)),
        (LONG + "a,7,7,sky", {"run_grid": [8, 8]}, (8, 8)),
        (wide(10, 2), {"run_grid": [20, 20]}, (10, 10)),
        (wide(12, 2), {"run_grid": [8, 12]}, (8, 12)),
        (wide(16, 15), {}, (16, 16)),
        ("image,row,rows,0,1,2\na,1,7,sky\n", {}, (7, 3)),
    ],
)
def test_which_grid_a_file_has(tmp_path, text, options, expected):
    assert grid_of(load(tmp_path, text, **options)[0]) == expected


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (LONG + "a,2,12,sky", {}, r"line 2: col '12' is outside the 10×10 grid.*data\.grid"),
        (LONG + "a,2,2,sky", {"run_grid": [20, 20]}, r"data\.grid=\[20,20\] or data\.grid=\[10,10\]"),
        (LONG + "a,-1,2,sky", {}, "line 2: row '-1'"),
        (LONG + "a,2,2,sky", {"grid": 8}, r"data\.grid must be \[rows,cols\]"),
        (wide(16, 3), {}, r"16 columns.*how many rows.*data\.grid"),
        (wide(16, 3), {"grid": [8, 8]}, r"numbers 16 columns, and data\.grid has 8"),
        ("image,row,1,2,3\na,0,sky", {}, "the header needs"),
        ("image,row,col,concept,rows,cols\na,8,0,sky,8,8", {}, "line 2: row '8' is outside the 8×8 grid"),
        ("image,row,col,concept,rows,cols\na,0,0,sky,8,8\na,0,1,sky,9,9", {}, "line 3 .* an earlier line"),
        ("image,row,col,concept,rows,cols\na,0,0,sky,8,", {}, "line 2: cols ''"),
        ("image,row,col,concept,rows,cols\na,0,0,sky,0,8", {}, "line 2: rows must be"),
        ("image,row,col,concept,rows,cols\na,0,0,sky,99999,8", {}, "line 2: .* limit of 256"),
    ],
)
def test_a_grid_in_doubt_is_refused(tmp_path, text, options, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, text, **options)


def test_the_configs_pass_the_runs_grid(tmp_path):
    load(tmp_path, LONG + "a,12,2,sky", grid=(20, 20))
    alone = ["data=grid", f"data.root='{tmp_path}'"]
    joined = ["data=join", "+data@data.sets.a=grid", f"data.sets.a.root='{tmp_path}'"]
    with initialize_config_dir(str(CONF), version_base="1.3"):
        for settings in (alone, joined):
            config = compose("train", [*settings, "++grid=[16,24]"])
            assert grid_of(instantiate(config.data, _convert_="all").samples[0]) == (16, 24)
        config = compose("train", [*alone, "data.grid=[13,4]"])
        assert grid_of(instantiate(config.data, _convert_="all").samples[0]) == (13, 4)
        scenery = compose("train", ["data=scenery", "++grid=[16,24]"]).data.sets.grid
        assert (scenery.grid, scenery.run_grid) == ([10, 10], [16, 24])
