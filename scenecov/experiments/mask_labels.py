"""From a data set's masks to region labels on a grid, for each view of its photos."""

import hashlib
import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from scenecov.data import Dataset, RegionLabels, Sample
from scenecov.data.labels import Meaning, mask_shares
from scenecov.errors import InputError, listing
from scenecov.layout import Grid

_SMALL_SIDE, _SMALL_REGION = 80, 4  # the least pixels along a small mask, and along each of its regions
_BATCH = 256


class ReadMask(NamedTuple):
    shares: Tensor  # (kinds, rows, cols)
    small: Tensor  # kind numbers, fine enough to move labels with a crop
    digest: str  # of the labels, whatever the grid


class MaskReader:
    def __init__(self, dataset: Dataset, grid: Grid) -> None:
        self.grid = grid
        self.kinds, self._allowed = dataset.kinds()
        self._small_size = [cells * max(_SMALL_REGION, math.ceil(_SMALL_SIDE / cells)) for cells in grid]
        self._numbers: dict[int, Tensor] = {}

    def read(self, sample: Sample, photo_size: tuple[int, int]) -> ReadMask:
        """A photo with no mask is all unlabelled. ``photo_size`` is its upright height and width."""
        mask = self.kinds_of(sample)
        if sample.mask is not None:
            _check_turn(sample, photo_size, mask)
        shares = mask_shares(mask[None], len(self.kinds), self.grid)[0]
        small = F.interpolate(mask[None, None].float(), self._small_size, mode="nearest-exact")[0, 0].short()
        return ReadMask(shares, small, hashlib.sha256(mask.numpy().tobytes()).hexdigest())

    def kinds_of(self, sample: Sample) -> Tensor:
        """``(H, W)`` at the mask's own size: the number of each pixel's kind of label, from 1, or 0 for unlabelled."""
        if sample.mask is None:
            return torch.zeros(1, 1, dtype=torch.int16)
        return self._kind_numbers(sample.meanings)[torch.from_numpy(sample.mask())]

    def _kind_numbers(self, meanings: Sequence[Meaning]) -> Tensor:
        """For each class, its kind's number from 1, or 0 for unlabelled. Samples share their list of meanings."""
        if id(meanings) not in self._numbers:
            numbers = [self.kinds.index(meaning) + 1 if meaning else 0 for meaning in meanings]
            self._numbers[id(meanings)] = torch.tensor(numbers, dtype=torch.int16)
        return self._numbers[id(meanings)]

    def labels(self, masks: Sequence[ReadMask]) -> RegionLabels:
        return RegionLabels(torch.stack([mask.shares for mask in masks]), self._allowed)

    def labels_of_small(self, masks: Sequence[Tensor]) -> RegionLabels:
        batches = torch.stack(list(masks)).split(_BATCH)
        shares = [mask_shares(batch, len(self.kinds), self.grid) for batch in batches]
        return RegionLabels(torch.cat(shares), self._allowed)


def _check_turn(sample: Sample, photo_size: tuple[int, int], mask: Tensor) -> None:
    """Refuse a portrait mask for a landscape photo, and the other way round."""
    (height, width), (mask_height, mask_width) = photo_size, mask.shape
    shapes = height / width, mask_height / mask_width
    if min(shapes) < 0.9 and max(shapes) > 1.1:
        raise InputError(
            f"{sample.path} is {width}×{height} when upright, but {sample.mask_name} is {mask_width}×{mask_height}. "
            "Was it labelled without the photo's EXIF rotation? Turn the mask to match."
        )


def label_notices(samples: Sequence[Sample], concepts: Sequence[str], labels: RegionLabels) -> list[str]:
    """Sentences on the photos that have no labels, and the concepts that have no region."""
    expects_masks = any(sample.mask or sample.mask_name or sample.meanings for sample in samples)
    if not concepts or not expects_masks:
        return []
    no_mask, no_pixel = [], []
    for sample, shares in zip(samples, labels.shares, strict=True):
        if sample.mask is None:
            no_mask.append(sample.mask_name or sample.name)
        elif not shares.any():
            no_pixel.append(sample.name)
    notices = []
    for lack, names in (("no mask", no_mask), ("no labelled pixel", no_pixel)):
        if names:
            notices.append(f"Photos with {lack}, left out of concept training ({len(names)}): {listing(names)}.")
    present = set(labels.pure().unique().tolist())
    if absent := [concept for number, concept in enumerate(concepts) if number not in present]:
        notices.append(f"Concepts with no pure region, which cannot be scored: {listing(absent, 200)}.")
    return notices
