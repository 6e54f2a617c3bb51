"""Each concept's colour, and a photo drawn with its concept grid."""

import colorsys
import math
import zlib
from collections.abc import Sequence
from itertools import groupby

from PIL import Image, ImageDraw, ImageFont
from torch import Tensor

_NAME_SIZE, _GAP = 13, 3  # pixels
_NAME_LETTERS = 9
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
    if concept.casefold() in _COLORS:
        return _COLORS[concept.casefold()]
    code = zlib.crc32(concept.encode(errors="surrogateescape"))
    hue, lightness = code % 360 / 360, 0.35 + code // 360 % 4 / 10
    rgb = colorsys.hls_to_rgb(hue, lightness, 0.75)
    return "#" + bytes(round(255 * value) for value in rgb).hex()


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

    ``concept_map`` is ``(C, rows, cols)``.
    """
    scale = side / max(photo.size)
    width, height = max(400, round(photo.width * scale)), max(200, round(photo.height * scale))
    top, shares = concept_map.argmax(0), concept_map.mean((1, 2))
    tinted = tint(photo.resize((width, height), Image.Resampling.LANCZOS), top, concepts)
    _write_names(tinted, top, concepts)
    shown = [number for number in shares.argsort(descending=True).tolist() if (top == number).any()]
    legend = _legend([(concepts[number], float(shares[number])) for number in shown])
    picture = Image.new("RGB", (width + legend.width, max(height, legend.height)), "white")
    picture.paste(tinted)
    picture.paste(legend, (width, 0))
    return picture


def _write_names(picture: Image.Image, top: Tensor, concepts: Sequence[str]) -> None:
    """Name each region. Where regions are too small for that, a run of one concept shares a name, or goes without."""
    draw, font = ImageDraw.Draw(picture), ImageFont.load_default(_NAME_SIZE)
    rows, cols = top.shape
    region_width, region_height = picture.width / cols, picture.height / rows
    rows_per_name = math.ceil((_NAME_SIZE + _GAP) / region_height)
    for row in range(rows_per_name // 2, rows, rows_per_name):
        start = 0
        for number, run in groupby(top[row].tolist()):
            name, length = concepts[number][:_NAME_LETTERS], len(list(run))
            regions_per_name = math.ceil((font.getlength(name) + _GAP) / region_width)
            names = length // regions_per_name
            for place in range(names):
                col = start + (place + 0.5) * length / names
                middle = col * region_width, (row + 0.5) * region_height
                draw.text(middle, name, "white", font, "mm", stroke_width=1, stroke_fill="#222")
            start += length


def _legend(shares: Sequence[tuple[str, float]]) -> Image.Image:
    legend = Image.new("RGB", (220, 30 * len(shares) + 24), "white")
    draw, font = ImageDraw.Draw(legend), ImageFont.load_default(17)
    for line, (concept, share) in enumerate(shares):
        x, y = 14, 14 + 30 * line
        draw.rectangle((x, y, x + 20, y + 20), color_of(concept), "#555")
        draw.text((x + 30, y + 10), f"{concept[:15]} {share:.0%}", "#111", font, "lm")
    return legend
