"""Each concept's colour, and a photo drawn with its concept grid."""

import colorsys
import zlib
from collections.abc import Sequence

from PIL import Image, ImageDraw, ImageFont
from torch import Tensor

_COLORS = {
    "sky": "#8ecdf7",
    "water": "#1f63d6",
    "grass": "#9be052",
    "trunks": "#7a4a21",
    "foliage": "#17803d",
    "field": "#d9a520",
    "rocks": "#8f8a99",
    "flowers": "#f25fb0",
    "sand": "#f7e3ac",
    "snow": "#ffffff",
    "building": "#e0452f",
    "road": "#35363d",
    "other": "#9a55d9",
}


def color_of(concept: str) -> str:
    """``#rrggbb``. A concept of the user's own gets a colour from its name, so it is the same everywhere."""
    code = zlib.crc32(concept.encode(errors="surrogateescape"))
    rgb = colorsys.hls_to_rgb(code % 360 / 360, 0.35 + code // 360 % 4 / 10, 0.75)
    return _COLORS.get(concept.casefold(), "#" + bytes(round(255 * value) for value in rgb).hex())


def tint(photo: Image.Image, top: Tensor, concepts: Sequence[str]) -> Image.Image:
    """``photo`` with each region tinted by its concept number in ``top`` ``(rows, cols)``; −1 is left as it is."""
    picture = photo.convert("RGB")
    draw, (rows, cols) = ImageDraw.Draw(picture, "RGBA"), top.shape
    for row, numbers in enumerate(top.tolist()):
        for col, number in enumerate(numbers):
            left, right = (edge * photo.width // cols for edge in (col, col + 1))
            upper, lower = (edge * photo.height // rows for edge in (row, row + 1))
            if number >= 0:
                color = color_of(concepts[number])
                draw.rectangle((left, upper, max(left, right - 1), max(upper, lower - 1)), color + "70", color + "d0")
    return picture


def overlay(photo: Image.Image, concept_map: Tensor, concepts: Sequence[str], side: int = 900) -> Image.Image:
    """``photo``, ``side`` pixels long, with its tinted and named regions and a legend.

    ``concept_map`` is ``(C, 10, 10)``.
    """
    scale = side / max(photo.size)
    size = max(400, round(photo.width * scale)), max(200, round(photo.height * scale))
    top, shares = concept_map.argmax(0), concept_map.mean((1, 2))
    listed = [number for number in shares.argsort(descending=True).tolist() if (top == number).any()]
    picture = Image.new("RGB", (size[0] + 220, max(size[1], 30 * len(listed) + 24)), "white")
    picture.paste(tint(photo.resize(size, Image.Resampling.LANCZOS), top, concepts))
    draw, small, large = (
        ImageDraw.Draw(picture),
        ImageFont.load_default(min(13, size[0] // 46)),
        ImageFont.load_default(17),
    )
    for row, numbers in enumerate(top.tolist()):
        for col, number in enumerate(numbers):
            middle = (col + 0.5) * size[0] / top.shape[1], (row + 0.5) * size[1] / top.shape[0]
            draw.text(middle, concepts[number][:9], "white", small, "mm", stroke_width=1, stroke_fill="#222")
    for line, number in enumerate(listed):
        x, y = size[0] + 14, 14 + 30 * line
        draw.rectangle((x, y, x + 20, y + 20), color_of(concepts[number]), "#555")
        draw.text((x + 30, y + 10), f"{concepts[number][:15]} {shares[number]:.0%}", "#111", large, "lm")
    return picture
