"""What each model says of each photo: its arrays, by name, and what they were made from."""

import json
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np

from scenecov.library.records import Array, Arrays, ModelInfo
from scenecov.library.store import blobs
from scenecov.library.store.database import Database, Table

# What vectors were made from. It is not known for those of format 1. An outdated one is to be made again.
ORIGINAL, THUMBNAIL, OUTDATED = "original", "thumbnail", "outdated"


class Making(NamedTuple):
    made_from: str | None
    painted: float = 0.0  # the share of the photo where the user's labels stand in for the model


class PathRow(NamedTuple):
    """All that is known of one path."""

    path: Path
    digest: str
    taken: datetime | None
    arrays: Arrays
    making: Making


class VectorTable(Table):
    def __init__(self, database: Database) -> None:
        super().__init__(database)
        self._records: dict[str, np.dtype] = {}

    def record(self, model: ModelInfo) -> np.dtype | None:
        """The names, types and shapes of a model's arrays. None until it has described a photo."""
        if model.folder not in self._records:
            rows = self._database.rows("SELECT name, type, shape FROM arrays WHERE model = ? ORDER BY place", model.id)
            if not rows:
                return None
            fields = [(row["name"], row["type"], json.loads(row["shape"])) for row in rows]
            self._records[model.folder] = blobs.record_type(fields)
        return self._records[model.folder]

    def _known_record(self, model: ModelInfo) -> np.dtype:
        record = self.record(model)
        assert record is not None
        return record

    def declare(self, model: ModelInfo, arrays: Arrays) -> None:
        """Note the kinds of array that a model gives, before the first are stored."""
        if self.record(model) is None:
            fields = enumerate(blobs.fields_of(arrays))
            with self._database.transaction():
                self._database.run_many(
                    "INSERT INTO arrays (model, place, name, type, shape) VALUES (?, ?, ?, ?, ?)",
                    [(model.id, place, name, kind, json.dumps(shape)) for place, (name, kind, shape) in fields],
                )

    def put(self, model: ModelInfo, photo: int, arrays: Arrays, making: Making) -> None:
        statement = "REPLACE INTO vectors (model, photo, made_from, painted, arrays) VALUES (?, ?, ?, ?, ?)"
        self._database.run(statement, model.id, photo, *making, blobs.pack(arrays, self._known_record(model)))

    def get(self, model: ModelInfo, photo: int | None) -> Arrays | None:
        blob = self._database.value("SELECT arrays FROM vectors WHERE model = ? AND photo = ?", model.id, photo)
        return None if blob is None else blobs.unpack(blob, self._known_record(model))

    def is_final(self, model: ModelInfo, digest: str) -> bool:
        """Whether a photo has vectors that its file could not improve."""
        query = "SELECT made_from FROM photos CROSS JOIN vectors ON model = ? AND photo = id WHERE digest = ?"
        row = self._database.row(query, model.id, digest)
        return row is not None and row["made_from"] in (ORIGINAL, None)

    def to_remake(self, model: ModelInfo) -> set[int]:
        query = "SELECT photo FROM vectors INDEXED BY vectors_to_remake WHERE model = ? AND made_from != 'original'"
        return set(self._database.column(query, model.id))

    def count_from_thumbnails(self, model: ModelInfo) -> int:
        query = "SELECT count(*) FROM vectors INDEXED BY vectors_to_remake WHERE model = ? AND made_from != 'original'"
        return self._database.value(f"{query} AND made_from = ?", model.id, THUMBNAIL)

    def outdate(self) -> None:
        """Have every photo read and described again."""
        self._database.run("UPDATE vectors SET made_from = ? WHERE made_from IS NOT ?", OUTDATED, THUMBNAIL)

    def count_lacking(self, model: ModelInfo) -> int:
        query = "SELECT (SELECT count(*) FROM photos) - (SELECT count(*) FROM vectors WHERE model = ?)"
        return self._database.value(query, model.id)

    def lacking(self, model: ModelInfo) -> Iterator[int]:
        """The photos that a model has not described."""
        described = "SELECT 1 FROM vectors WHERE model = :model AND photo = id"
        query = f"SELECT id FROM photos WHERE id > :after AND NOT EXISTS ({described}) ORDER BY id"
        return (row["id"] for row in self._database.pages(query, 0, model=model.id))

    def last_photo(self, model: ModelInfo) -> int:
        return self._database.value("SELECT coalesce(max(photo), 0) FROM vectors WHERE model = ?", model.id)

    def count_between(self, model: ModelInfo, start: int, stop: int) -> int:
        query = "SELECT count(*) FROM vectors WHERE model = ? AND photo >= ? AND photo < ?"
        return self._database.value(query, model.id, start, stop)

    def between(self, model: ModelInfo, start: int, stop: int) -> tuple[Array, Array, Arrays] | None:
        """The ids, times and arrays of the photos from id ``start`` up to ``stop``. None if there are none."""
        rows = self._database.rows(
            "SELECT photo, taken, arrays FROM vectors CROSS JOIN photos ON id = photo"
            " WHERE model = ? AND photo >= ? AND photo < ? ORDER BY photo",
            *(model.id, start, stop),
        )
        if not rows:
            return None
        ids, times, packed = zip(*rows, strict=True)
        arrays = blobs.unpack_many(packed, self._known_record(model))
        return np.array(ids, np.int64), np.array(times, "datetime64[s]"), arrays

    def by_path(self, model: ModelInfo) -> Iterator[PathRow]:
        """In order of path. A file that does not say when it was taken has its photo's time."""
        query = (
            "SELECT path, digest, coalesce(files.taken, photos.taken) AS time, arrays, made_from, painted FROM files"
            " CROSS JOIN photos ON id = files.photo CROSS JOIN vectors ON model = :model AND vectors.photo = id"
            " WHERE path > :after ORDER BY path"
        )
        for row in self._database.pages(query, b"", model=model.id):
            arrays = blobs.unpack(row["arrays"], self._known_record(model))
            making = Making(row["made_from"], row["painted"])
            yield PathRow(blobs.key_path(row["path"]), row["digest"], blobs.text_time(row["time"]), arrays, making)
