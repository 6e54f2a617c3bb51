"""The parts of a JPEG file: segments that describe it, and scans that hold its pixels."""

import re
import struct
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

from scenecov.photos.header import Unusable, read_at

START, END = b"\xff\xd8", b"\xff\xd9"
BASELINE, SCAN, HUFFMAN, QUANTISATION, RESTARTS = 0xC0, 0xDA, 0xC4, 0xDB, 0xDD  # markers
TABLES = {HUFFMAN, 0xCC, QUANTISATION, RESTARTS}
_SEGMENT = re.compile(rb"\xff[\xc0-\xcf\xda-\xfe]")
_END_OF_SCAN = re.compile(rb"\xff[^\0\xd0-\xd7\xff]")
_MOST_SEGMENTS, _MOST_STRAY_BYTES = 20_000, 2**17


class Scan(NamedTuple):
    start: int  # of its marker
    end: int  # of its data
    channel: int  # the number of its first
    coefficients: range
    lowest_bit: int

    def finishes(self, channel: int) -> bool:
        return self.channel == channel and self.coefficients.stop == 64 and self.lowest_bit == 0


def segment(marker: int, body: bytes) -> bytes:
    return struct.pack(">BBH", 0xFF, marker, len(body) + 2) + body


def segments(stream: BinaryIO) -> Iterator[tuple[int, bytes]]:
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


def scans(content: bytes, at: int) -> Iterator[Scan]:
    """From the one that starts at ``at``, for as long as there is nothing but tables between them."""
    while at + 4 <= len(content):
        start, marker, after = at, content[at + 1], at + 2 + int.from_bytes(content[at + 2 : at + 4])
        is_scan = marker == SCAN and after <= len(content) and after - at in (10, 12, 14, 16)
        if not is_scan and marker not in TABLES:
            break
        following = _END_OF_SCAN.search(content, after)
        at = following.start() if following else len(content)
        if is_scan:
            first, last, bits = content[after - 3 : after]
            yield Scan(start, at, content[start + 5], range(first, last + 1), bits & 15)


def follow_scans(content: bytes, at: int) -> tuple[int, bool]:
    """Where the scans end, and whether one of them gives the last bit of the first channel's finest detail."""
    end, reaches_last_scan, first_channel = at, False, content[at + 5]
    for scan in scans(content, at):
        end, reaches_last_scan = scan.end, reaches_last_scan or scan.finishes(first_channel)
    return end, reaches_last_scan
