"""The formats whose headers Pillow reads too: BMP, GIF, the rarer kinds of PPM, PSD and JPEG 2000."""

import io
from functools import cache
from typing import BinaryIO

from PIL import Image, UnidentifiedImageError

from scenecov.photos import jpeg2000_format
from scenecov.photos.exif_tags import read_exif
from scenecov.photos.header import Header, Unusable, read_at
from scenecov.photos.photo_limits import MAX_JPEG_PIXELS, MAX_PIXELS

_FORMATS = ("BMP", "GIF", "PPM", "PSD", "JPEG2000")
_PSD_EXIF, _PSD_XMP = 1058, 1060
_READ_BYTE_BY_BYTE, _MOST_HEADER_BYTES = (b"GIF", b"P"), 2**22  # Pillow would search a damaged one to its end


@cache
def _raise_pillows_limit() -> None:
    """It is global, and would refuse real panoramas."""
    if Image.MAX_IMAGE_PIXELS is not None:
        Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_JPEG_PIXELS)


def open_image(stream: BinaryIO, *formats: str) -> Image.Image:
    """The image, with its pixels not yet decoded."""
    _raise_pillows_limit()
    try:
        return Image.open(stream, formats=formats)
    except UnidentifiedImageError as error:
        raise Unusable("not an image, or its header is damaged, or it is a kind that is not read") from error
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise Unusable(f"past the limit of {MAX_PIXELS // 10**6} megapixels") from error


def load_image(content: bytes, *formats: str) -> Image.Image:
    image = open_image(io.BytesIO(content), *formats)
    image.load()
    return image


def read_header(stream: BinaryIO) -> Header:
    file_size = stream.seek(0, io.SEEK_END)
    if read_at(stream, 0, 3).startswith(_READ_BYTE_BY_BYTE):
        stream = io.BytesIO(read_at(stream, 0, _MOST_HEADER_BYTES))
    stream.seek(0)
    image = open_image(stream, *_FORMATS)
    area, profile = image.height * image.width, image.info.get("icc_profile")
    memory = (15 if image.mode == "F" else 7) * area  # floats are copied twice on their way to NumPy
    if image.format == "JPEG2000":
        profile = jpeg2000_format.profile(stream)
        memory += jpeg2000_format.decoder_memory(stream, area * len(image.getbands())) + file_size
    resources = {number: data for number, _, data in getattr(image, "resources", [])}
    return Header(
        image.height,
        image.width,
        lambda content, side: load_image(content, *_FORMATS),
        memory=memory,
        exif=read_exif(resources.get(_PSD_EXIF, b"")),
        xmp=resources.get(_PSD_XMP, b""),
        colors=profile,
        turn=1,
    )
