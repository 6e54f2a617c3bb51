"""Reading an index: which photo a path or an id means, and the current snapshot."""

import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from scenecov.errors import InputError
from scenecov.library.paths import own_stamp, spellings, stamp_of
from scenecov.library.records import Match, Painting, PhotoRef
from scenecov.library.search.filters import Filters
from scenecov.library.search.request import Request
from scenecov.library.search.snapshot import Snapshot
from scenecov.library.store import Store


class Finder:
    def __init__(self, store: Store) -> None:
        self.store = store
        self._snapshot: Snapshot | None = None
        self._refreshing = threading.Lock()

    def close(self) -> None:
        self._snapshot = None

    @contextmanager
    def view(self) -> Iterator[Snapshot]:
        """One consistent state of the index: its rows, and its columns, which are read again only after a change."""
        self.store.require_file()
        with self.store.transaction(writes=False):
            with self._refreshing:
                if self._snapshot is None or self._snapshot.version != self.store.version():
                    self._snapshot = Snapshot(self.store)
                snapshot = self._snapshot
            yield snapshot

    def number(self, photo: PhotoRef) -> int | None:
        """The id of an indexed photo, found without opening its file."""
        name = photo.id if isinstance(photo, Match) else os.fspath(photo)
        if re.fullmatch("[0-9a-f]{32}", name):
            return self.store.photos.number(name)
        for path in spellings(name):
            file = self.store.files.get(path)
            if file and (
                not os.path.exists(path) or own_stamp(file.stamp) == stamp_of(path.stat())
            ):  # away, or unchanged
                return file.photo
        return None

    def require(self, photo: PhotoRef) -> int:
        self.store.require_file()
        if (number := self.number(photo)) is None:
            self.store.model()  # it says so if nothing has been indexed yet
            name = photo.path if isinstance(photo, Match) else photo
            raise InputError(f"{name} is not in the index, or has changed since.")
        return number

    def match(self, photo: PhotoRef, words: str = "", layout: Painting | None = None) -> Match:
        """One indexed photo, with how it stands to a query."""
        with self.view() as snapshot:
            request = Request(self.store, snapshot, words, layout or Painting({}, snapshot.model.grid), Filters())
            return request.explain(self.require(photo))
