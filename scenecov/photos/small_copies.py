"""Pixels as Pillow's images, and as small JPEGs."""

import io

from PIL import Image
from torch import Tensor

from scenecov.ops.images import MIN_SIDE, resize

THUMBNAIL = 384  # pixels on the longer side


def as_picture(pixels: Tensor) -> Image.Image:
    """``(3, H, W)`` uint8 for Pillow."""
    return Image.fromarray(pixels.permute(1, 2, 0).cpu().numpy())


def as_jpeg(pixels: Tensor, side: int = THUMBNAIL, quality: int = 75) -> bytes:
    """``(3, H, W)`` pixels as a JPEG at most ``side`` long, with no metadata."""
    scale = min(1, side / max(pixels.shape[1:]))
    small = resize(pixels[None], [max(MIN_SIDE, round(length * scale)) for length in pixels.shape[1:]])
    buffer = io.BytesIO()
    as_picture(small[0]).save(buffer, "JPEG", quality=quality)
    return buffer.getvalue()
