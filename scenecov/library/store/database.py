"""The index's SQLite file."""

import json
import os
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import platformdirs

from scenecov.errors import InputError
from scenecov.library.records import ModelInfo, PathLike

FORMAT = 1
_APPLICATION = 0x53434F56  # "SCOV"
_SCHEMA = """
CREATE TABLE state (model INTEGER, version INTEGER NOT NULL);
INSERT INTO state VALUES (NULL, 0);
CREATE TABLE folders (path BLOB PRIMARY KEY);
CREATE TABLE exclusions (pattern BLOB PRIMARY KEY);
CREATE TABLE files (path BLOB PRIMARY KEY, stamp TEXT NOT NULL, photo INTEGER, problem TEXT) WITHOUT ROWID;
CREATE INDEX files_of_photo ON files (photo);
CREATE TABLE photos (id INTEGER PRIMARY KEY AUTOINCREMENT, digest TEXT NOT NULL UNIQUE, taken TEXT);
CREATE TABLE thumbnails (photo INTEGER PRIMARY KEY, jpeg BLOB NOT NULL);
CREATE TABLE gone (photo INTEGER PRIMARY KEY);
CREATE TABLE models (
    id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL, folder TEXT NOT NULL, source TEXT NOT NULL,
    parent INTEGER, names TEXT NOT NULL
);
CREATE TABLE vectors (
    model INTEGER NOT NULL, photo INTEGER NOT NULL, concept_map BLOB NOT NULL, cov BLOB NOT NULL,
    embedding BLOB NOT NULL, category_scores BLOB NOT NULL, PRIMARY KEY (model, photo)
);
CREATE TABLE kept_photos (digest TEXT PRIMARY KEY, path BLOB NOT NULL, jpeg BLOB NOT NULL);
CREATE TABLE labels (digest TEXT, row INTEGER, col INTEGER, concept TEXT NOT NULL, PRIMARY KEY (digest, row, col));
CREATE TABLE examples (category TEXT, digest TEXT, PRIMARY KEY (category, digest));
CREATE TABLE example_vectors (model INTEGER, digest TEXT, embedding BLOB NOT NULL, PRIMARY KEY (model, digest))
"""


def default_folder() -> Path:
    """``$SCENECOV_INDEX``, or the user's data folder."""
    return Path(os.environ.get("SCENECOV_INDEX") or Path(platformdirs.user_data_dir("scenecov"), "index"))


def path_key(path: PathLike) -> bytes:
    """Paths are stored as bytes, since a name need not be UTF-8."""
    return os.fsencode(path)


def key_path(key: bytes) -> Path:
    return Path(os.fsdecode(key))


def inside(folder: PathLike) -> tuple[bytes, bytes]:
    """The bounds that the keys of all paths inside ``folder`` lie between."""
    stem = path_key(folder).rstrip(os.sep.encode())
    return stem + os.sep.encode(), stem + bytes([ord(os.sep) + 1])


class Database:
    """A connection for each thread. Readers never wait for the writer, and a commit survives a power cut."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.file = folder, folder / "index.sqlite"
        self._local = threading.local()

    @property
    def exists(self) -> bool:
        return self.file.is_file()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            if isinstance(error, sqlite3.ProgrammingError | sqlite3.IntegrityError):
                raise
            cause = "Free some disk space" if "full" in str(error) or "I/O" in str(error) else "Check the file"
            raise InputError(
                f"The index {self.file} cannot be used: {error}. {cause}; what was stored is kept."
            ) from error

    @property
    def connection(self) -> sqlite3.Connection:
        if not hasattr(self._local, "connection"):
            self.folder.mkdir(parents=True, exist_ok=True)
            with self._explained():
                self._local.connection = self._open()
        return self._local.connection

    def _open(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self.file, timeout=60, isolation_level=None)

        def one(query: str) -> Any:
            return connection.execute(query).fetchone()[0]

        if not one("SELECT count(*) FROM sqlite_master"):
            connection.execute("PRAGMA page_size = 16384")
            connection.execute("PRAGMA journal_mode = WAL")
            with connection:
                connection.execute("BEGIN IMMEDIATE")
                if not one("SELECT count(*) FROM sqlite_master"):  # another process may have been quicker
                    marks = f"PRAGMA application_id = {_APPLICATION}", f"PRAGMA user_version = {FORMAT}"
                    for statement in (*_SCHEMA.split(";"), *marks):
                        connection.execute(statement)
        if one("PRAGMA application_id") != _APPLICATION:
            raise InputError(f"{self.file} is not a scenecov index.")
        if (version := one("PRAGMA user_version")) > FORMAT:
            raise InputError(
                f"{self.file} has index format {version}, and this release reads up to {FORMAT}. Upgrade scenecov."
            )
        connection.execute("PRAGMA synchronous = FULL")
        return connection

    def close(self) -> None:
        """Close this thread's connection."""
        if connection := vars(self._local).pop("connection", None):
            connection.close()

    def run(self, statement: str, *values: Any) -> sqlite3.Cursor:
        with self._explained():
            return self.connection.execute(statement, values)

    def rows(self, query: str, *values: Any) -> list[Any]:
        with self._explained():
            return self.connection.execute(query, values).fetchall()

    def column(self, query: str, *values: Any) -> list[Any]:
        return [row[0] for row in self.rows(query, *values)]

    def value(self, query: str, *values: Any) -> Any:
        """The first value of the only row, or None."""
        return next(iter(self.column(query, *values)), None)

    @contextmanager
    def transaction(self, writes: bool = True) -> Iterator[None]:
        """All or nothing; or, without ``writes``, one consistent view."""
        if self.connection.in_transaction:
            yield
            return
        with self._explained(), self.connection:
            self.run("BEGIN IMMEDIATE" if writes else "BEGIN")
            yield
            if writes:
                self.run("UPDATE state SET version = version + 1")

    def model(self, number: int | None = None) -> ModelInfo | None:
        """The model with that id; by default the one in use."""
        query = (
            "SELECT id, name, folder, source, parent, names FROM models WHERE id = coalesce(?, (SELECT model "
            "FROM state))"
        )
        rows: Sequence[Any] = self.rows(query, number) if self.exists else []
        return next((ModelInfo(*row[:5], **json.loads(row[5])) for row in rows), None)

    def paths(self, photo: int) -> list[Path]:
        return [key_path(key) for key in self.column("SELECT path FROM files WHERE photo = ? ORDER BY path", photo)]
