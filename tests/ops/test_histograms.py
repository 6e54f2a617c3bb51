import colorsys
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import cv2
import numpy as np
import pytest
import torch
from helpers import check_image_op, noise, python

from scenecov import InputError, ops
from scenecov.ops import dispatch
from scenecov.ops.histograms import histogram_body
from scenecov.ops.kernels import histogram_cpu
from scenecov.ops.kernels import threads as kernel_threads

OPS = [ops.hsi_histogram, ops.hsv_histogram, ops.edge_histogram, ops.hsi_edge_histogram]


def textbook_hsi_bins(red, green, blue):
    """Gonzalez and Woods's arccosine form, which shares nothing with the op's arctangent."""
    length = np.sqrt((red - green) ** 2 + (red - blue) * (green - blue))
    angle = np.degrees(np.arccos(((2 * red - green - blue) / 2 / np.maximum(length, 1e-9)).clip(-1, 1)))
    hue = np.where(length == 0, 0, np.where(blue > green, 360 - angle, angle)).round(8)
    total = red + green + blue
    saturation = np.where(total == 0, 0, 1 - 3 * np.minimum(np.minimum(red, green), blue) / np.maximum(total, 1))
    scaled = hue / 10 % 36, (saturation * 32).round(8).clip(0, 31), (total / 3 / 255 * 16).round(8).clip(0, 15)
    return np.stack(scaled).astype(int)


def test_hsi_bins_of_all_colours():
    green, blue = np.mgrid[:256, :256]
    numbers = torch.block_diag(torch.arange(36.0), torch.arange(32.0), torch.arange(16.0))
    for level in range(256):
        red = np.full_like(green, level)
        image = torch.from_numpy(np.stack([red, green, blue])).byte()
        one_hot = ops.hsi_histogram(image.view(3, 2048, 2, 16).transpose(0, 1), grid=(2, 16))  # a region per pixel
        found = (numbers @ one_hot.flatten(2)).transpose(0, 1).reshape(3, 256, 256)
        assert np.array_equal(found, textbook_hsi_bins(red, green, blue)), level


def test_hsv_bins_match_colorsys():
    pixels = torch.cat([noise(2000, 3), torch.cartesian_prod(*[torch.tensor([0, 85, 170, 255]).byte()] * 3)])
    found = ops.hsv_histogram(pixels.view(-1, 3, 1, 1), grid=(1, 1)).flatten(1).nonzero()[:, 1].view(-1, 3)
    for pixel, bins in zip(pixels.tolist(), found.tolist(), strict=True):
        hue, saturation, value = (
            round(x * n, 8)
            for x, n in zip(colorsys.rgb_to_hsv(*(Fraction(c, 255) for c in pixel)), (36, 32, 16), strict=True)
        )
        assert bins == [int(hue) % 36, 36 + min(int(saturation), 31), 68 + min(int(value), 15)], pixel


def test_edges_match_opencv_sobel(photos):
    image = photos[0, :, :93, :127]
    grey = (image.numpy().astype(int).sum(0) // 3).astype(np.uint8)
    gx, gy = (cv2.Sobel(grey, cv2.CV_64F, *order, borderType=cv2.BORDER_REPLICATE) for order in ((1, 0), (0, 1)))
    bins, strong = (np.degrees(np.arctan2(gy, gx)).round(8) % 360 // 5).astype(int), np.hypot(gx, gy) >= 32
    found = ops.edge_histogram(image[None])[0]
    for row in range(10):
        for col in range(10):
            region = np.s_[row * 93 // 10 : (row + 1) * 93 // 10, col * 127 // 10 : (col + 1) * 127 // 10]
            expected = np.bincount(bins[region][strong[region]], minlength=72) / bins[region].size
            np.testing.assert_allclose(found[:, row, col], expected, atol=1e-7)


@pytest.mark.parametrize(
    ("dx", "dy", "degrees"),
    [(1, 0, 0), (1, 1, 45), (0, 1, 90), (-1, 1, 135), (-1, 0, 180), (-1, -1, 225), (1, -1, 315)],
)
def test_a_ramp_on_a_boundary_falls_in_the_bin_above(dx, dy, degrees):
    y, x = torch.meshgrid(torch.arange(9), torch.arange(9), indexing="ij")
    ramp = (128 + 7 * (dx * x + dy * y)).byte()[None, None]
    assert ops.edge_histogram(ramp, grid=(3, 3))[0, degrees // 5, 1, 1] == 1


@pytest.mark.parametrize("op", OPS)
def test_layouts_batches_and_floats(op, device):
    check_image_op(op, device)


@pytest.mark.parametrize("seed", range(12))
def test_the_kernel_equals_the_body(seed, device):
    random = np.random.default_rng(seed)
    grid, hsv = random.integers(1, 20, 2).tolist(), bool(seed % 2)
    bins = [[36, 32, 16, 72], [5, 7, 3, 0], [0, 0, 0, 9], [36, 32, 16, 72]][seed % 4]
    images = noise(2, [3, 3, 1][seed % 3], *random.integers(20, [300, 1500]).tolist()).to(device)
    found = torch.ops.scenecov.histogram(images, grid, hsv, bins, 32.0)
    assert torch.equal(found.cpu(), histogram_body(images.cpu(), grid, hsv, bins, 32.0))


def test_blocks_sum_to_one_and_join(photos):
    both = ops.hsi_edge_histogram(photos)
    assert both.shape == (12, 156, 10, 10)
    assert torch.equal(both, torch.cat([ops.hsi_histogram(photos), ops.edge_histogram(photos)], 1))
    for block in both[:, :84].split([36, 32, 16], 1):
        torch.testing.assert_close(block.sum(1), torch.ones(12, 10, 10))


def test_cpu_tensors_run_the_numba_kernel(monkeypatch):
    monkeypatch.setattr(histogram_cpu, "run", lambda *args: torch.tensor(-1.0))
    assert ops.hsi_edge_histogram(noise(1, 3, 20, 20)) == -1


@pytest.mark.parametrize("team", [True, False])
@pytest.mark.parametrize("threads", [1, 3])
def test_threads_do_not_change_the_counts(photos, monkeypatch, team, threads):
    images = photos.repeat(2, 1, 1, 1)
    expected = histogram_body(images, [13, 10], False, [36, 32, 16, 72], 32.0)
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    if not team:  # as after a fork, and without GNU OpenMP
        monkeypatch.setattr(kernel_threads, "_run", kernel_threads._on_new_threads)
    assert torch.equal(ops.hsi_edge_histogram(images, (13, 10)), expected)


@pytest.mark.parametrize(("width", "cols"), [(1, 1), (7, 7), (31, 2), (32, 3), (33, 4), (1100, 512), (1100, 513)])
def test_rows_of_any_length_and_grids_of_any_width(width, cols):
    images = noise(2, 3, 40, width)
    expected = histogram_body(images, [1, cols], False, [36, 32, 16, 72], 32.0)
    assert torch.equal(ops.hsi_edge_histogram(images, (1, cols)), expected)


@pytest.mark.parametrize(
    ("threshold", "least_square"), [(0, 1), (10, 100), (200**0.5, 200), (14.15, 201), (float("inf"), 10**9)]
)
def test_a_gradient_as_long_as_the_threshold_is_an_edge(threshold, least_square):
    grey = noise(60, 70) // 32
    gx, gy = (cv2.Sobel(grey.numpy(), cv2.CV_64F, *axis, borderType=cv2.BORDER_REPLICATE) for axis in ((1, 0), (0, 1)))
    found = ops.edge_histogram(grey[None, None], (1, 1), threshold=threshold)
    assert round(float(found.sum()) * grey.numel()) == (gx**2 + gy**2 >= least_square).sum()


@pytest.mark.parametrize("triton", [True, False])
def test_the_cuda_key_runs_triton_or_else_the_body(monkeypatch, triton):
    module = pytest.importorskip("scenecov.ops.kernels.histogram_cuda")
    monkeypatch.setattr(module, "run", lambda *args: torch.tensor(-1.0))
    monkeypatch.setattr(dispatch, "has_triton", lambda: triton)
    monkeypatch.setattr(torch.cuda, "device", lambda device: torch.no_grad())
    arguments = noise(1, 3, 20, 20), [2, 2], False, [36, 32, 16, 72], 32.0
    found = torch.ops.scenecov.histogram.default.redispatch(
        torch._C.DispatchKeySet(torch._C.DispatchKey.CUDA), *arguments
    )
    assert torch.equal(found, torch.tensor(-1.0) if triton else histogram_body(*arguments))


@pytest.mark.parametrize(
    ("images", "message"),
    [
        (torch.rand(1, 3, 20, 20) * 255, "divide 0-255 floats by 255"),
        (torch.randn(1, 3, 20, 20), "do not normalise"),
        (torch.full((1, 3, 20, 20), torch.nan), "NaN"),
        (torch.zeros(1, 3, 9, 20), "smaller than its grid"),
        (torch.zeros(3, 20, 20), r"images\[None\]"),
        (torch.zeros(1, 20, 20, 3), r"\(B, 3, H, W\)"),
        (torch.zeros(1, 3, 20, 20, dtype=torch.int64), "torch.int64"),
        (np.zeros((1, 3, 20, 20)), "ndarray"),
    ],
)
def test_bad_images_say_what_to_pass(images, message):
    with pytest.raises(InputError, match=message):
        ops.hsi_edge_histogram(images)


def test_bicubic_overshoot_is_clamped():
    images = torch.nn.functional.interpolate((torch.rand(1, 3, 20, 20) > 0.5).float(), scale_factor=3, mode="bicubic")
    assert images.max() > 1.2
    assert torch.equal(ops.hsi_histogram(images), ops.hsi_histogram(images.clamp(0, 1)))


def test_registration_and_compiling(device):
    images = noise(2, 3, 30, 40).to(device)
    torch.library.opcheck(torch.ops.scenecov.histogram, (images, [3, 4], False, [36, 32, 16, 72], 32.0))
    torch.library.opcheck(torch.ops.scenecov.round_to_bytes, (images / 255,))
    compiled = torch.compile(ops.hsi_edge_histogram, fullgraph=True, backend="aot_eager")
    assert torch.equal(compiled((images / 255).requires_grad_()), ops.hsi_edge_histogram(images))


def test_many_threads_may_call_at_once():
    images = noise(8, 3, 200, 200)
    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(ops.hsi_edge_histogram, [images] * 12))
    assert all(
        torch.equal(result, histogram_body(images, [10, 10], False, [36, 32, 16, 72], 32.0)) for result in results[::5]
    )


def test_kernels_run_where_no_cache_can_be_written():
    script = """
import numba.core.caching, torch
numba.core.caching.CacheImpl._locator_classes = []
from scenecov import ops
print(ops.edge_histogram(torch.zeros(1, 3, 10, 10)).sum().item())
"""
    assert python("-c", script).stdout == "0.0\n"
