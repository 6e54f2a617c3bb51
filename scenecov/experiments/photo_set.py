"""A data set, opened and checked: each usable photo's pixels, labels and look."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from scenecov.data import Dataset, RegionLabels, Sample, Views, folds
from scenecov.data.dataset import NO_CATEGORY
from scenecov.data.looks import look_of
from scenecov.errors import InputError
from scenecov.experiments import training_record
from scenecov.experiments.fingerprint import digest
from scenecov.experiments.forks import run_jobs
from scenecov.experiments.mask_labels import MaskReader, ReadMask, label_notices
from scenecov.experiments.pixel_cache import PixelCache
from scenecov.experiments.splitting import Splitter
from scenecov.layout import DEFAULT_GRID, Grid
from scenecov.ops.images import resize
from scenecov.photos.files import PhotoError
from scenecov.workers import chunks, in_threads

UNKNOWN, NONE = -1, -2  # in place of a category number
OPENING = "Opening photos"
_JOB = 16  # photos that a process takes at once


class _Opened(NamedTuple):
    digest: str
    look: Tensor
    grey: bool
    mask: ReadMask


class PhotoSet:
    """Opens every photo and mask once, so that all bad input is named before any long work.

    ``notices`` say what was left out and why. Pixels are kept in the cache folder, resized to ``size``, and labels
    are on ``grid``. ``data_digest`` changes with the photos, their names and all that is said of them.
    Several ``processes`` are forked to open them, in place of threads.
    """

    def __init__(
        self,
        dataset: Dataset,
        size: Sequence[int],
        views: Views,
        cache: Path,
        tick: Callable[[float], None] = lambda done: None,
        grid: Grid = DEFAULT_GRID,
        processes: int = 1,
    ) -> None:
        self.size, self.views, self.cache = tuple(size), views, cache
        self._pixels = PixelCache(cache, size, grid, views)
        self._masks = MaskReader(dataset, grid)
        self.notices = list(dataset.notices)
        self._views_are_made = False
        self.samples, opened = self._open_all(dataset.samples, tick, processes)

        self.digests = [photo.digest for photo in opened]
        self.dataset = replace(dataset, samples=self.samples)
        self.concepts, self.categories = list(dataset.concepts), dataset.categories
        self.category = _category_numbers(self.samples, self.categories)
        self.grey = all(photo.grey for photo in opened)
        self.data_digest = digest(self.concepts, self._masks.kinds, list(map(_facts, self.samples, opened)))

        self._small_masks = [photo.mask.small for photo in opened]
        self._labels = {0: self._masks.labels([photo.mask for photo in opened])}
        self.notices += label_notices(self.samples, self.concepts, self.labels())

        looks = torch.stack([photo.look for photo in opened])
        self.units = folds.units([sample.group for sample in self.samples], looks)
        self.record = training_record.record_of(self.digests, looks)  # each photo's row in a model's trained_on

    def __len__(self) -> int:
        return len(self.samples)

    def _open_all(
        self, samples: Sequence[Sample], tick: Callable[[float], None], processes: int
    ) -> tuple[list[Sample], list[_Opened]]:
        """The samples that can be used, and what each holds."""
        if processes > 1:
            results = _in_processes(OPENING, self._open, samples, processes)
        else:
            results = in_threads(self._open, samples)
        usable, opened = [], []
        for done, (sample, result) in enumerate(zip(samples, results, strict=True), 1):
            if isinstance(result, PhotoError):
                self.notices.append(f"Skipped {result}.")
            elif isinstance(result, InputError):  # raised here, so that the first bad mask is the one that is named
                raise result
            else:
                usable.append(sample)
                opened.append(result)
            tick(done / len(samples))
        if not opened:
            raise InputError(f"No photo of the data set can be used. {' '.join(self.notices[-3:])}")
        return usable, opened

    def _open(self, sample: Sample) -> _Opened | InputError:
        try:
            photo = self._pixels.read(sample.path)
            mask = self._masks.read(sample, photo.upright_size)
        except InputError as error:
            return error
        return _Opened(photo.digest, look_of(photo.pixels), _is_grey(photo.pixels), mask)

    @property
    def pixels_key(self) -> str:
        """Changes with the working size and with the code that reads photos."""
        return self._pixels.key

    def entry_name(self, photo: int, view: int) -> str:
        """The cache's name for a view of a photo."""
        return self._pixels.entry_name(self.digests[photo], view)

    def pixels(self, photos: Sequence[int], views: Sequence[int], new: bool = False) -> Tensor:
        """``(B, 3, *size)`` uint8. Crops that are likely to be ``new`` are made on a thread for each core."""
        each = in_threads if new and max(views) > 1 and not self._views_are_made else map
        return torch.stack(list(each(self._view, zip(photos, views, strict=True))))

    def make_views(self, processes: int) -> None:
        """Fill the cache with every crop, if there are several ``processes`` to do so."""

        def make(photo: int) -> None:
            self._pixels.make_views(self.samples[photo].path, self.digests[photo])

        if processes > 1 and self.views.count > 2:
            _in_processes("Views", make, range(len(self)), processes)
            self._views_are_made = True

    def _view(self, photo_and_view: tuple[int, int]) -> Tensor:
        photo, view = photo_and_view
        return self._pixels.view(self.samples[photo].path, self.digests[photo], view)

    def labels(self, view: int = 0) -> RegionLabels:
        if view not in self._labels:
            moved = [self.small_mask(photo, view) for photo in range(len(self))]
            self._labels[view] = self._masks.labels_of_small(moved)
        return self._labels[view]

    def small_mask(self, photo: int, view: int = 0) -> Tensor:
        """A view of a photo's mask, at the one small size that all of them have."""
        return self.moved(self._small_masks[photo], photo, view)

    def moved(self, mask: Tensor, photo: int, view: int) -> Tensor:
        """Any ``(H, W)`` mask of a photo, cropped and mirrored as that view of it is."""
        return self.views.mask(mask, self.digests[photo], view)

    def mask(self, photo: int) -> Tensor:
        """A photo's mask at its own size, read again. Kind ``n`` is row ``n − 1`` of the labels' ``allowed``."""
        return self._masks.kinds_of(self.samples[photo])

    def split(self, count: int, seed: int, validation: bool = False, trained_on: Tensor | None = None) -> Tensor:
        """Each photo's fold, or ``ALWAYS_TRAINING`` or ``UNUSED``.

        With ``validation``, the first fold or the test list is set aside and the rest are split again. Photos in a
        model's ``trained_on``, and their copies, are never held out.
        """
        seen = None if trained_on is None else training_record.is_among(self.record, trained_on)
        return Splitter(self.dataset, self.units, self.notices.append).split(count, seed, validation, seen)


def _in_processes(title: str, work: Callable[[Any], Any], items: Iterable[Any], processes: int) -> Iterable[Any]:
    def job(some: list[Any], tick: Callable[[float], None]) -> list[Any]:
        results = list(map(work, some))
        tick(1)
        return results

    return chain.from_iterable(run_jobs(title, [partial(job, some) for some in chunks(items, _JOB)], processes))


def _category_numbers(samples: Sequence[Sample], categories: Sequence[str]) -> Tensor:
    numbers: dict[str | None, int] = {name: number for number, name in enumerate(categories)}
    numbers |= {None: UNKNOWN, NO_CATEGORY: NONE}
    return torch.tensor([numbers[sample.category] for sample in samples])


def _is_grey(pixels: Tensor) -> bool:
    thumbnail = resize(pixels[None], (16, 16))[0]
    colourfulness = thumbnail.amax(0) - thumbnail.amin(0)
    return int(colourfulness.max()) <= 1


def _facts(sample: Sample, photo: _Opened) -> tuple[object, ...]:
    return sample.name, photo.digest, photo.mask.digest, sample.category, sample.group, sample.test
