"""``scenecov describe``, with a region of interest and a saved file."""

import json

import numpy as np
import pytest
import torch
from helpers import blots, fill, tiny_model
from PIL import Image, ImageFilter
from typer.testing import CliRunner

import scenecov
from scenecov import InputError, describing
from scenecov.cli import app
from scenecov.data.interest import RegionOfInterest

INSIDE = np.zeros((64, 96), bool)
INSIDE[6:30, 10:50] = True


def grey(inside=255, kind=np.uint8):
    return Image.fromarray((INSIDE * inside).astype(kind))


def colored(outside, inside):
    return Image.fromarray(np.where(INSIDE[..., None], inside, outside).astype(np.uint8))


def paletted(colors, inside=1):
    image = grey(inside).convert("P")
    image.putpalette(colors)
    return image


def turned(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return exif


def describe(*arguments, model):
    return CliRunner().invoke(app, ["describe", *map(str, arguments), "--model", str(model), "--device", "cpu"])


MASKS = {
    "ones.png": grey(1),
    "white.png": grey(),
    "bits.png": Image.fromarray(INSIDE),
    "deep.png": grey(65535, np.uint16),
    "deep ones.png": grey(1, np.uint16),
    "floats.tif": grey(1, np.float32),
    "labels.png": Image.fromarray((INSIDE * np.where(np.arange(96) < 30, 1, 255)).astype(np.uint8)),
    "dark red.png": paletted([0, 0, 0, 128, 0, 0]),
    "white first.png": paletted([255, 255, 255, 0, 0, 0]).point(lambda index: 1 - index),
    "no black.png": paletted([68, 1, 84, 253, 231, 37]),
    "blue.png": colored([0, 0, 0], [0, 0, 255]),
    "opaque.png": colored([0, 0, 0, 255], [255, 255, 255, 255]),
    "black paint.png": colored([255, 255, 255, 0], [0, 0, 0, 255]),
    "faint paint.png": colored([0, 0, 0, 0], [255, 0, 0, 90]),
    "cut out.png": Image.merge("RGBA", [*blots(0).split(), grey()]),
    "soft.png": grey().filter(ImageFilter.GaussianBlur(1.5)),
    "soft dark green.png": colored([0, 0, 0], [0, 100, 0]).filter(ImageFilter.GaussianBlur(1.5)),
    "many labels.png": Image.fromarray((INSIDE * np.arange(96)).astype(np.uint8)).convert("RGB"),
    "lossy.jpg": grey(),
    "small.png": grey().resize((48, 32), Image.Resampling.NEAREST),
    "large.png": grey().resize((2880, 1920), Image.Resampling.NEAREST),
}


@pytest.mark.parametrize("name", MASKS)
def test_a_mask_is_read_however_it_was_saved(name, tmp_path):
    MASKS[name].save(tmp_path / name)
    weights = RegionOfInterest(tmp_path / name).weights(fill(tmp_path, [0])[0], (64, 96), (64, 96))
    assert (weights - torch.from_numpy(INSIDE).float()).abs().sum() < 15


def test_a_mask_lies_on_a_turned_photo_whichever_way_it_was_drawn(tmp_path):
    blots(0).rotate(90, expand=True).save(tmp_path / "photo.jpg", exif=turned(6))
    grey().save(tmp_path / "upright.png")
    grey().rotate(90, expand=True).save(tmp_path / "stored.png")
    grey().rotate(90, expand=True).save(tmp_path / "tagged.png", exif=turned(6))
    for name in ("upright.png", "stored.png", "tagged.png"):
        weights = RegionOfInterest(tmp_path / name).weights(tmp_path / "photo.jpg", (64, 96), (64, 96))
        assert np.array_equal(weights, INSIDE)

    blots(0).save(tmp_path / "photo.jpg", exif=turned(3))  # no shape can tell
    told = []
    weights = RegionOfInterest(tmp_path / "upright.png", told.append).weights(tmp_path / "photo.jpg", *[(64, 96)] * 2)
    assert np.array_equal(weights, INSIDE) and "as a viewer shows it" in told[0]


@pytest.mark.parametrize(
    ("mask", "message"),
    [
        (grey(0), "is empty"),
        (Image.new("RGBA", (9, 9), (255, 255, 255, 0)), "is empty"),
        (colored([255, 255, 255], [200, 0, 0]), "in doubt"),
        (colored([255, 255, 255], [255, 0, 0]), "in doubt"),
        (Image.linear_gradient("L"), "looks like a photo"),
        (None, "cannot be read"),
    ],
)
def test_a_mask_that_shows_no_region_is_refused(mask, message, tmp_path):
    if mask:
        mask.save(tmp_path / "mask.png")
    with pytest.raises(InputError, match=message):
        RegionOfInterest(tmp_path / "mask.png")


def test_one_mask_serves_a_folder_of_repeat_photos(scenes, tmp_path):
    for number, scene in enumerate(["coasts/coasts_000.jpg", "plains/plains_000.jpg"]):
        Image.open(scenes / "images" / scene).resize((96, 64)).save(tmp_path / f"{number}.png")
    blots(0, (64, 64)).save(tmp_path / "square.png")
    grey().save(tmp_path / "mask.png")
    result = describe(tmp_path, "--within", tmp_path / "mask.png", "--json", "--overlay", tmp_path / "o", model="fast")
    assert result.exit_code == 1 and "square.png: it is 64×64, which is another shape than the 96×64" in result.stderr
    lines, model = [json.loads(line) for line in result.stdout.splitlines()], scenecov.load("fast")
    assert len(lines) == len(list((tmp_path / "o").iterdir())) == 2
    for line in lines:
        expected = model.segment(scenecov.read_image(line["path"])[None])[0][:, INSIDE].mean(1)
        assert list(line["concepts"].values()) == pytest.approx(expected.tolist(), abs=1e-3)


def test_the_features_run_once_for_a_photo_that_is_segmented_too(tmp_path):
    paths, predictor, seen = fill(tmp_path, range(3)), scenecov.Predictor(tiny_model(), "cpu", batch_size=2), []
    (tmp_path / "bad.jpg").write_text("not a photo")
    grey().save(tmp_path / "mask.png")
    expected = [predictor.model.segment([scenecov.read_image(path)])[0][:, INSIDE].mean(1) for path in paths]
    assert predictor.model.grid == (10, 10)  # which asks the features once
    predictor.model.features.register_forward_hook(lambda *call: seen.append(len(call[2])))
    region = RegionOfInterest(tmp_path / "mask.png")
    found = describing.describe_files(predictor, [tmp_path / "bad.jpg", *paths], tmp_path / "drawn", region)
    shares = [list(report.concepts.values()) for report in found if isinstance(report, describing.PhotoReport)]
    assert sum(seen) == 3
    np.testing.assert_allclose(shares, torch.stack(expected), atol=1e-5)


def test_save_writes_the_arrays_of_the_photos_that_were_read(tiny, tmp_path):
    paths, file = fill(tmp_path / "été", range(3)), tmp_path / "arrays.npz"
    (tmp_path / "été/1b.jpg").write_text("not a photo")
    assert describe(tmp_path / "été", "--save", file, model=tiny).exit_code == 1
    saved = np.load(file, allow_pickle=False)
    assert set(saved) == {"paths", "concept_map", "cov", "embedding"}
    assert sorted(saved["paths"]) == list(map(str, paths))
    expected = scenecov.Predictor(tiny, "cpu")([scenecov.read_image(path) for path in saved["paths"]])
    for name in ("concept_map", "cov", "embedding"):
        np.testing.assert_allclose(saved[name], getattr(expected, name), atol=1e-5)


def test_save_destroys_nothing(tiny, tmp_path, monkeypatch):
    (photo,), file = fill(tmp_path, [0]), tmp_path / "arrays.npz"
    file.write_text("mine")
    for target, message in ((file, "--force"), (photo, "must end in .npz"), (tmp_path / "no/a.npz", "no folder")):
        result = describe(photo, "--save", target, model="no such model")
        assert result.exit_code == 1 and message in result.stderr
    assert "not written" in describe(tmp_path / "gone.jpg", "--save", file, "--force", model=tiny).stderr

    def full_disk(stream, **arrays):
        stream.write(b"half")
        raise OSError("No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(describing.np, "savez", full_disk)
        assert "No space" in describe(photo, "--save", file, "--force", model=tiny).stderr
    assert file.read_text() == "mine" and len(list(tmp_path.iterdir())) == 2
    assert describe(photo, "--save", file, "--force", model=tiny).exit_code == 0 and len(np.load(file)["cov"]) == 1
