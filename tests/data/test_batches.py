import pytest
import torch

from scenecov import ops, read_image
from scenecov.data import map_batches, read_batches
from scenecov.data.photos import PhotoError
from scenecov.ops.images import resize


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
