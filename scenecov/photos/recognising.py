"""Which format a file is in, by its content."""

import re
from collections.abc import Callable
from typing import BinaryIO

from scenecov.photos import (
    heif_format,
    jpeg_format,
    jxl_format,
    pillow_formats,
    png_format,
    ppm_format,
    raw_format,
    tiff_format,
    webp_format,
)
from scenecov.photos.header import Header, Unusable, read_at
from scenecov.photos.photo_limits import check_header
from scenecov.photos.walking import RAW_SUFFIXES, UNREAD_FORMATS, suffix_of

_HeaderReader = Callable[[BinaryIO], Header]
_BY_FIRST_BYTES: dict[bytes, _HeaderReader] = {
    rb"\xff\xd8\xff": jpeg_format.read_header,
    rb"\x89PNG\r\n\x1a\n": png_format.read_header,
    rb"IIR[OS]|MMOR|IIU\0|FUJIFILM|II\x1a\0\0\0HEAPCCDR|\0MRM|FOVb|....ftypcrx |.{8}IIII.waR": raw_format.read_header,
    rb"II[*+]\0|MM\0[*+]": tiff_format.read_header,
    rb"RIFF....WEBP": webp_format.read_header,
    rb"....ftyp(?:avi[fs]|he[iv][cxms]|mif[12]|msf1)": heif_format.read_header,
    rb"\xff\x0a|\0\0\0\x0cJXL ": jxl_format.read_header,
    rb"P[56]\s": ppm_format.read_header,
    rb"BM|GIF8[79]a|P[1-4f]\s|8BPS|\xff\x4f\xff\x51|\0\0\0\x0cjP  ": pillow_formats.read_header,
}
_PATTERNS = [(re.compile(pattern, re.DOTALL), reader) for pattern, reader in _BY_FIRST_BYTES.items()]


def read_header(stream: BinaryIO, name: str) -> Header:
    reader = _reader_for(stream, name)
    if reader is tiff_format.read_header and suffix_of(name) in RAW_SUFFIXES:
        return _tiff_under_a_raw_name(stream)
    return reader(stream)


def memory_needed(stream: BinaryIO, name: str, file_size: int) -> int:
    """To read and decode a file. What its header alone rules out is refused."""
    reader = _reader_for(stream, name)
    may_be_raw = reader is tiff_format.read_header and suffix_of(name) in RAW_SUFFIXES
    if reader is raw_format.read_header or may_be_raw:  # LibRaw needs the whole file, of which the preview is a part
        return 2 * file_size
    header = reader(stream)
    check_header(header, file_size)
    return file_size + header.memory


def _reader_for(stream: BinaryIO, name: str) -> _HeaderReader:
    start = read_at(stream, 0, 16)
    if not start:
        raise Unusable("the file is empty")
    for pattern, reader in _PATTERNS:
        if pattern.match(start):
            if reader is tiff_format.read_header and raw_format.holds_sensor_data(stream):
                return raw_format.read_header
            return reader
    suffix = suffix_of(name)
    if suffix in RAW_SUFFIXES:  # some have no signature, and LibRaw knows them by their length
        return raw_format.read_header
    if suffix in UNREAD_FORMATS:
        raise Unusable(f"the {UNREAD_FORMATS[suffix]} format is not read; save it as JPEG, PNG or TIFF")
    raise Unusable("not an image, or its header is damaged")


def _tiff_under_a_raw_name(stream: BinaryIO) -> Header:
    """Not every maker marks the sensor's data, so LibRaw has the first word."""
    try:
        return raw_format.read_header(stream)
    except Unusable:
        if not tiff_format.is_a_picture(stream):
            raise
    return tiff_format.read_header(stream)
