"""A mask's size, and its turn: some tools label a photo as it is shown, and others as its pixels are stored."""

import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

from scenecov.errors import InputError, choices
from scenecov.photos.recognising import read_header
from scenecov.photos.sidecars import read_sidecars
from scenecov.photos.turns import TURNS

MAX_MASK_PIXELS = 128_000_000
MAX_MASK_SIDE = 65_535
_KEPT_PIXELS = 4_000_000  # a larger mask is thinned, which leaves thousands of pixels to a region
_SAME_SHAPE = 0.03  # how far resizing may move the ratio of a mask's sides
_ORIENTATIONS = ("upright", "stored")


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
    return turn if turn in TURNS else 1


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

    if TURNS[stored.turn].swaps:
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
    """None for a photo that has no turn, in its file or in a sidecar."""
    try:
        with photo.open("rb") as stream:
            header = read_header(stream, str(photo))
        turn = read_sidecars(str(photo)).turn or header.own_turn()
    except Exception:  # a photo that cannot be read is named by the run, and skipped
        return None
    return _Stored(header.height, header.width, turn) if turn != 1 else None


def _turned(mask: NDArray[Any], turn: int) -> NDArray[Any]:
    if TURNS[turn].swaps:
        mask = mask.T
    if TURNS[turn].reverses_rows:
        mask = mask[::-1]
    if TURNS[turn].reverses_columns:
        mask = mask[:, ::-1]
    return mask.copy()


def _has_shape(mask: NDArray[Any], height: int, width: int) -> bool:
    return math.isclose(mask.shape[0] / mask.shape[1], height / width, rel_tol=_SAME_SHAPE)
