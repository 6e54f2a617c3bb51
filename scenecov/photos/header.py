"""What every format's reader gives: a header, and on request the pixels as they are stored."""

import errno
import re
from collections.abc import Callable
from datetime import datetime
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from scenecov.photos.exif_tags import NO_EXIF, Exif
from scenecov.photos.srgb import Space
from scenecov.photos.xmp_packets import read_xmp

MAX_METADATA = 2**24  # bytes that are read of any one block of metadata
_NO_MEMORY = re.compile(
    r"(?:out of|insufficient|not enough|allocate) ?memory|memory allocation|bad_alloc|new thread", re.I
)


class Unusable(Exception):
    """Why a file gives no photo, said without its name."""


def is_passing(error: Exception) -> bool:
    """Whether the machine failed, and not the file. Decoders report a lack of memory in words of their own."""
    if isinstance(error, MemoryError | ImportError):
        return True
    if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):  # EINVAL: a seek to a damaged offset
        return True
    return bool(_NO_MEMORY.search(str(error))) and "limit" not in str(error)  # libheif's words for its own limits


class Samples(NamedTuple):
    """Pixels of any depth."""

    values: NDArray[Any]  # (H, W, channels)
    mode: str  # the channels, as Pillow names them: L, LA, La, RGB, RGBA, RGBa or CMYK
    full: float = 255  # the value of a channel at its most
    inverted: bool = False  # white is stored as zero
    colors: bytes | Space | None = None  # if only decoding could tell

    @classmethod
    def of(cls, values: NDArray[Any], full: float, premultiplied: bool = False) -> "Samples":
        """Grey or RGB, with or without alpha, as the number of channels says."""
        values = np.atleast_3d(values)
        channels = values.shape[2]
        mode = "L" if channels < 3 else "RGB"
        if channels in (2, 4):
            mode += "a" if premultiplied else "A"
        return cls(values, mode, full)


Stored = Image.Image | Samples


class Header(NamedTuple):
    """``load(content, side)`` decodes the file. Unless ``side`` is 0, it may shrink the photo down to that side."""

    height: int  # as stored, within any crop
    width: int
    load: Callable[[bytes, int], Stored]
    memory: int  # the most bytes that decoding takes, beside the file's own
    exif: Exif = NO_EXIF
    xmp: bytes = b""
    colors: bytes | Space | None = None  # an ICC profile, or a space given by its numbers
    turn: int | None = None  # where the format has a turn of its own, which overrules EXIF's
    loads_upright: bool = False  # whether ``load`` makes the file's own turn
    memory_at: Callable[[int], int] | None = None  # by ``side``, for a JPEG, which is decoded at a reduced size

    @property
    def is_jpeg(self) -> bool:
        return self.memory_at is not None

    def memory_for(self, side: int) -> int:
        return self.memory_at(side) if self.memory_at else self.memory

    def own_turn(self) -> int:
        """The EXIF orientation, 1 to 8, that the file itself asks for."""
        turn = self.turn or self.exif.turn
        if not turn and b"Orientation" in self.xmp:  # parsing XMP can take longer than decoding a small photo
            turn = read_xmp(self.xmp).turn
        return turn or 1

    def own_time(self) -> datetime | None:
        if not self.exif.taken and b"Date" in self.xmp:
            return read_xmp(self.xmp).taken
        return self.exif.taken

    def own_colors(self) -> bytes | Space | None:
        return self.colors or self.exif.space


def read_at(stream: BinaryIO, offset: int, count: int) -> bytes:
    """Up to ``count`` bytes of a header or of metadata."""
    stream.seek(offset)
    return stream.read(max(0, min(count, MAX_METADATA)))
