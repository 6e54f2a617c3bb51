"""The index's models: what searching needs to know of each, and which one is in use."""

import json
import sqlite3
from collections.abc import Collection, Iterator
from dataclasses import asdict, replace

from scenecov.library.records import ModelInfo
from scenecov.library.store.database import Table

_NAMES = ("concepts", "categories", "feature_names", "floor", "grid", "free_words")
_COLUMNS = "id, name, folder, source, parent, names"


def _info(row: sqlite3.Row | None) -> ModelInfo | None:
    if row is None:
        return None
    names = json.loads(row["names"])
    names["grid"] = tuple(names["grid"])
    return ModelInfo(row["id"], row["name"], row["folder"], row["source"], row["parent"], **names)


class ModelTable(Table):
    def current(self) -> ModelInfo | None:
        """None before the first run has stored one."""
        if not self._database.exists:
            return None
        return _info(self._database.row(f"SELECT {_COLUMNS} FROM models WHERE id = (SELECT model FROM state)"))

    def get(self, number: int | None) -> ModelInfo | None:
        return _info(self._database.row(f"SELECT {_COLUMNS} FROM models WHERE id = ?", number))

    def lineage(self, info: ModelInfo) -> list[ModelInfo]:
        """``info``, the model before its lesson, and so on to the untaught one."""
        parent = self.get(info.parent)
        return [info] if parent is None else [info, *self.lineage(parent)]

    def untaught(self, source: str) -> ModelInfo | None:
        return self.get(self._database.value("SELECT max(id) FROM models WHERE source = ? AND parent IS NULL", source))

    def folders(self) -> list[str]:
        return self._database.column("SELECT folder FROM models")

    def add(self, info: ModelInfo) -> ModelInfo:
        """``info`` with the id that it was given."""
        names = json.dumps({key: value for key, value in asdict(info).items() if key in _NAMES})
        statement = "INSERT INTO models (name, folder, source, parent, names) VALUES (?, ?, ?, ?, ?)"
        with self._database.transaction():
            number = self._database.run(statement, info.name, info.folder, info.source, info.parent, names).lastrowid
        assert number is not None
        return replace(info, id=number)

    def use(self, info: ModelInfo) -> None:
        self._database.run("UPDATE state SET model = ?", info.id)

    def set_parent(self, info: ModelInfo, parent: ModelInfo) -> None:
        self._database.run("UPDATE models SET parent = ? WHERE id = ?", parent.id, info.id)

    def keep_only(self, models: Collection[ModelInfo], with_vectors: Collection[ModelInfo]) -> None:
        kept, whole = {info.id for info in models}, {info.id for info in with_vectors}
        for number in self._database.column("SELECT id FROM models"):
            if number not in whole:
                for table in ("segments", "vectors", "example_vectors"):
                    self._database.run(f"DELETE FROM {table} WHERE model = ?", number)
            if number not in kept:
                self._database.run("DELETE FROM arrays WHERE model = ?", number)
                self._database.run("DELETE FROM models WHERE id = ?", number)
        self._database.run("DELETE FROM packed_models WHERE folder NOT IN (SELECT folder FROM models)")

    def packed_files(self, info: ModelInfo) -> Iterator[tuple[str, bytes]]:
        """The name and content of each of a model's files, if this index is a backup that carries them."""
        for name in self._database.column("SELECT DISTINCT name FROM packed_models WHERE folder = ?", info.folder):
            query = "SELECT content FROM packed_models WHERE folder = ? AND name = ? ORDER BY part"
            yield name, b"".join(self._database.column(query, info.folder, name))
