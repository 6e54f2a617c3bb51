"""One indexing run's lists. They are temporary tables, since a collection's paths may not fit in memory."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from scenecov.library.records import PathLike
from scenecov.library.store.blobs import key_path, path_key, within
from scenecov.library.store.database import Table
from scenecov.library.store.file_table import FILE_COLUMNS, StoredFile, stored_file

_TABLES = {
    "seen": "path BLOB PRIMARY KEY",
    "waiting": "path BLOB NOT NULL, name BLOB NOT NULL, stamp TEXT NOT NULL",
    "arrived": "photo INTEGER, path BLOB, PRIMARY KEY (photo, path)",
    "deleted": "path BLOB PRIMARY KEY",
}


class Waiting(NamedTuple):
    """A file that must be opened."""

    path: Path
    stamp: str


class RunTable(Table):
    def start(self) -> None:
        for name, columns in _TABLES.items():
            self._database.run(f"DROP TABLE IF EXISTS temp.{name}")
            self._database.run(f"CREATE TEMP TABLE {name} ({columns})")
        self._database.run("CREATE INDEX temp.waiting_by_name ON waiting (name)")

    def see(self, path: PathLike) -> bool:
        """False if the run has seen it already."""
        return self._database.run("INSERT OR IGNORE INTO seen (path) VALUES (?)", path_key(path)).rowcount > 0

    def unseen(self, folder: Path) -> Iterator[StoredFile]:
        """The index's files below ``folder`` that the run has not seen."""
        bounds = within(folder)
        query = (
            f"SELECT {FILE_COLUMNS} FROM files WHERE path > :after AND path < :high AND path NOT IN seen ORDER BY path"
        )
        return map(stored_file, self._database.pages(query, bounds["low"], high=bounds["high"]))

    def queue(self, entry: os.DirEntry[str], stamp: str) -> None:
        statement = "INSERT INTO waiting (path, name, stamp) VALUES (?, ?, ?)"
        self._database.run(statement, path_key(entry.path), path_key(entry.name), stamp)

    def waiting_count(self) -> int:
        return self._database.value("SELECT count(*) FROM waiting")

    def waiting(self) -> Iterator[Waiting]:
        query = "SELECT rowid, path, stamp FROM waiting WHERE rowid > :after ORDER BY rowid"
        return (Waiting(key_path(row["path"]), row["stamp"]) for row in self._database.pages(query, 0))

    def waiting_named(self, name: str) -> list[Waiting]:
        rows = self._database.rows("SELECT path, stamp FROM waiting WHERE name = ? LIMIT 256", path_key(name))
        return [Waiting(key_path(row["path"]), row["stamp"]) for row in rows]

    def note_arrival(self, photo: int, path: Path) -> None:
        self._database.run("INSERT INTO arrived (photo, path) VALUES (?, ?)", photo, path_key(path))

    def take_arrival(self, photo: int | None) -> bool:
        """Whether the photo came under a new path in this run. Each arrival answers once."""
        one = "SELECT rowid FROM arrived WHERE photo = ? LIMIT 1"
        return self._database.run(f"DELETE FROM arrived WHERE rowid IN ({one})", photo).rowcount > 0

    def note_deleted(self, file: StoredFile) -> None:
        self._database.run("INSERT OR IGNORE INTO deleted (path) VALUES (?)", file.key)

    def deleted(self) -> Iterator[StoredFile]:
        query = f"SELECT {FILE_COLUMNS} FROM deleted CROSS JOIN files USING (path) WHERE path > :after ORDER BY path"
        return map(stored_file, self._database.pages(query, b""))
