import numpy as np
import pytest
import torch
import torch.nn.functional as F
from helpers import noise, tiny_model
from scipy.ndimage import uniform_filter
from torch import nn

import scenecov
from scenecov import InputError
from scenecov.concepts import Lesson, edges
from scenecov.data.drawing import LOOKS, draw_scene
from scenecov.data.labels import mask_shares
from scenecov.ops.images import resize


def guided_filter(shares, photo, radius):
    """He and Sun's algorithm 2, with a colour guide, in NumPy."""

    def mean(values):
        window = [2 * radius + 1] * 2 + [1] * (values.ndim - 2)
        total, count = (uniform_filter(part, window, mode="constant") for part in (values, np.ones_like(values)))
        return total / count

    def enlarged(values):
        return F.interpolate(torch.from_numpy(values).movedim(2, 0)[None], photo.shape[1:], mode="bilinear")[0]

    guide = resize(photo[None], shares.shape[1:])[0].movedim(0, 2).double().numpy() / 255
    spread = mean(guide[..., None] * guide[..., None, :]) - mean(guide)[..., None] * mean(guide)[..., None, :]
    results = []
    for share in shares.double().numpy()[..., None]:
        together = mean(guide * share) - mean(guide) * mean(share)
        slopes = np.linalg.solve(spread + 1e-3 * np.eye(3), together[..., None])[..., 0]
        offsets = mean(share) - (slopes * mean(guide)).sum(2, keepdims=True)
        results.append((enlarged(mean(slopes)) * photo / 255).sum(0) + enlarged(mean(offsets))[0])
    return F.normalize(torch.stack(results).clamp(min=0), 1, 0).float()


@pytest.mark.parametrize("size", [(131, 77), (9, 300), (24, 32)])
@pytest.mark.parametrize("strip", [1, 2**13, 2**24])
def test_follow_edges_is_the_fast_guided_filter(size, strip, photos, device, monkeypatch):
    monkeypatch.setattr(edges, "_strip", lambda shares: strip)
    shares, images = torch.randn(3, 4, 24, 32).softmax(1), resize(photos[:3], size)
    expected = torch.stack([guided_filter(*pair, radius=2) for pair in zip(shares, images, strict=True)])
    found = edges.follow_edges(shares.to(device), images.to(device), radius=2)
    torch.testing.assert_close(found.cpu(), expected, atol=2e-4, rtol=0)


def test_a_large_result_holds_no_memory_for_a_gradient_yet_gives_the_same_one(monkeypatch):
    shares, images = torch.randn(2, 4, 6, 6).softmax(1).requires_grad_(), noise(2, 3, 50, 70)
    (expected,) = torch.autograd.grad(edges.follow_edges(shares, images)[:, 0].square().sum(), shares)
    monkeypatch.setattr(edges, "_MOST_RECORDED", 1000)
    held = []
    with torch.autograd.graph.saved_tensors_hooks(lambda saved: held.append(saved) or saved, lambda saved: saved):
        found = edges.follow_edges(shares, images)
    assert sum(saved.nbytes for saved in held) <= shares.nbytes + images.nbytes
    torch.testing.assert_close(torch.autograd.grad(found[:, 0].square().sum(), shares)[0], expected)


@pytest.mark.parametrize("grid", [(10, 10), (1, 1), (3, 40)])
def test_shares_have_the_inputs_shape_and_sum_to_one(grid):
    model, images = tiny_model(grid), noise(2, 3, 45, 70)
    found = model.segment(images)
    assert found.shape == (2, 2, 45, 70) and found.min() >= 0
    torch.testing.assert_close(found.sum(1), torch.ones(2, 45, 70))
    torch.testing.assert_close(model.segment(images / 255), found)
    torch.testing.assert_close(model.segment(images[:, :1]), model.segment(images[:, :1].repeat(1, 3, 1, 1)))
    assert model.segment(images[:0]).shape == (0, 2, 45, 70)
    assert model.segment(torch.zeros_like(images)).isfinite().all()

    first, other = model.segment([images[0], noise(1, 90, 33)])
    torch.testing.assert_close(first, found[0], atol=1e-4, rtol=0)
    assert other.shape == (2, 90, 33) and model.segment([]) == []


def test_a_lesson_hands_pixels_to_its_concept(photos):
    base = tiny_model()
    lesson = Lesson(2 + 12, base_concepts=2, num_concepts=3, taught=[2])
    nn.init.constant_(lesson.gate.bias, 0)  # half of every region
    taught = scenecov.SceneModel(base.features, base.classifier, concepts="abc", size=base.size, lesson=lesson)
    expected = F.pad(base.segment(photos[:2]) / 2, (0, 0, 0, 0, 0, 1), value=0.5)
    torch.testing.assert_close(taught.segment(photos[:2]), expected, atol=1e-3, rtol=0)


def test_the_edges_of_drawn_scenes_beat_blocks():
    blocks = followed = 0
    for seed, category in enumerate(["coasts", "mountains", "plains"]):
        pixels, mask = (torch.from_numpy(part) for part in draw_scene(np.random.default_rng(seed), category))
        photo, truth = pixels.movedim(2, 0)[None], mask[None].long()
        regions = mask_shares(truth + 1, len(LOOKS))
        blocks += (F.interpolate(regions, mask.shape, mode="nearest-exact").argmax(1) != truth).sum()
        followed += (edges.follow_edges(edges.draft_of(regions, photo), photo).argmax(1) != truth).sum()
    assert followed < 0.7 * blocks


class Decoder(nn.Module):
    calls = 0

    def forward(self, pixels, features, concept_map):
        self.calls += 1
        return torch.tensor([0.0, 20.0]).view(1, 2, 1, 1).expand(len(pixels), 2, 16, 16)


def test_a_decoder_runs_only_for_segment(photos):
    model = tiny_model()
    model.decoder = Decoder()
    model.describe(photos)
    model(photos)
    assert model.decoder.calls == 0
    assert model.segment(photos)[:, 1].min() > 0.99 and model.decoder.calls == 1


def test_a_model_without_concepts_cannot_segment(photos):
    with pytest.raises(InputError, match="no concepts"):
        scenecov.SceneModel(scenecov.features.MeanColor()).segment(photos)
