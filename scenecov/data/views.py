"""Views: a seeded, finite set of augmentations of each photo, with its mask moved alike."""

import math
import random
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from scenecov.errors import InputError, require_positive
from scenecov.ops.images import resize

_GAMMA = 2.2
_UNCROPPED_WITH_TWINS = 4
_OVEREXPOSURE = (0.6, 1.6)  # stops


def exposed(images: Tensor, stops: float | Tensor) -> Tensor:
    """Images in [0, 1] as if taken with ``stops`` more light. What is then too bright clips."""
    return (images * 2 ** (stops / _GAMMA)).clamp(max=1)


@dataclass(frozen=True)
class Views:
    """View 0 is the photo and view 1 its mirror image. Later views are crops, mirrored in turn and recoloured.

    With ``twins``, views 2 and 3 are not cropped: they are the first two in another light. View 2 is only overexposed.
    """

    count: int = 2
    crop: float = 0.7  # the least share of each side that a crop keeps; sides vary apart, as formats do
    color: float = 0.2  # the spread of exposure, contrast, saturation and white balance
    dusk: float = 0.0  # the chance of each of these five
    grey: float = 0.0
    blur: float = 0.0
    shade: float = 0.0  # part of the photo is lit by the blue sky alone
    haze: float = 0.0
    stops: float = 0.0  # the most by which the exposure changes besides, either way
    twins: bool = False

    def __post_init__(self) -> None:
        require_positive(views=self.count)
        if self.twins and self.count < _UNCROPPED_WITH_TWINS:
            raise InputError(f"views.twins needs a views.count of at least {_UNCROPPED_WITH_TWINS}, got {self.count}.")

    def twin_of_each(self) -> Tensor:
        """For each view, the one that differs from it in light alone, or −1."""
        twins = torch.full((self.count,), -1)
        if self.twins:
            twins[:_UNCROPPED_WITH_TWINS] = torch.tensor([2, 3, 0, 1])
        return twins

    def pixels(self, image: Tensor, photo: str, view: int) -> Tensor:
        """A view of a ``(3, H, W)`` uint8 image. ``photo``, its content's digest, seeds it."""
        if view < 2:
            return image.flip(2) if view else image
        light = random.Random(f"{photo} {view} light")
        if self.twins and view == 2:
            return (exposed(image / 255, light.uniform(*_OVEREXPOSURE)) * 255).round_().byte()
        from kornia import color, enhance, filters

        image = resize(self._cut(image, photo, view)[None], image.shape[1:])
        is_shaded = light.random() < self.shade
        # Without shade, all up to the gamma treats equal levels alike, so it is done to a table of the 256 levels.
        tones = _shaded(image / 255, light) if is_shaded else (torch.arange(256) / 255).expand(1, 3, 1, 256)
        tones = self._relit(tones, light)
        draw = random.Random(f"{photo} {view} colour")
        white_balance = torch.tensor([2 ** draw.gauss(0, self.color / 3) for _ in range(3)])
        gains = white_balance * 2 ** draw.gauss(0, self.color)
        if draw.random() < self.dusk:
            warmth = draw.uniform(-0.15, 0.25)
            gains *= torch.tensor([1 + warmth, 1, 1 - warmth]) * draw.uniform(0.35, 0.7)
        tones = (tones * gains[:, None, None]).clamp(0, 1)
        tones = enhance.adjust_gamma(tones, 2 ** draw.gauss(0, self.color))
        image = tones if is_shaded else _looked_up(tones, image)
        image = enhance.adjust_saturation_with_gray_subtraction(image, 2 ** draw.gauss(0, 2 * self.color))
        if draw.random() < self.grey:
            image = color.rgb_to_grayscale(image).expand(-1, 3, -1, -1)
        if draw.random() < self.blur:
            sigma = draw.uniform(0.6, 2.0)
            image = filters.gaussian_blur2d(image, 9, (sigma, sigma))
        return (image[0] * 255).round_().clamp_(0, 255).byte()

    def _relit(self, image: Tensor, draw: random.Random) -> Tensor:
        if draw.random() < self.haze:
            veil = draw.uniform(0.65, 0.9) * torch.tensor([draw.uniform(0.88, 1), 1, draw.uniform(1, 1.1)])
            image = image.lerp(veil[:, None, None], draw.uniform(0.2, 0.7))
        if self.stops:
            image = exposed(image, draw.uniform(-self.stops, self.stops))
        return image

    def mask(self, mask: Tensor, photo: str, view: int) -> Tensor:
        """The same view of an ``(H, W)`` mask, at any resolution."""
        cut = self._cut(mask[None], photo, view)
        return F.interpolate(cut[None].float(), mask.shape, mode="nearest-exact")[0, 0].to(mask.dtype)

    def _cut(self, image: Tensor, photo: str, view: int) -> Tensor:
        if view >= (_UNCROPPED_WITH_TWINS if self.twins else 2):
            draw = random.Random(f"{photo} {view} crop")
            for axis in (1, 2):
                share = draw.uniform(self.crop, 1)
                start, length = draw.uniform(0, 1 - share), image.shape[axis]
                first, end = round(start * length), round((start + share) * length)
                image = image.narrow(axis, first, max(1, end - first))
        return image.flip(2) if view % 2 else image


def _looked_up(table: Tensor, image: Tensor) -> Tensor:
    """Each level of a ``(1, 3, H, W)`` uint8 image, replaced by its channel's entry in ``(1, 3, 1, 256)``."""
    levels = image.to(torch.int64, memory_format=torch.contiguous_format)
    return table.flatten(2).gather(2, levels.flatten(2)).view(image.shape)


def _shaded(image: Tensor, draw: random.Random) -> Tensor:
    lost = draw.uniform(1, 2.5) * torch.tensor([1.2, 1.0, draw.uniform(0.4, 0.8)])  # stops of each channel
    return exposed(image, -lost[:, None, None] * _shadow(image.shape[2:], draw))


def _shadow(size: torch.Size, draw: random.Random) -> Tensor:
    """``(1, 1, *size)``: 1 in random blotches with soft edges, which are likelier on the ground than in the sky."""
    rows, cols = draw.randint(3, 10), draw.randint(2, 6)
    noise = torch.tensor([draw.gauss(0, 1) for _ in range(rows * cols)]).view(1, 1, rows, cols)
    depth = noise + torch.linspace(-1, 1, rows)[:, None] + draw.uniform(-0.5, 1)
    sharpness = math.exp(draw.uniform(1, 3.5))
    return (F.interpolate(depth, size, mode="bicubic") * sharpness).sigmoid()
