"""A run sees the pixels that a Predictor sees, and knows a model's training photos again."""

import hashlib
import shutil
import sys

import pytest
import torch
from helpers import experiment, masks_data
from PIL import Image

import scenecov
from scenecov import InputError, data
from scenecov.data.folds import ALWAYS_TRAINING
from scenecov.experiments import fingerprint, outputs, training_record
from scenecov.experiments.photo_set import PhotoSet
from scenecov.photos import reader

pytestmark = pytest.mark.filterwarnings("ignore:GPU available but not used")


@pytest.fixture
def root(scenes, tmp_path):
    return shutil.copytree(scenes, tmp_path / "data")


def opened(root, **options):
    return PhotoSet(data.folder(root / "images"), (80, 80), data.Views(), root / "cache", **options)


def test_a_small_and_a_12_megapixel_photo_get_the_predictors_pixels_and_cov(root, tmp_path, monkeypatch):
    paths = [root / "images/coasts/coasts_000.jpg", root / "images/coasts/coasts_001.jpg"]
    large = Image.open(paths[1])
    large.resize((4000, 3000) if large.width > large.height else (3000, 4000)).save(paths[1])
    (root / "test.txt").write_text("coasts_000\ncoasts_001\n")
    results = []
    monkeypatch.setattr(outputs, "print_summary", lambda rows, folder: results.extend(rows))
    experiment(tmp_path / "out", *masks_data(root), "data.test_list=test.txt")
    (result,) = results

    predictor, shown = scenecov.Predictor(tmp_path / "out", "cpu"), []
    predictor.model.features.register_forward_pre_hook(lambda module, inputs: shown.append(inputs[0]))
    for place, path in enumerate(paths):
        (batch,) = predictor.files([path])
        photo = int(result.scores["photo"][place])
        assert torch.equal(result.photos.pixels([photo], [0]), shown[-1])
        torch.testing.assert_close(result.scores["cov"][place].flatten(), batch.description.cov[0], atol=1e-4, rtol=0)


def test_only_photos_that_the_cache_lacks_are_decoded(root, monkeypatch):
    everyone = range(36), [0] * 36
    pixels, decoded, decode = opened(root).pixels(*everyone), [], reader.decode_photo
    monkeypatch.setattr(reader, "decode_photo", lambda *arguments: (decoded.append(1), decode(*arguments))[1])
    next(root.glob("cache/pixels/*/*")).write_bytes(b"damaged")
    assert torch.equal(opened(root).pixels(*everyone), pixels) and len(decoded) == 1


def test_a_photo_smaller_than_the_grid_is_skipped_even_when_cached(root):
    Image.effect_noise((16, 16), 50).save(root / "images/coasts/tiny.png")
    assert len(opened(root)) == 37
    photos = opened(root, grid=(20, 20))
    assert len(photos) == 36 and "tiny.png: 16×16 pixels is smaller than the 20×20 grid" in photos.notices[0]


@pytest.mark.parametrize("changed", ["scenecov.photos.decoding", "scenecov.ops.images"])
def test_the_cache_key_covers_the_code_that_makes_pixels(changed, root, monkeypatch):
    before, read = opened(root).pixels_key, fingerprint._read
    monkeypatch.setattr(fingerprint, "_read", lambda file, name: ("new", []) if name == changed else read(file, name))
    fingerprint.code_digest.cache_clear()
    after = opened(root).pixels_key
    fingerprint.code_digest.cache_clear()
    assert after != before


def test_training_photos_are_known_at_another_size_and_in_another_format(root, tmp_path):
    experiment(tmp_path / "first", *masks_data(root), "max_folds=1")
    assert scenecov.load(tmp_path / "first").trained_on.nbytes == 36 * 56
    for number, path in enumerate(sorted(root.glob("images/*/*"))):
        Image.open(path).reduce(1 + number % 4).save(path.with_suffix(".png" if number % 3 else ".webp"))
        path.unlink()
    with pytest.raises(InputError, match="trained on every photo"):
        experiment(tmp_path / "second", *masks_data(root), f"init={tmp_path / 'first'}")


def test_a_model_with_digests_alone_is_honoured_and_so_is_one_trained_from_it(root):
    photos = opened(root)
    files = [sample.path.read_bytes() for sample in photos.samples[:5]]
    digests = torch.tensor([int(hashlib.sha256(file).hexdigest()[:15], 16) for file in files])
    later = training_record.combined(photos.record[4:8], digests)
    assert len(later) == 8
    for trained_on, count in ((torch.empty(0), 0), (digests, 5), (later, 8)):
        kept_back = photos.split(2, 0, trained_on=trained_on) == ALWAYS_TRAINING
        assert kept_back.nonzero()[:, 0].tolist() == list(range(count))


@pytest.mark.skipif(sys.platform != "linux", reason="processes are not forked here")
@pytest.mark.filterwarnings("ignore:.*use of fork")
def test_processes_open_photos_and_make_views_as_threads_do(scenes, tmp_path, device):
    torch.ones(1, device=device).sum().item()  # a GPU is in use before they are forked
    root = shutil.copytree(scenes, tmp_path / "scenes")
    sorted(root.glob("images/*/*"))[20].write_text("no photo")
    one, other = (
        PhotoSet(data.masks(root), (40, 40), data.Views(4), tmp_path / str(count), processes=count) for count in (1, 2)
    )
    other.make_views(2)
    assert len(list(tmp_path.glob("2/pixels/*/*"))) == 3 * 35
    assert (one.data_digest, one.notices) == (other.data_digest, other.notices) and "Skipped" in one.notices[0]
    assert torch.equal(one.record, other.record) and torch.equal(one.labels(3).shares, other.labels(3).shares)
    assert torch.equal(one.pixels(range(35), [3] * 35), other.pixels(range(35), [3] * 35))

    first, second = sorted(root.glob("masks/*/*"))[15:17]  # the last of one job, and the first of the next
    for mask in (first, second):
        mask.write_text("no mask")
    with pytest.raises(InputError, match=first.name):
        PhotoSet(data.masks(root), (40, 40), data.Views(), tmp_path / "2", processes=2)
