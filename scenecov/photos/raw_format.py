"""Camera RAW files, by the preview that LibRaw finds in them."""

import io
from typing import BinaryIO

from PIL.ExifTags import Base

from scenecov.photos import jpeg_format
from scenecov.photos.boxes import boxes, first_box
from scenecov.photos.exif_tags import Directory, Exif, exif_of, read_exif
from scenecov.photos.header import Header, Samples, Unusable, read_at

MIN_PREVIEW = 320  # the longer side of a useful preview
_TURN_OF_LIBRAW_FLIP = (1, 2, 4, 3, 5, 8, 6, 7)
_SENSOR_KINDS = (32803, 34892)  # photometric interpretations: a colour filter array, and linear raw
_MAKERS_COMPRESSIONS = (32767, 32769, 32770, 32772, 34713, 65000, 65535)
_UUID_SIZE = 16


def holds_sensor_data(stream: BinaryIO) -> bool:
    """Whether a TIFF is a RAW file. Read as a TIFF, it would give its thumbnail."""
    first = Directory.first(stream)
    if Base.DNGVersion in first or read_at(stream, 8, 3) == b"CR\2":
        return True
    return any(
        image.number(Base.PhotometricInterpretation) in _SENSOR_KINDS
        or image.number(Base.Compression) in _MAKERS_COMPRESSIONS
        for image in [first, *first.below(Base.SubIFDs)]
    )


def read_header(stream: BinaryIO) -> Header:
    """The preview's size and pixels, with the RAW file's turn and time."""
    preview, turn = _preview(stream)
    if max(preview.height, preview.width) < MIN_PREVIEW:
        raise Unusable(f"a RAW file whose preview, {preview.width}×{preview.height}, is too small to use")
    first = Directory.first(stream)
    own, previews = _cr3_exif(stream) or exif_of(first), preview.exif
    # No editor saves a RAW file, so its plain DateTime is the camera's. LibRaw writes the same into a bare preview.
    taken = own.taken or previews.taken or own.saved or previews.saved
    exif = Exif(taken=taken, space=previews.space or own.space)
    if Base.DNGVersion in first:  # its previews are made anew, in sRGB unless they say otherwise
        exif = exif._replace(space=previews.space)
    return preview._replace(exif=exif, xmp=first.data(Base.XMLPacket) or preview.xmp, turn=turn)


def _preview(stream: BinaryIO) -> tuple[Header, int]:
    import rawpy

    stream.seek(0)
    try:
        with rawpy.imread(stream) as raw:
            data, turn = raw.extract_thumb().data, _TURN_OF_LIBRAW_FLIP[raw.sizes.flip & 7]
    except rawpy.LibRawUnsufficientMemoryError as error:
        raise MemoryError from error
    except (rawpy.LibRawNoThumbnailError, rawpy.LibRawUnsupportedThumbnailError) as error:
        raise Unusable("a RAW file with no preview") from error
    except (rawpy.LibRawError, OSError) as error:  # of the file's content, which is in memory by now
        raise Unusable("a damaged RAW file, or one from a camera that LibRaw does not know") from error
    if isinstance(data, bytes):
        jpeg = jpeg_format.read_header(io.BytesIO(data))
        return jpeg._replace(load=lambda content, side: jpeg.load(data, side)), turn
    height, width = data.shape[:2]
    return Header(height, width, lambda content, side: Samples.of(data, 255), memory=2 * data.nbytes), turn


def _cr3_exif(stream: BinaryIO) -> Exif | None:
    """Canon keeps EXIF's second directory in a box of its own."""
    movie = first_box(boxes(stream), b"moov") if read_at(stream, 4, 4) == b"ftyp" else None
    canons = first_box(boxes(stream, movie), b"uuid") if movie else None
    details = first_box(boxes(stream, canons, skip=_UUID_SIZE), b"CMT2") if canons else None
    return read_exif(details.read(stream)) if details else None
