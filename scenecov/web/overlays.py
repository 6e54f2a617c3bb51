"""A see-through picture of where a photo's concepts or some words are, with edges that follow the photo's."""

import base64
import io
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageColor
from scipy import ndimage
from torch import Tensor

from scenecov.concepts.edges import top_concepts
from scenecov.concepts.picture import color_of
from scenecov.errors import InputError
from scenecov.library import Library
from scenecov.library.painting import concept_numbers
from scenecov.library.records import Array
from scenecov.library.search.conditions import Measure, Share
from scenecov.library.search.parser import spell
from scenecov.web.word_masks import word_mask

_SIDE = 1000  # pixels
_TINT, _FAINT_TINT, _OUTLINE, _SHADE = 85, 35, 235, 130  # opacities, of 255
_NAMED_FROM = 0.01  # of the photo
_COARSER = 4  # times, the grid on which names are placed


class Overlays:
    """It remembers the masks of the last photo, since one word after another is tried on it."""

    def __init__(self, library: Library) -> None:
        self._library = library
        self._segmented = lru_cache(1)(self._segment)

    def of_concepts(self, photo: str) -> dict[str, Any]:
        return _drawn(*self._concepts(photo), _TINT)

    def _concepts(self, photo: str) -> tuple[Array, list[str]]:
        """Each pixel's place among the names: the model's masks, and over them the regions that the user painted."""
        model, labels = self._library.model_info(), self._library.teacher.labels(photo)
        top = top_concepts(self._pixels_and_masks(photo)[1]).numpy()
        names = list(dict.fromkeys([*model.concepts, *labels.values()]))
        painted = _enlarged(concept_numbers(labels, model.grid, names), top.shape)
        return np.where(painted >= 0, painted, top), names

    def of_words(self, photo: str, words: Sequence[str]) -> dict[str, Any]:
        """Words do not compete for pixels, so where two meet the smaller is shown."""
        found = {word: self._share_and_mask(photo, word) for word in words}
        top = np.full(found[words[0]][1].shape, -1)
        for word in sorted(found, key=lambda word: -found[word][1].sum()):
            top[found[word][1]] = words.index(word)
        return _drawn(top, words, _TINT if len(words) > 1 else _FAINT_TINT) | {
            "shares": [(word, share) for word, (share, _) in found.items()]
        }

    def _share_and_mask(self, photo: str, word: str) -> tuple[float, Array]:
        """As a query would take the word: as a concept if it names one, and as nowhere if it would not match."""
        library, (pixels, masks) = self._library, self._pixels_and_masks(photo)
        term = library.language().names.meaning(word.replace('"', " ").strip()).term
        if not isinstance(term, Measure):
            raise InputError(f"{word!r} is a category, which has no place in a photo.")
        if isinstance(term, Share):
            share = library.teacher.corrected(photo).areas[:, term.number].mean().item()
            return share, self._concepts(photo)[0] == term.number
        shares = torch.from_numpy(library.word_map(photo, word))
        ((_, is_there, _),) = library.photo(photo, spell(term)).reasons
        return shares.mean().item(), word_mask(shares, pixels, masks).numpy() & is_there

    def _pixels_and_masks(self, photo: str) -> tuple[Tensor, Tensor]:
        return self._segmented(self._library.picture(photo, _SIDE, 95), self._library.model_info().id)

    def _segment(self, jpeg: bytes, model_id: int) -> tuple[Tensor, Tensor]:
        """``(3, H, W)`` and ``(C, H, W)``. The id tells the cache when the model has changed."""
        with Image.open(io.BytesIO(jpeg)) as picture:
            pixels = torch.from_numpy(np.array(picture.convert("RGB"))).permute(2, 0, 1)
        predictor = self._library.copies.predictor(self._library.model_info())
        (masks,) = predictor.run(lambda some: [predictor.model.segment(some)], pixels[None])
        assert masks is not None
        return pixels, masks[0].cpu()


def _enlarged(numbers: Array, size: Sequence[int]) -> Array:
    rows, cols = (np.arange(pixels) * cells // pixels for pixels, cells in zip(size, numbers.shape, strict=True))
    return numbers[rows[:, None], cols]


def _drawn(top: Array, names: Sequence[str], tint: int) -> dict[str, Any]:
    """``top`` has each pixel's place in ``names``, or −1. Those are shaded, if there are any others."""
    palette = [(*ImageColor.getrgb(color_of(name)), tint) for name in names]
    pixels = np.array([*palette, (0, 0, 0, _SHADE if top.max() >= 0 else 0)], np.uint8)[top]
    is_edge = ndimage.maximum_filter(top, 3) != ndimage.minimum_filter(top, 3)
    pixels[is_edge & (top >= 0), 3] = _OUTLINE
    pixels[is_edge & (top < 0)] = 255, 255, 255, _OUTLINE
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
