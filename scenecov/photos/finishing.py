"""From stored pixels to upright 8-bit sRGB, a band of rows at a time, so that a large photo is not copied whole."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from scenecov.photos.header import Samples, Stored
from scenecov.photos.srgb import Space, conversion, from_space
from scenecov.photos.turns import TURNS, turned_size

_BAND_PIXELS = 2**19
_DEEPEST = 2**16 - 1
_TRANSPOSES = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
Colors = bytes | Space | None


def finish(stored: Stored, colors: Colors, turn: int, side: int) -> NDArray[np.uint8]:
    """``(H, W, 3)``. Unless ``side`` is 0, a large photo is reduced, though not below twice that."""
    if isinstance(stored, Image.Image) and stored.mode == "F":
        values = np.asarray(stored)
        stored = Samples.of(values, full_value(values))
    if isinstance(stored, Samples):
        height, width = stored.values.shape[:2]
        colors = stored.colors or colors
    else:
        height, width = stored.height, stored.width
    factor = max(1, min(height, width) // (2 * side)) if side else 1
    rows = factor * max(1, _BAND_PIXELS // (factor * width))
    upright = np.empty((*turned_size(math.ceil(height / factor), math.ceil(width / factor), turn), 3), np.uint8)
    for top in range(0, height, rows):
        band = _srgb_band(stored, top, min(height, top + rows), colors, factor)
        _place(upright, band, top // factor, turn)
    return upright


def full_value(values: NDArray[Any]) -> float:
    """What stands for white in floats or in 32 bits, where no header says. Programs store 8 and 16 bits in them too."""
    step = max(1, max(values.shape[:2]) // 256)
    sample = np.nan_to_num(values[::step, ::step].astype(np.float64), posinf=0, neginf=0)
    if values.dtype.kind == "f":
        typical = np.percentile(sample, 75)  # HDR goes far above white, but only in its highlights
        return next((full for full in (1, 255) if typical <= 8 * full), _DEEPEST)
    return next((full for full in (255, _DEEPEST) if sample.max() <= full), np.iinfo(values.dtype).max)


def _srgb_band(stored: Stored, top: int, bottom: int, colors: Colors, factor: int) -> Image.Image:
    if isinstance(stored, Samples):
        band, colors = _eight_bit_samples(stored._replace(values=stored.values[top:bottom]), colors)
    elif bottom - top < stored.height:
        band = stored.crop((0, top, stored.width, bottom))
    else:
        band = stored
    band, alpha = _colors_and_alpha(band)
    if alpha is None:
        return _in_srgb(_reduced(band, factor), colors)
    white = Image.new("RGB", band.size, "white")
    return _reduced(Image.composite(_in_srgb(band, colors), white, alpha), factor)


def _eight_bit_samples(band: Samples, colors: Colors) -> tuple[Image.Image, Colors]:
    """With the colours that it is then in. Deep pixels are converted before they lose their depth, if they can be."""
    values, mode = band.values, band.mode
    plain = mode.rstrip("Aa")
    space = conversion(colors, plain)
    if isinstance(space, Space) and band.full != 255 and not band.inverted:
        deep = _rescaled(values[:, :, : len(plain)], band.full, _DEEPEST).astype(np.uint16)
        alpha = _rescaled(values[:, :, len(plain) :], band.full, 255).astype(np.uint8)
        values, colors = np.concatenate([from_space(deep, _DEEPEST, space), alpha], axis=2), None
    elif band.full != 255 or values.dtype != np.uint8:
        values = _rescaled(values, band.full, 255).astype(np.uint8)
    if band.inverted:
        values = values.copy()
        values[:, :, : len(plain)] ^= 255
    height, width = values.shape[:2]
    return Image.frombytes(mode, (width, height), np.ascontiguousarray(values).data), colors  # type: ignore[arg-type]


def _rescaled(values: NDArray[Any], full: float, new_full: int) -> NDArray[np.float32]:
    """Rounded and within range. NaN counts as 0."""
    with np.errstate(over="ignore", invalid="ignore"):
        scaled = np.multiply(values, np.float32(new_full / full), dtype=np.float32)
    np.fmax(scaled, 0, out=scaled)
    np.minimum(scaled, new_full, out=scaled)
    return np.rint(scaled, out=scaled)


def _colors_and_alpha(band: Image.Image) -> tuple[Image.Image, Image.Image | None]:
    """The colours as 8-bit L, RGB or CMYK, and the alpha channel if there is one."""
    if band.mode.startswith("I"):  # 16-bit grey
        values, clear = np.asarray(band), band.info.get("transparency")
        alpha = None if clear is None else Image.fromarray(values != clear)
        return Image.fromarray(_rescaled(values, _DEEPEST, 255).astype(np.uint8)), alpha
    if band.mode == "CMYK":
        return band, None
    if band.mode == "La":
        band = band.convert("LA")
    plain = "L" if band.mode in ("1", "L", "LA") else "RGB"
    if band.has_transparency_data:
        band = band.convert("RGBA")
        return band.convert(plain), band.getchannel("A")
    return (band if band.mode == plain else band.convert(plain)), None


def _reduced(band: Image.Image, factor: int) -> Image.Image:
    return band.reduce(factor) if factor > 1 else band


def _in_srgb(band: Image.Image, colors: Colors) -> Image.Image:
    step = conversion(colors, band.mode)
    if step is not None and not isinstance(step, Space):
        return step.apply(band)
    if band.mode != "RGB":
        band = band.convert("RGB")
    if step is None:
        return band
    return Image.fromarray(from_space(np.asarray(band), 255, step))


def _place(upright: NDArray[np.uint8], band: Image.Image, top: int, turn: int) -> None:
    """Turn a band, which starts at the stored row ``top``, and copy it to where it belongs."""
    swaps, reverses_rows, reverses_columns = TURNS[turn]
    values = np.asarray(band.transpose(_TRANSPOSES[turn]) if turn != 1 else band)
    if swaps:
        left = upright.shape[1] - top - band.height if reverses_columns else top
        upright[:, left : left + band.height] = values
    else:
        first = upright.shape[0] - top - band.height if reverses_rows else top
        upright[first : first + band.height] = values
