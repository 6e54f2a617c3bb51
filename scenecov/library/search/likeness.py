"""Whether two thumbnails show one shot: the same fine detail, once one is laid over the other.

It looks at brightness alone and asks no model, so its bars hold for every index. ``benchmarks/stacks.py`` tries them.
"""

from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from scenecov.library.records import Array

SAME_SHOT, SAME_BURST = 0.35, 0.2  # the least likeness
_SAME_OUTLINE = 0.8  # below this, two photos are not worth laying over each other
_SIDE = 128  # pixels on the longer side, at which detail is compared
_SQUARE, _WAVES = 32, 6  # an outline is a picture's slowest cosine waves each way, read from a square of this side
_STEP, _MOST_STEPS = 0.08, 6  # crops are tried in steps of this share of a side
_MARGIN = 0.04  # of each side, which the other photo may lack, as when the camera has moved
_NOISE = 1.5  # grey levels
_LEAST_DETAIL = 0.25  # where 1 is detail everywhere
_ROUGH_STRETCH = 0.15  # what the steps between crops may explain
_MOST_STRETCH = 1.15
_LEAST_OVERLAP = 0.25

_Span = tuple[float, float]  # from and to, as shares of a side
_INNER: _Span = (_MARGIN, 1 - _MARGIN)
_SPANS: list[_Span] = [
    (start * _STEP, 1 - end * _STEP) for start in range(_MOST_STEPS + 1) for end in range(_MOST_STEPS + 1 - start)
] + [_INNER]
_CROP_SHAPES = (np.diff(_SPANS) / np.diff(_SPANS).T).ravel()  # height over width, for a square photo


class Look(NamedTuple):
    """What a photo is compared by."""

    grey: Array  # (H, W) uint8
    crops: Array  # the outline of each span of rows with each span of columns, as unit vectors

    @property
    def outline(self) -> Array:
        """That of all but its margins."""
        return self.crops[-1]


def look_of(thumbnail: bytes | None) -> Look:
    """A thumbnail that is missing or damaged looks blank, which is like nothing."""
    grey = cv2.imdecode(np.frombuffer(thumbnail, np.uint8), cv2.IMREAD_GRAYSCALE) if thumbnail else None
    if grey is None:
        grey = np.zeros((_SIDE, _SIDE), np.uint8)
    width, height = (max(8, round(length * _SIDE / max(grey.shape))) for length in grey.shape[::-1])
    grey = cv2.resize(grey, (width, height), interpolation=cv2.INTER_AREA)
    return Look(grey, _outlines(grey))


@cache
def _waves() -> Array:
    """``(spans * waves, _SQUARE)``: the cosine transform of each span."""
    centres = (np.arange(200) + 0.5) / 200
    cosines = np.cos(np.pi * np.arange(_WAVES)[:, None] * centres) / len(centres)
    pixels = [((start + centres * (stop - start)) * _SQUARE).astype(int) for start, stop in _SPANS]
    return np.concatenate([cosines @ np.eye(_SQUARE)[under] for under in pixels]).astype(np.float32)


def _outlines(grey: Array) -> Array:
    square = cv2.resize(grey, (_SQUARE, _SQUARE), interpolation=cv2.INTER_AREA).astype(np.float32)
    amplitudes = (_waves() @ square @ _waves().T).reshape(len(_SPANS), _WAVES, len(_SPANS), _WAVES)
    frequencies = np.arange(_WAVES, dtype=np.float32)
    weights = np.hypot(frequencies[:, None], frequencies)  # or the slowest waves, which all landscapes share, decide
    weights[:, 0] /= 2  # as would level bands, such as a horizon
    outlines = amplitudes.transpose(0, 2, 1, 3).reshape(-1, _WAVES**2) * weights.ravel()
    return outlines / (np.sqrt(np.einsum("ij,ij->i", outlines, outlines))[:, None] + 0.01)


def likeness(one: Look, other: Look) -> float:
    """How well their detail agrees where they overlap, up to 1. Either may be a crop of the other."""
    return max(_likeness_within(one, other), _likeness_within(other, one))


def _likeness_within(whole: Look, part: Look) -> float:
    fits = whole.crops @ part.outline
    if fits.max() < _SAME_OUTLINE:
        return 0.0
    stretches = _CROP_SHAPES * _shape(whole.grey) / _shape(part.grey)
    fits[np.abs(np.log(stretches)) > _ROUGH_STRETCH] = 0
    crop = int(fits.argmax())
    if fits[crop] < _SAME_OUTLINE:
        return 0.0
    warp = _aligned(whole.grey, part.grey, _warp_to(crop, whole.grey, part.grey))
    return 0.0 if warp is None else _shared_detail(whole.grey, part.grey, warp)


def _shape(grey: Array) -> float:
    return grey.shape[0] / grey.shape[1]


def _warp_to(crop: int, whole: Array, part: Array) -> Array:
    """The ``(2, 3)`` map from the pixels of ``part`` to those of that crop of ``whole``."""
    rows, columns = divmod(crop, len(_SPANS))
    warp = np.zeros((2, 3), np.float32)
    for line, axis, (start, stop) in ((0, 1, _SPANS[columns]), (1, 0, _SPANS[rows])):
        scale = (stop - start) * whole.shape[axis] / ((1 - 2 * _MARGIN) * part.shape[axis])
        warp[line, line], warp[line, 2] = scale, start * whole.shape[axis] - scale * _MARGIN * part.shape[axis]
    return warp


def _aligned(whole: Array, part: Array, rough: Array) -> Array | None:
    """The ``rough`` warp made exact, at half the size. None if no camera or crop would give it."""
    half = np.array([1, 1, 0.5], np.float32)
    enough = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 25, 1e-4)
    try:
        _, warp = cv2.findTransformECC(_shapes(part), _shapes(whole), rough * half, cv2.MOTION_AFFINE, enough)
    except cv2.error:  # it does not converge
        return None
    if not np.isfinite(warp).all() or np.linalg.cond(warp[:, :2]) > _MOST_STRETCH:
        return None
    return warp / half


def _shapes(grey: Array) -> Array:
    return _detail(cv2.pyrDown(grey), 6)


def _detail(grey: Array, radius: float) -> Array:
    """What is finer than ``radius`` pixels, at an even strength, so that neither exposure nor one hard edge decides."""
    pixels = grey.astype(np.float32)
    detail = pixels - cv2.GaussianBlur(pixels, (0, 0), radius)
    return detail / np.sqrt(cv2.GaussianBlur(detail * detail, (0, 0), 1.5 * radius) + _NOISE**2)


def _shared_detail(whole: Array, part: Array, warp: Array) -> float:
    size, flags = part.shape[::-1], cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    overlap = cv2.warpAffine(np.full_like(whole, 255), warp, size, flags=flags) == 255
    if min(overlap.mean(), overlap.sum() * np.linalg.det(warp[:, :2]) / whole.size) < _LEAST_OVERLAP:
        return 0.0
    laid_over = cv2.warpAffine(whole, warp, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    first, second = (_detail(cv2.GaussianBlur(grey, (0, 0), 0.7), 2) for grey in (laid_over, part))
    return min(_agreement(first, second, overlap), _agreement(first.T, second.T, overlap.T))


def _agreement(first: Array, second: Array, overlap: Array) -> float:
    """The correlation of what changes along the rows. Two photos that share only a horizon have none."""
    first, second = ((detail - cv2.blur(detail, (15, 1)))[overlap] for detail in (first, second))
    strength = max(first.std() * second.std(), _LEAST_DETAIL**2)  # two blanks prove nothing by agreeing
    return float(np.mean(first * second) / strength)
