"""The grid is the model's, from the labels to what is saved."""

import pytest
import torch
import torch.nn.functional as F
from helpers import experiment, masks_data
from torch import nn

import scenecov
from scenecov import InputError, spec
from scenecov.data import Views, masks
from scenecov.data.labels import mask_shares
from scenecov.experiments import preparation
from scenecov.experiments.photo_set import PhotoSet

pytestmark = pytest.mark.filterwarnings("ignore:GPU available but not used")


class TenByTen(nn.Module):
    """A user's part, for which ``grid`` means something else."""

    def __init__(self, grid="fine"):
        super().__init__()
        self.grid = grid

    def forward(self, images):
        return F.adaptive_avg_pool2d(images / 255, 10)


@pytest.mark.parametrize("size", [(1, 1), (3, 5), (10, 10), (20, 20), (37, 53), (7, 330)])
@pytest.mark.parametrize("grid", [(1, 1), (8, 8), (10, 10), (20, 20), (6, 9)])
def test_labels_are_fractions_of_the_photo(size, grid):
    mask = torch.randint(4, (2, *size))
    divisible = mask.repeat_interleave(grid[0], 1).repeat_interleave(grid[1], 2)
    expected = F.avg_pool2d(F.one_hot(divisible, 4).movedim(3, 1).double(), size)[:, 1:]
    torch.testing.assert_close(mask_shares(mask, 3, grid), expected.float())


def test_large_regions_of_the_default_grid_end_where_those_of_the_features_do():
    mask, edges = torch.randint(3, (1, 256, 256)), [256 * cell // 10 for cell in range(11)]
    shares = mask_shares(mask, 2)
    for row in range(10):
        for col in range(10):
            region = mask[0, edges[row] : edges[row + 1], edges[col] : edges[col + 1]]
            assert shares[0, 1, row, col] == (region == 2).sum() / region.numel()


def test_the_labels_of_a_view_are_on_the_grid(scenes, tmp_path):
    photos = PhotoSet(masks(scenes), (64, 64), Views(3), tmp_path, grid=(7, 24))
    plain, mirrored, cropped = (photos.labels(view).shares for view in range(3))
    assert plain.shape[2:] == cropped.shape[2:] == (7, 24)
    assert (plain.flip(3) - mirrored).abs().mean() < 0.005


def test_the_grid_is_offered_to_our_own_classes_at_any_depth():
    parts = [
        {"_target_": "scenecov.features.Rescaled", "feature": {"_target_": "scenecov.features.EdgeHistogram"}},
        {"_target_": "scenecov.features.MeanColor", "grid": [3, 1]},
        {"_target_": f"{__name__}.TenByTen"},
    ]
    rescaled, given, theirs = spec.build({"_target_": "scenecov.features.Join", "parts": parts}, grid=(4, 6)).parts
    assert (rescaled.feature.grid, given.grid, theirs.grid) == ((4, 6), [3, 1], "fine")


@pytest.mark.parametrize(
    ("grid", "settings"),
    [
        ((20, 20), ["+experiment=cov_fast", "size=[80,120]", "views.count=3"]),
        (
            (8, 8),
            ["+experiment=cov_accurate", "features.name=test_vit", "features.size=80", "features.pretrained=false"],
        ),
        ((5, 8), ["+experiment=bow_regions", "only=UBOW+DWT", "words=8", "classifier=knn"]),
    ],
)
def test_a_model_trains_on_any_grid(grid, settings, scenes, tmp_path):
    experiment(tmp_path, *masks_data(scenes), "max_folds=1", f"grid=[{grid[0]},{grid[1]}]", *settings)
    model = scenecov.load(tmp_path)
    assert model.grid == grid == model.describe(torch.rand(1, 3, 50, 70)).concept_map.shape[2:]


def test_init_brings_its_grid(tmp_path):
    experiment(tmp_path / "first", "data.per_category=4", "grid=[4,6]", "max_folds=1")
    experiment(tmp_path / "second", "data.per_category=6", f"init={tmp_path / 'first'}", "max_folds=1")
    assert scenecov.load(tmp_path / "second").grid == (4, 6)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["grid=20"], r"grid must be \[ROWS,COLS\]"),
        (["grid=null"], r"grid must be \[ROWS,COLS\]"),
        (["grid=[0,10]"], "at least 1"),
        (["grid=[2.5,10]"], "whole numbers"),
        (["grid=[8,8,8]"], "two whole numbers"),
        (["grid=[100,10]"], r"more regions than size=\[80,80\] has pixels"),
        (["grid=[200,200]", "size=[400,400]"], "limit of 128"),
        (["size=256"], r"size must be \[HEIGHT,WIDTH\]"),
        (["+features.grid=[8,8]"], "HSIEdgeHistogram gives features on a 8×8 grid, but the labels are on 10×10"),
        (["+experiment=cov_fast", "grid=[40,40]"], "smaller than its grid"),
        (["+experiment=bow_regions", "only=UBOW", "parts.UBOW.grid=[4,4]"], "WordHistogram gives features on a 4×4"),
        (["+experiment=bow_regions", "grid=[1,4]"], "two or more rows"),
        ([f"+rows.mine.features._target_={__name__}.TenByTen", "grid=[8,8]"], r"TenByTen .* 10×10 .*\$\{grid\}"),
    ],
)
def test_a_wrong_grid_is_named_before_any_photo_is_opened(settings, message, scenes, tmp_path, monkeypatch):
    monkeypatch.delattr(preparation, "PhotoSet")
    with pytest.raises(InputError, match=message):
        experiment(tmp_path / "out", *masks_data(scenes), *settings)
