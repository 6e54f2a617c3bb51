"""Reading a photo file as upright 8-bit sRGB."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from scenecov.ops.images import MIN_SIDE, resize
from scenecov.photos.files import PhotoFile, photo_error
from scenecov.photos.finishing import finish
from scenecov.photos.header import Header, Samples, Stored, Unusable
from scenecov.photos.memory_shares import LARGE_DECODE, Share
from scenecov.photos.photo_limits import check_header
from scenecov.photos.srgb import conversion
from scenecov.photos.turns import followed_by, turned_size, undoing


class Decoded(NamedTuple):
    pixels: Tensor  # (3, H, W) uint8, upright
    taken: datetime | None  # the camera's clock
    size: tuple[int, int]  # the upright photo's height and width, however small it was decoded

    def resized(self, size: Sequence[int]) -> Tensor:
        return self.pixels if self.pixels.shape[1:] == tuple(size) else resize(self.pixels[None], size)[0]


def decode_photo(file: PhotoFile, at_least: Sequence[int] | None = None) -> Decoded:
    """A large photo may come back smaller, though not below ``at_least`` = (height, width)."""
    side = max(at_least) if at_least else 0  # the photo may yet be turned
    try:
        header = file.header()
        _check_usable(header, file)
        turn = file.turn(header)
        pixels = _pixels_when_there_is_room(file, header, turn, side)
        return Decoded(pixels, file.taken(header), turned_size(header.height, header.width, turn))
    except Exception as error:
        problem = photo_error(file.name, error)
    finally:
        if file.share:
            file.share.release()
    raise problem  # not from the error, whose traceback would keep the decoder's memory for as long as this is kept


def time_taken(file: PhotoFile) -> datetime | None:
    """What ``decode_photo`` gives as ``taken``, from the headers alone."""
    return file.taken(file.header_if_sound())


def _check_usable(header: Header, file: PhotoFile) -> None:
    check_header(header, len(file.content))
    if min(header.height, header.width) < MIN_SIDE:
        raise Unusable(f"{header.width}×{header.height} pixels is smaller than the {MIN_SIDE}×{MIN_SIDE} grid")


def _pixels_when_there_is_room(file: PhotoFile, header: Header, turn: int, side: int) -> Tensor:
    memory = header.memory_for(side)
    if file.share and file.share.is_held:
        share = file.share
    elif memory > LARGE_DECODE:
        share = Share(memory)
    else:
        return _pixels(file, header, turn, side)
    try:
        with share.at_work():
            return _pixels(file, header, turn, side)
    finally:
        share.release()


def _pixels(file: PhotoFile, header: Header, turn: int, side: int) -> Tensor:
    stored, colors = _stored(file, header, side), header.own_colors()
    if header.loads_upright:
        turn = followed_by(undoing(header.own_turn()), turn)
    is_upright_jpeg = header.is_jpeg and turn == 1
    if is_upright_jpeg and isinstance(stored, Samples) and stored.mode == "RGB" and not conversion(colors, "RGB"):
        values = stored.values
    else:
        values = finish(stored, colors, turn, side)
    return torch.from_numpy(values.transpose(2, 0, 1))


def _stored(file: PhotoFile, header: Header, side: int) -> Stored:
    try:
        return header.load(file.content, side)
    except Exception:
        # Some decoders call a file damaged when they run out of memory. If that is so, this raises MemoryError.
        np.empty(header.memory_for(side), np.uint8)
        raise
