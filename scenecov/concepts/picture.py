"""Each concept's colour, and a photo drawn with its concepts."""

import colorsys
import math
import zlib
from collections.abc import Sequence

import numpy as np
import torch.nn.functional as F
from numpy.typing import NDArray
from PIL import Image, ImageColor, ImageDraw, ImageFont
from torch import Tensor

from scenecov.concepts.edges import top_concepts

_NAME_SIZE, _LEGEND_SIZE, _GAP = 15, 17, 3  # pixels
_NAME_LETTERS = 24
_AREA_PER_NAME = 5  # an area is named if it is so many times as large as its name
_TINT, _DIMMED = 0.4, 0.35
_LONGEST = 3  # times the usual side, for a panorama
_LEAST_WIDTH = 320  # pixels, for the legend
_DISTINCT, _ATTEMPTS = 110, 24  # the distance in RGB that tells two tints apart, and colours tried to reach it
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


def distinct_colors(concepts: Sequence[str]) -> dict[str, str]:
    """Each concept's colour, but another for one of the user's own that would look like one already taken."""
    colors = {concept: color_of(concept) for concept in concepts if concept.casefold() in _COLORS}

    def room_around(color: str) -> float:
        apart = (math.dist(ImageColor.getrgb(color), ImageColor.getrgb(other)) for other in colors.values())
        return min([_DISTINCT, *apart])

    for concept in concepts:
        if concept not in colors:
            colors[concept] = max((color_of(concept + "'" * attempt) for attempt in range(_ATTEMPTS)), key=room_around)
    return colors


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


def paint(photo: Image.Image, top: Tensor, concepts: Sequence[str], within: Tensor | None = None) -> Image.Image:
    """``photo`` with each area of one concept tinted, outlined and named.

    ``top`` ``(h, w)`` has concept numbers at any resolution; −1 is left as it is. Outside of ``within``, a bool mask
    at any resolution, the photo is only dimmed.
    """
    numbers = _enlarged(top, photo)
    values = np.asarray(photo.convert("RGB"), np.float32).copy()
    if within is not None:
        outside = _enlarged(within, photo) == 0
        numbers[outside] = -1
        values[outside] *= _DIMMED
    colors = distinct_colors(concepts)
    palette = np.array([ImageColor.getrgb(colors[concept]) for concept in concepts], np.float32)
    strength = np.where(_outlines(numbers), 1, _TINT) * (numbers >= 0)
    values += (palette[numbers] - values) * strength[:, :, None]
    picture = Image.fromarray(values.round().astype(np.uint8))
    _write_names(picture, numbers, concepts)
    return picture


def overlay(
    photo: Image.Image,
    concept_map: Tensor,
    concepts: Sequence[str],
    side: int = 900,
    shares: Sequence[float] | None = None,
    within: Tensor | None = None,
) -> Image.Image:
    """``photo`` painted with its top concepts, above a legend. It is ``side`` pixels long, or more for a panorama.

    ``concept_map`` is ``(C, h, w)`` at any resolution, as from ``model.segment``. The legend has its means, or
    ``shares``. ``within`` is as for :func:`paint`.
    """
    scale = max(side / max(photo.size), min(side / 2 / min(photo.size), _LONGEST * side / max(photo.size)))
    width, height = (max(1, round(length * scale)) for length in photo.size)
    top = top_concepts(F.interpolate(concept_map[None].float(), (height, width), mode="bilinear")[0]).cpu()
    painted = paint(photo.resize((width, height), Image.Resampling.LANCZOS), top, concepts, within)

    shares = concept_map.mean((1, 2)).tolist() if shares is None else shares
    drawn = top.numpy() if within is None else top.numpy()[_enlarged(within, painted) > 0]
    largest_first = sorted(np.unique(drawn).tolist(), key=lambda number: -shares[number])
    entries = [(concepts[number], shares[number]) for number in largest_first]
    legend = _legend(entries, distinct_colors(concepts), max(width, _LEAST_WIDTH))
    picture = Image.new("RGB", (legend.width, height + legend.height), "white")
    picture.paste(painted)
    picture.paste(legend, (0, height))
    return picture


def _enlarged(numbers: Tensor, photo: Image.Image) -> NDArray[np.int64]:
    size = photo.height, photo.width
    return F.interpolate(numbers.cpu()[None, None].float(), size, mode="nearest-exact")[0, 0].long().numpy()


def _outlines(numbers: NDArray[np.int64]) -> NDArray[np.bool_]:
    """The pixels that lie beside another concept."""
    padded = np.pad(numbers, 1, "edge")
    neighbors = padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:]
    return np.any([neighbor != numbers for neighbor in neighbors], 0)


def _write_names(picture: Image.Image, numbers: NDArray[np.int64], concepts: Sequence[str]) -> None:
    """Name each connected area once, if its name fits inside it and covers little of it."""
    from scipy import ndimage

    draw, font = ImageDraw.Draw(picture), ImageFont.load_default(_NAME_SIZE)
    for number in np.unique(numbers[numbers >= 0]):
        name = concepts[number][:_NAME_LETTERS]
        box = _NAME_SIZE + 2 * _GAP, math.ceil(font.getlength(name)) + 2 * _GAP
        areas, _ = ndimage.label(numbers == number)
        sizes = np.bincount(areas.ravel())
        for label, (rows, cols) in enumerate(ndimage.find_objects(areas), 1):
            if sizes[label] < _AREA_PER_NAME * math.prod(box):
                continue
            if middle := _roomiest_place(areas[rows, cols] == label, box):
                place = cols.start + middle[1], rows.start + middle[0]
                draw.text(place, name, "white", font, "mm", stroke_width=1, stroke_fill="#222")


def _roomiest_place(area: NDArray[np.bool_], box: tuple[int, int]) -> tuple[int, int] | None:
    """The row and column where a ``box`` of that height and width lies deep inside ``area``, if it fits anywhere."""
    from scipy import ndimage

    fits = ndimage.minimum_filter(area, box, mode="constant", cval=False)
    if not fits.any():
        return None
    depth = ndimage.distance_transform_cdt(fits)
    deepest = np.argwhere(depth == depth.max())
    row, col = deepest[len(deepest) // 2]
    return int(row), int(col)


def _legend(shares: Sequence[tuple[str, float]], colors: dict[str, str], width: int) -> Image.Image:
    """Each concept's colour, name and share, in as many lines as they need."""
    font, margin, swatch, line = ImageFont.load_default(_LEGEND_SIZE), 12, 18, 28
    entries, x, y = [], margin, margin
    for concept, share in shares:
        text = f"{concept[:_NAME_LETTERS]} {share:.0%}"
        length = swatch + math.ceil(font.getlength(text)) + 2 * margin
        if x > margin and x + length > width:
            x, y = margin, y + line
        entries.append((x, y, concept, text))
        x += length
    legend = Image.new("RGB", (width, y + swatch + margin), "white")
    draw = ImageDraw.Draw(legend)
    for x, y, concept, text in entries:
        draw.rectangle((x, y, x + swatch, y + swatch), colors[concept], "#555")
        draw.text((x + swatch + 2 * _GAP, y + swatch / 2), text, "#111", font, "lm")
    return legend
