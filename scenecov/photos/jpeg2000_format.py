"""What Pillow does not tell of a JPEG 2000 file: its profile, and the memory that OpenJPEG will take."""

import math
import struct
from typing import BinaryIO

from scenecov.photos.boxes import boxes, first_box
from scenecov.photos.header import read_at

_PROFILE_METHODS = (b"\2", b"\3")
_CODESTREAM, _CODING, _TILE = b"\xff\x4f", b"\xff\x52", b"\xff\x90"  # markers
_HEADER_BYTES = 2**18
_PER_SAMPLE, _PER_BLOCK = 6, 600  # bytes: OpenJPEG works on 32-bit samples, and keeps records of each code block
_USUAL_BLOCK = 64 * 64


def profile(stream: BinaryIO) -> bytes:
    header = first_box(boxes(stream), b"jp2h")
    colors = first_box(boxes(stream, header), b"colr") if header else None
    if colors and read_at(stream, colors.start, 1) in _PROFILE_METHODS:
        return colors.read(stream)[3:]
    return b""


def decoder_memory(stream: BinaryIO, samples: int) -> int:
    coding = _coding_style(stream)
    block = _USUAL_BLOCK
    if len(coding) >= 10:
        across, down = struct.unpack_from("BB", coding, 6)
        precincts = [2 ** ((size & 15) + (size >> 4)) // 4 for size in coding[10:]]  # they cut the blocks of each band
        block = max(1, min([2 ** (across + down + 4), *precincts[-1:]]))
    return samples * _PER_SAMPLE + math.ceil(samples / block) * _PER_BLOCK


def _coding_style(stream: BinaryIO) -> bytes:
    """The body of the main header's COD segment, or nothing."""
    box = None if read_at(stream, 0, 2) == _CODESTREAM else first_box(boxes(stream), b"jp2c")
    header, at = read_at(stream, box.start if box else 0, _HEADER_BYTES), len(_CODESTREAM)
    while at + 4 <= len(header) and not header.startswith(_TILE, at):
        end = at + 2 + int.from_bytes(header[at + 2 : at + 4])
        if header.startswith(_CODING, at):
            return header[at + 4 : end]
        at = end
    return b""
