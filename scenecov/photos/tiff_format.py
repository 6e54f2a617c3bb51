"""TIFF and BigTIFF of any depth. tifffile decodes them, but for a few old kinds that libtiff knows better."""

import io
import logging
import math
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL.ExifTags import Base

from scenecov.photos.exif_tags import Directory, exif_of
from scenecov.photos.finishing import full_value
from scenecov.photos.header import Header, Samples, Stored, Unusable
from scenecov.photos.pillow_formats import load_image
from scenecov.photos.raw_format import MIN_PREVIEW

_WHITE_IS_ZERO, _GREY, _RGB, _PALETTE, _CMYK, _YCBCR = 0, 1, 2, 3, 5, 6  # photometric interpretations
_MODES = {_WHITE_IS_ZERO: "L", _GREY: "L", _RGB: "RGB", _PALETTE: "RGB", _CMYK: "CMYK", _YCBCR: "RGB"}
_UNCOMPRESSED, _OLD_JPEG, _JPEG = 1, 6, 7
_ALPHAS = {1: "a", 2: "A"}  # by the kind of an extra sample: premultiplied or not
_IMAGE_DEPTH, _TILE_DEPTH = 32997, 32998
_READ_AT_ONCE = 2**24

logging.getLogger("tifffile").addHandler(logging.NullHandler())  # or each odd tag is printed, with no file's name


def is_a_picture(stream: BinaryIO) -> bool:
    """Whether the first image is more than the thumbnail of another."""
    tags = Directory.first(stream)
    is_reduced = tags.number(Base.NewSubfileType) & 1
    is_small = max(tags.number(Base.ImageWidth), tags.number(Base.ImageLength)) < MIN_PREVIEW
    is_a_cameras = Base.Make in tags or Base.SubIFDs in tags
    return not is_reduced and not (is_small and is_a_cameras)


def read_header(stream: BinaryIO) -> Header:
    tags = Directory.first(stream)
    height, width = tags.number(Base.ImageLength), tags.number(Base.ImageWidth)
    if height <= 0 or width <= 0:
        raise Unusable("cut short or damaged (a TIFF with no image)")
    kind, compression = tags.number(Base.PhotometricInterpretation), tags.number(Base.Compression, _UNCOMPRESSED)
    for_pillow = kind not in _MODES or compression == _OLD_JPEG or (kind == _YCBCR and compression != _JPEG)
    file_size = stream.seek(0, io.SEEK_END)
    return Header(
        height,
        width,
        _load_with_pillow if for_pillow else _load,
        memory=_memory(tags, file_size) + (8 * height * width + file_size if for_pillow else 0),
        exif=exif_of(tags),
        xmp=tags.data(Base.XMLPacket),
        colors=tags.data(Base.InterColorProfile),
        loads_upright=for_pillow,
    )


def _memory(tags: Directory, file_size: int) -> int:
    height, width = tags.number(Base.ImageLength), tags.number(Base.ImageWidth)
    bits = max(tags.numbers(Base.BitsPerSample), default=1)
    sample_bytes = next((size for size in (1, 2, 4, 8) if bits <= 8 * size), 16)
    pixel_bytes = sample_bytes * tags.number(Base.SamplesPerPixel, 1) * tags.number(_IMAGE_DEPTH, 1)
    tile = tags.number(Base.TileWidth) * tags.number(Base.TileLength) * tags.number(_TILE_DEPTH, 1)
    piece = tile or width * min(height, tags.number(Base.RowsPerStrip) or height)
    result = 3 * height * width
    if tags.number(Base.PhotometricInterpretation) == _PALETTE:
        result *= 2
    if bits == 8 * sample_bytes and pixel_bytes * height * width < file_size and _lies_in_one_run(tags):
        return result
    one_piece = pixel_bytes * piece + min(file_size, pixel_bytes * piece)  # after decoding, and before
    return pixel_bytes * height * width + max(result, one_piece)


def _lies_in_one_run(tags: Directory) -> bool:
    """Whether the pixels need no decoding, judged by the first strips."""
    starts, lengths = tags.numbers(Base.StripOffsets), tags.numbers(Base.StripByteCounts)
    ends = tuple(start + length for start, length in zip(starts, lengths, strict=False))
    is_plain = tags.number(Base.Compression, _UNCOMPRESSED) == _UNCOMPRESSED and tags.number(Base.Predictor, 1) == 1
    return is_plain and bool(starts) and starts[1:] == ends[:-1]


def _load_with_pillow(content: bytes, side: int) -> Stored:
    return load_image(content, "TIFF")


def _load(content: bytes, side: int) -> Stored:
    import tifffile

    with tifffile.TiffFile(io.BytesIO(content)) as file:
        page = file.pages.first
        values = _values(page, content, file.byteorder)
        if page.photometric == _PALETTE:
            return _through_palette(values, page.colormap)
    mode = _MODES[page.photometric]
    if mode != "CMYK" and values.shape[2] > len(mode):
        mode += _ALPHAS.get(page.extrasamples[0], "") if page.extrasamples else "A"
    values = values[:, :, : len(mode)]
    return Samples(values, mode, _full(page, values), inverted=page.photometric == _WHITE_IS_ZERO)


def _values(page: Any, content: bytes, order: str) -> NDArray[Any]:
    """``(H, W, channels)``. Uncompressed pixels are used where they lie."""
    pieces = zip(page.dataoffsets, page.databytecounts, strict=False)
    if not page.dataoffsets or any(offset + count > len(content) for offset, count in pieces):
        raise Unusable("cut short: part of the picture is missing")
    if page.is_final:
        values = np.frombuffer(content, page.dtype.newbyteorder(order), math.prod(page.shaped), page.dataoffsets[0])
    else:
        values = page.asarray(maxworkers=1, buffersize=_READ_AT_ONCE)
    planes = values.reshape(page.shaped)[:, 0]  # (separate channels, H, W, interleaved channels); one of them is 1
    if len(planes) > 1:
        return np.moveaxis(planes[..., 0], 0, 2)
    return planes[0]


def _full(page: Any, values: NDArray[Any]) -> float:
    bits = int(np.max(page.bitspersample))
    if values.dtype.kind == "f" or bits >= 32:
        return full_value(values)
    stated = int(np.max(page.tags.valueof(Base.MaxSampleValue, 0)))
    if bits == 16 and stated in (2**10 - 1, 2**12 - 1, 2**14 - 1):  # fewer bits in a wider field
        return stated
    return 2 ** (bits - 1) - 1 if values.dtype.kind == "i" else 2**bits - 1


def _through_palette(values: NDArray[Any], palette: Any) -> Samples:
    colors = (palette.T >> 8 if palette.max() > 255 else palette.T).astype(np.uint8)  # some writers use 8 bits
    has_alpha = values.shape[2] > 1
    result = np.empty((*values.shape[:2], 3 + has_alpha), np.uint8)
    for row, indices in zip(result, values[:, :, 0], strict=True):  # NumPy widens indices to 64 bits
        row[:, :3] = colors.take(indices, axis=0)
    if has_alpha:
        result[:, :, 3] = values[:, :, 1]
    return Samples.of(result, 255)
