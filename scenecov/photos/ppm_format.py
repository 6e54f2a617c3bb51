"""Binary PGM and PPM, as RAW converters write them. Pillow takes a minute for 12 megapixels of 16-bit colour."""

import re
from typing import BinaryIO

import numpy as np

from scenecov.photos.header import Header, Samples, Unusable, read_at

_GAP = rb"(?:\s|#[^\r\n]*[\r\n])+"
_HEADER = re.compile(rb"P([56])" + 3 * (_GAP + rb"(\d{1,9})") + rb"\s")
_HEADER_BYTES = 2**16


def read_header(stream: BinaryIO) -> Header:
    found = _HEADER.match(read_at(stream, 0, _HEADER_BYTES))
    if not found or not 0 < int(found[4]) < 2**16:
        raise Unusable("not an image, or its header is damaged")
    kind, width, height, full = map(int, found.groups())
    channels, sample, start = 3 if kind == 6 else 1, np.dtype("u1" if full < 256 else ">u2"), found.end()

    def load(content: bytes, side: int) -> Samples:
        count = height * width * channels
        if len(content) < start + count * sample.itemsize:
            raise Unusable("cut short: part of the picture is missing")
        return Samples.of(np.frombuffer(content, sample, count, start).reshape(height, width, channels), full)

    return Header(height, width, load, memory=3 * height * width, turn=1)
