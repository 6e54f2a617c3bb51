"""Bringing the index in step with its folders.

It lists the files, stores the new and changed ones a batch to a transaction, and only then drops what has gone. So it
can be stopped anywhere, and a photo that was moved is never encoded again. The lists live in temporary tables.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from scenecov.data.locations import walk_photos
from scenecov.library import columns
from scenecov.library.encoding import Opened, encode, open_files
from scenecov.library.folders import excluder, known_folders, stamp_of
from scenecov.library.models import Models
from scenecov.library.records import ModelInfo, Progress, Summary, Vectors
from scenecov.library.store.database import Database, inside, key_path, path_key

UNREADABLE = "cannot be read"  # how the cause starts for a file that the system refuses


class File(NamedTuple):
    key: bytes
    stamp: str


Found = tuple[File, Opened, Vectors | None]
Encoder = Callable[["Indexer"], Iterable[list[Found]]]


class Indexer:
    def __init__(
        self, database: Database, models: Models, info: ModelInfo, summary: Summary, progress: Progress
    ) -> None:
        self.database, self.models, self.info, self.summary, self.progress = database, models, info, summary, progress
        self._unseen: list[Path] = []  # folders that cannot be looked into now, whose photos stay

    def run(self, folders: Sequence[Path], encoder: Encoder | None = None) -> None:
        database = self.database
        for table, shape in (
            ("seen", "path BLOB PRIMARY KEY"),
            ("waiting", "path BLOB UNIQUE, stamp TEXT"),
            ("arrived", "photo INTEGER, path BLOB, PRIMARY KEY (photo, path)"),
        ):
            database.run(f"DROP TABLE IF EXISTS temp.{table}")
            database.run(f"CREATE TEMP TABLE {table} ({shape})")
        walked = [folder for folder in folders if self._list(folder)]
        self._unseen += [folder for folder in known_folders(database) if folder not in folders and is_offline(folder)]
        done, total = 0, database.value("SELECT count(*) FROM waiting")
        for batch in (encoder or Indexer.encode_here)(self) if total else []:
            self._store(batch)
            if (done + len(batch)) // (4 * columns.LOOSE) > done // (4 * columns.LOOSE):
                columns.write_segments(database, self.info)
            done += len(batch)
            self.progress("Indexing", done, total)
        self._drop_what_has_gone(walked)
        columns.write_segments(database, self.info)

    def _list(self, folder: Path) -> bool:
        """Note a folder's files, and which of them need opening. False if it is missing or empty."""
        database, count = self.database, 0

        def unreadable(path: str, error: OSError) -> None:
            self._unseen.append(Path(path))
            if not isinstance(error, FileNotFoundError):
                self.summary.skip(path, f"{UNREADABLE} ({error.strerror})")

        for count, entry in enumerate(walk_photos(folder, excluder(database), unreadable), 1):
            key = path_key(entry.path)
            if not database.run("INSERT OR IGNORE INTO seen VALUES (?)", key).rowcount:
                continue
            try:
                stamp = stamp_of(entry.stat())
            except OSError as error:
                self.summary.skip(entry.path, f"{UNREADABLE} ({error.strerror})")
                continue
            stored = database.rows("SELECT problem FROM files WHERE path = ? AND stamp = ?", key, stamp)
            if not stored:
                database.run("INSERT INTO waiting VALUES (?, ?)", key, stamp)
            elif stored[0][0]:
                self.summary.skip(entry.path, stored[0][0])
            else:
                self.summary.unchanged += 1
            if count % 512 == 0:
                self.progress("Looking for photos", count, 0)
        if not count:
            self._unseen.append(folder)
            self.summary.offline.append(folder)
        return count > 0

    def waiting(self) -> Iterator[File]:
        after = 0
        while rows := self.database.rows(
            "SELECT rowid, path, stamp FROM waiting WHERE rowid > ? ORDER BY rowid LIMIT 1024", after
        ):
            yield from (File(key, stamp) for _, key, stamp in rows)
            after = rows[-1][0]

    def knows(self, digest: str | None) -> bool:
        return self.database.value("SELECT 1 FROM photos WHERE digest = ?", digest) is not None

    def encode_here(self) -> Iterator[list[Found]]:
        """Decode on every core, and run the model on what is new."""
        model, (files, ahead) = self.models.get(self.info), itertools.tee(self.waiting())
        for batch in open_files((key_path(file.key) for file in ahead), model.size, self.models.device, self.knows):
            new = {one.digest: one.pixels for one in batch if one.pixels is not None and not self.knows(one.digest)}
            vectors = dict(zip(new, encode(model, list(new.values())), strict=True))
            yield [(next(files), opened, vectors.get(opened.digest)) for opened in batch]

    def _store(self, batch: list[Found]) -> None:
        database, summary = self.database, self.summary
        with database.transaction():
            for file, opened, vectors in batch:
                before = database.value("SELECT photo FROM files WHERE path = ?", file.key)
                if opened.problem:
                    summary.skip(key_path(file.key), opened.problem)
                    if not opened.problem.startswith(
                        UNREADABLE
                    ):  # that may pass, so its entry stays and is tried again
                        database.run("REPLACE INTO files VALUES (?, ?, NULL, ?)", *file, opened.problem)
                    continue
                photo = database.value("SELECT id FROM photos WHERE digest = ?", opened.digest)
                if photo is None:
                    assert vectors is not None
                    photo = database.run(
                        "INSERT INTO photos VALUES (NULL, ?, ?)", opened.digest, opened.taken
                    ).lastrowid
                    database.run("INSERT INTO thumbnails VALUES (?, ?)", photo, opened.thumbnail)
                    database.run("INSERT INTO vectors VALUES (?, ?, ?, ?, ?, ?)", self.info.id, photo, *vectors)
                    summary.encoded += 1
                database.run("REPLACE INTO files VALUES (?, ?, ?, NULL)", *file, photo)
                if before is None:
                    database.run("INSERT INTO arrived VALUES (?, ?)", photo, file.key)
                    summary.added += 1
                    self._replace_offline_twin(photo, key_path(file.key))
                elif before == photo:
                    summary.unchanged += 1
                else:
                    summary.changed += 1

    def _replace_offline_twin(self, photo: int, path: Path) -> None:
        """The same photo under the same name, in a folder that is not there: its drive has come back as another."""
        for other in self.database.paths(photo) if self._unseen else []:
            if (
                other != path
                and other.name == path.name
                and any(other.is_relative_to(folder) for folder in self._unseen)
            ):
                self._drop(path_key(other), photo)

    def _drop(self, key: bytes, photo: int | None) -> None:
        self.database.run("DELETE FROM files WHERE path = ?", key)
        moved = self.database.run(
            "DELETE FROM arrived WHERE rowid IN (SELECT rowid FROM arrived WHERE photo = ? LIMIT 1)", photo
        ).rowcount
        self.summary.added -= moved
        self.summary.moved += moved
        self.summary.removed += photo is not None and not moved

    def _drop_what_has_gone(self, walked: Sequence[Path]) -> None:
        database, unseen = self.database, tuple(inside(folder)[0] for folder in self._unseen)
        # A folder that was named by itself keeps its photos, even if a folder around it leaves it out.
        apart = tuple(
            inside(f)[0]
            for f in known_folders(database)
            if f not in walked and any(f.is_relative_to(w) for w in walked)
        )
        with database.transaction():
            for folder in walked:
                after, end = inside(folder)
                query = (
                    "SELECT path, photo FROM files WHERE path > ? AND path < ? AND path NOT IN seen ORDER BY "
                    "path LIMIT 1024"
                )
                while rows := database.rows(query, after, end):
                    for key, photo in rows:
                        if not key.startswith(unseen) and not (key.startswith(apart) and key_path(key).is_file()):
                            self._drop(key, photo)
                    after = rows[-1][0]
            for folder in self._unseen:  # one that has moved for good
                if not folder.exists() and not database.value(
                    "SELECT 1 FROM files WHERE path > ? AND path < ? AND photo LIMIT 1", *inside(folder)
                ):
                    database.run("DELETE FROM files WHERE path > ? AND path < ?", *inside(folder))
                    database.run("DELETE FROM folders WHERE path = ?", path_key(folder))
                    self.summary.offline = [other for other in self.summary.offline if other != folder]
            drop_orphans(database)


def is_offline(folder: Path) -> bool:
    return next(walk_photos(folder), None) is None


def drop_orphans(database: Database) -> None:
    """Forget the photos that no file has any more. The user's labels have their own copies, and stay."""
    orphans = "SELECT id FROM photos WHERE NOT EXISTS (SELECT 1 FROM files WHERE photo = id)"
    with database.transaction():
        if database.run(f"INSERT INTO gone {orphans}").rowcount:
            database.run("DELETE FROM vectors WHERE model IN (SELECT id FROM models) AND photo IN gone")
            database.run("DELETE FROM thumbnails WHERE photo IN gone")
            database.run("DELETE FROM photos WHERE id IN gone")
