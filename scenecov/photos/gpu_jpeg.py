"""Decoding plain JPEGs in batches on a GPU, with torchcodec's nvJPEG. Every other file is left to the CPU."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from functools import cache
from typing import NamedTuple

import numpy as np
import simplejpeg
import torch
from torch import Tensor

from scenecov.ops.images import MIN_SIDE
from scenecov.photos import jpeg_segments
from scenecov.photos.decoding import Decoded, decode_photo
from scenecov.photos.files import PhotoError, PhotoFile
from scenecov.photos.photo_limits import FULL_SIZE_PIXELS
from scenecov.photos.srgb import conversion
from scenecov.photos.turns import TURNS, turned_size

_BYTES_PER_PIXEL = 20  # decoded, and as floats while it is resized
GROUP_BYTES = 2**27  # of files, enough to keep the decoder busy
_BARE = {jpeg_segments.BASELINE, 0xC4, 0xDB, 0xDD, 0xE0, 0xFE}  # with tables, restarts, JFIF and comments: no metadata


class Jpeg(NamedTuple):
    """A JPEG whose header has been read."""

    file: PhotoFile
    orientation: int
    size: tuple[int, int]  # as stored, before any turn
    taken: datetime | None
    own_orientation: int = 1  # what the file's EXIF says, which a sidecar may overrule

    @property
    def area(self) -> int:
        return self.size[0] * self.size[1]

    @property
    def upright_size(self) -> tuple[int, int]:
        return turned_size(*self.size, self.orientation)


@cache
def decodes_on(device: torch.device) -> bool:
    if device.type != "cuda":
        return False
    try:
        from torchcodec.decoders import decode_jpeg  # noqa: F401
    except (ImportError, RuntimeError, OSError):  # not installed, or built for another torch
        return False
    return True


def _markers(content: bytes) -> set[int]:
    """Those of the segments before a JPEG's pixels. Stray bytes between them raise ValueError."""
    found: set[int] = set()
    at = len(jpeg_segments.START)
    while content[at] == 0xFF:
        if content[at + 1] == jpeg_segments.SCAN:
            return found
        found.add(content[at + 1])
        at += 2 + (content[at + 2] << 8 | content[at + 3])
    raise ValueError("not a marker")


def waiting(file: PhotoFile, device: torch.device) -> Jpeg | None:
    """A file to leave to ``device``: a whole, baseline, sRGB JPEG, in which nvJPEG and the CPU see the same picture."""
    content = file.content
    if not (decodes_on(device) and content.startswith(jpeg_segments.START) and content.endswith(jpeg_segments.END)):
        return None
    if file.share:  # other large files would wait for it, while it waits for its group
        return None
    with suppress(Exception):  # whatever is wrong with it, the CPU's reader will name
        height, width, colors, sampling = simplejpeg.decode_jpeg_header(content)
        if colors != "YCbCr" or sampling not in ("444", "422", "420") or height * width > FULL_SIZE_PIXELS:
            return None
        markers = _markers(content)
        if jpeg_segments.BASELINE not in markers or min(height, width) < MIN_SIDE:
            return None
        if markers <= _BARE:  # a GPU decodes a small photo in little more time than its header takes
            return Jpeg(file, file.sidecars.turn or 1, (height, width), file.taken(None))
        header = file.header()
        if not conversion(header.own_colors(), "RGB"):
            return Jpeg(file, file.turn(header), (height, width), file.taken(header), header.own_turn())
    return None


def decode_jpegs(jpegs: Sequence[Jpeg], at_least: Sequence[int], device: torch.device) -> list[Decoded | PhotoError]:
    """Each on ``device``, reduced as ``read_image`` reduces it."""
    from torchcodec.decoders import decode_jpeg

    budget = torch.cuda.mem_get_info(device)[0] // 4 if device.type == "cuda" else 2**31
    if len(jpegs) > 1 and _BYTES_PER_PIXEL * sum(jpeg.area for jpeg in jpegs) > budget:
        return _in_halves(jpegs, at_least, device)
    try:
        decoded = decode_jpeg([_source(jpeg) for jpeg in jpegs], device=device)
        return [
            Decoded(_upright(_reduced(image, max(at_least)), jpeg.orientation), jpeg.taken, jpeg.upright_size)
            for image, jpeg in zip(decoded, jpegs, strict=True)
        ]
    except RuntimeError:  # one damaged file fails its whole batch, and so does a lack of memory
        if len(jpegs) > 1:
            return _in_halves(jpegs, at_least, device)
    try:
        return [decode_photo(jpegs[0].file, at_least)]
    except PhotoError as error:
        return [error]


def _source(jpeg: Jpeg) -> Tensor:
    """Hiding the EXIF leaves turning to us, whatever this torchcodec would do on this device."""
    source = np.frombuffer(jpeg.file.content, np.uint8).copy()  # bytearray would hold the GIL meanwhile
    if jpeg.own_orientation != 1 and (exif := jpeg.file.content.find(b"Exif\0")) >= 0:
        source[exif : exif + 4] = list(b"Skip")
    return torch.from_numpy(source)


def _in_halves(jpegs: Sequence[Jpeg], at_least: Sequence[int], device: torch.device) -> list[Decoded | PhotoError]:
    half = len(jpegs) // 2
    return decode_jpegs(jpegs[:half], at_least, device) + decode_jpegs(jpegs[half:], at_least, device)


def _reduced(image: Tensor, side: int) -> Tensor:
    """By 2, 4 or 8, as libjpeg's reduced decoding does."""
    if (most := min(image.shape[1:]) // side) < 2:
        return image
    factor = max(factor for factor in (2, 4, 8) if factor <= most)
    return torch.nn.functional.avg_pool2d(image.float(), factor, ceil_mode=True).round_().byte()


def _upright(image: Tensor, orientation: int) -> Tensor:
    swaps, reverses_rows, reverses_columns = TURNS[orientation]
    if swaps:
        image = image.mT
    flips = [axis for axis, reverses in ((1, reverses_rows), (2, reverses_columns)) if reverses]
    return image.flip(flips) if flips else image
