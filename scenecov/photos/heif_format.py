"""HEIC and AVIF, which share a container. Neither decoder converts colours, and libavif neither crops nor turns."""

import io
import struct
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np

from scenecov.photos.boxes import Box, boxes, exif_in_box, first_box
from scenecov.photos.exif_tags import read_exif
from scenecov.photos.header import MAX_METADATA, Header, Samples, Stored, Unusable, read_at
from scenecov.photos.photo_limits import check_size
from scenecov.photos.pillow_formats import load_image
from scenecov.photos.srgb import Space, coded_space
from scenecov.photos.turns import TURNS, followed_by

_QUARTER_TURNS = (1, 8, 3, 6)  # by an irot box's count, anticlockwise
_MIRRORS = (4, 2)  # by an imir box's axis
_FULL_BOX = 4  # bytes of version and flags
_EXIF, _XMP = b"Exif", b"mime"  # kinds of item


@dataclass
class _Picture:
    """What the properties of the primary item say."""

    height: int = 0
    width: int = 0
    top: int = 0
    left: int = 0
    coded_size: tuple[int, int] = (0, 0)
    turn: int = 1
    bits: int = 8
    profile: bytes = b""
    space: Space | None = None

    def note(self, kind: bytes, body: bytes) -> None:
        if kind == b"ispe":
            self.width, self.height = struct.unpack_from(">4xII", body)
            self.coded_size = self.height, self.width
        elif kind == b"irot":
            self.turn = followed_by(self.turn, _QUARTER_TURNS[body[0] & 3])
        elif kind == b"imir":
            self.turn = followed_by(self.turn, _MIRRORS[body[0] & 1])
        elif kind == b"pixi":
            self.bits = body[5]
        elif kind == b"av1C" and body[2] & 0x40:
            self.bits = 12 if body[2] & 0x20 else 10
        elif kind == b"colr" and body.startswith(b"nclx"):
            self.space = coded_space(*struct.unpack_from(">HH", body, 4))
        elif kind == b"colr":
            self.profile = body[4:]

    def crop(self, clap: bytes, turn: int) -> None:
        """The box has a size, and how far its centre is from the picture's, after ``turn``. A bad one is ignored."""
        numbers = struct.unpack_from(">IIIIiIiI", clap)
        if not all(numbers[1::2]):
            return
        width, height, right, down = (above / below for above, below in zip(numbers[::2], numbers[1::2], strict=True))
        if TURNS[turn].swaps:  # only a HEIC's can, and libheif places the box itself
            width, height, right, down = height, width, 0, 0
        top, left = int((self.height - height) / 2 + down), int((self.width - width) / 2 + right)
        if min(top, left) >= 0 and 1 <= height <= self.height - top and 1 <= width <= self.width - left:
            self.top, self.left, self.height, self.width = top, left, int(height), int(width)

    @property
    def colors(self) -> bytes | Space | None:
        if self.space and self.space.is_hdr:
            return self.space
        return self.profile or self.space


class _Fields:
    """Reads a box's big-endian numbers in turn."""

    def __init__(self, body: bytes) -> None:
        self._stream = io.BytesIO(body)
        self.version, self.flags = self.take(1), self.take(3)

    def take(self, size: int) -> int:
        data = self._stream.read(size)
        if len(data) < size:
            raise EOFError("a box ends early")
        return int.from_bytes(data)


def read_header(stream: BinaryIO) -> Header:
    meta = first_box(boxes(stream), b"meta")
    parts = {box.kind: box for box in boxes(stream, meta, _FULL_BOX)} if meta else {}
    if not {b"pitm", b"iprp", b"iinf", b"iloc"} <= parts.keys():
        raise Unusable("cut short or damaged, or a video (a HEIF file with no still picture)")
    primary = int.from_bytes(parts[b"pitm"].read(stream)[_FULL_BOX:])
    items = list(_items(stream, parts[b"iinf"]))
    is_avif = any(kind == b"av01" for _, kind, _ in items)
    picture = _picture(stream, parts[b"iprp"], primary, is_avif)
    check_size(*picture.coded_size)
    metadata = _metadata(stream, parts, items, primary)
    hidden = [place for _, kind, place in items if kind == _EXIF]

    def load(content: bytes, side: int) -> Stored:
        return _load_avif(content, picture, hidden) if is_avif else _load_heic(content, picture)

    bytes_per_pixel = 11 if is_avif else 8  # the planes, and their RGB
    if picture.bits > 8:
        bytes_per_pixel = 19
    file_copies = 2 * stream.seek(0, io.SEEK_END) if is_avif else 0  # the one with no EXIF, and the decoder's
    return Header(
        picture.height,
        picture.width,
        load,
        memory=bytes_per_pixel * picture.coded_size[0] * picture.coded_size[1] + file_copies,
        exif=read_exif(exif_in_box(metadata.get(_EXIF, b""))),
        xmp=metadata.get(_XMP, b""),
        colors=picture.colors,
        turn=picture.turn,
        loads_upright=not is_avif,
    )


def _picture(stream: BinaryIO, iprp: Box, item: int, is_avif: bool) -> _Picture:
    """An AVIF is always cropped before it is turned. A HEIC is, if its properties are in that order."""
    container = first_box(boxes(stream, iprp), b"ipco")
    every = list(boxes(stream, container)) if container else []
    properties = [every[place - 1] for place in _property_places(stream, iprp, item) if 0 < place <= len(every)]
    picture, turn_before_crop = _Picture(), 1
    for box in properties:
        if box.kind == b"clap" and not is_avif:
            turn_before_crop = picture.turn
        with suppress(struct.error, IndexError):
            picture.note(box.kind, box.read(stream))
    if clap := first_box(properties, b"clap"):
        picture.crop(clap.read(stream), turn_before_crop)
    return picture


def _property_places(stream: BinaryIO, iprp: Box, item: int) -> Iterator[int]:
    """Counted from 1. The top bit of each only says whether the property is essential."""
    for box in boxes(stream, iprp):
        if box.kind != b"ipma":
            continue
        fields = _Fields(box.read(stream))
        size, mask = (2, 0x7FFF) if fields.flags & 1 else (1, 0x7F)
        for _ in range(fields.take(4)):
            owner = fields.take(4 if fields.version else 2)
            places = [fields.take(size) & mask for _ in range(fields.take(1))]
            if owner == item:
                yield from places


def _items(stream: BinaryIO, iinf: Box) -> Iterator[tuple[int, bytes, int]]:
    """Each item's number, its kind, and where in the file the kind is written."""
    count_size = 2 if read_at(stream, iinf.start, 1) == b"\0" else 4
    for box in boxes(stream, iinf, _FULL_BOX + count_size):
        number_size = 4 if read_at(stream, box.start, 1) == b"\3" else 2
        number = int.from_bytes(read_at(stream, box.start + _FULL_BOX, number_size))
        place = box.start + _FULL_BOX + number_size + 2
        yield number, read_at(stream, place, 4), place


def _metadata(
    stream: BinaryIO, parts: dict[bytes, Box], items: list[tuple[int, bytes, int]], primary: int
) -> dict[bytes, bytes]:
    """The EXIF and the XMP of the primary item. Depth and gain maps have XMP of their own."""
    found: dict[bytes, bytes] = {}
    with suppress(EOFError, OverflowError, ValueError):
        of_others = _describing_others(stream, parts.get(b"iref"), primary)
        extents = _extents(stream, parts[b"iloc"], parts.get(b"idat"))
        for number, kind, _ in items:
            if kind in (_EXIF, _XMP) and kind not in found and number not in of_others:
                found[kind] = b""
                for offset, length in extents.get(number, []):
                    found[kind] += read_at(stream, offset, min(length, MAX_METADATA - len(found[kind])))
    return found


def _describing_others(stream: BinaryIO, iref: Box | None, primary: int) -> set[int]:
    if iref is None:
        return set()
    form = ">H" if read_at(stream, iref.start, 1) == b"\0" else ">I"
    size, others = struct.calcsize(form), set()
    for box in boxes(stream, iref, _FULL_BOX):
        if box.kind == b"cdsc":
            body = box.read(stream)
            described = [int.from_bytes(body[at : at + size]) for at in range(size + 2, len(body), size)]
            if primary not in described:
                others.add(int.from_bytes(body[:size]))
    return others


def _extents(stream: BinaryIO, iloc: Box, idat: Box | None) -> dict[int, list[tuple[int, int]]]:
    """The offset and length of each piece of each item."""
    fields = _Fields(iloc.read(stream))
    offset_size, length_size = divmod(fields.take(1), 16)
    base_size, index_size = divmod(fields.take(1), 16)
    number_size = 4 if fields.version == 2 else 2
    extents: dict[int, list[tuple[int, int]]] = {}
    for _ in range(fields.take(number_size) if length_size else 0):
        pieces = extents[fields.take(number_size)] = []
        lies_in_idat = fields.version > 0 and fields.take(2) & 15 == 1
        fields.take(2)  # which file it is in
        base = fields.take(base_size) + (idat.start if idat and lies_in_idat else 0)
        for _ in range(fields.take(2)):
            fields.take(index_size if fields.version else 0)
            offset = base + fields.take(offset_size)
            pieces.append((offset, fields.take(length_size)))
    return extents


def _load_heic(content: bytes, picture: _Picture) -> Samples:
    import pillow_heif

    file = pillow_heif.open_heif(io.BytesIO(content), convert_hdr_to_8bit=False, hdr_to_16bit=False)
    image = file[file.primary_index]
    samples = Samples.of(np.asarray(image), 2 ** image.info["bit_depth"] - 1, image.premultiplied_alpha)
    if picture.colors is None:  # a picture of tiles may leave its profile to them
        return samples._replace(colors=image.info.get("icc_profile"))
    return samples


def _load_avif(content: bytes, picture: _Picture, exif_kinds: list[int]) -> Stored:
    """libavif refuses a file whose EXIF is damaged, so that is hidden from it."""
    bare = bytearray(content)
    for place in exif_kinds:
        bare[place : place + 4] = b"skip"
    top, left, bottom, right = picture.top, picture.left, picture.top + picture.height, picture.left + picture.width
    is_sequence = first_box(boxes(io.BytesIO(content)), b"moov") is not None
    if picture.bits > 8 and picture.space and picture.space.is_hdr and not is_sequence:
        import imagecodecs  # Pillow's 8 bits are too few for HDR. This crashes if asked for one frame of a sequence.

        return Samples.of(imagecodecs.avif_decode(bare)[top:bottom, left:right], 2**picture.bits - 1)
    content = bytes(bare)
    del bare
    image = load_image(content, "AVIF")
    return image if (picture.height, picture.width) == picture.coded_size else image.crop((left, top, right, bottom))
