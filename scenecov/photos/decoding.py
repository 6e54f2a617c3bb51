"""Reading a photo file as upright 8-bit sRGB."""

import io
import math
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from functools import cache, lru_cache
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
import simplejpeg
import torch
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageCms, UnidentifiedImageError
from torch import Tensor

from scenecov.ops.images import MIN_SIDE, resize
from scenecov.photos.files import PhotoError, PhotoFile
from scenecov.photos.walking import RAW_SUFFIXES

MAX_PIXELS = 500_000_000  # a larger photo is refused from its header
FULL_SIZE_PIXELS = 128_000_000  # a larger JPEG is decoded at a half, a quarter or an eighth of its size
MIN_PREVIEW = 320  # the longer side of a useful RAW preview

_FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "AVIF", "HEIF", "BMP", "GIF", "PPM")  # JPEG includes MPO
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_EXIF_OF_LIBRAW_FLIP = (1, 2, 4, 3, 5, 8, 6, 7)


class Decoded(NamedTuple):
    pixels: Tensor  # (3, H, W) uint8, upright
    taken: datetime | None  # the camera's clock, from EXIF
    size: tuple[int, int]  # the upright photo's height and width, however small it was decoded

    def resized(self, size: Sequence[int]) -> Tensor:
        return self.pixels if self.pixels.shape[1:] == tuple(size) else resize(self.pixels[None], size)[0]


def decode_photo(file: PhotoFile, at_least: Sequence[int] | None = None) -> Decoded:
    """A large photo may come back smaller, though not below ``at_least`` = (height, width)."""
    content, name = file.content, file.name
    if not content:
        raise PhotoError(name, "the file is empty")
    try:
        if Path(name).suffix.lower() in RAW_SUFFIXES:
            return _decode_raw(content, name, at_least)
        return _finish(open_header(io.BytesIO(content), name), content, at_least)
    except PhotoError:
        raise
    except UnidentifiedImageError as error:
        raise PhotoError(name, "not an image, or its header is damaged") from error
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise PhotoError(name, f"past the limit of {MAX_PIXELS // 10**6} megapixels") from error
    except Exception as error:  # each decoder fails in types of its own: OSError, SyntaxError, EOFError, struct.error…
        raise PhotoError(name, f"cut short or damaged ({str(error).strip() or type(error).__name__})") from error


@cache
def _prepare_pillow() -> None:
    import pillow_heif

    pillow_heif.register_heif_opener()
    if Image.MAX_IMAGE_PIXELS is not None:  # Pillow's own limit, which is global, would refuse real panoramas
        Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


def open_header(stream: BinaryIO, name: object) -> Image.Image:
    """The image, with its pixels not yet decoded."""
    _prepare_pillow()
    image = Image.open(stream, formats=_FORMATS)
    if image.width * image.height > MAX_PIXELS:
        raise Image.DecompressionBombError
    if min(image.size) < MIN_SIDE:
        raise PhotoError(name, f"{image.width}×{image.height} pixels is smaller than the {MIN_SIDE}×{MIN_SIDE} grid")
    return image


def _decode_raw(content: bytes, name: object, at_least: Sequence[int] | None) -> Decoded:
    import rawpy

    try:
        with rawpy.imread(io.BytesIO(content)) as raw:
            preview, flip = raw.extract_thumb(), raw.sizes.flip
    except (rawpy.LibRawNoThumbnailError, rawpy.LibRawUnsupportedThumbnailError) as error:
        raise PhotoError(name, "a RAW file with no preview") from error
    except rawpy.LibRawError as error:
        raise PhotoError(name, "a damaged RAW file, or one from a camera that LibRaw does not know") from error
    image = (
        open_header(io.BytesIO(preview.data), name)
        if isinstance(preview.data, bytes)
        else Image.fromarray(preview.data)
    )
    if max(image.size) < MIN_PREVIEW:
        raise PhotoError(name, f"a RAW file whose preview, {image.width}×{image.height}, is too small to use")
    photo = _finish(image, bytes(preview.data), at_least, _EXIF_OF_LIBRAW_FLIP[flip & 7])
    exif = Image.Exif()
    with suppress(Exception):  # most RAW files are TIFFs, and their own EXIF has the time when a preview's does not
        exif.load(content)
        return photo._replace(taken=exif_time(exif) or photo.taken)
    return photo


def _finish(
    image: Image.Image, content: bytes, at_least: Sequence[int] | None, orientation: int | None = None
) -> Decoded:
    """Decode ``content``, whose header is ``image``."""
    side, whole = max(at_least) if at_least else 0, None  # the photo may yet be turned
    size = image.height, image.width
    if image.format in ("JPEG", "MPO"):
        shrink = 2 ** math.ceil(math.log(max(1, image.width * image.height / FULL_SIZE_PIXELS), 4))
        image.draft(None, (side, side) if side else (image.width // shrink, image.height // shrink))
        whole = _flawless_jpeg(image, content)
    if whole is None:
        image.load()
        size = size if image.format in ("JPEG", "MPO") else (image.height, image.width)
    taken, profile = None, image.info.get("icc_profile")
    with suppress(Exception):  # damaged EXIF does not spoil the pixels
        exif = image.getexif()  # after load, which itself turns a TIFF upright and drops the tag
        orientation = orientation or exif.get(ExifTags.Base.Orientation)
        taken = exif_time(exif)
    if whole is not None:
        if orientation not in _UPRIGHT and not (profile and to_srgb(profile, "RGB")):
            return Decoded(torch.from_numpy(whole.transpose(2, 0, 1)), taken, size)
        image = Image.fromarray(whole)
    image, alpha = _eight_bits(image)
    if side and (factor := min(image.size) // (2 * side)) > 1 and alpha is None:
        image = image.reduce(factor)
    transform = to_srgb(profile, image.mode) if isinstance(profile, bytes) else None
    image = transform.apply(image) if transform else image if image.mode == "RGB" else image.convert("RGB")
    if alpha is not None:
        image = Image.composite(image, Image.new("RGB", image.size, "white"), alpha)
    image = image.transpose(_UPRIGHT[orientation]) if orientation in _UPRIGHT else image
    size = size[::-1] if orientation in (5, 6, 7, 8) else size
    return Decoded(torch.from_numpy(np.array(image).transpose(2, 0, 1)), taken, size)


def _flawless_jpeg(image: Image.Image, content: bytes) -> NDArray[np.uint8] | None:
    """The pixels that Pillow would give, in two thirds of its time. Pillow judges any file that raises a warning."""
    with suppress(ValueError, KeyError):
        if image.mode == "RGB":
            return simplejpeg.decode_jpeg(content, min_height=image.height, min_width=image.width)
    return None


def _eight_bits(image: Image.Image) -> tuple[Image.Image, Image.Image | None]:
    """The colours as L, RGB or CMYK, and the alpha channel if there is one."""
    if image.mode.startswith(("I", "F")):
        values = np.asarray(image)
        scaled = np.nan_to_num(values * np.float32(255 if image.mode == "F" else 1 / 257))
        clear = image.info.get("transparency")
        alpha = None if clear is None else Image.fromarray(values != clear)
        return Image.fromarray(scaled.round().clip(0, 255).astype(np.uint8)), alpha
    plain = "CMYK" if image.mode == "CMYK" else "L" if image.mode in ("1", "L", "LA") else "RGB"
    if not image.has_transparency_data:
        return image if image.mode == plain else image.convert(plain), None
    image = image.convert("RGBA")
    return image.convert(plain), image.getchannel("A")


@lru_cache(maxsize=32)
def to_srgb(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None for a profile that is sRGB already, damaged, or not for this mode."""
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if mode == "RGB" and (source.profile.profile_description or "").startswith(("sRGB IEC", "sRGB built-in")):
            return None
        # Without its one-pixel cache, a transform can be shared by threads.
        return ImageCms.buildTransform(
            source, ImageCms.createProfile("sRGB"), mode, "RGB", flags=ImageCms.Flags.NOCACHE
        )
    except (OSError, ImageCms.PyCMSError):
        return None


def exif_time(exif: Image.Exif) -> datetime | None:
    """When the shutter fired. EXIF's plain DateTime is left alone: editors set it to the time of saving."""
    if not exif:
        return None
    details = dict(exif) | exif.get_ifd(ExifTags.IFD.Exif)
    for tag in (ExifTags.Base.DateTimeOriginal, ExifTags.Base.DateTimeDigitized):
        with suppress(ValueError):  # absent, or the zeros of a clock that was never set
            text = str(details.get(tag)).strip("\0 ")
            return datetime.fromisoformat(text[:10].replace(":", "-").replace("/", "-") + text[10:19])
    return None


def time_taken(file: PhotoFile) -> datetime | None:
    """What ``decode_photo`` gives as ``taken``, for a file that it can decode, without the cost of the pixels."""
    return decode_photo(file, (MIN_SIDE, MIN_SIDE)).taken
