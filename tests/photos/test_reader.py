import pytest
import torch
from PIL import Image

from scenecov import ops, read_image
from scenecov.data import map_batches, read_batches
from scenecov.ops.images import resize
from scenecov.photos import gpu_jpeg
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
