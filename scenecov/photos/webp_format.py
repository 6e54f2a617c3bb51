"""WebP. Pillow would read the whole file, and set up its canvas, to give the size."""

import io
import struct
from typing import BinaryIO

from scenecov.photos.exif_tags import read_exif
from scenecov.photos.header import Header, Unusable, read_at
from scenecov.photos.pillow_formats import load_image

_MOST_CHUNKS = 100_000
_BYTES_PER_PIXEL = 17  # libwebp's two canvases, and two copies on the way to Pillow
_FILE_COPIES = 2  # those that Pillow makes


def read_header(stream: BinaryIO) -> Header:
    height, width = _size(read_at(stream, 12, 18))
    found = _metadata(stream)
    return Header(
        height,
        width,
        lambda content, side: load_image(content, "WEBP"),
        memory=_BYTES_PER_PIXEL * height * width + _FILE_COPIES * stream.seek(0, io.SEEK_END),
        exif=read_exif(found.get(b"EXIF", b"")),
        xmp=found.get(b"XMP ", b""),
        colors=found.get(b"ICCP"),
    )


def _size(first_chunk: bytes) -> tuple[int, int]:
    kind, body = first_chunk[:4], first_chunk[8:]
    if kind == b"VP8X":
        return int.from_bytes(body[7:10], "little") + 1, int.from_bytes(body[4:7], "little") + 1
    if kind == b"VP8L":
        bits = int.from_bytes(body[1:5], "little")
        return (bits >> 14 & 0x3FFF) + 1, (bits & 0x3FFF) + 1
    if kind == b"VP8 ":
        width, height = struct.unpack("<6xHH", body)
        return height & 0x3FFF, width & 0x3FFF
    raise Unusable("cut short or damaged (a WebP with no picture)")


def _metadata(stream: BinaryIO) -> dict[bytes, bytes]:
    found, at = {}, 12
    for _ in range(_MOST_CHUNKS):
        head = read_at(stream, at, 8)
        if len(head) < 8:
            break
        kind, length = struct.unpack("<4sI", head)
        if kind in (b"EXIF", b"XMP ", b"ICCP") and kind not in found:
            found[kind] = read_at(stream, at + 8, length)
        at += 8 + length + length % 2
    return found
