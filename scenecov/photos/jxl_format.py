"""JPEG XL. imagecodecs gives its pixels and nothing else, so the size, turn and colours are read here (ISO 18181-1)."""

import io
import math
from contextlib import suppress
from dataclasses import dataclass
from typing import BinaryIO

from scenecov.photos import jpeg_format
from scenecov.photos.boxes import Box, boxes, exif_in_box
from scenecov.photos.exif_tags import read_exif
from scenecov.photos.finishing import full_value
from scenecov.photos.header import MAX_METADATA, Header, Samples, Stored, Unusable, read_at
from scenecov.photos.srgb import D65, PRIMARIES, SRGB, Space, coded_space

_SIGNATURE = b"\xff\x0a"
_HEADER_BYTES = 4096
_RATIOS = {1: (1, 1), 2: (12, 10), 3: (4, 3), 4: (3, 2), 5: (16, 9), 6: (5, 4), 7: (2, 1)}
_WHITES = {1: D65, 10: (1 / 3, 1 / 3), 11: PRIMARIES[11][6:]}
_GREY, _XYB, _CUSTOM = 1, 2, 2  # the first two are colour models; the last is a code for a white or for primaries
_ALPHA, _SPOT_COLOR, _FILTER_ARRAY = 0, 2, 5  # kinds of extra channel


class _Bits:
    """The codestream's fields, which start at each byte's lowest bit."""

    def __init__(self, data: bytes) -> None:
        self._rest = int.from_bytes(data, "little")

    def take(self, count: int = 1) -> int:
        value = self._rest & ((1 << count) - 1)
        self._rest >>= count
        return value

    def number(self, *codings: tuple[int, int]) -> int:
        """Two bits choose among four codings, each a count of bits and an offset."""
        count, offset = codings[self.take(2)]
        return self.take(count) + offset

    def code(self) -> int:
        return self.number((0, 0), (0, 1), (4, 2), (6, 18))


@dataclass
class _Picture:
    height: int
    width: int
    turn: int = 1
    bits: int = 8
    extra_channels: int = 0
    has_alpha: bool = False
    premultiplied: bool = False
    is_lossy: bool = True  # and so is coded in a colour space of the format's own
    space: Space | None = SRGB  # None if an ICC profile gives it

    def load(self, content: bytes, side: int) -> Stored:
        import imagecodecs

        values = imagecodecs.jpegxl_decode(content, index=0, keeporientation=True)
        if values.shape[:2] != (self.height, self.width):  # extra channels make it planar
            values = values.transpose(1, 2, 0)
        full = full_value(values) if values.dtype.kind == "f" else 2**self.bits - 1
        if values.ndim == 3:
            colors = 1 if values.shape[2] - self.extra_channels == 1 else 3
            values = values[:, :, : colors + self.has_alpha]
        return Samples.of(values, full, self.premultiplied)


def read_header(stream: BinaryIO) -> Header:
    start = read_at(stream, 0, _HEADER_BYTES)
    parts = [] if start.startswith(_SIGNATURE) else list(boxes(stream))
    picture = _picture(_Bits(_codestream_start(stream, parts) if parts else start))
    metadata = _metadata(stream, parts)
    bytes_per_sample = math.ceil(picture.bits / 8) + (5 if picture.is_lossy else 8)  # libjxl works on 32-bit planes
    header = Header(
        picture.height,
        picture.width,
        picture.load,
        memory=bytes_per_sample * (3 + picture.extra_channels) * picture.height * picture.width,
        exif=read_exif(exif_in_box(metadata.get(b"Exif", b""))),
        xmp=metadata.get(b"xml ", b""),
        colors=picture.space,
        turn=picture.turn,
    )
    if picture.space:
        return header
    if picture.is_lossy:  # libjxl does not convert to a profile, and gives linear sRGB
        return header._replace(colors=Space(curve=1.0))
    if any(box.kind == b"jbrd" for box in parts):
        return header._replace(load=_load_packed_jpeg)
    raise Unusable("a lossless JPEG XL with an ICC profile, whose colours cannot be read; save it as PNG or TIFF")


def _load_packed_jpeg(content: bytes, side: int) -> Stored:
    """The JPEG that it was made from has the profile."""
    import imagecodecs

    jpeg = bytes(imagecodecs.jpegxl_decode_jpeg(content, numthreads=1))
    header = jpeg_format.read_header(io.BytesIO(jpeg))
    stored = header.load(jpeg, side)
    return stored._replace(colors=header.colors) if isinstance(stored, Samples) else stored


def _codestream_start(stream: BinaryIO, parts: list[Box]) -> bytes:
    start = b""
    for box in parts:
        if box.kind in (b"jxlc", b"jxlp") and len(start) < _HEADER_BYTES:
            first = box.start + (4 if box.kind == b"jxlp" else 0)  # a part starts with its number
            start += read_at(stream, first, min(box.end - first, _HEADER_BYTES))
    return start


def _metadata(stream: BinaryIO, parts: list[Box]) -> dict[bytes, bytes]:
    found = {}
    for box in parts:
        kind = read_at(stream, box.start, 4) if box.kind == b"brob" else box.kind
        if kind in (b"Exif", b"xml ") and kind not in found:
            body = box.read(stream)
            found[kind] = _from_brotli(body[4:]) if box.kind == b"brob" else body
    return found


def _from_brotli(data: bytes) -> bytes:
    import imagecodecs

    with suppress(imagecodecs.BrotliError):
        return bytes(imagecodecs.brotli_decode(data, out=MAX_METADATA))
    return b""


def _picture(bits: _Bits) -> _Picture:
    if bits.take(16) != int.from_bytes(_SIGNATURE, "little"):
        raise Unusable("cut short or damaged (a JPEG XL file with no picture)")
    picture = _Picture(*_size(bits))
    if bits.take():  # all else is the default
        return picture
    if bits.take():
        picture.turn = bits.take(3) + 1
        _skip_other_sizes_and_timing(bits)
    picture.bits = _depth(bits)
    bits.take()  # whether 16-bit buffers are enough
    picture.extra_channels = bits.number((0, 0), (0, 1), (4, 2), (12, 1))
    extras = [_extra_channel(bits) for _ in range(picture.extra_channels)]
    if extras and extras[0][0] == _ALPHA:
        picture.has_alpha, picture.premultiplied = True, extras[0][1]
    picture.is_lossy = bool(bits.take())
    picture.space = _space(bits)
    return picture


def _size(bits: _Bits) -> tuple[int, int]:
    is_small = bits.take()

    def side() -> int:
        return 8 * (bits.take(5) + 1) if is_small else bits.number((9, 1), (13, 1), (18, 1), (30, 1))

    height, ratio = side(), bits.take(3)
    if not ratio:
        return height, side()
    across, down = _RATIOS[ratio]
    return height, height * across // down


def _skip_other_sizes_and_timing(bits: _Bits) -> None:
    if bits.take():  # a size to show it at
        _size(bits)
    if bits.take():  # a preview's size
        in_eighths = bits.take()
        codings = ((0, 16), (0, 32), (5, 1), (9, 33)) if in_eighths else ((6, 1), (8, 65), (10, 321), (12, 1345))
        bits.number(*codings)
        if not bits.take(3):
            bits.number(*codings)
    if bits.take():  # an animation's rate, loops and time codes
        bits.number((0, 100), (0, 1000), (10, 1), (30, 1))
        bits.number((0, 1), (0, 1001), (8, 1), (10, 1))
        bits.number((0, 0), (3, 0), (16, 0), (32, 0))
        bits.take()


def _depth(bits: _Bits) -> int:
    is_float = bits.take()
    if not is_float:
        return bits.number((0, 8), (0, 10), (0, 12), (6, 1))
    depth = bits.number((0, 32), (0, 16), (0, 24), (6, 1))
    bits.take(4)  # those of the exponent
    return depth


def _extra_channel(bits: _Bits) -> tuple[int, bool]:
    """Its kind, and whether the colours are multiplied by it."""
    if bits.take():
        return _ALPHA, False
    kind = bits.code()
    _depth(bits)
    bits.number((0, 0), (0, 3), (0, 4), (3, 1))  # its subsampling
    name_length = bits.number((0, 0), (4, 0), (5, 16), (10, 48))
    bits.take(8 * name_length)
    if kind == _SPOT_COLOR:
        bits.take(4 * 16)
    elif kind == _FILTER_ARRAY:
        bits.number((0, 1), (2, 0), (4, 3), (8, 19))
    return kind, kind == _ALPHA and bool(bits.take())


def _space(bits: _Bits) -> Space | None:
    if bits.take():
        return SRGB
    has_profile, model = bits.take(), bits.code()
    if has_profile:
        return None
    if model == _XYB:
        raise Unusable("a JPEG XL file in the XYB colour model, which is not read")
    code = bits.code()
    white = _point(bits) if code == _CUSTOM else _WHITES.get(code, D65)
    code = 1 if model == _GREY else bits.code()
    if code == _CUSTOM:
        colors: tuple[float, ...] = (*_point(bits), *_point(bits), *_point(bits))
    else:
        colors = PRIMARIES.get(code, SRGB.primaries)[:6]
    has_gamma = bits.take()
    curve = 1e7 / max(1, bits.take(24)) if has_gamma else coded_space(1, bits.code()).curve
    return Space((*colors, *white), curve)


def _point(bits: _Bits) -> tuple[float, float]:
    """A chromaticity, in millionths with the sign in the lowest bit."""

    def coordinate() -> float:
        packed = bits.number((19, 0), (19, 2**19), (20, 2**20), (21, 2**21))
        return (-(packed + 1) // 2 if packed & 1 else packed // 2) / 1e6

    return coordinate(), coordinate()
