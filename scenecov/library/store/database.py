"""Statements and transactions on the index's SQLite file."""

import sqlite3
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from scenecov.errors import InputError
from scenecov.library.store.opening import FILE, Unwritable, cannot_write, kind_of, open_for_writing

_ADVICE = {
    sqlite3.SQLITE_FULL: "Free some disk space",
    sqlite3.SQLITE_IOERR: "Free some disk space, and keep the index on a local disk",
    sqlite3.SQLITE_READONLY: "It can be searched, but to change it, make it writable or free some disk space",
    sqlite3.SQLITE_CANTOPEN: "Check that you may read it",
}


class Database:
    """A connection for each thread. Readers never wait for the writer, and a commit survives a power cut."""

    def __init__(self, folder: Path, after_upgrade: Callable[[], None]) -> None:
        self.folder, self.file, self._after_upgrade = folder, folder / FILE, after_upgrade
        self._local = threading.local()
        self._unwritable: Unwritable | None = None

    @property
    def exists(self) -> bool:
        return self.file.is_file()

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.ProgrammingError, sqlite3.IntegrityError):  # these are our mistakes, not the user's
            raise
        except sqlite3.DatabaseError as error:
            advice = _ADVICE.get(kind_of(error), "Check the file, or restore a backup")
            raise InputError(
                f"The index {self.file} cannot be used: {error}. {advice}; what was stored is kept."
            ) from error

    @property
    def connection(self) -> sqlite3.Connection:
        if getattr(self._local, "stand_in", None) and not self._local.connection.in_transaction:
            self._close_if_outdated()
        if not hasattr(self._local, "connection"):
            with self.explained():
                self._open()
        return self._local.connection

    def _close_if_outdated(self) -> None:
        if not self._local.stand_in.is_current:
            self.close()

    def _open(self) -> None:
        try:
            self._local.connection, upgraded = open_for_writing(self.folder)
        except sqlite3.OperationalError as error:
            if not cannot_write(error):
                raise
            if self._unwritable is None or not self._unwritable.is_current:
                self._unwritable = Unwritable(self.folder)
            self._local.connection, self._local.stand_in = self._unwritable.connect(), self._unwritable
            return
        if upgraded:
            self._after_upgrade()

    def close(self) -> None:
        """Close this thread's connection."""
        vars(self._local).pop("stand_in", None)
        if connection := vars(self._local).pop("connection", None):
            connection.close()

    def run(self, statement: str, *values: Any, **named: Any) -> sqlite3.Cursor:
        with self.explained():
            return self.connection.execute(statement, named or values)

    def run_many(self, statement: str, rows: Iterable[Sequence[Any]]) -> None:
        with self.explained():
            self.connection.executemany(statement, rows)

    def rows(self, query: str, *values: Any, **named: Any) -> list[sqlite3.Row]:
        with self.explained():
            return self.connection.execute(query, named or values).fetchall()

    def row(self, query: str, *values: Any, **named: Any) -> sqlite3.Row | None:
        return next(iter(self.rows(query, *values, **named)), None)

    def column(self, query: str, *values: Any, **named: Any) -> list[Any]:
        return [row[0] for row in self.rows(query, *values, **named)]

    def value(self, query: str, *values: Any, **named: Any) -> Any:
        """The first value of the only row, or None."""
        return next(iter(self.column(query, *values, **named)), None)

    def pages(self, query: str, after: Any, **named: Any) -> Iterator[sqlite3.Row]:
        """Any number of rows, while the caller writes. The query is ordered by its first column, above ``:after``."""
        while rows := self.rows(f"{query} LIMIT 1024", after=after, **named):
            yield from rows
            after = rows[-1][0]

    @contextmanager
    def transaction(self, writes: bool = True) -> Iterator[None]:
        """All or nothing; or, without ``writes``, one consistent view."""
        if self.connection.in_transaction:
            yield
            return
        if writes and getattr(self._local, "stand_in", None):  # the disk may have room again
            self.close()
        connection = self.connection
        with self.explained(), connection:
            connection.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
            if writes:
                connection.execute("UPDATE state SET version = version + 1")
            yield


class Table:
    """A part of the store."""

    def __init__(self, database: Database) -> None:
        self._database = database
