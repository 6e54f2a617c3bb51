"""That the peers do the work that they are timed for."""

from functools import partial

import numpy as np
import pytest
import torch
from PIL import Image
from torch.utils.data import DataLoader

import scenecov
from scenecov.library.search.codes import best_by_codes
from scenecov.photos.batches import read_batches
from scenecov.timing import backbone_peers, loaders, peers
from scenecov.timing.measure import close


def without_workers(files, group, *, collate_fn, **_):
    return DataLoader(files, group, collate_fn=collate_fn)


@pytest.mark.parametrize("name", loaders.LOADERS)
def test_each_loader_gives_our_readers_pixels_on_every_pass(name, scenes, tmp_path, device, monkeypatch):
    files, device = [tmp_path / f"{number}.jpg" for number in range(5)], torch.empty(0, device=device).device
    sizes = [(256, 256), (256, 256), (400, 300), (640, 700), (300, 400)]
    for file, size, scene in zip(files, sizes, sorted((scenes / "images").rglob("*.*"))[::3], strict=False):
        Image.open(scene).resize(size).save(file, quality=95)
    monkeypatch.setattr(loaders, "_group", lambda *_: 2)
    monkeypatch.setattr(loaders, "batch_size", lambda _: 4)
    if device.type == "cpu":  # each worker takes seconds to start
        monkeypatch.setattr(loaders, "DataLoader", without_workers)
    try:
        batches = loaders.LOADERS[name](files, device)
    except ImportError as error:
        pytest.skip(str(error))
    expected = torch.cat(list(read_batches(files, loaders.SIZE)))
    for _ in range(2):
        found = torch.cat(list(batches()))
        assert (found.shape, found.dtype, found.device) == (expected.shape, torch.uint8, device)
        assert all(agrees for agrees, _ in map(partial(close, tolerance=0.03), expected, found))


def test_a_folded_mobilenet_gives_the_features_of_timms():
    torch.manual_seed(0)
    encoder = backbone_peers.mobilenet_under(scenecov.load("fast")).features
    for norm in (layer for layer in encoder.modules() if isinstance(layer, torch.nn.BatchNorm2d)):
        norm.running_mean.normal_(0, 0.1), norm.running_var.uniform_(0.5, 1.5)
    images = torch.randint(256, (2, 3, 200, 180), dtype=torch.uint8)
    folded = backbone_peers.FoldedMobileNet(encoder)
    assert not any(isinstance(layer, torch.nn.BatchNorm2d) for layer in folded.network.blocks.modules())
    assert close(encoder(images), folded(images), 1e-4)[0] and not close(encoder(images), folded(images // 2), 1e-4)[0]


def test_a_gpus_peers_run_in_half_precision():
    found = [str(way) for way in backbone_peers.ways(torch.device("cuda"), compiling=True)]
    assert found == ["float16", "float16, graphed", "float16, compiled, graphed"]


@pytest.mark.parametrize(("width", "scale"), [(1, 1.0), (71, 1e-6), (1538, 1e4), (8, 0.0)])
def test_our_8_bit_products_are_numpys(width, scale):
    random = np.random.default_rng(0)
    codes, weights = random.integers(-127, 128, (width, 300), np.int8), scale * random.random(width, np.float32)
    codes[:, 0] = 127  # the largest sum
    exact = weights.astype(np.float64) @ codes
    _, products = best_by_codes(codes, weights, np.zeros(300, np.float32), 1, np.ones(300, bool), 300)
    assert np.abs(products - exact).max() <= 1e-4 * exact[0]


@pytest.mark.parametrize(("sign", "most", "share"), [(1, 50, 1.0), (-1, 1, 0.5), (1, 10**9, 0.01), (1, 5, 0.0)])
def test_the_best_by_codes_are_those_of_a_stable_sort(sign, most, share):
    random = np.random.default_rng(0)
    codes, costs = random.integers(-3, 4, (5, 20_000), np.int8), random.integers(9, size=20_000).astype(np.float32)
    weights, allowed = np.array([2**15 - 1, 2, -1, 5, 0], np.float32), random.random(20_000) < share  # exact, and tied
    exact, candidates = sign * (weights @ codes - costs), np.flatnonzero(allowed)
    places, scores = best_by_codes(codes, weights, costs, sign, allowed, most)
    found = places[np.argsort(-scores, kind="stable")[:most]]
    assert np.array_equal(found, candidates[np.argsort(-exact[candidates], kind="stable")[:most]])


def test_faisss_8_bit_index_finds_the_exact_neighbours():
    pytest.importorskip("faiss")
    base = np.random.default_rng(0).standard_normal((2000, 71), np.float32)
    exact = torch.cdist(torch.from_numpy(base[:8]), torch.from_numpy(base)).topk(20, largest=False).indices
    assert np.array_equal(peers.faiss_8_bit_search(base, 20)(base[:8]), exact)
