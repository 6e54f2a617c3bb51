"""``scenecov.Library``: the one way in to an index, for Python, the command and the web page."""

import os
import re
import threading
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from filelock import FileLock, Timeout

from scenecov.errors import InputError, require_positive
from scenecov.library import searching
from scenecov.library.folders import check_folders, known_folders, resolved, stamp_of, update_folders
from scenecov.library.records import Array, Match, Matches, ModelInfo, PathLike, Progress, Summary, silent
from scenecov.library.search.parser import Language
from scenecov.library.search.ranking import Target
from scenecov.library.store.columns import Snapshot
from scenecov.library.store.database import Database, default_folder, path_key

if TYPE_CHECKING:
    from scenecov.library.models import Models
    from scenecov.library.teacher import Teacher

DEFAULT_MODEL = "accurate"
PhotoRef = Match | PathLike  # a match, its id, or a path
Example = PhotoRef | Array  # or an embedding


def _several(value: Any) -> list[Any]:
    return (
        [] if value is None else [value] if isinstance(value, str | os.PathLike | Match | np.ndarray) else list(value)
    )


class Library:
    """A photo collection's index, in the folder ``index``; by default, in the user's data folder.

    Any number of threads and processes may search it, also while one of them indexes.
    """

    def __init__(self, index: PathLike | None = None, device: str | None = None, trust: Collection[str] = ()) -> None:
        self.folder = resolved(default_folder() if index is None else index)
        if self.folder.is_file():
            raise InputError(f"{self.folder} is a file. An index is a folder.")
        self.database, self._device, self._trust = Database(self.folder), device, trust
        self._snapshot: Snapshot | None = None
        self._refreshing = threading.Lock()

    def __enter__(self) -> "Library":
        return self

    def __exit__(self, *error: object) -> None:
        self._snapshot = None
        self.database.close()

    def __len__(self) -> int:
        """The number of different photos."""
        if self.database.model() is None:
            return 0
        with self._view() as snapshot:
            return snapshot.count

    @cached_property
    def models(self) -> "Models":
        from scenecov.library.models import Models

        return Models(self.database, self._device, self._trust)

    @cached_property
    def teacher(self) -> "Teacher":
        """Labels, lessons and the user's own categories."""
        from scenecov.library.teacher import Teacher

        return Teacher(self)

    def model_info(self) -> ModelInfo:
        if (info := self.database.model()) is None:
            raise InputError(f"There is no index in {self.folder} yet. Make one with: scenecov index FOLDER")
        return info

    @property
    def folders(self) -> list[Path]:
        return known_folders(self.database)

    @property
    def concepts(self) -> list[str]:
        return self.model_info().concepts

    @property
    def categories(self) -> list[str]:
        """The model's, then the user's own."""
        return self.language().categories

    def language(self) -> Language:
        with self._view() as snapshot:
            return searching.language(self.database, snapshot)

    @contextmanager
    def _view(self) -> Iterator[Snapshot]:
        """One consistent state of the index: its rows, and its columns, which are read again only after a change."""
        self.model_info()
        with self.database.transaction(writes=False):
            with self._refreshing:
                if self._snapshot is None or self._snapshot.version != self.database.value("SELECT version FROM state"):
                    self._snapshot = Snapshot(self.database, self.model_info())
                snapshot = self._snapshot
            yield snapshot

    @contextmanager
    def writing(self) -> Iterator[None]:
        """The index's lock, which the system frees if its holder dies."""
        self.folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.folder / "index.lock", timeout=0.5)
        try:
            lock.acquire()
        except Timeout:
            raise InputError(
                f"Another scenecov is already indexing or teaching {self.folder}. Try again when it is done."
            ) from None
        try:
            yield
        finally:
            lock.release()

    def index(
        self,
        folders: PathLike | Sequence[PathLike] | None = None,
        model: PathLike | None = None,
        exclude: PathLike | Sequence[PathLike] = (),
        include: PathLike | Sequence[PathLike] = (),
        forget: PathLike | Sequence[PathLike] = (),
        progress: Progress = silent,
        ray: str | None = None,
    ) -> Summary:
        """Add ``folders``, or with none update the known ones. No photo is ever changed.

        ``model`` switches the index to another; a new index gets "accurate". ``exclude`` takes paths and patterns to
        leave out from now on, ``include`` lifts one, and ``forget`` drops a folder. ``ray`` is a cluster's address.
        """
        chosen, forgotten = ([resolved(folder) for folder in _several(some)] for some in (folders, forget))
        check_folders(self.database, chosen, forgotten)
        from scenecov.library.indexing import Indexer, drop_orphans
        from scenecov.library.models import source_of

        source, summary, encoder = model and source_of(model), Summary(), None
        if ray is not None:
            from scenecov.library.cluster import connect

            encoder = connect(ray)
        with self.writing():
            info = self.database.model()
            wanted = info if info and source in (None, info.source) else self.models.adopt(model or DEFAULT_MODEL)
            summary.removed = update_folders(self.database, chosen, _several(exclude), _several(include), forgotten)
            if summary.removed and not chosen:
                drop_orphans(self.database)
            if wanted != info:
                if info and info.parent and self.teacher.labelled():  # what was taught carries over to the new model
                    wanted = self.teacher.adopt(self.teacher.train(wanted), wanted)
                summary.encoded = self.models.switch(wanted, progress)
            following = [folder for folder in self.folders if not chosen or folder in chosen]
            Indexer(self.database, self.models, wanted, summary, progress).run(following, encoder)
        return summary

    def search(
        self,
        words: str = "",
        like: Example | Sequence[Example] = (),
        unlike: Example | Sequence[Example] = (),
        k: int = 20,
        folder: PathLike | Sequence[PathLike] | None = None,
        after: str | date | None = None,
        before: str | date | None = None,
        layout: Mapping[tuple[int, int], str] | None = None,
        offset: int = 0,
    ) -> Matches:
        """The best ``k`` photos that meet ``words`` and the painted ``layout`` of (row, col) to concept.

        ``like`` and ``unlike`` are photos, in or outside the index, that decide the order. A photo must be within
        ``folder``, and taken on or after ``after`` and before ``before``.
        """
        require_positive(k=k)
        liked, unliked = _several(like), _several(unlike)
        with self._view() as snapshot:
            request = searching.Request(
                self.database,
                snapshot,
                words or "",
                layout or {},
                [resolved(f) for f in _several(folder)],
                after,
                before,
            )
            target = Target.of([self.embedding(photo) for photo in liked], [self.embedding(photo) for photo in unliked])
            left_out = [number for photo in unliked if (number := self._number(photo)) is not None]
            matches = request.run(target, left_out, k, max(0, offset))
        examples = [
            f"{word} {len(some)} photo{'s' * (len(some) > 1)}"
            for word, some in (("like", liked), ("unlike", unliked))
            if some
        ]
        matches.reading = "; ".join(filter(None, [matches.reading, *examples])) or "all photos, newest first"
        return matches

    def _number(self, photo: Example) -> int | None:
        """The row of an indexed photo, found without opening its file."""
        if isinstance(photo, np.ndarray):
            return None
        name = photo.id if isinstance(photo, Match) else os.fspath(photo)
        if re.fullmatch("[0-9a-f]{32}", name):
            return self.database.value("SELECT id FROM photos WHERE digest = ?", name)
        for path in (Path(name).expanduser().absolute(), resolved(name)):
            for number, stamp in self.database.rows("SELECT photo, stamp FROM files WHERE path = ?", path_key(path)):
                if not path.exists() or stamp == stamp_of(path.stat()):  # on an unplugged drive, or unchanged
                    return number
        return None

    def _indexed(self, photo: PhotoRef) -> int:
        self.model_info()
        if (number := self._number(photo)) is None:
            raise InputError(
                f"{photo.path if isinstance(photo, Match) else photo} is not in the index, or has changed since."
            )
        return number

    def embedding(self, photo: Example | bytes, name: str = "photo") -> Array:
        """The vector that a photo is searched by: one in the index, any other file, or the bytes of a file ``name``."""
        info = self.model_info()
        if isinstance(photo, np.ndarray):
            stored = self.database.value("SELECT length(embedding) / 4 FROM vectors WHERE model = ? LIMIT 1", info.id)
            if (stored and photo.shape != (stored,)) or not np.isfinite(photo).all():
                raise InputError(f"An embedding of this index is {stored} finite numbers.")
            return photo
        number = (
            None
            if isinstance(photo, bytes)
            else self._indexed(photo)
            if isinstance(photo, Match)
            else self._number(photo)
        )
        if number is not None:
            return np.frombuffer(
                self.database.value("SELECT embedding FROM vectors WHERE model = ? AND photo = ?", info.id, number),
                "<f4",
            )
        from scenecov.library.encoding import encode
        from scenecov.photos.decoding import decode_photo, read_bytes

        content, named = (
            (photo, name) if isinstance(photo, bytes) else (read_bytes(path := Path(str(photo)).expanduser()), path)
        )
        model = self.models.get(info)
        pixels = decode_photo(content, named, model.size).resized(model.size)
        return np.frombuffer(encode(model, [pixels])[0].embedding, "<f4")

    def photo(self, photo: PhotoRef, words: str = "", layout: Mapping[tuple[int, int], str] | None = None) -> Match:
        """One indexed photo, with how it stands to a query."""
        with self._view() as snapshot:
            return searching.Request(self.database, snapshot, words, layout or {}).explain(self._indexed(photo))

    def concept_map(self, photo: PhotoRef) -> tuple[Array, Array]:
        """A photo's stored shares ``(C, 10, 10)``, and its COV ``(areas, C)``."""
        with self._view() as snapshot:
            query = "SELECT concept_map, cov FROM vectors WHERE model = ? AND photo = ?"
            ((shares, cov),) = self.database.rows(query, snapshot.model.id, self._indexed(photo))
        return np.frombuffer(shares, np.uint8).reshape(-1, 10, 10) / 255, np.frombuffer(cov, "<f4").reshape(
            -1, len(snapshot.model.concepts)
        )

    def thumbnail(self, photo: PhotoRef) -> bytes:
        """A small JPEG, which is there even when the photo's drive is not."""
        kept = (
            isinstance(photo, str)
            and self._number(photo) is None
            and self.database.value("SELECT jpeg FROM kept_photos WHERE digest = ?", photo)
        )
        return kept or self.database.value("SELECT jpeg FROM thumbnails WHERE photo = ?", self._indexed(photo))

    def picture(self, photo: PhotoRef, side: int = 1600, quality: int = 85) -> bytes:
        """An upright JPEG at most ``side`` pixels long; the thumbnail, if no file has the photo's content now."""
        from scenecov.library.encoding import as_jpeg, original

        found = original(self.database, self._indexed(photo), (side * 2 // 3,) * 2)
        return as_jpeg(found.pixels, side, quality) if found else self.thumbnail(photo)

    def export(self, file: PathLike) -> int:
        """Write a CSV or Parquet table with a row for each path, and return how many rows that is."""
        from scenecov.library.export import export

        with self._view() as snapshot:
            return export(self.database, snapshot.model, file)
