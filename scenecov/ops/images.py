"""What counts as a batch of images, and its conversion to 8 bits."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from scenecov.errors import InputError
from scenecov.layout import DEFAULT_GRID
from scenecov.ops.dispatch import register

MIN_SIDE = min(DEFAULT_GRID)  # pixels: no model or reader takes a thinner image
_EXPECTED = "Pass a (B, 3, H, W) or (B, 1, H, W) tensor, uint8 or float in [0, 1]"
_OVERSHOOT = 0.5  # a bicubic resize can leave [0, 1] by up to 0.45
_HARMLESS = 0.01  # below 0


def _check_values(images: Tensor) -> None:
    low, high = (float(value) for value in torch.aminmax(images))
    if math.isnan(low) or math.isnan(high):
        raise InputError(f"The images hold NaN. {_EXPECTED}.")
    far_outside = low < -_OVERSHOOT or high > 1 + _OVERSHOOT
    if far_outside or (low < -_HARMLESS and _is_normalised(images)):
        raise InputError(
            f"The images' values run from {low:.3g} to {high:.3g}. {_EXPECTED}: "
            "divide 0-255 floats by 255, and do not normalise by a mean or a deviation."
        )


def _is_normalised(images: Tensor) -> bool:
    """Whether some image's channel has values below 0 that no resize can have left.

    A bicubic or Lanczos filter dips below 0 only beside something bright: by less than half of that brightness, with
    about a third of its sum at most, and for one pixel of the source. A subtracted mean sinks whole dark areas.
    """
    channels = images.float()
    darkest, brightest = channels.amin((2, 3)), channels.amax((2, 3)).clamp(min=0)
    too_deep = -darkest > 0.45 * brightest + 0.12  # a point of light that is shrunk away can leave its dip alone

    below = -channels.clamp(max=0).mean((2, 3))
    above = channels.mean((2, 3)) + below
    too_much = below > 0.4 * above + _HARMLESS

    eighths = [max(1, side // 8) for side in channels.shape[2:]]
    darkest_block = F.avg_pool2d(channels, eighths).amin((2, 3))
    too_wide = -darkest_block > 0.04 * brightest + _HARMLESS
    if too_wide.any():
        too_wide &= _has_fine_detail(channels, brightest)
    return bool((too_deep | too_much | too_wide).any())


def _has_fine_detail(channels: Tensor, brightest: Tensor) -> Tensor:
    """``(B, C)``: whether it has steps too steep for an enlargement of some 30 pixels a side, whose dips are wide."""
    fine = torch.zeros_like(brightest, dtype=torch.bool)
    for side in (2, 3):
        steps = channels.diff(dim=side, prepend=channels.narrow(side, 0, 1))
        fine |= steps.abs_().amax((2, 3)) * channels.shape[side] > 40 * brightest
    return fine


def _round_to_bytes(images: Tensor) -> Tensor:
    if images.numel():
        _check_values(images)
    rounded = (images.float() * 255).clamp_(0, 255).round_()
    return torch.empty_like(images, dtype=torch.uint8).copy_(rounded)


# An op of its own, so that the look at the values does not break a compiled graph.
torch.library.define("scenecov::round_to_bytes", "(Tensor images) -> Tensor")
torch.library.impl("scenecov::round_to_bytes", "default", _round_to_bytes)
torch.library.register_fake("scenecov::round_to_bytes", lambda images: torch.empty_like(images, dtype=torch.uint8))


def as_bytes(images: Tensor) -> Tensor:
    """Check a batch of images and return it as uint8. Floats are clamped to [0, 1] and rounded."""
    if not isinstance(images, Tensor):
        raise InputError(f"{_EXPECTED}, not a {type(images).__name__}.")
    if images.ndim != 4 or images.shape[1] not in (1, 3):
        hint = " Add the batch axis with images[None]." if images.ndim == 3 else ""
        raise InputError(f"{_EXPECTED}; got shape {tuple(images.shape)}.{hint}")
    if images.dtype == torch.uint8:
        return images
    if not images.is_floating_point():
        raise InputError(f"{_EXPECTED}; got {images.dtype}.")
    return torch.ops.scenecov.round_to_bytes(images.detach())


def as_rgb(images: Tensor) -> Tensor:
    """``as_bytes``, with a grey channel shown three times."""
    return as_bytes(images).expand(-1, 3, -1, -1)


def grey(images: Tensor) -> Tensor:
    """``(R+G+B)//3`` of a uint8 batch: ``(B, H, W)`` int32."""
    return images.sum(1, dtype=torch.int32) // images.shape[1]


def resize_body(images: Tensor, size: list[int]) -> Tensor:
    """The plain-torch form of the op."""
    if images.is_cpu:
        if len(images) == 1:  # torch reads the layout from this stride too, and is several times slower if in doubt
            images = images.as_strided(images.shape, (images.numel(), *images.stride()[1:]))
        resized = F.interpolate(images, size, mode="bilinear", antialias=True)
    else:  # only a CPU resizes uint8 itself: across, then down, rounding each time
        resized = images.float()
        for step in ([images.shape[2], size[1]], size):
            resized = F.interpolate(resized, step, mode="bilinear", antialias=True).add_(0.5).floor_()
    return resized.to(torch.uint8).contiguous(memory_format=torch.channels_last)


def _resized_like(images: Tensor, size: list[int]) -> Tensor:
    return images.new_empty(images.shape[0], images.shape[1], *size).contiguous(memory_format=torch.channels_last)


# An op of its own too: a compiler's resize rounds differently, and histograms count every level.
register("resize", "(Tensor images, int[] size) -> Tensor", resize_body, _resized_like, kernels=["cuda"])


def resize(images: Tensor, size: Sequence[int]) -> Tensor:
    """Resize a uint8 batch to (height, width), with antialiasing."""
    return images if tuple(images.shape[2:]) == tuple(size) else torch.ops.scenecov.resize.default(images, list(size))
