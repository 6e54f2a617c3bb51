import pytest
import torch

from scenecov import InputError, ops
from scenecov.ops.grid import region_of_pixels
from scenecov.ops.words import quantize_body


@pytest.mark.parametrize("words", [1, 200, 1600])
def test_quantize_picks_the_nearest_word(words, photos, device):
    descriptors = ops.dense_sift(photos)[0]
    vocabulary = descriptors.flatten(0, 1)[torch.randperm(1980)[:words]] + 0.01 * torch.randn(words, 128)
    distances = torch.cdist(descriptors.double(), vocabulary.double()[None])
    with torch.autocast(device.type, torch.bfloat16):
        found = ops.quantize(descriptors.to(device), vocabulary.to(device)).cpu()
    for nearest in (found, quantize_body(descriptors.flatten(0, 1), vocabulary).view(12, -1)):
        torch.testing.assert_close(
            distances.gather(2, nearest[..., None])[..., 0], distances.amin(2), atol=1e-6, rtol=0
        )


@pytest.mark.parametrize("threads", [1, 3])
def test_quantize_shares_its_tiles_between_threads(threads, monkeypatch):
    vocabulary, nearest = torch.eye(128)[:100].requires_grad_(), torch.randint(100, (7001,))
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    assert torch.equal(torch.ops.scenecov.quantize(0.9 * vocabulary[nearest], vocabulary), nearest)


def test_quantize_shapes_and_registration(device):
    vocabulary = torch.rand(5, 8, device=device)
    assert ops.quantize(vocabulary.new_zeros(0, 4, 8), vocabulary).shape == (0, 4)
    torch.library.opcheck(torch.ops.scenecov.quantize, (torch.rand(9, 8, device=device), vocabulary))
    with pytest.raises(InputError, match="vocabulary"):
        ops.quantize(vocabulary.T, vocabulary)


@pytest.mark.parametrize("kind", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
def test_a_point_that_is_nowhere_is_not_counted(kind, device):
    places = [torch.nan, torch.inf, -torch.inf, 1e30, -0.5, 20.0] * 9
    centres = torch.tensor([[3, 3], *([x, 3] for x in places), *([3, y] for y in places)], device=device).to(kind)
    words = torch.zeros(2, len(centres), dtype=torch.int32, device=device)
    assert ops.word_histogram(words, centres, 1, (20, 20), (1, 2)).flatten().tolist() == [1, 0, 1, 0]
    torch.library.opcheck(torch.ops.scenecov.word_histogram, (words[:, :1], centres[:1], 3, 20, 20, 1, 2))


def test_word_histogram_matches_a_loop(device):
    words, centres = torch.randint(-1, 6, (3, 400)), torch.rand(3, 400, 2) * torch.tensor([61, 47]) - 2
    regions, expected = region_of_pixels(43, 57, (4, 5), torch.device("cpu")), torch.zeros(3, 6, 20)
    for image in range(3):
        for word, (x, y) in zip(words[image], centres[image], strict=True):
            if word >= 0 and 0 <= x < 57 and 0 <= y < 43:
                expected[image, word, regions[int(y), int(x)]] += 1
    found = ops.word_histogram(words.to(device), centres.to(device), 6, (43, 57), (4, 5))
    assert torch.equal(found.cpu().flatten(2), expected)
    assert torch.equal(ops.word_histogram(words, centres[0], 6, (43, 57), (4, 5))[0].flatten(1), expected[0])
    assert ops.word_histogram(words[:0], centres[0], 6, (43, 57)).shape == (0, 6, 10, 10)
