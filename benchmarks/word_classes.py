"""The public masks' classes as words, and which half of them the model `open` may be calibrated on."""

import zlib
from collections import defaultdict

import torch
import torch.nn.functional as F
from held_out import Labelled
from torch import Tensor

from scenecov.words.stored import PATCHES

_WORDS = {
    "face": "person",
    "body": "person",
    "dining table": "table",
    "house": "building",
    "skyscraper": "building",
    "playingfield": "sports field",
    "aeroplane": "airplane",
    "sports ball": "ball",
}
_VAGUE = {"", "other", "solid", "structural", "textile", "furniture", "food", "ground", "waterdrops"}


def word_of(name: str) -> str:
    """COCO's `wall-brick` and `wall-other` are both a wall."""
    return _WORDS.get(name, name.partition("-")[0])


def is_kept_out(name: str) -> bool:
    """A checksum of its word decides, so nobody chose."""
    return zlib.crc32(word_of(name).encode()) % 2 == 1


def true_patches(photo: Labelled) -> dict[str, Tensor]:
    """The share of each patch, ``(196,)``, for the photo's words that may be calibrated on."""
    assert photo.sample.mask is not None
    mask = torch.from_numpy(photo.sample.mask()).long() + 1
    shares: dict[str, Tensor] = defaultdict(lambda: torch.zeros(PATCHES**2))
    for number in mask.unique().tolist():
        name = photo.classes[number - 1] if number else ""
        if word_of(name) not in _VAGUE and not is_kept_out(name):
            shares[word_of(name)] += F.adaptive_avg_pool2d((mask == number).float()[None], PATCHES).flatten()
    return dict(shares)
