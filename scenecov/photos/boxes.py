"""The nested boxes of ISO's media files: HEIC, AVIF, CR3, JPEG XL and JPEG 2000."""

import io
from collections.abc import Iterable, Iterator
from typing import BinaryIO, NamedTuple

from scenecov.photos.header import read_at

_MOST_BOXES = 100_000


class Box(NamedTuple):
    kind: bytes
    start: int  # of its body
    end: int

    def read(self, stream: BinaryIO) -> bytes:
        return read_at(stream, self.start, self.end - self.start)


def boxes(stream: BinaryIO, within: Box | None = None, skip: int = 0) -> Iterator[Box]:
    """Those of the file, or of a box after its first ``skip`` bytes, up to the first that is damaged."""
    if within is None:
        within = Box(b"", 0, stream.seek(0, io.SEEK_END))
    at = within.start + skip
    for _ in range(_MOST_BOXES):
        if at + 8 > within.end:
            return
        head = read_at(stream, at, 16)
        size, start = int.from_bytes(head[:4]), at + 8
        if size == 1:
            size, start = int.from_bytes(head[8:]), at + 16
        elif size == 0:
            size = within.end - at
        if at + size < start:
            return
        yield Box(head[4:8], start, min(at + size, within.end))
        at += size


def first_box(some: Iterable[Box], kind: bytes) -> Box | None:
    return next((box for box in some if box.kind == kind), None)


def exif_in_box(body: bytes) -> bytes:
    """In HEIF and JPEG XL, EXIF follows the number of bytes to skip."""
    return body[4 + int.from_bytes(body[:4]) :]
