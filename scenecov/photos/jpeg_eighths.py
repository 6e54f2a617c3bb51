"""A large JPEG at an eighth of its size: libjpeg's pixels to the last bit, without decoding the detail that it drops.

At that size a block of 8×8 is one pixel, its first coefficient. Only colour that is halved both ways needs the others.
Whatever is unusual or damaged is left to libjpeg.
"""

import io
import math
import struct
from functools import lru_cache
from itertools import islice, product
from typing import Any, NamedTuple

import numpy as np
import simplejpeg
from numpy.typing import NDArray

from scenecov.photos import jpeg_segments as jpeg

_SEQUENTIAL, _PROGRESSIVE = (jpeg.BASELINE, 0xC1), 0xC2  # the markers of frames with Huffman codes
_FULL = 0x11  # one block across, and one down
_LUMA_SAMPLINGS = (_FULL, 0x21, 0x12, 0x22)
_MOST_SCANS = 100
_EMPTY_RUN = 2**14  # blocks that one code passes over in an empty scan


class _Coding(NamedTuple):
    """What the segments before the first scan say. Tables are found by the byte that comes before each."""

    marker: int
    height: int
    width: int
    channels: bytes  # the number of each
    luma_blocks: tuple[int, int]  # down and across, for each block of colour
    quantisers: list[bytes]  # for each channel
    huffman: dict[int, bytes]
    restart_interval: int
    scan: bytes
    data_start: int


def decode(content: bytes) -> NDArray[np.uint8] | None:
    """``(⌈H/8⌉, ⌈W/8⌉, 3)`` RGB, or None."""
    try:
        coding = _coding(content)
        return _progressive(content, coding) if coding.marker == _PROGRESSIVE else _sequential(content, coding)
    except (ValueError, LookupError, struct.error):
        return None


def _coding(content: bytes) -> _Coding:
    if simplejpeg.decode_jpeg_header(content)[2] != "YCbCr":
        raise ValueError("other colours")
    stream, quantisers, huffman = io.BytesIO(content), dict[int, bytes](), dict[int, bytes]()
    marker, frame, restart_interval = 0, b"", 0
    for kind, body in jpeg.segments(stream):
        if kind in (*_SEQUENTIAL, _PROGRESSIVE):
            marker, frame = kind, body
        elif kind == jpeg.RESTARTS:
            restart_interval = int.from_bytes(body)
        elif kind == jpeg.QUANTISATION:
            quantisers |= _quantisers(body)
        elif kind == jpeg.HUFFMAN:
            huffman |= _huffman_tables(body)
    bits, height, width = struct.unpack_from(">BHH", frame)
    luma, blue, red = frame[7::3]
    if bits != 8 or luma not in _LUMA_SAMPLINGS or not blue == red == _FULL or len(set(frame[6::3])) != 3:
        raise ValueError("another layout")
    used = [quantisers[number] for number in frame[8::3]]
    blocks = luma & 15, luma >> 4
    return _Coding(marker, height, width, frame[6::3], blocks, used, huffman, restart_interval, body, stream.tell())


def _quantisers(body: bytes) -> dict[int, bytes]:
    if len(body) % 65 or max(body[::65]) > 3:
        raise ValueError("not tables of 8 bits")
    return {body[at]: body[at + 1 : at + 65] for at in range(0, len(body), 65)}


def _huffman_tables(body: bytes) -> dict[int, bytes]:
    """Each is how many codes have each length from 1 to 16, and then their symbols."""
    tables = {}
    while body:
        end = 17 + sum(body[1:17])
        tables[body[0]], body = body[1:end], body[end:]
    return tables


def _sequential(content: bytes, coding: _Coding) -> NDArray[np.uint8] | None:
    from scenecov.photos import jpeg_kernels

    if coding.scan[:1] + coding.scan[1:7:2] + coding.scan[7:] != b"\3" + coding.channels + b"\0\x3f\0":
        raise ValueError("not one scan of everything")
    selectors = coding.scan[2:8:2]
    dc_tables = tuple(coding.huffman[selector >> 4] for selector in selectors)
    ac_tables = tuple(coding.huffman[16 + (selector & 15)] for selector in selectors)
    return jpeg_kernels.decode_scan(
        np.frombuffer(content, np.uint8, offset=coding.data_start),
        (math.ceil(coding.height / 8), math.ceil(coding.width / 8)),
        coding.luma_blocks,
        coding.restart_interval,
        np.array([list(table) for table in coding.quantisers]),
        _lookups(dc_tables + ac_tables),
    )


@lru_cache(4)  # a camera writes the same tables into every file
def _lookups(tables: tuple[bytes, ...]) -> Any:
    from scenecov.photos import jpeg_kernels

    return jpeg_kernels.lookups(tables)


def _progressive(content: bytes, coding: _Coding) -> NDArray[np.uint8] | None:
    """libjpeg decodes the file less the scans of detail. Empty ones stand in, or it would smooth what is left."""
    scans = list(islice(jpeg.scans(content, coding.data_start - len(coding.scan) - 4), _MOST_SCANS))
    if not _has_all_detail(scans, coding.channels) or not content.startswith(jpeg.END, scans[-1].end):
        return None
    plain = coding.channels[:1] if coding.luma_blocks == (2, 2) else coding.channels
    view, parts, kept_from = memoryview(content), list[bytes | memoryview](), 0
    for scan in scans:
        if scan.channel in plain and 0 not in scan.coefficients:
            parts.append(view[kept_from : scan.start])
            kept_from = scan.end
    parts += [view[kept_from : scans[-1].end], *(_empty_scan(coding, channel) for channel in plain), jpeg.END]
    height, width = math.ceil(coding.height / 8), math.ceil(coding.width / 8)
    return simplejpeg.decode_jpeg(b"".join(parts), "RGB", min_height=height, min_width=width)


def _has_all_detail(scans: list[jpeg.Scan], channels: bytes) -> bool:
    """Where some is missing, libjpeg smooths the picture, even at an eighth."""
    finished = {(scan.channel, number) for scan in scans if scan.lowest_bit == 0 for number in scan.coefficients}
    return finished.issuperset(product(channels, range(1, 64)))


def _empty_scan(coding: _Coding, channel: int) -> bytes:
    """Its table's one code, the bit 0, and 14 more zeros say that a run of blocks has no detail."""
    down, across = (1, 1) if channel == coding.channels[0] else coding.luma_blocks
    blocks = math.ceil(coding.height / (8 * down)) * math.ceil(coding.width / (8 * across))
    no_restarts = jpeg.segment(jpeg.RESTARTS, bytes(2))
    table = jpeg.segment(jpeg.HUFFMAN, b"\x10\x01" + bytes(15) + b"\xe0")
    header = jpeg.segment(jpeg.SCAN, bytes([1, channel, 0, 1, 63, 0]))
    return no_restarts + table + header + bytes(math.ceil(15 * math.ceil(blocks / _EMPTY_RUN) / 8))
