"""The Triton kernels: on a GPU if there is one, else in Triton's interpreter, and compiled for Hopper."""

from pathlib import Path

import pytest
import torch
from helpers import noise, python

pytest.importorskip("triton")
from scenecov import concepts, features, ops
from scenecov.ops.histograms import histogram_body
from scenecov.ops.images import resize_body
from scenecov.ops.kernels import (
    conv_chain_cuda,
    histogram_cuda,
    moments_cuda,
    quantize_cuda,
    resize_cuda,
    sift_cuda,
    wavelet_cuda,
    word_histogram_cuda,
)
from scenecov.ops.sift import sift_body
from scenecov.ops.words import word_histogram_body

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


@pytest.mark.parametrize(
    ("shape", "grid", "hsv", "bins"),
    [
        ((1, 3, 23, 37), [10, 10], False, [36, 32, 16, 72]),
        ((2, 1, 41, 29), [3, 2], False, [36, 32, 16, 72]),
        ((1, 3, 67, 131), [1, 2], True, [36, 32, 16, 0]),  # several tiles to a region
        ((2, 3, 19, 21), [2, 2], False, [0, 0, 0, 32]),
        ((1, 3, 12, 14), [1, 2], False, [300, 2, 2, 8]),  # more bins than the registers hold
        ((0, 3, 19, 21), [2, 2], False, [5, 7, 3, 9]),
    ],
)
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_histograms_equal_the_body_and_numba(shape, grid, hsv, bins, layout):
    images = noise(*shape).contiguous(memory_format=layout)
    found = histogram_cuda.run(images.to(DEVICE), grid, hsv, bins, 32.0).cpu()
    assert torch.equal(found, histogram_body(images, grid, hsv, bins, 32.0))
    assert torch.equal(found, torch.ops.scenecov.histogram(images, grid, hsv, bins, 32.0))


def test_a_flat_tile_fills_the_counters_without_overflow():
    images = torch.full((1, 3, histogram_cuda.TALLEST, 4 * histogram_cuda.WIDEST), 200, dtype=torch.uint8)
    found = histogram_cuda.run(images.to(DEVICE), [1, 1], False, [36, 32, 16, 72], 32.0).flatten()
    assert found.nonzero().flatten().tolist() == [0, 36, 80] and found.sum() == 3


@pytest.mark.parametrize(
    ("shape", "size"),
    [((2, 3, 37, 41), [12, 20]), ((1, 1, 11, 13), [17, 13]), ((1, 3, 256, 64), [3, 32]), ((0, 3, 9, 9), [4, 4])],
)
def test_resizing_gives_the_cpus_bytes(shape, size):
    images = noise(*shape)
    images[:1, :, :4] = 255
    assert torch.equal(resize_cuda.run(images.to(DEVICE), size).cpu(), resize_body(images, size))


@pytest.mark.parametrize(("kernel", "op"), [(moments_cuda, ops.color_moments), (wavelet_cuda, ops.wavelet_features)])
def test_colour_statistics_equal_numbas(kernel, op):
    images = noise(2, 3, 23, 61)
    images[1] = images[1, :, :1, :1]
    found = kernel.run(images.to(DEVICE), [2, 3]).cpu()
    torch.testing.assert_close(found, op(images, [2, 3]))
    assert not found[1, 1::2].any()


@pytest.mark.parametrize("centres", [torch.rand(3, 99, 2) * 50 - 4, torch.randint(-4, 46, (99, 2)).int()])
def test_word_counts_equal_the_body(centres):
    words = torch.randint(-1, 7, (3, 99))
    found = word_histogram_cuda.run(words.to(DEVICE), centres.to(DEVICE), 6, 43, 37, 4, 5).cpu()
    assert torch.equal(found, word_histogram_body(words, centres, 6, 43, 37, 4, 5))


@pytest.mark.parametrize(("channels", "step", "patch"), [(3, 8, 16), (1, 5, 12), (3, 10, 20)])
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


@pytest.mark.parametrize(("size", "blocks", "grid"), [(37, 6, (2, 3)), (10, 0, (3, 2))])
@torch.no_grad()
def test_the_chain_of_convolutions_computes_what_its_layers_do(size, blocks, grid):
    network = features.SmallNet(size, blocks, grid, pretrained=False)
    for _ in range(20):  # gives the batch norms statistics of their own
        network(noise(4, 3, size, size))
    images = noise(2, 3, size, size)
    expected = network.eval()(images)
    chain = conv_chain_cuda.CudaConvChain(*network.to(DEVICE).chain_arguments())
    assert (chain(images.to(DEVICE)).cpu() - expected).norm() < 0.02 * expected.norm()
    assert chain(images[:0].to(DEVICE)).shape == expected[:0].shape


@pytest.mark.parametrize("init_values", [None, 0.3])
@torch.no_grad()
def test_a_fused_block_computes_what_timms_does(init_values):
    from timm.models.vision_transformer import Block

    from scenecov.ops.fused_block import CudaSteps, FusedBlock

    block, tokens = Block(48, 3, qkv_bias=True, init_values=init_values).eval(), torch.randn(2, 7, 48) + 1
    for parameter in block.parameters():
        parameter.add_(0.1 * torch.randn_like(parameter))
    expected = block(tokens)
    block.to(DEVICE).__class__ = FusedBlock
    torch.testing.assert_close(block.fused(tokens.to(DEVICE), CudaSteps()).cpu(), expected, atol=0.01, rtol=0)


@pytest.mark.parametrize("root", [False, True])
@torch.no_grad()
def test_a_context_net_in_half_precision_computes_what_it_does_in_full(root):
    net, regions = concepts.ContextNet(7, 3, 24, 2, root, grid=(3, 4)).eval(), 900 + torch.rand(2, 7, 3, 4)
    net.calibrate(regions)  # in float16, these features would be nearly all rounding
    for parameter in net.parameters():
        parameter.add_(0.1 * torch.randn_like(parameter))
    expected, halved = net(regions), net.to(DEVICE).half_copy()
    torch.testing.assert_close(halved.logits_in_half(regions.to(DEVICE)).cpu(), expected, atol=0.01, rtol=0)
    assert halved.logits_in_half(regions[:0].to(DEVICE)).shape == (0, 3, 3, 4)


def test_every_launch_compiles_for_sm_90():
    result = python(Path(__file__).with_name("compile_for_hopper.py"))
    assert result.returncode == 0, result.stderr[-3000:]
    assert result.stdout.count("sm_90") == 26
