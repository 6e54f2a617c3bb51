"""CUDA graphs. Without a GPU, a stand-in for the capture runs the step again into the same outputs."""

import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from textwrap import dedent

import pytest
import torch
from helpers import noise, python, tiny_model

from scenecov import InputError, Predictor, predictor
from scenecov.ops import devices, replaying, rules
from scenecov.timing.backbone_cases import unfetched

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA GPU")


@pytest.fixture
def replays(monkeypatch, device):
    """The size of each graph that has been replayed."""
    sizes, capture = [], replaying.capture

    def stand_in(step, pixels):
        outputs = step(pixels)

        def replay():
            time.sleep(0.001)  # lets another thread in, if nothing keeps it out
            for kept, new in zip(outputs, step(pixels), strict=True):
                if kept is not None:
                    kept.copy_(new)

        return replaying.Graph(pixels, replay, outputs)

    def noting(graph):
        return graph._replace(replay=lambda: (sizes.append(len(graph.pixels)), graph.replay()))

    def counted(step, batches):
        graphs = capture(step, batches) if device.type == "cuda" else [stand_in(step, pixels) for pixels in batches]
        return list(map(noting, graphs))

    monkeypatch.setattr(replaying, "capture", counted)
    monkeypatch.setattr(predictor, "_can_replay", lambda model, device: True)
    return sizes


def pair(device, batch_size):
    model = tiny_model()
    return [Predictor(model, device, batch_size=batch_size, graphs=graphs) for graphs in (True, False)]


def test_each_batch_takes_the_smallest_graph_and_keeps_its_results(replays, device):
    graphed, eager = pair(device, 100)
    mixed = [noise(3, 30, 70), noise(1, 90, 40) / 255, noise(3, 64, 64)]
    batches = [noise(count, 3, 40, 40) for count in (4, 3, 1, 1, 0, 65, 105)] + [mixed]
    found = [graphed(images) for images in batches]
    assert replays == [4, 4, 1, 1, 100, 100, 8, 4]
    torch.testing.assert_close(found, [eager(images) for images in batches], atol=2e-3, rtol=0)
    with pytest.raises(InputError, match="batch axis"):
        graphed(noise(3, 40, 40))


def test_threads_get_their_own_results(replays, device):
    graphed, eager = pair(device, 3)
    batches = [torch.full((3, 3, 40, 40), level, dtype=torch.uint8) for level in range(0, 256, 16)]

    def on_a_stream_of_its_own(images):
        with torch.cuda.stream(torch.cuda.Stream() if device.type == "cuda" else None):
            return graphed(images).cov.cpu()

    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(on_a_stream_of_its_own, batches))
    assert replays == [3] * len(batches)
    torch.testing.assert_close(found, [eager(images).cov.cpu() for images in batches], atol=2e-3, rtol=0)


def test_they_are_used_only_when_asked_for(replays, device):
    Predictor(tiny_model(), device)(noise(1, 3, 40, 40))
    assert replays == []


def test_a_model_that_cannot_be_captured_runs_without(monkeypatch, capsys):
    def refuse(step, pixels):
        raise RuntimeError("operation not permitted when stream is capturing\nMore.")

    monkeypatch.setattr(replaying, "capture", refuse)
    devices.notice.cache_clear()
    Predictor(tiny_model(), "cpu", graphs=True)
    assert not capsys.readouterr().err  # a CPU does not try
    monkeypatch.setattr(predictor, "_can_replay", lambda model, device: True)
    assert len(Predictor(tiny_model(), "cpu", graphs=True)(noise(2, 3, 40, 40)).cov) == 2
    assert "without CUDA graphs: operation not permitted" in capsys.readouterr().err


@needs_cuda
@pytest.mark.parametrize("precision", ["float32", "bfloat16", "float16"])
@pytest.mark.parametrize("name", ["fast", "accurate"])
def test_the_shipped_models_are_captured(name, precision, photos):
    model = unfetched(name)
    graphed, expected = (
        Predictor(model, "cuda", precision, 16, graphs=True),
        Predictor(model, "cpu", "float32")(photos).cov,
    )
    assert graphed._replayer is not None
    for some in (slice(None), slice(3, 4), slice(5, 8)):
        torch.testing.assert_close(graphed(photos[some]).cov.cpu(), expected[some], atol=0.02, rtol=0)


@needs_cuda
def test_a_graph_outlasts_the_caches_of_its_tables(photos):
    from scenecov.ops.kernels import resize_cuda

    graphed = Predictor("fast", "cuda", batch_size=16, graphs=True)
    before = graphed(photos).cov
    for cache in (resize_cuda._filter, rules.hue_table, rules.tone_table, rules.edge_table):
        cache.cache_clear()
    torch.cuda.empty_cache()  # a table that nothing holds is no longer mapped
    assert torch.equal(graphed(photos).cov, before)


@needs_cuda
def test_the_gpu_still_works_after_a_capture_that_failed():
    script = """
        import torch, helpers, scenecov
        model, images = helpers.tiny_model(), helpers.noise(2, 3, 40, 40)
        expected = scenecov.Predictor(model, "cuda", graphs=False)(images).cov
        model.features.register_forward_hook(lambda *call: call[2] * (call[2].sum().item() > -1e9))
        waiting = scenecov.Predictor(model, "cuda", batch_size=2, graphs=True)
        assert torch.equal(waiting(images).cov, expected)
        assert 0.4 < torch.rand(999, device="cuda").mean() < 0.6
    """
    result = python("-c", dedent(script), cwd=Path(__file__).parents[1])
    assert result.returncode == 0 and "without CUDA graphs" in result.stderr, result.stderr
