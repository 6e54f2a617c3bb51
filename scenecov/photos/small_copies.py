"""Pixels as Pillow's images, and as small JPEGs."""

import simplejpeg
from PIL import Image
from torch import Tensor

from scenecov.ops.images import MIN_SIDE, resize

THUMBNAIL = 384  # pixels on the longer side


def as_picture(pixels: Tensor) -> Image.Image:
    """``(3, H, W)`` uint8 for Pillow."""
    return Image.fromarray(pixels.permute(1, 2, 0).cpu().numpy())


def shrunk(pixels: Tensor, side: int = THUMBNAIL) -> Tensor:
    """``(3, H, W)`` pixels at most ``side`` long, on their own device."""
    scale = min(1, side / max(pixels.shape[1:]))
    return resize(pixels[None], [max(MIN_SIDE, round(length * scale)) for length in pixels.shape[1:]])[0]


def as_jpeg(pixels: Tensor, side: int = THUMBNAIL, quality: int = 75) -> bytes:
    """``(3, H, W)`` pixels as a JPEG at most ``side`` long, with no metadata."""
    rows = shrunk(pixels, side).permute(1, 2, 0).cpu().contiguous().numpy()
    return simplejpeg.encode_jpeg(rows, quality, colorsubsampling="420")  # Pillow would hold the GIL
