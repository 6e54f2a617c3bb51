"""A see-through picture of where a photo's concepts or some words are, with edges that follow the photo's."""

import base64
import io
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageColor
from scipy import ndimage
from torch import Tensor

from scenecov.concepts.edges import draft_of, follow_edges, top_concepts
from scenecov.concepts.picture import color_of
from scenecov.library import Library
from scenecov.library.painting import concept_numbers
from scenecov.library.records import Array
from scenecov.library.search.conditions import Share

_SIDE = 1000  # pixels
_TINT, _OUTLINE = 85, 235  # opacities, of 255
_NAMED_FROM = 0.01  # of the photo
_COARSER = 4  # times, the grid on which names are placed


def concepts_overlay(library: Library, photo: str) -> dict[str, Any]:
    """The model's masks, and over them the regions that the user has painted."""
    model, pixels, labels = library.model_info(), _pixels(library, photo), library.teacher.labels(photo)
    predictor = library.copies.predictor(model)
    (shares,) = predictor.run(lambda some: [predictor.model.segment(some)], pixels)
    assert shares is not None
    names = list(dict.fromkeys([*model.concepts, *labels.values()]))
    top = top_concepts(shares[0]).cpu().numpy()
    painted = _enlarged(concept_numbers(labels, model.grid, names), top.shape)
    return _drawn(np.where(painted >= 0, painted, top), names)


def words_overlay(library: Library, photo: str, words: Sequence[str]) -> dict[str, Any]:
    """Each word where it has half of a pixel or more. Words do not compete, so where two meet the smaller is shown."""
    pixels, maps = _pixels(library, photo), {word: _shares_of(library, photo, word) for word in words}
    top = np.full(pixels.shape[2:], -1)
    for word in sorted(maps, key=lambda word: -maps[word].mean()):
        coarse = torch.from_numpy(np.stack([maps[word], 1 - maps[word]])).float()[None]
        top[follow_edges(draft_of(coarse, pixels), pixels)[0, 0].numpy() >= 0.5] = words.index(word)
    return _drawn(top, words) | {"shares": [(word, float(shares.mean())) for word, shares in maps.items()]}


def _shares_of(library: Library, photo: str, word: str) -> Array:
    """As a query would take the word: a concept's, if it names one."""
    term = library.language().names.meaning(word).term
    return library.concept_map(photo)[0][term.number] if isinstance(term, Share) else library.word_map(photo, word)


def _pixels(library: Library, photo: str) -> Tensor:
    with Image.open(io.BytesIO(library.picture(photo, _SIDE, 95))) as picture:
        return torch.from_numpy(np.array(picture.convert("RGB"))).permute(2, 0, 1)[None]


def _enlarged(numbers: Array, size: Sequence[int]) -> Array:
    rows, cols = (np.arange(pixels) * cells // pixels for pixels, cells in zip(size, numbers.shape, strict=True))
    return numbers[rows[:, None], cols]


def _drawn(top: Array, names: Sequence[str]) -> dict[str, Any]:
    """``top`` has each pixel's place in ``names``, or −1."""
    palette = [(*ImageColor.getrgb(color_of(name)), _TINT) for name in names]
    pixels = np.array([*palette, (0, 0, 0, 0)], np.uint8)[top]
    is_edge = ndimage.maximum_filter(top, 3) != ndimage.minimum_filter(top, 3)
    pixels[is_edge & (top >= 0), 3] = _OUTLINE
    Image.fromarray(pixels).save(png := io.BytesIO(), "PNG", compress_level=2)
    return {
        "image": f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}",
        "drawn": [names[number] for number in np.unique(top) if number >= 0],
        "names": _places_for_names(top[::_COARSER, ::_COARSER], names),
    }


def _places_for_names(top: Array, names: Sequence[str]) -> list[dict[str, Any]]:
    """The deepest point of each large area, and the room there, as fractions of the photo."""
    (height, width), places = top.shape, []
    for number in np.unique(top[top >= 0]):
        areas, _ = ndimage.label(np.pad(top == number, 1))
        depth, sizes = ndimage.distance_transform_edt(areas, (2, 1)), np.bincount(areas.ravel())  # names are wide
        for area in np.flatnonzero(sizes[1:] >= _NAMED_FROM * top.size) + 1:
            deepest = np.argwhere((areas == area) & (depth >= 0.95 * depth[areas == area].max()))
            row, col = deepest[len(deepest) // 2].tolist()
            place = {"x": (col - 0.5) / width, "y": (row - 0.5) / height, "room": 2 * depth[row, col].item() / width}
            places.append({"name": names[number], "area": sizes[area].item() / top.size, **place})
    return places
