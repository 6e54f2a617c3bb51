"""A photo's look: 48 bytes that hardly change when it is resized or saved again, and that show no picture.

The 143 coarsest cosine waves of its brightness are evened out, so that a horizon does not outweigh all else, and
mixed down to 45 numbers. Its mean brightness and tint follow, which tell flat photos apart.

Saved models hold looks, so the same pixels must give the same look in every release.
"""

import hashlib
import math
from collections.abc import Iterator
from functools import cache

import torch
from torch import Tensor

from scenecov.ops.images import resize

LOOK_BYTES = 48
_SIDE = 32  # pixels of the thumbnail
_WAVES = 12  # along each side
_MIXES = LOOK_BYTES - 3
_STEPS = 32  # the length of the mixes, in the whole numbers that are stored
_SAME_PHOTO = 16  # a copy at a quarter of the size lies about 3 away, and another photo about 50
_BLOCK = 512  # looks that are compared with all others at once


def look_of(pixels: Tensor) -> Tensor:
    """``(3, H, W)`` uint8 to ``(48,)`` int8."""
    red, green, blue = resize(pixels[None], (_SIDE, _SIDE))[0].double()
    brightness = 0.299 * red + 0.587 * green + 0.114 * blue
    mixes = _STEPS * _mixer() @ _pattern(brightness)
    level = brightness.mean()
    colour = torch.stack([level - 128, (red.mean() - level) / 4, (blue.mean() - level) / 4])
    return torch.cat([mixes, colour]).round().clamp(-127, 127).to(torch.int8)


def _pattern(brightness: Tensor) -> Tensor:
    """The waves' evened strengths. They have length 1, but for a flat photo, whose noise must not be blown up."""
    frequency = torch.arange(_WAVES, dtype=torch.float64)
    middles = (torch.arange(_SIDE, dtype=torch.float64) + 0.5) / _SIDE
    waves = torch.cos(math.pi * frequency[:, None] * middles) * math.sqrt(2) / _SIDE
    fineness = torch.hypot(frequency[:, None], frequency)
    strengths = (waves @ brightness @ waves.T * fineness.sqrt()).flatten()[1:]  # the first is the mean
    usual = strengths.abs().median().clamp(min=1)
    evened = torch.tanh(strengths / (2 * usual))
    return evened / evened.norm().clamp(min=2)


@cache
def _mixer() -> Tensor:
    """Random signs, which roughly keep distances. They come from a hash, since a library's generator may change."""
    noise = hashlib.shake_128(b"scenecov looks").digest(_MIXES * (_WAVES**2 - 1))
    signs = torch.tensor([1.0 if byte % 2 else -1.0 for byte in noise], dtype=torch.float64)
    return signs.view(_MIXES, -1) / math.sqrt(_MIXES)


def same_photos(looks: Tensor, others: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
    """Every pair of one photo, as places in ``looks`` ``(N, 48)`` and in ``others`` ``(M, 48)``, a block at a time."""
    looks, others = looks.double(), others.double()
    for start in range(0, len(looks), _BLOCK):
        distances = torch.cdist(looks[start : start + _BLOCK], others)
        places, other_places = (distances.square_() < _SAME_PHOTO**2 + 0.5).nonzero(as_tuple=True)
        yield start + places, other_places
