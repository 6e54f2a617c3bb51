"""Opening the index's file: privately, in today's format, and for reading alone where it cannot be written."""

import shutil
import sqlite3
import tempfile
from contextlib import suppress
from pathlib import Path

from scenecov.errors import InputError
from scenecov.library.store.migrations import APPLICATION, FORMAT, format_of, migrate

FILE, LABEL_PICTURES = "index.sqlite", "labels-photos"
_OWN_NAMES = (FILE, "index.lock", "models", "token", "labels.csv", LABEL_PICTURES)
_MOST_COPIED = 2**31  # bytes of an index that is copied in order to be read
_CANNOT_WRITE = (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)


def kind_of(error: sqlite3.Error) -> int:
    """SQLite's primary result code."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def cannot_write(error: sqlite3.Error) -> bool:
    return kind_of(error) in _CANNOT_WRITE


def connect(file: Path, options: str = "mode=rw") -> sqlite3.Connection:
    connection = sqlite3.connect(f"{file.absolute().as_uri()}?{options}", timeout=600, isolation_level=None, uri=True)
    connection.row_factory = sqlite3.Row
    return connection


def check(connection: sqlite3.Connection, file: Path) -> None:
    """Refuse a file that is neither empty nor an index that this release reads."""
    marks = "SELECT application_id, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id"
    application, tables = connection.execute(marks).fetchone()
    if tables and application != APPLICATION:
        raise InputError(f"{file} is not a scenecov index.")
    if (version := format_of(connection)) > FORMAT:
        raise InputError(f"{file} has index format {version}, and this release reads up to {FORMAT}. Upgrade scenecov.")


def holds_only_an_index(folder: Path) -> bool:
    return all(entry.name.startswith(_OWN_NAMES) for entry in folder.iterdir())


def make_private(folder: Path) -> None:
    """An index shows every photo, so it is its owner's alone. A folder that holds other things keeps its mode."""
    with suppress(OSError):  # another's index, or a drive without modes
        for entry in folder.iterdir():
            if entry.name.startswith(_OWN_NAMES):
                entry.chmod(0o700 if entry.is_dir() else 0o600)
        if holds_only_an_index(folder):
            folder.chmod(0o700)


def open_for_writing(folder: Path) -> tuple[sqlite3.Connection, bool]:
    """The connection, and whether the index was just made or upgraded."""
    file = folder / FILE
    if not file.exists():
        folder.mkdir(0o700, parents=True, exist_ok=True)
        file.touch(0o600)
    connection = connect(file)
    try:
        check(connection, file)
        connection.execute("PRAGMA page_size = 16384")
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA synchronous = FULL")
        if outdated := format_of(connection) < FORMAT:
            with connection:
                connection.execute("BEGIN IMMEDIATE")  # fails for a read-only index, which keeps its modes
                make_private(folder)  # first, so that no kill leaves an upgraded index open to others
            migrate(connection, folder)
        connection.execute("PRAGMA secure_delete = ON")  # what is dropped is overwritten
    except BaseException:
        connection.close()
        raise
    return connection, outdated


class Unwritable:
    """Reads an index that is read-only or on a full disk, as it stood when this was made."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.file = folder, folder / FILE
        self._stamp = self._stamp_now()
        connection = self.connect()
        check(connection, self.file)
        outdated = format_of(connection) < FORMAT
        connection.close()
        if outdated or (self._log.exists() and self._log.stat().st_size):
            self._copy()

    @property
    def _log(self) -> Path:
        return self.folder / f"{FILE}-wal"

    def _stamp_now(self) -> list[tuple[int, int]]:
        found = [file.stat() for file in (self.folder / FILE, self._log) if file.exists()]
        return [(status.st_size, status.st_mtime_ns) for status in found if status.st_size]

    @property
    def is_current(self) -> bool:
        return self._stamp == self._stamp_now()

    def connect(self) -> sqlite3.Connection:
        """An immutable file needs no lock and no log beside it."""
        return connect(self.file, "mode=ro&immutable=1")

    def _copy(self) -> None:
        """Upgrading, and reading a log that a killed writer left, both need to write. They do so on a passing copy."""
        advice = (
            f"The index {self.file} must be brought up to date, but it is read-only or its disk is full. Make it "
            "writable, or copy its folder to where it is, and search it once."
        )
        if sum(size for size, _ in self._stamp) > _MOST_COPIED:
            raise InputError(advice)
        try:
            self._scratch = tempfile.TemporaryDirectory(prefix="scenecov-")
            for file in filter(Path.exists, (self.file, self._log)):
                shutil.copyfile(file, Path(self._scratch.name, file.name))
            connection = connect(Path(self._scratch.name, FILE))
            migrate(connection, self.folder)
            connection.close()
        except (OSError, sqlite3.OperationalError) as error:
            raise InputError(advice) from error
        self.file = Path(self._scratch.name, FILE)
