import shutil

import pytest
import torch
from PIL import Image

from scenecov import InputError, data
from scenecov.data.folds import ALWAYS_TRAINING, UNUSED
from scenecov.experiments.photo_set import PhotoSet


@pytest.fixture
def root(scenes, tmp_path):
    return shutil.copytree(scenes / "images", tmp_path / "images")


def folds_of(root, count=3, seed=0, validation=False, **options):
    photos = PhotoSet(data.folder(root, **options), (64, 64), data.Views(), root.parent / "cache")
    return dict(
        zip((sample.name for sample in photos.samples), photos.split(count, seed, validation).tolist(), strict=True)
    )


def test_folds_are_stratified_and_seeded(root):
    folds = folds_of(root)
    assert torch.tensor(list(folds.values())).view(6, 6).sort(1).values.tolist() == [[0, 0, 1, 1, 2, 2]] * 6
    assert folds == folds_of(root) != folds_of(root, seed=1)
    inner = folds_of(root, validation=True)
    assert all((inner[name] == UNUSED) == (fold == 0) for name, fold in folds.items())


@pytest.mark.parametrize("seed", range(4))
def test_copies_share_a_fold_even_when_saved_again(root, seed):
    shutil.copy(root / "coasts/coasts_000.jpg", root / "plains/same.jpg")
    Image.open(root / "coasts/coasts_000.jpg").reduce(2).save(root / "forests/small.jpg", quality=70)
    folds = folds_of(root, seed=seed)
    assert folds["coasts/coasts_000.jpg"] == folds["plains/same.jpg"] == folds["forests/small.jpg"]


def test_groups_share_a_fold_and_never_straddle_a_test_list(root):
    folds = folds_of(root, groups=r"_(\d+)\.")
    assert len({(name[-7:], fold) for name, fold in folds.items()}) == 6
    (root / "test.txt").write_bytes(b"\xef\xbb\xbfcoasts\\coasts_000.jpg\r\n\r\nforests_001\r\n")
    (root / "trips.csv").write_text("Image;Group\ncoasts_000.jpg;June\ncoasts_001.jpg;june\n")
    folds = folds_of(root, groups="trips.csv", test_list="test.txt")
    held = {name: fold for name, fold in folds.items() if fold != ALWAYS_TRAINING}
    assert held == {"coasts/coasts_000.jpg": 0, "coasts/coasts_001.jpg": UNUSED, "forests/forests_001.jpg": 0}


def test_too_few_photos_are_named(root):
    (root / "plains/plains_000.jpg").write_text("broken")
    with pytest.raises(InputError, match=r"fewer photos than the 6 folds: plains \(5\)"):
        folds_of(root, 6)
    with pytest.raises(InputError, match="is left to train on"):
        folds_of(root, groups="folder")


@pytest.mark.parametrize("view", range(6))
def test_a_view_moves_the_mask_with_the_pixels(view):
    mask = (torch.rand(5, 5) > 0.5).repeat_interleave(8, 0).repeat_interleave(8, 1).short()
    image = (mask.repeat_interleave(3, 0).repeat_interleave(3, 1) * 200).byte().expand(3, -1, -1)
    views = data.Views(6, crop=0.5, blur=0.5, grey=0.5)
    pixels, moved = views.pixels(image, "digest", view), views.mask(mask, "digest", view)
    assert ((pixels[1, 1::3, 1::3] > 80) == moved).float().mean() > 0.88
    assert torch.equal(moved, mask) == (view == 0)
    assert torch.equal(pixels, views.pixels(image, "digest", view))
