"""A data set, opened and checked: each usable photo's pixels, labels and fold."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from scenecov.data import Dataset, RegionLabels, Sample, Views, folds
from scenecov.data.dataset import NO_CATEGORY
from scenecov.data.labels import GRID, Meaning, mask_shares
from scenecov.errors import InputError, listing
from scenecov.experiments.cache import Shelf
from scenecov.experiments.fingerprint import code_digest, digest
from scenecov.ops.images import resize
from scenecov.photos.batches import read_image
from scenecov.photos.decoding import decode_photo
from scenecov.photos.files import PhotoError, read_file
from scenecov.workers import in_threads

UNKNOWN, NONE = -1, -2  # in place of a category number
_SMALL_MASK = (80, 80)  # enough to move labels with a crop


class _Opened(NamedTuple):
    sample: Sample
    digest: str
    thumbnail: Tensor
    grey: bool
    shares: Tensor
    mask: Tensor


class PhotoSet:
    """Opens every photo and mask once, so that all bad input is named before any long work.

    ``notices`` say what was left out and why. Pixels are kept in the cache folder, resized to ``size``.
    """

    def __init__(
        self,
        dataset: Dataset,
        size: Sequence[int],
        views: Views,
        cache: Path,
        tick: Callable[[float], None] = lambda done: None,
    ) -> None:
        self.size, self.views, self.cache = tuple(size), views, cache
        self.key = digest(self.size, code_digest("scenecov.photos.reader"), code_digest("scenecov.ops.images"))
        self.views_key = digest(asdict(views) | {"count": 0}, code_digest("scenecov.data.views"))
        self._shelf = Shelf(cache / "pixels" / self.key)
        self._kinds, allowed = dataset.kinds()
        self._numbers: dict[int, Tensor] = {}
        self.notices, opened = list(dataset.notices), list[_Opened]()
        for done, result in enumerate(in_threads(self._open, dataset.samples), 1):
            if isinstance(result, PhotoError):
                self.notices.append(f"Skipped {result}.")
            else:
                opened.append(result)
            tick(done / len(dataset.samples))
        if not opened:
            raise InputError(f"No photo of the data set can be used. {' '.join(self.notices[-3:])}")
        self.samples, self.digests = [one.sample for one in opened], [one.digest for one in opened]
        self.dataset = replace(dataset, samples=self.samples)
        self.concepts, self.categories = list(dataset.concepts), dataset.categories
        numbers = {None: UNKNOWN, NO_CATEGORY: NONE} | {name: number for number, name in enumerate(self.categories)}
        self.category = torch.tensor([numbers[sample.category] for sample in self.samples])
        self.grey = all(one.grey for one in opened)
        self._masks = [one.mask for one in opened]
        self._labels = {0: RegionLabels(torch.stack([one.shares for one in opened]), allowed)}
        pairs = folds.copies(torch.stack([one.thumbnail for one in opened]))
        first: dict[str, int] = {}
        pairs += [(photo, first.setdefault(content, photo)) for photo, content in enumerate(self.digests)]
        self.units = folds.units([sample.group for sample in self.samples], pairs)
        self._check_labels()

    def __len__(self) -> int:
        return len(self.samples)

    def _open(self, sample: Sample) -> _Opened | PhotoError:
        try:
            file = read_file(sample.path)
            key = file.digest()
            if (entry := self._shelf.get(key)) is None:
                whole = decode_photo(file)
                self._shelf[key] = entry = whole.resized(self.size), torch.tensor(whole.pixels.shape[1:])
        except PhotoError as error:
            return error
        pixels, (height, width) = entry[0], entry[1].tolist()
        mask = torch.zeros(GRID, dtype=torch.int64)
        if sample.mask is not None:
            mask = self._kind_numbers(sample.meanings)[torch.from_numpy(sample.mask())]
            shapes = height / width, mask.shape[0] / mask.shape[1]
            if min(shapes) < 0.9 and max(shapes) > 1.1:
                raise InputError(
                    f"{sample.path} is {width}×{height} when upright, but {sample.mask_name} is "
                    f"{mask.shape[1]}×{mask.shape[0]}. "
                    "Was it labelled without the photo's EXIF rotation? Turn the mask to match."
                )
        small = F.interpolate(mask[None, None].float(), _SMALL_MASK, mode="nearest-exact")[0, 0].short()
        thumbnail = resize(pixels[None], (16, 16))[0]
        grey = int((thumbnail.amax(0) - thumbnail.amin(0)).max()) <= 1
        return _Opened(sample, key, thumbnail, grey, mask_shares(mask[None], len(self._kinds))[0], small)

    def _kind_numbers(self, meanings: Sequence[Meaning]) -> Tensor:
        if id(meanings) not in self._numbers:
            self._numbers[id(meanings)] = torch.tensor([self._kinds.index(m) + 1 if m else 0 for m in meanings])
        return self._numbers[id(meanings)]

    def _check_labels(self) -> None:
        if not self.concepts:
            return
        labelled = self.labels().shares.flatten(1).any(1).tolist()
        missing = [s.mask_name or s.name for s in self.samples if s.mask is None]
        empty = [s.name for s, has in zip(self.samples, labelled, strict=True) if s.mask is not None and not has]
        for what, names in (("with no mask", missing), ("with no labelled pixel", empty)):
            if names:
                self.notices.append(f"Photos {what}, left out of concept training ({len(names)}): {listing(names)}.")
        counts = torch.bincount(self.labels().pure().flatten() + 1, minlength=len(self.concepts) + 1)[1:]
        if absent := [concept for concept, count in zip(self.concepts, counts, strict=True) if not count]:
            self.notices.append(f"Concepts with no pure region, which cannot be scored: {listing(absent, 200)}.")

    def entry_name(self, photo: int, view: int) -> str:
        """The cache's name for a view of a photo."""
        return self.digests[photo] + (f"-{view}-{self.views_key}" if view else "")

    def pixels(self, photos: Sequence[int], views: Sequence[int]) -> Tensor:
        """``(B, 3, *size)`` uint8."""
        return torch.stack([self._view(photo, view) for photo, view in zip(photos, views, strict=True)])

    def _view(self, photo: int, view: int) -> Tensor:
        if (entry := self._shelf.get(self.entry_name(photo, view))) is not None:
            return entry[0]
        if view == 0:  # the cache was emptied during the run
            return resize(read_image(self.samples[photo].path)[None], self.size)[0]
        pixels = self.views.pixels(self._view(photo, 0), self.digests[photo], view)
        if view > 1:  # mirroring is faster than reading
            self._shelf[self.entry_name(photo, view)] = (pixels,)
        return pixels

    def labels(self, view: int = 0) -> RegionLabels:
        if view not in self._labels:
            masks = torch.stack(
                [self.views.mask(m, key, view) for m, key in zip(self._masks, self.digests, strict=True)]
            )
            shares = torch.cat([mask_shares(some, len(self._kinds)) for some in masks.split(256)])
            self._labels[view] = RegionLabels(shares, self._labels[0].allowed)
        return self._labels[view]

    def identities(self) -> Tensor:
        """``(N,)`` int64: the start of each photo's digest."""
        return torch.tensor([int(key[:15], 16) for key in self.digests])

    def split(self, count: int, seed: int, validation: bool = False, seen: Tensor | None = None) -> Tensor:
        """Each photo's fold, or ``ALWAYS_TRAINING`` or ``UNUSED``.

        With ``validation``, the first fold or the test list is set aside and the rest are split again. Photos whose
        identities are in ``seen``, and their copies, are never held out.
        """
        if isinstance(count, bool) or not isinstance(count, int) or count < 2:
            raise InputError(
                f"folds must be a whole number of at least 2, got {count!r}. For one split, use data.test_list."
            )
        tested, everyone = [sample.test for sample in self.samples], list(range(len(self)))
        assigned = folds.fixed_split(tested, self.units) if any(tested) else self._stratify(everyone, count, seed)
        if dropped := [self.samples[photo].name for photo in (assigned == folds.UNUSED).nonzero()[:, 0].tolist()]:
            self.notices.append(
                f"Left out, as copies or group-mates of test photos ({len(dropped)}): {listing(dropped)}."
            )
        if validation:
            rest = ((assigned != 0) & (assigned != folds.UNUSED)).nonzero()[:, 0]
            assigned.fill_(folds.UNUSED)[rest] = self._stratify(rest.tolist(), count, seed + 1)
        if seen is not None:
            units = torch.tensor(self.units)
            known = torch.isin(units, units[torch.isin(self.identities(), seen.long())]) & (assigned >= 0)
            assigned[known] = folds.ALWAYS_TRAINING
            if not (assigned >= 0).any():
                raise InputError(
                    "The model in init was trained on every photo that would be scored. Give it other photos."
                )
            if known.any():
                self.notices.append(f"{int(known.sum())} photos that the model in init was trained on are not scored.")
        for fold in assigned[assigned >= 0].unique().tolist():
            trained = set(self.category[(assigned != fold) & (assigned != folds.UNUSED)].tolist())
            lacking = [name for number, name in enumerate(self.categories) if number not in trained]
            if lacking or not trained:
                raise InputError(
                    f"No photo{' of ' + listing(lacking) if lacking else ''} is left to train on when fold {fold} "
                    "is held out: "
                    "they are all in the test list, or in one group."
                )
        return assigned

    def _stratify(self, photos: list[int], count: int, seed: int) -> Tensor:
        samples, units = [self.samples[photo] for photo in photos], [self.units[photo] for photo in photos]
        sizes = Counter(sample.category for sample in samples)
        if small := [f"{name} ({sizes[name]})" for name in self.categories if sizes[name] < count]:
            raise InputError(
                f"These categories have fewer photos than the {count} folds: {listing(small)}. Add photos or "
                "lower folds."
            )
        if len(set(units)) < count:
            raise InputError(
                f"There are only {len(set(units))} different photos or groups for {count} folds. Lower folds."
            )
        return folds.assign_folds([s.name for s in samples], [s.category for s in samples], units, count, seed)
