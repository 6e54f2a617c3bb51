"""Files: which photo each path holds, or why it holds none."""

import os
import sqlite3
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np

from scenecov.library.records import Array, PathLike
from scenecov.library.store.blobs import WITHIN, key_path, path_key, time_text, within
from scenecov.library.store.database import Table

FILE_COLUMNS = "path, stamp, photo, problem, absence"


class StoredFile(NamedTuple):
    key: bytes
    stamp: str
    photo: int | None
    problem: str | None
    absence: int | None  # while its drive is away, a number that it shares with the files that left together with it

    @property
    def path(self) -> Path:
        return key_path(self.key)


def stored_file(row: sqlite3.Row) -> StoredFile:
    return StoredFile(row["path"], row["stamp"], row["photo"], row["problem"], row["absence"])


class FileTable(Table):
    def get(self, path: PathLike) -> StoredFile | None:
        row = self._database.row(f"SELECT {FILE_COLUMNS} FROM files WHERE path = ?", path_key(path))
        return None if row is None else stored_file(row)

    def paths(self, photo: int) -> list[Path]:
        keys = self._database.column("SELECT path FROM files WHERE photo = ? ORDER BY path", photo)
        return [key_path(key) for key in keys]

    def all(self) -> Iterator[StoredFile]:
        """In order of path."""
        query = f"SELECT {FILE_COLUMNS} FROM files WHERE path > :after ORDER BY path"
        return map(stored_file, self._database.pages(query, b""))

    def at_or_below(self, place: PathLike) -> Iterator[StoredFile]:
        if itself := self.get(place):
            yield itself
        bounds = within(place)
        query = f"SELECT {FILE_COLUMNS} FROM files WHERE path > :after AND path < :high ORDER BY path"
        yield from map(stored_file, self._database.pages(query, bounds["low"], high=bounds["high"]))

    def names_in(self, folder: Path) -> Iterator[str]:
        """Those of the files and folders directly in it. What lies deeper is not read."""
        bounds = within(folder)
        query, start = "SELECT min(path) FROM files WHERE path >= ? AND path < ?", bounds["low"]
        while self._database.exists and (key := self._database.value(query, start, bounds["high"])):
            name, *deeper = key_path(key).relative_to(folder).parts
            yield name
            start = within(folder / name)["high"] if deeper else key + b"\0"

    def folders_in(self, folder: Path) -> Iterator[Path]:
        """Those directly in it that hold a photo of the index, at any depth."""
        bounds, separator = within(folder), path_key(os.sep)
        query = (
            "SELECT path FROM files WHERE path >= :start AND path < :high AND photo IS NOT NULL"
            " AND instr(substr(path, :name), :separator) ORDER BY path LIMIT 1"
        )
        start, rest = bounds["low"], {"high": bounds["high"], "name": len(bounds["low"]) + 1, "separator": separator}
        while key := self._database.value(query, start=start, **rest):
            yield (found := folder / key_path(key).relative_to(folder).parts[0])
            start = within(found)["high"]

    def has_any(self, place: PathLike) -> bool:
        """Whether a file or folder holds any photo of the index."""
        query = f"SELECT 1 FROM files WHERE {WITHIN} AND problem IS NULL LIMIT 1"
        return self._database.exists and self._database.value(query, **within(place)) is not None

    def photos_within(self, place: PathLike) -> Array:
        """Their ids. As one text, a million come back in a tenth of the time that rows take."""
        ids = self._database.value(f"SELECT group_concat(photo) FROM files WHERE {WITHIN}", **within(place))
        return np.fromstring(ids, np.int64, sep=",") if ids else np.empty(0, np.int64)

    def put(self, path: PathLike, stamp: str, photo: int, taken: datetime | None) -> None:
        statement = "REPLACE INTO files (path, stamp, photo, taken) VALUES (?, ?, ?, ?)"
        self._database.run(statement, path_key(path), stamp, photo, time_text(taken))
        self._settle_time(photo)

    def put_problem(self, path: PathLike, stamp: str, problem: str) -> None:
        self._database.run("REPLACE INTO files (path, stamp, problem) VALUES (?, ?, ?)", path_key(path), stamp, problem)

    def drop(self, file: StoredFile) -> bool:
        """False if it was dropped before."""
        dropped = self._database.run("DELETE FROM files WHERE path = ?", file.key).rowcount > 0
        if file.photo is not None:
            self._settle_time(file.photo)
        return dropped

    def drop_problems(self) -> None:
        """So that those files are tried again."""
        self._database.run("DELETE FROM files WHERE photo IS NULL")

    def _settle_time(self, photo: int) -> None:
        """Copies may differ in their names and sidecars, and so in their times. The photo takes the earliest."""
        earliest = "SELECT min(taken) FROM files WHERE photo = :photo"
        has_files = "EXISTS (SELECT 1 FROM files WHERE photo = :photo)"
        self._database.run(f"UPDATE photos SET taken = ({earliest}) WHERE id = :photo AND {has_files}", photo=photo)

    def next_absence(self) -> int:
        """A number that no earlier absence has."""
        return self._database.value("SELECT version FROM state") + 1

    def set_absence(self, file: StoredFile, absence: int | None) -> None:
        self._database.run("UPDATE files SET absence = ? WHERE path = ?", absence, file.key)

    def away(self) -> list[StoredFile]:
        query = f"SELECT {FILE_COLUMNS} FROM files INDEXED BY files_away WHERE absence IS NOT NULL"
        return [stored_file(row) for row in self._database.rows(query)]

    def present_copies_of_away(self) -> list[StoredFile]:
        """The files that are here, and have the same photo as one that is away."""
        away = "SELECT photo FROM files WHERE absence IS NOT NULL"
        rows = self._database.rows(f"SELECT {FILE_COLUMNS} FROM files WHERE absence IS NULL AND photo IN ({away})")
        return [stored_file(row) for row in rows]
