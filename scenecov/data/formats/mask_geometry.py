"""A mask's size, and its turn: some tools label a photo as it is shown, and others as its pixels are stored."""

import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

from scenecov.errors import InputError, choices

MAX_MASK_PIXELS = 128_000_000
MAX_MASK_SIDE = 65_535
_KEPT_PIXELS = 4_000_000  # a larger mask is thinned, which leaves thousands of pixels to a region
_SAME_SHAPE = 0.03  # how far resizing may move the ratio of a mask's sides
_ORIENTATIONS = ("upright", "stored")
# For each EXIF orientation: whether to swap the axes, and then the axes to reverse.
_TURNS: dict[int, tuple[bool, tuple[int, ...]]] = {
    1: (False, ()),
    2: (False, (1,)),
    3: (False, (0, 1)),
    4: (False, (0,)),
    5: (True, ()),
    6: (True, (1,)),
    7: (True, (0, 1)),
    8: (True, (0,)),
}


class _Stored(NamedTuple):
    """A photo's pixels as its file holds them, and the EXIF orientation that makes them upright."""

    height: int
    width: int
    turn: int


def check_mask_size(height: int, width: int, what: str) -> None:
    if min(height, width) < 1:
        raise InputError(f"{what} is {width}×{height} pixels. Give its real width and height.")
    if height * width > MAX_MASK_PIXELS or max(height, width) > MAX_MASK_SIDE:
        raise past_the_limit(f"{what}, at {width}×{height} pixels,")


def past_the_limit(what: str) -> InputError:
    return InputError(
        f"{what} is past the limit of {MAX_MASK_PIXELS // 10**6} megapixels or {MAX_MASK_SIDE:,} pixels a side. "
        "Labels may be made smaller than their photo."
    )


def kept_size(height: int, width: int) -> tuple[int, int]:
    """The height and width at which a mask of this size is worked on."""
    shrink = math.ceil(math.sqrt(height * width / _KEPT_PIXELS))
    return math.ceil(height / shrink), math.ceil(width / shrink)


def check_orientation(orientation: str | None) -> None:
    if orientation is not None and orientation not in _ORIENTATIONS:
        raise InputError(f"data.orientation cannot be {orientation!r}. {choices(str(orientation), _ORIENTATIONS)}")


def exif_turn(image: Image.Image) -> int:
    """The EXIF orientation in an opened image's header, from 1 to 8."""
    try:
        # A PNG's own getexif decodes every pixel, to look behind them.
        turn = Image.Image.getexif(image).get(ExifTags.Base.Orientation)
    except Exception:  # damaged EXIF fails in many types, and turns nothing
        return 1
    return turn if turn in _TURNS else 1


def upright_mask(mask: NDArray[Any], name: str, photo: Path, orientation: str | None, own: int = 1) -> NDArray[Any]:
    """``mask``, turned to lie on the upright ``photo``.

    ``orientation`` is the user's word on how the photos were labelled, and ``own`` the mask file's EXIF orientation.
    """
    if orientation == "upright":
        return mask
    stored = _stored(photo)
    if stored is None:
        return mask
    turned = _turned(mask, stored.turn)
    if orientation == "stored":
        return turned

    swaps_axes = _TURNS[stored.turn][0]
    if swaps_axes:
        fits_stored = _has_shape(mask, stored.height, stored.width)
        fits_upright = _has_shape(mask, stored.width, stored.height)
        if fits_stored != fits_upright:
            return turned if fits_stored else mask
    if own == stored.turn or np.array_equal(mask, turned):
        return turned
    raise InputError(
        f"{photo} is turned or mirrored by its EXIF orientation ({stored.turn}), and {name} may or may not follow "
        "that turn. Set data.orientation=upright if the photos were labelled as a viewer shows them, or "
        "data.orientation=stored if the labelling tool ignored EXIF."
    )


def _stored(photo: Path) -> _Stored | None:
    """None for a photo that has no turn."""
    try:
        with Image.open(photo) as image:
            width, height = image.size
            turn = exif_turn(image)
            if image.format == "TIFF" and _TURNS[turn][0]:  # Pillow gives a TIFF's upright size
                width, height = height, width
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError):
        return None  # it is damaged, which the run reports; or it is RAW or HEIC, which every tool shows upright
    return _Stored(height, width, turn) if turn != 1 else None


def _turned(mask: NDArray[Any], turn: int) -> NDArray[Any]:
    swaps_axes, reversed_axes = _TURNS[turn]
    if swaps_axes:
        mask = mask.T
    return np.flip(mask, reversed_axes).copy()


def _has_shape(mask: NDArray[Any], height: int, width: int) -> bool:
    return math.isclose(mask.shape[0] / mask.shape[1], height / width, rel_tol=_SAME_SHAPE)
