"""Decoding plain JPEGs in batches on a GPU, with torchcodec's nvJPEG. Every other file is left to the CPU."""

import io
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from functools import cache
from typing import NamedTuple

import simplejpeg
import torch
from PIL import ExifTags
from torch import Tensor

from scenecov.photos import decoding
from scenecov.photos.decoding import Decoded, decode_photo
from scenecov.photos.files import PhotoError, PhotoFile
from scenecov.photos.walking import RAW_SUFFIXES

_BYTES_PER_PIXEL = 20  # decoded, and as floats while it is resized
GROUP_BYTES = 2**27  # of files, enough to keep the decoder busy
_BASELINE, _PIXELS = 0xC0, 0xDA  # markers
_BARE = {_BASELINE, 0xC4, 0xDB, 0xDD, 0xE0, 0xFE}  # with tables, restarts, JFIF and comments, but no metadata
_RAW = tuple(RAW_SUFFIXES)
_TURNS = {
    2: (False, [2]),
    3: (False, [1, 2]),
    4: (False, [1]),
    5: (True, []),
    6: (True, [2]),
    7: (True, [1, 2]),
    8: (True, [1]),
}


class Jpeg(NamedTuple):
    """A JPEG whose header has been read."""

    file: PhotoFile
    orientation: int
    size: tuple[int, int]  # as stored, before any turn
    taken: datetime | None

    @property
    def area(self) -> int:
        return self.size[0] * self.size[1]

    @property
    def upright_size(self) -> tuple[int, int]:
        return self.size[::-1] if self.orientation in (5, 6, 7, 8) else self.size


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
    """Those of the segments before a JPEG's pixels."""
    found, at = set(), 2
    while content[at + 1] != _PIXELS:
        found.add(content[at + 1] if content[at] == 0xFF else 0)
        at += 2 + int.from_bytes(content[at + 2 : at + 4])
    return found


def waiting(file: PhotoFile, device: torch.device) -> Jpeg | None:
    """A file to leave to ``device``: a whole, baseline, sRGB JPEG, in which nvJPEG and the CPU see the same picture."""
    content, name = file.content, file.name
    if not (decodes_on(device) and content.startswith(b"\xff\xd8") and content.endswith(b"\xff\xd9")):
        return None
    with suppress(Exception):  # whatever is wrong with it, the CPU's reader will name
        height, width, colors, sampling = simplejpeg.decode_jpeg_header(content)
        jpeg, markers = Jpeg(file, 1, (height, width), None), _markers(content)
        if colors != "YCbCr" or sampling not in ("444", "422", "420") or _BASELINE not in markers:
            return None
        if (
            min(height, width) < decoding.MIN_SIDE
            or jpeg.area > decoding.FULL_SIZE_PIXELS
            or name.lower().endswith(_RAW)
        ):
            return None
        if markers <= _BARE:  # Pillow takes longer over a header than the GPU over a small photo
            return jpeg
        image = decoding.open_header(io.BytesIO(content), name)
        exif, profile = image.getexif(), image.info.get("icc_profile")
        if not (profile and decoding.to_srgb(profile, "RGB")):
            return jpeg._replace(
                orientation=int(exif.get(ExifTags.Base.Orientation, 1)), taken=decoding.exif_time(exif)
            )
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
    content = jpeg.file.content if jpeg.orientation == 1 else jpeg.file.content.replace(b"Exif\0\0", b"Skip\0\0", 1)
    return torch.frombuffer(bytearray(content), dtype=torch.uint8)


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
    transposed, flips = _TURNS.get(orientation, (False, []))
    image = image.mT if transposed else image
    return image.flip(flips) if flips else image
