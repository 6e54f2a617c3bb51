"""Views: a seeded, finite set of augmentations of each photo, with its mask moved alike."""

import random
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from scenecov.errors import require_positive
from scenecov.ops.images import resize


@dataclass(frozen=True)
class Views:
    """View 0 is the photo and view 1 its mirror image. Later views are crops, mirrored in turn and recoloured."""

    count: int = 2
    crop: float = 0.7  # the least share of each side that a crop keeps; sides vary apart, as formats do
    color: float = 0.2  # the spread of exposure, contrast, saturation and white balance
    dusk: float = 0.0  # the chance of each of these three
    grey: float = 0.0
    blur: float = 0.0

    def __post_init__(self) -> None:
        require_positive(views=self.count)

    def pixels(self, image: Tensor, photo: str, view: int) -> Tensor:
        """A view of a ``(3, H, W)`` uint8 image. ``photo``, its content's digest, seeds it."""
        if view < 2:
            return image.flip(2) if view else image
        from kornia import color, enhance, filters

        draw = random.Random(f"{photo} {view} colour")
        image = resize(self._cut(image, photo, view)[None], image.shape[1:]).float() / 255
        white_balance = torch.tensor([2 ** draw.gauss(0, self.color / 3) for _ in range(3)])
        gains = white_balance * 2 ** draw.gauss(0, self.color)
        if draw.random() < self.dusk:
            warmth = draw.uniform(-0.15, 0.25)
            gains *= torch.tensor([1 + warmth, 1, 1 - warmth]) * draw.uniform(0.35, 0.7)
        image = (image * gains[:, None, None]).clamp(0, 1)
        image = enhance.adjust_gamma(image, 2 ** draw.gauss(0, self.color))
        image = enhance.adjust_saturation_with_gray_subtraction(image, 2 ** draw.gauss(0, 2 * self.color))
        if draw.random() < self.grey:
            image = color.rgb_to_grayscale(image).expand(-1, 3, -1, -1)
        if draw.random() < self.blur:
            sigma = draw.uniform(0.6, 2.0)
            image = filters.gaussian_blur2d(image, 9, (sigma, sigma))
        return (image[0] * 255).round().clamp(0, 255).byte()

    def mask(self, mask: Tensor, photo: str, view: int) -> Tensor:
        """The same view of an ``(H, W)`` mask, at any resolution."""
        cut = self._cut(mask[None], photo, view)
        return F.interpolate(cut[None].float(), mask.shape, mode="nearest-exact")[0, 0].to(mask.dtype)

    def _cut(self, image: Tensor, photo: str, view: int) -> Tensor:
        if view >= 2:
            draw = random.Random(f"{photo} {view} crop")
            for axis in (1, 2):
                share = draw.uniform(self.crop, 1)
                start, length = draw.uniform(0, 1 - share), image.shape[axis]
                first, end = round(start * length), round((start + share) * length)
                image = image.narrow(axis, first, max(1, end - first))
        return image.flip(2) if view % 2 else image
