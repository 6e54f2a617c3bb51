"""A mask file's pixels as classes, whether they are index values, a palette or colours."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from scenecov.data.formats.labelmap import LabelMap
from scenecov.data.formats.mask_geometry import check_mask_size, exif_turn, kept_size, past_the_limit
from scenecov.errors import InputError, listing

MAX_MASK_MB = 512
_FORMATS = ("PNG", "TIFF", "BMP", "GIF", "PPM", "WEBP", "JPEG")
_GREY = 0x010101
_IGNORED_VALUES = (255, 65535, -1)  # −1, as 8, 16 and 32 bits hold it
_IGNORED_COLORS = (0xE0E0C0,)  # what Pascal VOC's palette gives 255
_one_large_mask = threading.Lock()  # so that memory does not grow with the number of cores


class MaskFile(NamedTuple):
    places: NDArray[np.int64]  # each pixel's place among the classes, or the place after the last for unlabelled
    turn: int  # the file's own EXIF orientation


class _Reading(NamedTuple):
    """One way to understand a mask: what each of its different pixels says, and whether that is a colour."""

    keys: list[int]
    as_colors: bool


def read_mask(path: Path, labels: LabelMap) -> MaskFile:
    image, turn = _decode(path)
    codes, shown = _codes(image)
    present = np.unique(codes[shown])
    readings = _readings(image, present, labels)
    # 255 is unlabelled only if no reading names it: it may also be a class whose colour is white.
    for ignore_255 in (False, True):
        for reading in readings:
            table = _table(reading, labels, ignore_255)
            if all(key in table for key in reading.keys):
                places = np.array([*(table[key] for key in reading.keys), len(labels.classes)])
                rank = np.where(shown, np.searchsorted(present, codes), len(present))
                return MaskFile(places[rank], turn)
    raise _unknown(path, readings, labels)


def _decode(path: Path) -> tuple[Image.Image, int]:
    """The mask, thinned if it is large, and its EXIF orientation."""
    with opened_mask(path) as image:
        height, width = kept_size(image.height, image.width)
        with nullcontext() if (width, height) == image.size else _one_large_mask:
            kept = image.resize((width, height), Image.Resampling.NEAREST)
            turn = exif_turn(image)
            image.close()
        return kept, turn


@contextmanager
def opened_mask(path: Path) -> Iterator[Image.Image]:
    """A mask file within the limits, not yet decoded. A failure to decode it names the file."""
    try:
        if path.stat().st_size > MAX_MASK_MB * 2**20:
            raise InputError(f"The mask {path} is past the limit of {MAX_MASK_MB} MB.")
        with Image.open(path, formats=_FORMATS) as image:
            check_mask_size(image.height, image.width, f"The mask {path}")
            yield image
    except InputError:
        raise
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise past_the_limit(f"The mask {path}") from error
    except (OSError, SyntaxError, ValueError, EOFError) as error:
        raise InputError(f"The mask {path} cannot be read ({error}).") from error


def _codes(image: Image.Image) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """A number for each pixel, which is its value or its colour as 0xRRGGBB; and whether it is not transparent."""
    if image.has_transparency_data:
        shown = np.asarray(image.convert("RGBA").getchannel("A")) > 0
    else:
        shown = np.ones((image.height, image.width), bool)
    if len(image.getbands()) == 1:
        return np.asarray(image).astype(np.int32), shown
    return _packed(np.asarray(image.convert("RGB"))), shown


def _packed(rgb: NDArray[Any]) -> NDArray[Any]:
    channels = rgb.astype(np.int32)
    return channels[..., 0] << 16 | channels[..., 1] << 8 | channels[..., 2]


def _readings(image: Image.Image, present: NDArray[Any], labels: LabelMap) -> list[_Reading]:
    """The ways to understand the codes that are ``present``, likeliest first."""
    codes = present.tolist()
    if image.mode == "P":
        palette = _packed(np.array(image.getpalette() or [], np.uint8).reshape(-1, 3)).tolist() + [0] * 256
        readings = _color_readings([palette[index] for index in codes], labels)
        if labels.colors:  # a palette's own order is arbitrary
            return readings
        return [_Reading(codes, as_colors=False), *readings]
    if len(image.getbands()) > 1:
        return _color_readings(codes, labels)

    as_values = _Reading(codes, as_colors=False)
    if not labels.colors or image.mode not in ("1", "L"):
        return [as_values]
    white = 1 if image.mode == "1" else 255
    as_greys = _Reading([code * 255 // white * _GREY for code in codes], as_colors=True)
    return [as_greys, as_values] if _all_grey(list(labels.colors)) else [as_values, as_greys]


def _color_readings(colors: list[int], labels: LabelMap) -> list[_Reading]:
    as_colors = _Reading(colors, as_colors=True)
    if not _all_grey(colors):
        return [as_colors]
    as_values = _Reading([color & 255 for color in colors], as_colors=False)
    return [as_colors, as_values] if labels.colors else [as_values]


def _all_grey(colors: list[int]) -> bool:
    return all(color == (color & 255) * _GREY for color in colors)


def _table(reading: _Reading, labels: LabelMap, ignore_255: bool) -> dict[int, int]:
    table = labels.colors if reading.as_colors else labels.values
    if not ignore_255:
        return table
    ignored = _IGNORED_COLORS if reading.as_colors else _IGNORED_VALUES
    return dict.fromkeys(ignored, len(labels.classes)) | table


def _unknown(path: Path, readings: list[_Reading], labels: LabelMap) -> InputError:
    reading = readings[0]
    table = _table(reading, labels, ignore_255=True)
    unknown = [key for key in reading.keys if key not in table]
    if reading.as_colors:
        what = f"colour {listing(tuple(key.to_bytes(3)) for key in unknown)}"
    else:
        what = f"value {listing(unknown)}"

    if labels.built_in:
        advice = "Name your own classes with data.labelmap=FILE."
    elif reading.as_colors and not labels.colors:
        advice = 'It has no colours: write every class with its own, as in "sky:128,128,128".'
    elif reading.as_colors:
        color = ",".join(map(str, unknown[0].to_bytes(3)))
        advice = f'Add it there, as in "void:{color}" if it means unlabelled.'
    elif labels.listed and unknown == [labels.listed]:
        advice = (
            f"Its names count from 0, so it ends at {labels.listed - 1}. If the masks count from 1, add the line "
            '"background" above the names; otherwise add the missing name below them.'
        )
    else:
        advice = f'Add it there, as in "{unknown[0]} void" if it means unlabelled.'
    return InputError(
        f"The mask {path} holds the {what}, which the label map {labels.source} lacks. {advice} "
        "Masks must be saved without smoothing or JPEG compression."
    )
