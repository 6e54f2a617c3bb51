"""The whole collection at one moment."""

from functools import cached_property, partial
from pathlib import Path

import numpy as np

from scenecov.library.records import Array
from scenecov.library.search.free_words import FreeWords, read_finder
from scenecov.library.search.own_categories import own_categories
from scenecov.library.search.parser import Language
from scenecov.library.store import Store

_PLACES_REMEMBERED = 32


class Snapshot:
    """Build and use it within a transaction. What it works out holds until the store's ``version`` changes."""

    def __init__(self, store: Store) -> None:
        self._store, self.model, self.version = store, store.model(), store.version()
        self.segments = store.columns.read(self.model)
        self.count = sum(len(segment["ids"]) for segment in self.segments)
        self._within: dict[Path, list[Array]] = {}

    @cached_property
    def language(self) -> Language:
        own = own_categories(self._store, self.model)
        return Language(self.model.concepts, self.model.categories, own, self.words)

    @cached_property
    def words(self) -> FreeWords | None:
        if not self.model.free_words:
            return None
        folder = self._store.folder / "models" / self.model.folder
        return FreeWords(partial(read_finder, folder, self.model.name), self.segments)

    @cached_property
    def everything(self) -> list[Array]:
        """For each segment, a mask that allows all of its photos."""
        return [np.ones(len(segment["ids"]), bool) for segment in self.segments]

    def add_shapes(self) -> None:
        """Give each segment the column ``aspect``."""
        for segment in self.segments:
            if "aspect" not in segment:
                segment["aspect"] = self._store.columns.aspects(segment["ids"])

    def within(self, place: Path) -> list[Array]:
        """For each segment, which photos have a file at or below ``place``."""
        if place in self._within:
            return self._within[place]
        if all(folder.is_relative_to(place) for folder in self._store.folders.followed()):
            return self.everything
        marked = np.zeros(int(self.segments[-1]["ids"][-1]) + 1 if self.segments else 0, bool)
        marked[self._store.files.photos_within(place)] = True
        masks = [marked[segment["ids"]] for segment in self.segments]
        if len(self._within) < _PLACES_REMEMBERED:
            self._within[place] = masks
        return masks
