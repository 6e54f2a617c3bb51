"""The formats whose headers Pillow reads too: BMP, GIF, PPM, PSD and JPEG 2000."""

import io
from functools import cache
from typing import BinaryIO

from PIL import Image, UnidentifiedImageError

from scenecov.photos.boxes import boxes, first_box
from scenecov.photos.exif_tags import read_exif
from scenecov.photos.header import Header, Unusable, read_at
from scenecov.photos.photo_limits import MAX_JPEG_PIXELS, MAX_PIXELS

_FORMATS = ("BMP", "GIF", "PPM", "PSD", "JPEG2000")
_PSD_EXIF, _PSD_XMP = 1058, 1060
_JP2_PROFILE_METHODS = (b"\2", b"\3")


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
    image = open_image(stream, *_FORMATS)
    profile, bytes_per_pixel = image.info.get("icc_profile"), 7
    if image.format == "JPEG2000":
        profile = _jp2_profile(stream)
        bytes_per_pixel += 6 * len(image.getbands())  # OpenJPEG works on 32-bit samples
    resources = {number: data for number, _, data in getattr(image, "resources", [])}
    return Header(
        image.height,
        image.width,
        lambda content, side: load_image(content, *_FORMATS),
        memory=bytes_per_pixel * image.height * image.width,
        exif=read_exif(resources.get(_PSD_EXIF, b"")),
        xmp=resources.get(_PSD_XMP, b""),
        colors=profile,
        turn=1,
    )


def _jp2_profile(stream: BinaryIO) -> bytes:
    header = first_box(boxes(stream), b"jp2h")
    colors = first_box(boxes(stream, header), b"colr") if header else None
    if colors and read_at(stream, colors.start, 1) in _JP2_PROFILE_METHODS:
        return colors.read(stream)[3:]
    return b""
