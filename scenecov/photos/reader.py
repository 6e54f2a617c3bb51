"""The one way from files to a model's pixels. Training, indexing, teaching and the benchmark all come through here."""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from operator import length_hint
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from scenecov.layout import Grid
from scenecov.photos import gpu_jpeg
from scenecov.photos.decoding import Decoded, decode_photo, time_taken
from scenecov.photos.files import PhotoError, PhotoFile, photo_error, read_file
from scenecov.photos.small_copies import as_jpeg, shrunk
from scenecov.photos.transfer import on_side_streams, stack
from scenecov.workers import Result, chunks, core_count, in_tasks, in_threads


class Remembered(NamedTuple):
    """A photo that was read before: the first of ``paths`` that still has its ``digest``, or else a small copy."""

    digest: str
    paths: Sequence[os.PathLike[str]]
    stand_in: bytes

    def original(self) -> tuple[os.PathLike[str], PhotoFile] | None:
        for path in self.paths:
            with suppress(PhotoError):
                if (file := read_file(path)).digest() == self.digest:
                    return path, file
        return None


Source = str | os.PathLike[str] | PhotoFile | Remembered


@dataclass(slots=True)
class Photo:
    """What the reader found. It has a ``problem``, or was ``decoded``, or neither if its digest was known."""

    source: Source
    problem: PhotoError | None = None
    digest: str = ""
    taken: datetime | None = None
    decoded: bool = False
    size: tuple[int, int] | None = None  # upright, before any resizing
    thumbnail: bytes = b""
    from_stand_in: bool = False

    @property
    def path(self) -> Path:
        return Path(_name_of(self.source))


class Batch(NamedTuple):
    photos: list[Photo]  # one for each source, in order
    pixels: Tensor  # uint8 (n, 3, height, width) on the reader's device: those of the photos that were decoded


_Opened = tuple[Photo, Tensor | gpu_jpeg.Jpeg | None]  # with its pixels, or the file that waits for the GPU's decoder
_SmallCopies = list[tuple[Photo, Tensor]]  # thumbnails that are still to be encoded


class Reader:
    """Reads photos upright, in sRGB and at ``size``, onto ``device``. A bad file is named, and the others go on.

    ``known`` is asked of each file's digest, and those that it knows are not decoded; without it, no digest is made.
    ``thumbnails`` adds a small JPEG of each photo. A photo with fewer pixels than ``grid`` has regions is refused.
    """

    def __init__(
        self,
        size: Sequence[int],
        device: torch.device | str = "cpu",
        known: Callable[[str], bool] | None = None,
        thumbnails: bool = False,
        grid: Grid = (1, 1),
    ) -> None:
        self.size, self.known, self.thumbnails, self.grid = tuple(size), known, thumbnails, grid
        self.device = torch.empty(0, device=device).device  # with its index, since each thread has its own current GPU
        self._cores = core_count()  # a worker that asks is told 1

    def read(self, sources: Iterable[Source]) -> Batch:
        """One batch, on the caller's own thread."""
        return self._finish([self._open(source) for source in sources])

    def batches(self, sources: Iterable[Source], count: int) -> Iterator[Batch]:
        """Batches of at most ``count``, in order. Every core reads later files while earlier batches are in use."""
        groups = _groups(in_tasks(self._open, sources, count), count)
        if self.device.type == "cuda" and gpu_jpeg.decodes_on(self.device):
            return on_side_streams(self._finish, groups, self.device)
        return map(self._finish, groups)

    def map(
        self, step: Callable[[Batch], Result], sources: Iterable[Source], count: int, total: int = 0
    ) -> Iterator[Result]:
        """``step`` on each batch, in order. ``total`` is how many sources there are, if they cannot say.

        On a CPU each core takes its own batches from file to result, so that none waits for another.
        """
        if self.device.type != "cpu":
            return map(step, self.batches(sources, count))
        if total := total or length_hint(sources):  # as many batches for each core
            rounds = math.ceil(total / (core_count() * count))
            count = math.ceil(total / (core_count() * rounds))
        if total == 1:  # its ops can have every core
            return map(step, map(self.read, chunks(sources, count)))
        return in_threads(lambda some: step(self.read(some)), chunks(sources, count))

    def _open(self, source: Source) -> _Opened:
        photo = Photo(source)
        try:
            file = self._file_of(photo)
            if isinstance(source, Remembered):
                photo.digest = source.digest
            elif self.known is not None:
                photo.digest = file.digest()
                if self.known(photo.digest):
                    photo.taken = time_taken(file)
                    return photo, None
            if jpeg := gpu_jpeg.waiting(file, self.device):
                return photo, jpeg
            return self._take(photo, decode_photo(file, self.size))
        except PhotoError as error:
            return self._take(photo, error)
        except MemoryError as error:  # while it was resized
            return self._take(photo, photo_error(_name_of(source), error))

    @staticmethod
    def _file_of(photo: Photo) -> PhotoFile:
        source = photo.source
        if isinstance(source, PhotoFile):
            return source
        if not isinstance(source, Remembered):
            return read_file(source)
        if found := source.original():
            return found[1]
        photo.from_stand_in = True
        return PhotoFile(source.stand_in, "thumbnail.jpg")

    def _take(self, photo: Photo, found: Decoded | PhotoError, small_copies: _SmallCopies | None = None) -> _Opened:
        """Note what a decoder found, and resize its pixels. Its thumbnail is left to any ``small_copies``."""
        source = photo.source
        if isinstance(found, PhotoError):
            if (
                isinstance(source, Remembered) and not photo.from_stand_in
            ):  # it was read before, so it must not drop out
                photo.from_stand_in = True
                return self._take(photo, decode_photo(PhotoFile(source.stand_in, "thumbnail.jpg"), self.size))
            photo.problem = PhotoError(*found.args)  # without the traceback, which would keep the file's bytes
            return photo, None
        (height, width), (rows, cols) = found.size, self.grid
        if (height < rows or width < cols) and not isinstance(source, Remembered):
            name = _name_of(source)
            return self._take(
                photo, PhotoError(name, f"{width}×{height} pixels is smaller than the {cols}×{rows} grid")
            )
        pixels = found.resized(self.size)
        if self.thumbnails and small_copies is not None:
            small_copies.append((photo, shrunk(found.pixels)))
        elif self.thumbnails:
            photo.thumbnail = as_jpeg(found.pixels)
        photo.decoded, photo.taken, photo.size = True, found.taken, found.size
        return photo, pixels

    def _finish(self, opened: list[_Opened]) -> Batch:
        """Decode what waits for the GPU, and stack the pixels."""
        jpegs = {place: held for place, (_, held) in enumerate(opened) if isinstance(held, gpu_jpeg.Jpeg)}
        if jpegs:
            small_copies: _SmallCopies = []
            decoded = gpu_jpeg.decode_jpegs(list(jpegs.values()), self.size, self.device)
            for place, found in zip(jpegs, decoded, strict=True):
                opened[place] = self._take(opened[place][0], found, small_copies)
            self._encode_thumbnails(small_copies)
        pixels = [held for _, held in opened if isinstance(held, Tensor)]
        return Batch([photo for photo, _ in opened], stack(pixels, self.size, self.device))

    def _encode_thumbnails(self, small_copies: _SmallCopies) -> None:
        """On every core, while other groups are decoded. Only this thread waits for the GPU, once all is launched."""
        on_host = [small.cpu() for _, small in small_copies]
        for (photo, _), jpeg in zip(small_copies, in_threads(as_jpeg, on_host, threads=self._cores), strict=True):
            photo.thumbnail = jpeg


def _name_of(source: Source) -> str:
    if isinstance(source, Remembered):
        return source.digest
    return source.name if isinstance(source, PhotoFile) else os.fspath(source)


def _groups(opened: Iterable[_Opened], count: int) -> Iterator[list[_Opened]]:
    """Cut after each ``count`` photos, and also where the files that wait for the GPU would take much memory."""
    group, waiting_bytes = [], 0
    for number, (photo, held) in enumerate(opened, 1):
        group.append((photo, held))
        if isinstance(held, gpu_jpeg.Jpeg):
            waiting_bytes += len(held.file.content)
        if number % count == 0 or waiting_bytes > gpu_jpeg.GROUP_BYTES:
            yield group
            group, waiting_bytes = [], 0
    if group:
        yield group


def whole(batch: Batch) -> Tensor:
    """A batch's pixels, if every file could be read. Otherwise the first one's ``PhotoError`` is raised."""
    for photo in batch.photos:
        if photo.problem:
            raise photo.problem
    return batch.pixels
