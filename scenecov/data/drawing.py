"""Drawn landscapes with exact masks, for the demo."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Array = NDArray[Any]


class Look(NamedTuple):
    colors: tuple[tuple[int, int, int], ...]  # a scene mixes two of these
    grain: tuple[float, float]  # the texture's height and width, in pixels
    contrast: float


LOOKS = {
    "sky": Look(((105, 160, 228), (196, 205, 220), (226, 178, 150), (70, 120, 200)), (22, 60), 12),
    "water": Look(((45, 100, 150), (105, 150, 185), (55, 95, 95), (150, 170, 190)), (2, 14), 13),
    "grass": Look(((95, 150, 60), (130, 155, 70), (70, 115, 55)), (3, 1.5), 13),
    "trunks": Look(((85, 62, 45), (120, 105, 90), (60, 55, 45)), (24, 2), 20),
    "foliage": Look(((45, 95, 45), (80, 120, 50), (135, 110, 45), (40, 70, 55)), (3.5, 3.5), 27),
    "field": Look(((190, 165, 85), (150, 145, 75), (145, 110, 70)), (1.5, 7), 14),
    "rocks": Look(((125, 120, 118), (145, 115, 90), (90, 100, 120), (175, 170, 165)), (7, 6), 25),
    "flowers": Look(((200, 70, 90), (215, 190, 60), (150, 100, 180), (110, 140, 60)), (2.5, 2.5), 36),
    "sand": Look(((218, 195, 150), (185, 160, 125), (200, 190, 175)), (2, 3), 6),
}
# Layers from back to front: the concepts to pick from, the chance of the layer, the range of its top, its roughness.
_LOW = ("grass", "field", "foliage")
SCENES: dict[str, list[tuple[tuple[str, ...], float, float, float, float]]] = {
    "coasts": [
        (("rocks", "foliage"), 0.4, 0.25, 0.45, 0.1),
        (("water",), 1, 0.35, 0.55, 0),
        (("sand", "sand", "rocks"), 0.8, 0.6, 0.9, 0.09),
    ],
    "rivers_lakes": [
        (("rocks",), 0.5, 0.05, 0.35, 0.1),
        (("foliage", "foliage", "grass"), 0.85, 0.1, 0.5, 0.06),
        (("water",), 1, 0.45, 0.75, 0.02),
        (("grass", "rocks", "sand"), 0.45, 0.75, 0.95, 0.08),
    ],
    "forests": [(("foliage",), 1, -0.3, 0.25, 0.08), (("grass", "flowers", "rocks", "water"), 0.6, 0.7, 0.9, 0.04)],
    "plains": [
        (("rocks", "foliage"), 0.6, 0.2, 0.5, 0.05),
        (("field", "grass"), 1, 0.35, 0.65, 0.01),
        (("flowers", "flowers", "grass", "field", "sand"), 0.8, 0.6, 0.85, 0.04),
    ],
    "mountains": [
        (("rocks",), 1, 0.1, 0.5, 0.14),
        (_LOW, 0.8, 0.45, 0.8, 0.08),
        (("grass", "water", "flowers"), 0.45, 0.7, 0.92, 0.02),
    ],
    "sky_clouds": [(("water", "rocks", *_LOW), 0.8, 0.6, 0.95, 0.03)],
}


def _noise(random: np.random.Generator, size: tuple[int, int], grain: tuple[float, float]) -> Array:
    coarse = random.standard_normal([int(side / cell) + 2 for side, cell in zip(size, grain, strict=True)], np.float32)
    return np.asarray(Image.fromarray(coarse).resize(size[::-1], Image.Resampling.BICUBIC))


def _layout(random: np.random.Generator, category: str, size: tuple[int, int]) -> Array:
    names = list(LOOKS)
    mask = np.zeros(size, np.uint8)
    y, x = np.linspace(0, 1, size[0])[:, None], np.linspace(0, 1, size[1])
    for concepts, chance, highest, lowest, roughness in SCENES[category]:
        if random.random() < chance:
            line = sum(_noise(random, (1, size[1]), (1, cell))[0] * cell / 90 for cell in (90, 25, 6))
            mask[y > random.uniform(highest, lowest) + roughness * line] = names.index(random.choice(concepts))
    for _ in range(random.integers(1, 6) if category == "forests" else int(random.random() < 0.12)):
        middle = random.random() + random.normal(0, 0.05) * y
        mask[(abs(x - middle) < random.uniform(0.02, 0.08)) & (y < random.uniform(0.8, 1.1))] = names.index("trunks")
    return mask


def draw_scene(random: np.random.Generator, category: str) -> tuple[Array, Array]:
    """A scene's pixels ``(H, W, 3)`` and its mask ``(H, W)`` of places in ``LOOKS``, both uint8."""
    size = (256, 176) if random.random() < 0.3 else (176, 256)
    mask = _layout(random, category, size)
    pixels: Array = np.zeros((*size, 3), np.float32)
    for place in np.unique(mask):
        look, here = list(LOOKS.values())[place], mask == place
        first, second = random.permutation(look.colors)[:2] + random.normal(0, 9, (2, 3))
        zoom = random.uniform(0.7, 1.8)
        blend = (0.4 + 0.35 * _noise(random, size, (30, 60))[here]).clip(0, 1)[:, None]
        texture = _noise(random, size, (look.grain[0] * zoom, look.grain[1] * zoom))[here][:, None]
        pixels[here] = first + (second - first) * blend + texture * look.contrast * random.uniform(0.5, 1.4)
    haze = random.uniform(0, 0.5) * np.linspace(1, 0.1, size[0])[:, None, None]
    pixels = (pixels * (1 - haze) + 205 * haze) * random.uniform(0.6, 1.15) * random.normal(1, 0.05, 3)
    return (pixels + 2 * random.standard_normal(pixels.shape, np.float32)).clip(0, 255).astype(np.uint8), mask
