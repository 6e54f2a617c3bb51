"""The Triton kernels: on a GPU if there is one, else in Triton's interpreter, and compiled for Hopper."""

from pathlib import Path

import pytest
import torch
from helpers import noise, python

pytest.importorskip("triton")
from scenecov.ops.histograms import histogram_body
from scenecov.ops.kernels import histogram_cuda, quantize_cuda, sift_cuda
from scenecov.ops.sift import sift_body

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


@pytest.mark.parametrize(
    ("shape", "grid", "hsv", "bins"),
    [
        ((1, 3, 23, 37), [10, 10], False, [36, 32, 16, 72]),
        ((2, 1, 41, 29), [3, 2], False, [36, 32, 16, 72]),
        ((1, 3, 67, 131), [1, 2], True, [36, 32, 16, 0]),  # more than one chunk to a region
        ((2, 3, 19, 21), [2, 2], False, [0, 0, 0, 32]),
        ((0, 3, 19, 21), [2, 2], False, [5, 7, 3, 9]),
    ],
)
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_histograms_equal_the_body_and_numba(shape, grid, hsv, bins, layout):
    images = noise(*shape).contiguous(memory_format=layout)
    found = histogram_cuda.run(images.to(DEVICE), grid, hsv, bins, 32.0).cpu()
    assert torch.equal(found, histogram_body(images, grid, hsv, bins, 32.0))
    assert torch.equal(found, torch.ops.scenecov.histogram(images, grid, hsv, bins, 32.0))


@pytest.mark.parametrize(("channels", "step", "patch"), [(3, 8, 16), (1, 5, 12)])
def test_sift_equals_the_body(channels, step, patch):
    images = noise(2, channels, 35, 43).contiguous(memory_format=torch.channels_last)
    images[1, :, :24] = 7
    found = sift_cuda.run(images.to(DEVICE), step, patch, 0.5, channels == 1).cpu()
    torch.testing.assert_close(found, sift_body(images, step, patch, 0.5, channels == 1))


@pytest.mark.parametrize(("words", "width"), [(200, 128), (3, 5)])
def test_quantize_is_exact(words, width):
    descriptors, vocabulary = torch.rand(301, width), torch.rand(words, width)
    found = quantize_cuda.run(descriptors.to(DEVICE), vocabulary.to(DEVICE)).cpu()
    assert torch.equal(found, torch.cdist(descriptors.double(), vocabulary.double()).argmin(1))


def test_every_launch_compiles_for_sm_90():
    result = python(Path(__file__).with_name("compile_for_hopper.py"))
    assert result.returncode == 0, result.stderr[-3000:]
    assert result.stdout.count("sm_90") == 9
