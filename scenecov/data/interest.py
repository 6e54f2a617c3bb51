"""A region of interest: one mask file, saved in any usual way, laid on photos of its shape."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image, ImageOps
from torch import Tensor

from scenecov.data.formats.mask_geometry import kept_size, upright_mask
from scenecov.data.formats.mask_pixels import opened_mask
from scenecov.errors import InputError
from scenecov.photos.files import PhotoError

_FEW_LEVELS = 16  # a mask with more has soft edges, or the noise of compression
_SAME_SHAPE = 0.03  # how far resizing may move the ratio of a mask's sides
_ADVICE = "Draw the region in white on black, or on a transparent layer."


class RegionOfInterest:
    """The pixels of a mask that are neither black nor transparent. ``tell`` is given any doubt about its turn, once.

    ``share`` is how much of the frame they cover.
    """

    def __init__(self, path: Path, tell: Callable[[str], None] = lambda notice: None) -> None:
        self.path, self._tell, self._told = path.expanduser(), tell, False
        inside = _inside(_decode(self.path), self.path)
        if not inside.any():
            raise InputError(f"The mask {self.path} is empty: it is all black or transparent. {_ADVICE}")
        self.share, self._size = float(inside.mean()), inside.shape
        height, width = kept_size(*inside.shape)
        levels = Image.fromarray(inside).convert("L")
        self._levels = np.asarray(levels.resize((width, height), Image.Resampling.BOX))

    def is_file(self, path: Path) -> bool:
        """Whether ``path`` is the mask itself."""
        return path.name == self.path.name and path.resolve() == self.path.resolve()

    def weights(self, photo: Path, photo_size: tuple[int, int], size: tuple[int, int]) -> Tensor:
        """How much of each pixel is inside, once a ``photo`` of that upright height and width is resized to ``size``.

        Raises ``PhotoError`` if the photo has another shape than the mask.
        """
        levels = self._turned_for(photo)
        (height, width), (mask_height, mask_width) = photo_size, self._size
        if not math.isclose(levels.shape[0] / levels.shape[1], height / width, rel_tol=_SAME_SHAPE):
            cause = f"it is {width}×{height}, which is another shape than the {mask_width}×{mask_height} of {self.path}"
            raise PhotoError(photo, cause)
        resized = Image.fromarray(levels).convert("F").resize(size[::-1], Image.Resampling.BOX)
        return torch.from_numpy(np.array(resized)) / 255

    def _turned_for(self, photo: Path) -> NDArray[Any]:
        """A mask whose shape shows that it was drawn on the photo's stored pixels follows the photo's turn."""
        try:
            return upright_mask(self._levels, str(self.path), photo, None)
        except InputError:
            if not self._told:
                self._tell(f"{photo} is turned by its EXIF orientation. The mask is laid on it as a viewer shows it.")
            self._told = True
            return self._levels


def _decode(path: Path) -> Image.Image:
    """The mask as a viewer shows it."""
    with opened_mask(path) as image:
        upright = ImageOps.exif_transpose(image)
        upright.format = image.format
        return upright


def _inside(image: Image.Image, path: Path) -> NDArray[np.bool_]:
    levels = _levels(image)
    if image.has_transparency_data:
        alpha = np.asarray(image.convert("RGBA").getchannel("A"))
        if alpha.min() < alpha.max() or not alpha.any():
            return _opaque_part(alpha, levels)

    lit = _lit(levels, image)
    if image.mode == "P" and (lit.all() or not lit.any()) and len(image.getcolors() or []) > 1:
        lit = np.asarray(image) > 0  # the palette's colours are only for show
    elif np.count_nonzero((levels > 0.1 * levels.max()) & ~lit) > lit.size / 10:
        raise InputError(f"{path} has so many shades that it looks like a photo, and not like a mask. {_ADVICE}")
    if lit.all() and not _is_one_color(image, levels):
        raise InputError(f"The mask {path} has no black or transparent part, so its region is in doubt. {_ADVICE}")
    return lit


def _levels(image: Image.Image) -> NDArray[Any]:
    """Each pixel's value, or its brightest channel."""
    if len(image.getbands()) > 1 or image.mode == "P":
        red, green, blue = (np.asarray(band) for band in image.convert("RGBA").split()[:3])
        return np.maximum(np.maximum(red, green), blue)
    return np.nan_to_num(np.asarray(image.convert("L") if image.mode == "1" else image))


def _is_one_color(image: Image.Image, levels: NDArray[Any]) -> bool:
    """Levels alone cannot tell: red is as bright as white."""
    return levels.min() == levels.max() and image.convert("RGB").getcolors(1) is not None


def _lit(levels: NDArray[Any], image: Image.Image) -> NDArray[np.bool_]:
    """Any value but 0, as in a map of labels. A soft or noisy edge is cut half way up."""
    is_soft = image.format == "JPEG" or (not _may_be_labels(levels, image) and len(np.unique(levels)) > _FEW_LEVELS)
    return levels > (levels.max() / 2 if is_soft else 0)


def _may_be_labels(levels: NDArray[Any], image: Image.Image) -> bool:
    """Small whole numbers, which look dark and grey. A dark colour is paint."""
    if levels.dtype.kind == "f" or levels.max() >= 128:
        return False
    return len(image.getbands()) == 1 or np.array_equal(np.asarray(image.convert("L")), levels)


def _opaque_part(alpha: NDArray[Any], levels: NDArray[Any]) -> NDArray[np.bool_]:
    """What is painted or cut out, in any colour. But if that is itself a mask in black and white, its white part."""
    opaque = alpha > alpha.max() / 2
    shown = levels[opaque]
    black, white = np.count_nonzero(shown == 0), np.count_nonzero(shown == shown.max(initial=1))
    if black and white and black + white > 0.9 * shown.size:
        return opaque & (levels > shown.max() / 2)
    return opaque
