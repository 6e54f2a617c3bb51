"""The folders that the index follows, what it leaves out, and the device that each folder was on."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from scenecov.library.records import PathLike
from scenecov.library.store.blobs import WITHIN, key_path, path_key, within
from scenecov.library.store.database import Table


class Exclusion(NamedTuple):
    pattern: str  # a whole path, or the last parts of one
    literal: bool = False  # whether *, ? and brackets in it are plain characters
    identity: str | None = None  # by which the file or folder that it names is known again after a move


class FolderTable(Table):
    def _paths(self, condition: str) -> list[Path]:
        if not self._database.exists:
            return []
        return [
            key_path(key) for key in self._database.column(f"SELECT path FROM folders WHERE {condition} ORDER BY path")
        ]

    def named(self) -> set[Path]:
        """All that the user has named, followed or not."""
        return set(self._paths("true"))

    def followed(self) -> list[Path]:
        return self._paths("NOT excluded")

    def excluded(self) -> list[Path]:
        """Folders that were named, and later ruled out by an exclusion."""
        return self._paths("excluded")

    def new(self) -> list[Path]:
        """Those that no run has finished yet."""
        return self._paths("is_new")

    def follow(self, folder: Path) -> None:
        statement = "INSERT INTO folders (path, is_new) VALUES (?, 1) ON CONFLICT DO UPDATE SET excluded = 0"
        self._database.run(statement, path_key(folder))

    def set_excluded(self, folder: Path, excluded: bool) -> None:
        self._database.run("UPDATE folders SET excluded = ? WHERE path = ?", excluded, path_key(folder))

    def set_walked(self, folder: Path) -> None:
        self._database.run("UPDATE folders SET is_new = 0 WHERE path = ? AND is_new", path_key(folder))

    def forget(self, place: Path) -> None:
        self._database.run(f"DELETE FROM folders WHERE {WITHIN}", **within(place))

    def exclusions(self) -> list[Exclusion]:
        rows = self._database.rows("SELECT pattern, literal, identity FROM exclusions ORDER BY pattern")
        return [Exclusion(os.fsdecode(row["pattern"]), bool(row["literal"]), row["identity"]) for row in rows]

    def exclude(self, exclusion: Exclusion) -> None:
        statement = "REPLACE INTO exclusions (pattern, literal, identity) VALUES (?, ?, ?)"
        self._database.run(statement, path_key(exclusion.pattern), exclusion.literal, exclusion.identity)

    def lift(self, pattern: PathLike) -> bool:
        """False if there is no such exclusion."""
        return self._database.run("DELETE FROM exclusions WHERE pattern = ?", path_key(pattern)).rowcount > 0

    def device(self, folder: PathLike) -> str | None:
        """That of any folder that held photos at the last run."""
        found = self._database.value("SELECT device FROM devices WHERE path = ?", path_key(folder))
        return None if found is None else os.fsdecode(found)

    def with_files(self) -> Iterator[Path]:
        """Every folder that held photos at the last run."""
        if self._database.exists:
            yield from map(key_path, self._database.column("SELECT path FROM devices"))

    def set_device(self, folder: PathLike, device: str) -> None:
        self._database.run("REPLACE INTO devices (path, device) VALUES (?, ?)", path_key(folder), os.fsencode(device))

    def drop_unused_devices(self) -> None:
        """Those of folders that hold no file of the index, so that their names do not stay behind."""
        for key in self._database.column("SELECT path FROM devices"):
            if self._database.value(f"SELECT 1 FROM files WHERE {WITHIN} LIMIT 1", **within(key_path(key))) is None:
                self._database.run("DELETE FROM devices WHERE path = ?", key)
