"""JPEG and MPO, also with their end missing."""

import io
import math
import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import BinaryIO, NamedTuple

import numpy as np
import simplejpeg
from PIL import Image

from scenecov.photos.exif_tags import read_exif
from scenecov.photos.header import MAX_METADATA, Header, Samples, Stored, Unusable, is_passing, read_at
from scenecov.photos.photo_limits import FULL_SIZE_PIXELS, check_memory
from scenecov.photos.pillow_formats import open_image

START, END = b"\xff\xd8", b"\xff\xd9"
BASELINE, SCAN, _EXIF_OR_XMP, _PROFILE = 0xC0, 0xDA, 0xE1, 0xE2  # markers
_PROGRESSIVE, _LOSSLESS = {0xC2, 0xCA}, {0xC3, 0xCB}
_FRAMES = {BASELINE, 0xC1, 0xC9} | _PROGRESSIVE | _LOSSLESS
_TABLES = {0xC4, 0xCC, 0xDB, 0xDD}
_FOR_DECODING = _FRAMES | _TABLES | {0xE0, 0xEE}  # JFIF's and Adobe's segments say how the colours are coded
_XMP, _ICC = b"http://ns.adobe.com/xap/1.0/\0", b"ICC_PROFILE\0"
_SEGMENT = re.compile(rb"\xff[\xc0-\xcf\xda-\xfe]")
_END_OF_SCAN = re.compile(rb"\xff[^\0\xd0-\xd7\xff]")
_MOST_SEGMENTS, _MOST_STRAY_BYTES = 20_000, 2**17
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


def _segments(stream: BinaryIO) -> Iterator[tuple[int, bytes]]:
    """The marker and the body of each, up to the header of the first scan. Stray bytes between them are passed over."""
    stream.seek(len(START))
    for _ in range(_MOST_SEGMENTS):
        head = stream.read(4)
        if not _SEGMENT.match(head):
            start = stream.tell() - len(head)
            found = _SEGMENT.search(read_at(stream, start, _MOST_STRAY_BYTES))
            if not found:
                break
            head = read_at(stream, start + found.start(), 4)
        yield head[1], stream.read(max(0, int.from_bytes(head[2:]) - 2))
        if head[1] == SCAN:
            return
    raise Unusable("cut short or damaged (a JPEG with no pixels)")


def read_header(stream: BinaryIO) -> Header:
    frame_marker, frame_body, first_scan = 0, b"", b""
    exif, xmp, profile_parts = b"", b"", {}
    for marker, body in _segments(stream):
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
    scans_end, reaches_last_scan = _follow_scans(bare, scans_start)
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
    for marker, body in _segments(stream):
        if marker in _FOR_DECODING:
            head += struct.pack(">BBH", 0xFF, marker, len(body) + 2) + body
    return b"".join([head, memoryview(content)[stream.tell() - len(body) - 4 :]]), len(head)


def _follow_scans(content: bytes, at: int) -> tuple[int, bool]:
    """Where the scans end, and whether one of them gives the last bit of the first channel's finest detail."""
    end, reaches_last_scan, first_channel = at, False, content[at + 5]
    while at + 4 <= len(content):
        marker, after = content[at + 1], at + 2 + int.from_bytes(content[at + 2 : at + 4])
        is_scan = marker == SCAN and after <= len(content) and after - at in (10, 12, 14, 16)
        if not is_scan and marker not in _TABLES:
            break
        if is_scan and content[at + 5] == first_channel:
            last_coefficient, lowest_bit = content[after - 2], content[after - 1] & 15
            reaches_last_scan |= last_coefficient == 63 and lowest_bit == 0
        following = _END_OF_SCAN.search(content, after)
        at = following.start() if following else len(content)
        if is_scan:
            end = at
    return end, reaches_last_scan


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
