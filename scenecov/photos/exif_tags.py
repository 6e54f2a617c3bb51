"""The few TIFF and EXIF tags that matter here.

Pillow's reader warns about odd tags, rejects the headers of ORF and RW2, and takes longer than decoding a small photo.
"""

import io
import struct
from datetime import datetime
from typing import BinaryIO, NamedTuple

from PIL.ExifTags import IFD, Base, Interop

from scenecov.photos.clock import time_in_tag
from scenecov.photos.srgb import ADOBE_RGB, Space
from scenecov.photos.turns import TURNS

_BYTE_ORDERS = {b"II": "<", b"MM": ">"}
_BIG_TIFF = 43
_WHOLE_NUMBERS = {1: "B", 3: "H", 4: "I", 6: "b", 8: "h", 9: "i", 13: "I", 16: "Q", 18: "Q"}  # by a tag's type
_MOST_TAGS, _MOST_NUMBERS, _MOST_BYTES = 1024, 16, 2**24
_SRGB, _ADOBE_RGB = 1, 2  # values of ColorSpace


class Exif(NamedTuple):
    turn: int | None = None
    taken: datetime | None = None  # when the shutter fired
    saved: datetime | None = None  # the plain DateTime, which editors set to the time of saving
    space: Space | None = None


NO_EXIF = Exif()


class Directory:
    """One directory of tags. Whatever is damaged or out of reach counts as absent."""

    def __init__(self, stream: BinaryIO, order: str = "<", big: bool = False, offset: int = 0) -> None:
        self._stream, self._order, self._big = stream, order, big
        self._end = stream.seek(0, io.SEEK_END)
        self._tags: dict[int, tuple[int, int, bytes]] = {}  # type, count, and the value or its offset
        if offset:
            count_size, entry = (8, struct.Struct(order + "HHQ8s")) if big else (2, struct.Struct(order + "HHI4s"))
            count = min(self._whole(self._read(offset, count_size)), _MOST_TAGS)
            table = self._read(offset + count_size, count * entry.size)
            whole_entries = table[: len(table) - len(table) % entry.size]
            for tag, kind, length, value in entry.iter_unpack(whole_entries):
                self._tags[tag] = kind, length, value

    @classmethod
    def first(cls, stream: BinaryIO) -> "Directory":
        """That of a stream which starts like a TIFF, with any magic number."""
        stream.seek(0)
        start = stream.read(16).ljust(16, b"\0")
        order = _BYTE_ORDERS.get(start[:2])
        if order is None:
            return cls(stream)
        magic, offset, big_offset = struct.unpack(order + "2xHIQ", start)
        big = magic == _BIG_TIFF
        return cls(stream, order, big, big_offset if big else offset)

    def __contains__(self, tag: int) -> bool:
        return tag in self._tags

    def data(self, tag: int, item_size: int = 1, most: int = _MOST_BYTES) -> bytes:
        if tag not in self._tags:
            return b""
        _, count, value = self._tags[tag]
        size = count * item_size
        if size <= len(value):
            return value[:size]
        return self._read(self._whole(value), min(size, most * item_size))

    def numbers(self, tag: int) -> tuple[int, ...]:
        form = _WHOLE_NUMBERS.get(self._tags[tag][0]) if tag in self._tags else None
        if form is None:
            return ()
        size = struct.calcsize(form)
        data = self.data(tag, size, _MOST_NUMBERS)
        return struct.unpack_from(f"{self._order}{len(data) // size}{form}", data)

    def number(self, tag: int, default: int = 0) -> int:
        numbers = self.numbers(tag)
        return numbers[0] if numbers else default

    def time(self, tag: int) -> datetime | None:
        return time_in_tag(self.data(tag, most=64).decode("latin-1"))

    def below(self, tag: int) -> list["Directory"]:
        """The directories that ``tag`` points to."""
        return [Directory(self._stream, self._order, self._big, offset) for offset in self.numbers(tag)]

    def _whole(self, data: bytes) -> int:
        return int.from_bytes(data, "little" if self._order == "<" else "big")

    def _read(self, offset: int, count: int) -> bytes:
        if not 0 < offset < self._end:
            return b""
        self._stream.seek(offset)
        return self._stream.read(count)


def read_exif(block: bytes) -> Exif:
    """From an EXIF block, with or without the mark that JPEG puts before it."""
    if not block:
        return NO_EXIF
    while block.startswith(b"Exif\0"):
        block = block[6:]
    return exif_of(Directory.first(io.BytesIO(block)))


def exif_of(first: Directory) -> Exif:
    turn = first.number(Base.Orientation)
    directories = [*first.below(IFD.Exif), first]
    return Exif(turn if turn in TURNS else None, _taken(directories), first.time(Base.DateTime), _space(directories[0]))


def _taken(directories: list[Directory]) -> datetime | None:
    for tag in (Base.DateTimeOriginal, Base.DateTimeDigitized):
        for directory in directories:
            if time := directory.time(tag):
                return time
    return None


def _space(details: Directory) -> Space | None:
    """Cameras embed no profile for Adobe RGB. They call it uncalibrated, and name DCF's rule R03."""
    stated = details.number(Base.ColorSpace)
    if stated == _ADOBE_RGB:
        return ADOBE_RGB
    if stated != _SRGB:
        for rules in details.below(IFD.Interop):
            if rules.data(Interop.InteropIndex, most=4).startswith(b"R03"):
                return ADOBE_RGB
    return None
