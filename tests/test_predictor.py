import json

import numpy as np
import pytest
import torch
from helpers import fill, noise, python, tiny_model
from PIL import Image

import scenecov
from scenecov import InputError, Predictor


def test_it_gives_what_the_model_gives(photos, device):
    model = scenecov.load("fast")
    with torch.no_grad():
        expected = model.describe(photos)
    predictor = Predictor("fast", device, "float32", batch_size=5)
    for images in (photos, list(photos), photos / 255):
        with torch.autocast(device.type, torch.bfloat16):  # the caller's precision is not the predictor's
            found = predictor(images)
        torch.testing.assert_close(
            found, expected, atol=1e-4 if device.type == "cpu" else 0.02, rtol=0, check_device=False
        )
    assert predictor([]).cov.shape == predictor(photos[:0]).cov.shape == (0, 39)
    rough = Predictor(model, device, "bfloat16")(photos)
    assert rough.cov.dtype == torch.float32 and 0 < (rough.cov.cpu() - expected.cov).abs().max() < 0.02


def test_it_leaves_a_model_alone_and_does_not_go_stale_with_it():
    model, images = tiny_model().train(), noise(2, 3, 40, 40)
    predictor = Predictor(model, "cpu")
    before = predictor(images).cov
    assert model.training and model.classifier.head.weight.requires_grad
    torch.nn.init.normal_(model.classifier.head.weight)
    assert torch.equal(predictor(images).cov, before) and not before.requires_grad


def test_mistakes_are_named():
    with pytest.raises(InputError, match="Did you mean bfloat16"):
        Predictor("fast", precision="bfloat")
    for wrong, message in ((noise(3, 40, 40), "batch axis"), ("a.jpg", "not a str"), (["a.jpg"], "read_image")):
        with pytest.raises(InputError, match=message):
            Predictor(tiny_model(), "cpu")(wrong)


def test_files_come_in_order_and_bad_ones_are_named(tmp_path, device):
    paths = fill(tmp_path, range(11))
    paths[3].write_text("no")
    paths[4].unlink()
    Image.new("RGB", (15, 90)).save(paths[5])
    predictor = Predictor(tiny_model((20, 20)), device, batch_size=3)
    batches, good = list(predictor.files(map(str, paths))), paths[:3] + paths[6:]
    assert [path for batch in batches for path in batch.paths] == good
    skipped = dict(pair for batch in batches for pair in batch.skipped)
    assert list(skipped) == paths[3:6] and "smaller than the 20×20 grid" in skipped[paths[5]]
    alone = torch.cat([next(predictor.files(path)).description.cov for path in good])
    torch.testing.assert_close(torch.cat([batch.description.cov for batch in batches]), alone, atol=1e-4, rtol=0)
    assert list(predictor.files([])) == []


@pytest.mark.parametrize(
    "exhaust",
    [
        lambda: torch.empty(2**60, dtype=torch.uint8),
        lambda: np.empty(2**60, np.uint8),
        lambda: (_ for _ in ()).throw(torch.OutOfMemoryError("CUDA")),
    ],
    ids=["torch", "numpy", "cuda"],
)
def test_running_out_of_memory_splits_the_batch_for_good(exhaust):
    predictor, images, sizes, room = Predictor(tiny_model(), "cpu"), noise(20, 3, 40, 40), [], [6]
    expected = predictor(images)

    def take_memory(module, arguments):
        sizes.append(len(arguments[0]))
        if sizes[-1] > room[0]:
            exhaust()

    predictor.model.features.register_forward_pre_hook(take_memory)
    for _ in range(2):
        torch.testing.assert_close(predictor(images), expected)
    assert sizes == [20, 10] + [5] * 8
    room[0] = 0
    with pytest.raises(MemoryError, match="even one photo"):
        predictor(images)


def test_other_failures_are_not_taken_for_a_lack_of_memory():
    with pytest.raises(RuntimeError, match="shape"):
        Predictor(tiny_model(), "cpu").run(lambda images: [images.view(7)], noise(2, 3, 40, 40))


def test_every_way_in_gives_one_photo_the_same_numbers(scenes, fresh, tmp_path):
    album = tmp_path / "album"
    album.mkdir()
    scene = Image.open(scenes / "images/mountains/mountains_000.jpg")
    scene.save(album / "small.jpg")
    grain = np.random.default_rng(0).integers(12, size=(3000, 4000, 1), dtype=np.uint8)
    Image.fromarray(np.array(scene.resize((4000, 3000))).clip(0, 243) + grain).save(album / "large.jpg", quality=90)
    paths = sorted(album.iterdir())
    expected = [batch.description for batch in Predictor("fast", "cpu", "float32", 1).files(paths)]

    def assert_indexed_alike():
        for path, wanted in zip(paths, expected, strict=True):
            np.testing.assert_allclose(fresh.concept_map(path)[1].flatten(), wanted.cov[0], atol=1e-4)
            np.testing.assert_allclose(fresh.embedding(path.read_bytes()), wanted.embedding[0], atol=1e-4)

    fresh.index(album, "fast")
    assert_indexed_alike()
    assert fresh.photo(album / "large.jpg").size == (3000, 4000)
    tiny_model().save(tmp_path / "other")
    for model in (tmp_path / "other", "fast"):
        fresh.index(model=model)
    assert_indexed_alike()
    script = "import sys; from scenecov.cli import app; app(sys.argv[1:], standalone_mode=False)"
    script += "; assert 'scenecov.library' not in sys.modules"
    result = python("-c", script, "describe", album, "--model", "fast", "--device", "cpu", "--json")
    assert result.returncode == 0, result.stderr
    for line, wanted in zip(result.stdout.splitlines(), expected, strict=True):
        shares = list(json.loads(line)["concepts"].values())
        np.testing.assert_allclose(shares, wanted.concept_map[0].mean((1, 2)), atol=1e-4)


@torch.no_grad()
def test_folding_its_batch_norms_once_changes_neither_results_nor_what_is_saved(photos, tmp_path):
    model = scenecov.load("fast")
    predictor = Predictor(model, "cpu")
    torch.testing.assert_close(predictor(photos).cov, model(photos), atol=1e-5, rtol=0)
    predictor.model.save(tmp_path)
    torch.testing.assert_close(scenecov.load(tmp_path).state_dict(), model.state_dict(), atol=0, rtol=0)


def test_another_kind_of_module_is_refused():
    with pytest.raises(InputError, match="not a Linear"):
        Predictor(torch.nn.Linear(1, 1))
