"""Keeping labels on a photo when only its metadata changes, as when a rating is added or it is turned."""

import hashlib
import io
import os
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image

from scenecov.library.records import Array, Painting
from scenecov.library.store import Store

_SIDE = 32  # of the pictures that are compared
# In levels of 255. Two JPEGs of the same pixels differ by less, and a small bird that has flown by more.
_MOST_IN_BRIGHTNESS, _USUAL_IN_COLOUR = 8, 6
Turn = Callable[[Array], Array]


def _turn(quarters: int, mirrored: bool) -> Turn:
    return lambda array: np.rot90(array[:, ::-1] if mirrored else array, quarters)


_TURNS = [_turn(quarters, mirrored) for mirrored in (False, True) for quarters in range(4)]


def _look(jpeg: bytes) -> tuple[Array, Array]:
    """A tiny square of a picture in YCbCr, and an empty array of its shape."""
    with Image.open(io.BytesIO(jpeg)) as picture:
        tiny = picture.convert("YCbCr").resize((_SIDE, _SIDE), Image.Resampling.BILINEAR)
        return np.asarray(tiny, np.float32), np.empty((picture.height, picture.width, 0))


def turn_between(old_jpeg: bytes, new_jpeg: bytes) -> Turn | None:
    """The turn, often none at all, that makes the old picture the new one. None if they are different pictures."""
    (old, old_frame), (new, new_frame) = _look(old_jpeg), _look(new_jpeg)
    for turn in _TURNS:
        height, width, _ = turn(old_frame).shape
        same_shape = abs(height / width * new_frame.shape[1] / new_frame.shape[0] - 1) < 0.03
        difference = np.abs(turn(old) - new)
        if same_shape and difference[..., 0].max() <= _MOST_IN_BRIGHTNESS and difference.mean() <= _USUAL_IN_COLOUR:
            return turn
    return None


def _turned(painting: Painting, turn: Turn) -> Painting:
    names = np.full(painting.grid, None)
    for cell, concept in painting.cells.items():
        names[cell] = concept
    names = turn(names)
    cells = {(row, col): concept for (row, col), concept in np.ndenumerate(names) if concept is not None}
    return Painting(cells, (names.shape[0], names.shape[1]))


class LabelMoves:
    """For one indexing run."""

    def __init__(self, store: Store) -> None:
        self._store, self._passed_on = store, set[str]()
        self._kept, self._by_name = store.labels.kept_paths(), defaultdict[str, list[str]](list)
        self._by_thumbnail = defaultdict[bytes, list[str]](list)
        for digest, path in self._kept.items():
            if number := store.photos.number(digest):
                self._by_thumbnail[hashlib.sha256(store.photos.thumbnail(number)).digest()].append(digest)
            for name in {other.name for other in [path, *self._paths_of(digest)]}:
                self._by_name[name].append(digest)

    def _paths_of(self, digest: str) -> list[Path]:
        number = self._store.photos.number(digest)
        return [] if number is None else self._store.files.paths(number)

    @property
    def has_moved_any(self) -> bool:
        return bool(self._passed_on)

    def offer(self, number: int, digest: str, path: Path, replaces: str | None) -> None:
        """Pass on the work done on the same picture: the one that it ``replaces``, or a lost one.

        A lost one has the very same thumbnail, or else the same name and look.
        """
        if not self._kept or digest in self._kept:
            return
        thumbnail = self._store.photos.thumbnail(number)
        twins = self._by_thumbnail.get(hashlib.sha256(thumbnail).digest(), [])
        candidates = [*twins, *self._by_name.get(path.name, [])]
        for old in sorted(candidates, key=lambda old: old != replaces):
            if old != replaces and any(os.path.exists(other) for other in self._paths_of(old)):
                continue
            if (old_jpeg := self._store.labels.kept_jpeg(old)) is None:
                continue
            if turn := _TURNS[0] if old in twins else turn_between(old_jpeg, thumbnail):
                self._copy(old, digest, path, old_jpeg if turn is _TURNS[0] else thumbnail, turn)
                return

    def _copy(self, old: str, new: str, path: Path, jpeg: bytes, turn: Turn) -> None:
        labels = self._store.labels
        labels.keep(new, path, jpeg)
        if painting := labels.painting(old):
            labels.paint(new, _turned(painting, turn))
        for category in labels.categories_of(old):
            labels.add_example(category, new)
        self._kept[new] = path
        self._passed_on.add(old)

    def finish(self) -> None:
        """Work that was passed on stays with the old content only while a copy of that is in the index."""
        for digest, last_path in self._kept.items():
            paths = self._paths_of(digest)
            if not paths and digest in self._passed_on:
                self._store.labels.forget(digest)
            elif paths and last_path not in paths:
                self._store.labels.set_kept_path(digest, paths[0])
