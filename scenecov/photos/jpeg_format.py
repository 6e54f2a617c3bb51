"""JPEG and MPO, also with their end missing."""

import io
import math
import struct
from contextlib import suppress
from typing import BinaryIO, NamedTuple

import numpy as np
import simplejpeg
from PIL import Image

from scenecov.photos import jpeg_eighths
from scenecov.photos.exif_tags import read_exif
from scenecov.photos.header import MAX_METADATA, Header, Samples, Stored, Unusable, is_passing
from scenecov.photos.jpeg_segments import BASELINE, END, SCAN, START, TABLES, follow_scans, segment, segments
from scenecov.photos.memory_shares import LARGE_FILE
from scenecov.photos.photo_limits import FULL_SIZE_PIXELS, check_memory
from scenecov.photos.pillow_formats import open_image

_EXIF_OR_XMP, _PROFILE = 0xE1, 0xE2  # markers
_PROGRESSIVE, _LOSSLESS = {0xC2, 0xCA}, {0xC3, 0xCB}
_FRAMES = {BASELINE, 0xC1, 0xC9} | _PROGRESSIVE | _LOSSLESS
_FOR_DECODING = _FRAMES | TABLES | {0xE0, 0xEE}  # JFIF's and Adobe's segments say how the colours are coded
_XMP, _ICC = b"http://ns.adobe.com/xap/1.0/\0", b"ICC_PROFILE\0"
_FOR_EIGHTHS = range(2**18, LARGE_FILE)  # bytes. Smaller files do not repay loading Numba, and larger are not copied.
_MOST_MISSING = 0.02  # of the rows
_MODES = {1: "L", 3: "RGB", 4: "CMYK"}


class Frame(NamedTuple):
    """How the pixels are coded."""

    marker: int
    bits: int
    height: int
    width: int
    channels: int
    samplings: bytes  # each channel's blocks across and down, in four bits each
    in_one_scan: bool

    @property
    def is_common(self) -> bool:
        return self.bits == 8 and self.marker not in _LOSSLESS

    def scale_for(self, side: int) -> int:
        """By how much to shrink it while decoding."""
        most = min(self.height, self.width) // side if side else 1
        for scale in (8, 4, 2):
            if scale <= most:
                return scale
        return 2 if self.height * self.width > FULL_SIZE_PIXELS else 1

    def memory_at(self, side: int) -> int:
        area = self.height * self.width
        if not self.is_common:
            return area * (4 * self.channels + 3)
        memory = 7 * area // self.scale_for(side) ** 2
        if not self.in_one_scan:  # libjpeg holds every coefficient, at whatever scale
            blocks = [max(1, (sampling >> 4) * (sampling & 15)) for sampling in self.samplings]
            memory += 2 * area * sum(blocks) // max(blocks, default=1)
        return memory

    def load(self, content: bytes, side: int) -> Stored:
        if not self.is_common:
            return _load_deep(content, self)
        try:
            return _load_flawless(content, self, side)
        except (ValueError, KeyError) as error:
            if is_passing(error):
                raise
            return _load_flawed(content, self, side, "premature end" in str(error).lower())


def read_header(stream: BinaryIO) -> Header:
    frame_marker, frame_body, first_scan = 0, b"", b""
    exif, xmp, profile_parts = b"", b"", {}
    for marker, body in segments(stream):
        if marker in _FRAMES:
            frame_marker, frame_body = marker, body
        elif marker == SCAN:
            first_scan = body
        elif marker == _EXIF_OR_XMP and body.startswith(b"Exif\0") and len(exif) < MAX_METADATA:
            exif += body[6:]  # a long block goes on in the next segment
        elif marker == _EXIF_OR_XMP and body.startswith(_XMP):
            xmp = xmp or body[len(_XMP) :]
        elif marker == _PROFILE and body.startswith(_ICC):
            number = body[len(_ICC) : len(_ICC) + 1]
            profile_parts[number] = body[len(_ICC) + 2 :]
    if len(frame_body) < 6 or frame_body[5] not in _MODES or not first_scan:
        raise Unusable("cut short or damaged (a JPEG with no usable frame)")
    bits, height, width, channels = struct.unpack_from(">BHHB", frame_body)
    in_one_scan = frame_marker not in _PROGRESSIVE and first_scan[0] == channels
    frame = Frame(frame_marker, bits, height, width, channels, frame_body[7::3], in_one_scan)
    profile = b"".join(profile_parts[number] for number in sorted(profile_parts))
    memory_at = frame.memory_at if frame.is_common else None
    return Header(height, width, frame.load, frame.memory_at(0), read_exif(exif), xmp, profile, memory_at=memory_at)


def _load_flawless(content: bytes, frame: Frame, side: int) -> Samples:
    """The pixels that Pillow would give, in two thirds of its time. Any warning from libjpeg raises ValueError."""
    mode, scale = _MODES[frame.channels], frame.scale_for(side)
    if scale == 8 and len(content) in _FOR_EIGHTHS and (eighth := jpeg_eighths.decode(content)) is not None:
        return Samples(eighth, mode)
    height, width = math.ceil(frame.height / scale), math.ceil(frame.width / scale)
    values = simplejpeg.decode_jpeg(content, "GRAY" if mode == "L" else mode, min_height=height, min_width=width)
    return Samples(values, mode, inverted=mode == "CMYK")  # as Photoshop writes it, and all others after it


def _load_deep(content: bytes, frame: Frame) -> Samples:
    import imagecodecs

    return Samples(np.atleast_3d(imagecodecs.jpeg8_decode(content)), _MODES[frame.channels], 2**frame.bits - 1)


def _load_flawed(content: bytes, frame: Frame, side: int, ends_early: bool) -> Stored:
    """As a viewer shows it, unless more than a little of the picture is missing."""
    check_memory(4 * len(content) + frame.memory_at(side))  # mending and decoding it make up to three copies
    bare, scans_start = _without_metadata(content)
    scans_end, reaches_last_scan = follow_scans(bare, scans_start)
    mended = b"".join([memoryview(bare)[:scans_end], END])
    is_cut = ends_early or not bare.startswith(END, scans_end)
    if frame.marker in _PROGRESSIVE and is_cut and not reaches_last_scan:
        raise Unusable("cut short: its finer scans are missing")
    with suppress(ValueError, KeyError):
        return _load_flawless(mended, frame, side)
    image = None
    with suppress(OSError):  # libjpeg can find its way past damage, where the file has an end
        image = _load_with_pillow(bare, frame, side)
    if image is None:
        image, ends_early = _load_with_pillow(mended, frame, side), True
    if ends_early and _is_grey_at_the_bottom(image, frame):
        raise Unusable("cut short: part of the picture is missing")
    return image


def _without_metadata(content: bytes) -> tuple[bytes, int]:
    """The file with nothing for Pillow to warn about, and where its first scan starts."""
    stream, head = io.BytesIO(content), bytearray(START)
    for marker, body in segments(stream):
        if marker in _FOR_DECODING:
            head += segment(marker, body)
    return b"".join([head, memoryview(content)[stream.tell() - len(body) - 4 :]]), len(head)


def _load_with_pillow(content: bytes, frame: Frame, side: int) -> Image.Image:
    image = open_image(io.BytesIO(content), "JPEG")
    scale = frame.scale_for(side)
    image.draft(None, (frame.width // scale, frame.height // scale))
    image.load()
    return image


def _is_grey_at_the_bottom(image: Image.Image, frame: Frame) -> bool:
    """libjpeg fills what is missing with mid grey. The last row of blocks, up to 16 pixels high, may always be."""
    may_be_missing = max(_MOST_MISSING, 16 / frame.height)
    row = max(0, int(image.height * (1 - may_be_missing)) - 1)
    values = np.asarray(image.crop((0, row, image.width, row + 1)))
    return bool(np.isin(values, (127, 128)).all())
