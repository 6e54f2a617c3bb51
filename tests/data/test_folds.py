import shutil

import numpy as np
import pytest
import torch
from PIL import Image

from scenecov import InputError, data
from scenecov.data.drawing import SCENES, draw_scene
from scenecov.data.folds import ALWAYS_TRAINING, UNUSED, units
from scenecov.data.looks import look_of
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


def test_any_number_of_copies_are_one_unit_and_other_photos_are_not(root):
    originals = sorted(root.glob("*/*_00[01].jpg"))
    for path in originals:
        image = Image.open(path)
        for number, suffix in enumerate(["jpg", "png", "webp", "gif", "bmp", "tif"] * 2):
            factor = 1 + number % 5
            copy = image.resize((image.width // factor, image.height // factor))
            copy.save(path.with_name(f"{path.stem}-{number}.{suffix}"), **({"quality": 50} if suffix == "jpg" else {}))
    photos = PhotoSet(data.folder(root), (64, 64), data.Views(), root.parent / "cache")
    stems = [sample.path.stem.partition("-")[0] for sample in photos.samples]
    assert len(photos) == 36 + 12 * len(originals)
    assert len(set(zip(stems, photos.units, strict=True))) == len(set(photos.units)) == 36


def test_flat_noisy_and_alike_photos_are_not_merged():
    colours = [(0, 0, 0), (40, 40, 40), (255, 255, 255), (200, 60, 60), (60, 130, 60), (60, 100, 230)]
    flat = [torch.tensor(colour, dtype=torch.uint8)[:, None, None].expand(3, 64, 64) for colour in colours]
    noisy = list(torch.randint(256, (30, 3, 256, 256), dtype=torch.uint8))
    drawn = [draw_scene(np.random.default_rng(seed), next(iter(SCENES)))[0] for seed in range(30)]
    images = flat + noisy + [torch.from_numpy(pixels).permute(2, 0, 1) for pixels in drawn]
    grainy = flat[1] + torch.randint(3, flat[1].shape, dtype=torch.uint8)
    found = units([None] * (len(images) + 1), torch.stack([look_of(image) for image in [*images, grainy]]))
    assert len(set(found)) == len(images) and found[-1] == found[1]


def test_copies_and_groups_chain_across_a_large_set():
    looks, groups = torch.randint(-20, 20, (1500, 48), dtype=torch.int8), [None] * 1500
    looks[700], looks[1499] = looks[0], looks[1100]
    groups[700] = groups[1100] = "June"
    found = units(groups, looks)
    assert found[0] == found[700] == found[1100] == found[1499] and len(set(found)) == 1497


def test_a_look_is_the_same_in_every_release():
    """Saved models hold looks. If they changed, a model would be scored on its own training photos."""
    y, x = torch.meshgrid(torch.arange(32), torch.arange(32), indexing="ij")
    image = torch.stack([x * y % 256, 7 * x, (x * x + 5 * y) % 200]).byte()
    assert look_of(image)[::4].tolist() == [-5, -1, -3, 5, -2, 2, -2, 8, -2, 3, -1, 3]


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
