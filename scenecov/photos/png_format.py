"""PNG. Pillow gets only the chunks with pixels, since it refuses a file for large or damaged metadata."""

import io
import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import BinaryIO

from scenecov.photos.exif_tags import read_exif
from scenecov.photos.header import MAX_METADATA, Header, Samples, Stored, Unusable, read_at
from scenecov.photos.photo_limits import check_size
from scenecov.photos.pillow_formats import load_image
from scenecov.photos.srgb import Space, coded_space

_SIGNATURE_SIZE = 8
_MOST_CHUNKS = 500_000  # the largest file has a quarter of that, in libpng's chunks of 8 KB
_FOR_DECODING = {b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"IEND"}
_TEXTS = {b"tEXt", b"zTXt", b"iTXt"}
_XMP, _EXIF_AS_TEXT = b"XML:com.adobe.xmp", (b"Raw profile type exif", b"Raw profile type APP1")


def _chunks(stream: BinaryIO) -> Iterator[tuple[bytes, int, int]]:
    """Each one's kind, and the start and length of its body."""
    at = _SIGNATURE_SIZE
    for _ in range(_MOST_CHUNKS):
        head = read_at(stream, at, 8)
        if len(head) < 8 or not head[4:].isalpha():
            return
        length, kind = struct.unpack(">I4s", head)
        yield kind, at + 8, length
        if kind == b"IEND":
            return
        at += length + 12
    raise Unusable(f"past the limit of {_MOST_CHUNKS:,} chunks in a PNG")


def read_header(stream: BinaryIO) -> Header:
    first = read_at(stream, _SIGNATURE_SIZE + 4, 13)
    if len(first) < 13 or not first.startswith(b"IHDR"):
        raise Unusable("cut short or damaged (a PNG with no header)")
    width, height, bits = struct.unpack(">4xIIB", first)
    check_size(height, width)  # before the walk through the whole file
    found = _metadata(stream)
    colors: bytes | Space | None = None
    if len(found.get(b"cICP", b"")) >= 2:
        colors = coded_space(found[b"cICP"][0], found[b"cICP"][1])
    elif b"iCCP" in found:
        _, _, method_and_profile = found[b"iCCP"].partition(b"\0")
        colors = _inflated(method_and_profile[1:])
    deep_hdr = bits == 16 and isinstance(colors, Space) and colors.is_hdr
    file_size = stream.seek(0, io.SEEK_END)
    return Header(
        height,
        width,
        _load_deep if deep_hdr else _load,
        memory=(11 if deep_hdr else 7) * height * width + file_size,  # with the copy that has no metadata
        exif=read_exif(found.get(b"eXIf") or _exif_in_text(found)),
        xmp=found.get(_XMP, b""),
        colors=colors,
    )


def _metadata(stream: BinaryIO) -> dict[bytes, bytes]:
    """The first of each chunk that matters, and the texts that matter by their keywords."""
    found: dict[bytes, bytes] = {}
    for kind, start, length in _chunks(stream):
        if kind in (b"cICP", b"iCCP", b"eXIf") and kind not in found:
            found[kind] = read_at(stream, start, length)
        elif kind in _TEXTS:
            keyword, _, _ = read_at(stream, start, min(length, 80)).partition(b"\0")
            if keyword in (_XMP, *_EXIF_AS_TEXT) and keyword not in found:
                found[keyword] = _text(kind, read_at(stream, start, length)[len(keyword) + 1 :])
    return found


def _text(kind: bytes, body: bytes) -> bytes:
    if kind == b"tEXt":
        return body
    if kind == b"zTXt":
        return _inflated(body[1:])
    text = body[2:].split(b"\0", 2)[-1]  # after its language and its translated keyword
    return _inflated(text) if body.startswith(b"\1") else text


def _inflated(data: bytes) -> bytes:
    with suppress(zlib.error):
        return zlib.decompressobj().decompress(data, MAX_METADATA)
    return b""


def _exif_in_text(found: dict[bytes, bytes]) -> bytes:
    """As ImageMagick and GIMP write it: a name, a length, and then hexadecimal digits."""
    for keyword in _EXIF_AS_TEXT:
        with suppress(KeyError, ValueError):
            _, _, digits = found[keyword].split(maxsplit=2)
            return bytes.fromhex(digits.decode("ascii"))
    return b""


def _bare(content: bytes) -> bytes:
    view = memoryview(content)
    parts = [view[:_SIGNATURE_SIZE]]
    for kind, start, length in _chunks(io.BytesIO(content)):
        if kind in _FOR_DECODING:
            parts.append(view[start - 8 : start + length + 4])
    return b"".join(parts)


def _load(content: bytes, side: int) -> Stored:
    return load_image(_bare(content), "PNG")


def _load_deep(content: bytes, side: int) -> Stored:
    """Pillow keeps 8 bits of colour, which are too few for HDR."""
    import imagecodecs

    return Samples.of(imagecodecs.png_decode(_bare(content)), 2**16 - 1)
