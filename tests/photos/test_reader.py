import io
import threading

import numpy as np
import pytest
import torch
from PIL import Image

from scenecov import ops, read_image
from scenecov.data import map_batches, read_batches
from scenecov.ops.images import resize
from scenecov.photos import gpu_jpeg, reader
from scenecov.photos.files import PhotoError


def test_batches_keep_the_files_order_and_the_thread_count(scenes, device):
    paths, threads = sorted(scenes.glob("images/*/*")), torch.get_num_threads()
    expected = torch.cat([resize(read_image(path, (120, 100))[None], (120, 100)) for path in paths])
    batches = list(read_batches(paths, (120, 100), device, batch=10))
    assert [len(batch) for batch in batches] == [10, 10, 10, 6]
    assert (torch.cat(batches).cpu().float() - expected).abs().mean() <= (device.type != "cpu")
    assert torch.equal(torch.cat(list(map_batches(ops.hsi_histogram, paths, (120, 100)))), ops.hsi_histogram(expected))
    assert torch.get_num_threads() == threads
    with pytest.raises(PhotoError, match="labelmap"):
        list(map_batches(len, [*paths, scenes / "labelmap.txt"], (120, 100), device))


def test_large_files_are_decoded_in_groups_among_other_formats(scenes, tmp_path, monkeypatch, device):
    pytest.importorskip("torchcodec.decoders")
    paths = sorted(scenes.glob("images/*/*"))
    Image.open(paths[0]).save(tmp_path / "a.png")
    paths.insert(5, tmp_path / "a.png")
    expected = next(read_batches(paths, (64, 64), batch=99))
    monkeypatch.setattr(gpu_jpeg, "decodes_on", lambda device: True)
    monkeypatch.setattr(gpu_jpeg, "GROUP_BYTES", 30_000)
    batches = list(read_batches(iter(paths), (64, 64), device, batch=10))
    assert [len(batch) for batch in batches] == [10, 10, 10, 7]
    assert (torch.cat(batches).cpu().float() - expected).abs().mean((1, 2, 3)).max() < 2


def test_the_thumbnails_of_a_decoded_group_are_made_side_by_side(scenes, monkeypatch, device):
    """A GPU's groups are finished on a worker thread, to which torch gives one core."""
    pytest.importorskip("torchcodec.decoders")
    paths = [*sorted(scenes.glob("images/*/*"))[::9], scenes / "labelmap.txt"]
    expected = reader.Reader((64, 64), thumbnails=True).read(paths).photos
    monkeypatch.setattr(gpu_jpeg, "decodes_on", lambda device: True)
    with monkeypatch.context() as patch:
        patch.setattr(reader, "core_count", lambda: 2)
        on_two_cores = reader.Reader((64, 64), device, thumbnails=True)
    both, as_jpeg = threading.Barrier(2, timeout=30), reader.as_jpeg
    monkeypatch.setattr(reader, "as_jpeg", lambda pixels: (both.wait(), as_jpeg(pixels))[1])
    (batch,) = reader.in_threads(on_two_cores.read, [paths])
    assert batch.photos[-1].problem and not batch.photos[-1].thumbnail
    for pair in zip(batch.photos[:-1], expected, strict=False):
        found, wanted = (np.asarray(Image.open(io.BytesIO(photo.thumbnail)), float) for photo in pair)
        assert np.abs(found - wanted).mean() < 2
