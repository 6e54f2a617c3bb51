"""Photos at the working size, and their views: read once by the reader, and then kept on disk."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from scenecov.data import Views
from scenecov.experiments.cache import Entry, Shelf
from scenecov.experiments.fingerprint import code_digest, digest
from scenecov.layout import Grid
from scenecov.photos.reader import Reader, whole


class ReadPhoto(NamedTuple):
    digest: str
    pixels: Tensor  # (3, *size) uint8
    upright_size: tuple[int, int]  # the file's own height and width


class PixelCache:
    """``key`` changes with all that decides a photo's pixels, besides its bytes."""

    def __init__(self, folder: Path, size: Sequence[int], grid: Grid, views: Views) -> None:
        self.size, self.grid, self.views = tuple(size), grid, views
        self.key = digest(self.size, code_digest(Reader.__module__))  # the reader imports the decoding and resizing
        self._views_key = digest(asdict(views) | {"count": 0}, code_digest(Views.__module__))
        self._shelf = Shelf(folder / "pixels" / self.key)

    def read(self, path: Path) -> ReadPhoto:
        """Raises ``PhotoError`` for a file that cannot be used."""
        kept: dict[str, Entry] = {}

        def known(file_digest: str) -> bool:
            entry = self._shelf.get(file_digest)
            if entry is None:
                return False
            kept[file_digest] = entry
            height, width = entry[1].tolist()
            return height >= self.grid[0] and width >= self.grid[1]  # if not, the reader says why it is refused

        batch = Reader(self.size, "cpu", known, grid=self.grid).read([path])
        decoded, photo = whole(batch), batch.photos[0]
        if photo.decoded:
            kept[photo.digest] = decoded[0], torch.tensor(photo.size)
            self._shelf[photo.digest] = kept[photo.digest]
        pixels, upright_size = kept[photo.digest]
        height, width = upright_size.tolist()
        return ReadPhoto(photo.digest, pixels, (height, width))

    def entry_name(self, file_digest: str, view: int) -> str:
        """The name of a view of a photo, here and among cached features."""
        if view == 0:
            return file_digest
        return f"{file_digest}-{view}-{self._views_key}"

    def make_views(self, path: Path, file_digest: str) -> None:
        for view in range(2, self.views.count):
            if self.entry_name(file_digest, view) not in self._shelf:
                self.view(path, file_digest, view)

    def view(self, path: Path, file_digest: str, view: int) -> Tensor:
        """A view of a photo that has been read."""
        name = self.entry_name(file_digest, view)
        if (entry := self._shelf.get(name)) is not None:
            return entry[0]
        if view == 0:  # its entry was deleted during the run
            return self.read(path).pixels
        pixels = self.views.pixels(self.view(path, file_digest, 0), file_digest, view)
        if view > 1:  # mirroring is faster than reading
            self._shelf[name] = (pixels,)
        return pixels
