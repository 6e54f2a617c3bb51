"""An index as one file: a whole copy of its database, which also carries its models."""

import hashlib
import json
import shutil
import sqlite3
from contextlib import closing
from functools import partial
from pathlib import Path

from scenecov.atomic import whole_file
from scenecov.errors import InputError
from scenecov.library.store import opening
from scenecov.library.store.database import Database

MODEL_FILES = ("config.json", "model.safetensors")
_PART = 2**26  # bytes, well below SQLite's limit for one value


def is_whole_model(folder: Path) -> bool:
    """Whether a model's weights are those that its config was saved with."""
    config, weights = (folder / name for name in MODEL_FILES)
    try:
        with weights.open("rb") as stream:
            return bool(hashlib.file_digest(stream, "sha256").hexdigest() == json.loads(config.read_bytes())["sha256"])
    except (OSError, ValueError, KeyError, TypeError):
        return False


def write_backup(database: Database, file: Path) -> list[str]:
    """Copy one consistent state, even during indexing. Returns the names of any models whose files are lost."""
    with database.explained(), whole_file(file) as scratch:
        scratch.touch(0o600)
        with closing(opening.connect(scratch)) as copy:
            database.connection.backup(copy)
            copy.execute("PRAGMA journal_mode = DELETE")  # one file, which may lie on a network drive
            with copy:
                copy.execute("BEGIN")
                copy.execute("DELETE FROM segments")
                models = copy.execute("SELECT name, folder FROM models").fetchall()
                return [row["name"] for row in models if not _pack(copy, database.folder / "models" / row["folder"])]


def _pack(copy: sqlite3.Connection, model: Path) -> bool:
    if copy.execute("SELECT 1 FROM packed_models WHERE folder = ?", [model.name]).fetchone():
        return True  # this index was restored, and still carries it
    if not all((model / name).is_file() for name in MODEL_FILES):
        return False
    statement = "INSERT INTO packed_models (folder, name, part, content) VALUES (?, ?, ?, ?)"
    for name in MODEL_FILES:
        with (model / name).open("rb") as stream:
            for part, content in enumerate(iter(partial(stream.read, _PART), b"")):
                copy.execute(statement, [model.name, name, part, content])
    return True


def restore_backup(file: Path, folder: Path) -> None:
    """Make the index in ``folder``, which has none. Its models stay packed in it."""
    try:
        with closing(opening.connect(file, "mode=ro&immutable=1")) as backup:
            opening.check(backup, file)
            backup.execute("SELECT model FROM state")
            if (damage := backup.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
                raise sqlite3.DatabaseError(damage)
    except sqlite3.DatabaseError as error:
        raise InputError(f"{file} is not a whole backup of an index ({error}).") from error
    folder.mkdir(0o700, parents=True, exist_ok=True)
    for ending in ("-wal", "-shm"):  # a lost index's log must not be applied to this one
        (folder / f"{opening.FILE}{ending}").unlink(missing_ok=True)
    with whole_file(folder / opening.FILE) as scratch:
        scratch.touch(0o600)
        shutil.copyfile(file, scratch)
    opening.make_private(folder)
