"""Converting to sRGB: by an ICC profile, or from a space that a file gives by its primaries and curve."""

import io
import struct
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import ImageCms

Primaries = tuple[float, ...]  # x and y of red, green, blue and white

D65 = (0.3127, 0.3290)
PRIMARIES = {  # by their codes in ITU-T H.273
    1: (0.640, 0.330, 0.300, 0.600, 0.150, 0.060, *D65),  # sRGB and BT.709
    9: (0.708, 0.292, 0.170, 0.797, 0.131, 0.046, *D65),  # BT.2020
    11: (0.680, 0.320, 0.265, 0.690, 0.150, 0.060, 0.314, 0.351),  # DCI P3
    12: (0.680, 0.320, 0.265, 0.690, 0.150, 0.060, *D65),  # Display P3
}
_CURVES: dict[int, str | float] = {4: 2.2, 5: 2.8, 8: 1.0, 16: "PQ", 17: 2.6, 18: "HLG"}  # viewers show others as sRGB
_REFERENCE_WHITE = 203  # cd/m², by ITU-R BT.2408
_BRADFORD = np.array([[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]])
_LIGHT_STEPS = 2**14


class Space(NamedTuple):
    primaries: Primaries = PRIMARIES[1]
    curve: str | float = "sRGB"  # or "PQ", "HLG", or a gamma

    @property
    def is_hdr(self) -> bool:
        return self.curve in ("PQ", "HLG")


SRGB = Space()
ADOBE_RGB = Space((0.640, 0.330, 0.210, 0.710, 0.150, 0.060, *D65), 563 / 256)


def coded_space(primaries: int, curve: int) -> Space:
    """From the codes of ITU-T H.273, as in an nclx box or a cICP chunk."""
    return Space(PRIMARIES.get(primaries, SRGB.primaries), _CURVES.get(curve, SRGB.curve))


def conversion(colors: bytes | Space | None, mode: str) -> ImageCms.ImageCmsTransform | Space | None:
    """What takes pixels of Pillow's ``mode`` (L, RGB or CMYK) to sRGB. None if nothing is needed."""
    if isinstance(colors, bytes):
        return _by_profile(colors, mode)
    if colors == SRGB or mode == "CMYK":
        return None
    return colors


@lru_cache(maxsize=32)
def _by_profile(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | Space | None:
    """None for a profile that is sRGB already, damaged, or not for this mode."""
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if mode == "RGB" and (source.profile.profile_description or "").startswith(("sRGB IEC", "sRGB built-in")):
            return None
        if mode == "RGB" and (space := _space_in_profile(profile)).is_hdr:
            return space
        # Without its one-pixel cache, a transform can be shared by threads.
        return ImageCms.buildTransform(
            source, ImageCms.createProfile("sRGB"), mode, "RGB", flags=ImageCms.Flags.NOCACHE
        )
    except (OSError, ValueError, struct.error, ImageCms.PyCMSError):
        return None


def _space_in_profile(profile: bytes) -> Space:
    """An HDR profile names its space in a cicp tag. Its own curves would put white at the peak brightness."""
    (count,) = struct.unpack_from(">I", profile, 128)
    for name, offset, _ in struct.iter_unpack(">4sII", profile[132 : 132 + 12 * count]):
        if name == b"cicp":
            return coded_space(*struct.unpack_from("BB", profile, offset + 8))
    return SRGB


def from_space(values: NDArray[Any], full: int, space: Space) -> NDArray[np.uint8]:
    """Whole numbers ``(H, W, 1 or 3)`` from 0 to ``full`` as sRGB. What is brighter than reference white is clipped."""
    light = _light_of_each_value(space.curve, full).take(values, mode="clip")
    if values.shape[2] == 3:
        light = light @ _to_srgb_primaries(space.primaries)
    steps = (light.clip(0, 1) * _LIGHT_STEPS + 0.5).astype(np.uint16)
    return _srgb_of_each_step().take(steps)


@lru_cache(maxsize=32)
def _light_of_each_value(curve: str | float, full: int) -> NDArray[np.float32]:
    """Linear light, with reference white at 1. The HDR curves are those of ITU-R BT.2100."""
    signal = np.arange(full + 1) / full
    if curve == "PQ":
        root = signal ** (32 / 2523)
        share_of_peak = (np.maximum(root - 107 / 128, 0) / (2413 / 128 - 299 / 16 * root)) ** (8192 / 1305)
        light = 10_000 * share_of_peak / _REFERENCE_WHITE
    elif curve == "HLG":  # on the nominal display of 1,000 cd/m², with its gamma applied to each channel
        bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        scene = np.where(signal <= 0.5, signal**2 / 3, bright)
        light = 1000 * scene**1.2 / _REFERENCE_WHITE
    elif curve == "sRGB":
        light = np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)
    else:
        light = signal ** float(curve)
    return light.astype(np.float32)


@cache
def _srgb_of_each_step() -> NDArray[np.uint8]:
    light = np.arange(_LIGHT_STEPS + 1) / _LIGHT_STEPS
    signal = np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    return (255 * signal).round().astype(np.uint8)


@lru_cache(maxsize=32)
def _to_srgb_primaries(primaries: Primaries) -> NDArray[np.float32]:
    """The matrix for row vectors of linear light. It takes white to white."""
    matrix = np.linalg.solve(_to_cones(SRGB.primaries), _to_cones(primaries))
    return np.ascontiguousarray(matrix.T, np.float32)


def _to_cones(primaries: Primaries) -> NDArray[np.float64]:
    """From linear RGB to Bradford's cone responses, as shares of the responses to the space's white."""
    x, y = np.reshape(primaries, (4, 2)).T
    cones = _BRADFORD @ np.stack([x, y, 1 - x - y])
    colors, white = cones[:, :3], cones[:, 3]
    return colors * np.linalg.solve(colors, white) / white[:, None]
