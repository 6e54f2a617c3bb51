"""The index's vectors as memory-mapped columns, which a query scans without reading a row.

A segment holds one range of photo ids. It is only a faster copy: what none holds is read from SQLite. A segment's file
counts only while a row of ``segments`` names it, and triggers drop that row when any of its photos changes or goes.
"""

import secrets
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from scenecov.atomic import whole_file
from scenecov.library.records import Array, Arrays, ModelInfo
from scenecov.library.store.database import Database, Table
from scenecov.library.store.vector_table import VectorTable
from scenecov.retrieval.categories import best_categories
from scenecov.words.stored import Segments

SEGMENT = 65_536  # ids in a range
LOOSE = 2_048  # photos of a range that may be in no segment before one is written
NO_TIME = np.iinfo(np.int64).min  # NumPy's "not a time"
Segment = dict[str, Array]


def _as_columns(model: ModelInfo, ids: Array, times: Array, arrays: Arrays) -> Segment:
    count, concepts, vectors = len(ids), len(model.concepts), arrays["embedding"]
    middle = vectors.mean(0)
    step = np.maximum(np.abs(vectors - middle).max(0), 1e-12) / np.float32(127)
    return {
        "ids": ids,
        "taken": times.view(np.int64),
        "shares": _transposed(arrays["cov"].reshape(count, -1, concepts).mean(1)),
        "category_scores": _transposed(arrays["category_scores"]),
        "vectors": vectors,
        "squares": np.square(vectors - middle).sum(1),
        "middle": middle,
        "step": step,
        "category": best_categories(arrays["category_scores"], model.floor).astype(np.int16),
        "codes": _transposed(np.rint((vectors - middle) / step).astype(np.int8)),
        "cells": _transposed(arrays["concept_map"].reshape(count, -1)).reshape(concepts, *model.grid, count),
        **{name: arrays[name] for name in Segments._fields if name in arrays},
    }


def _transposed(rows: Array) -> Array:
    columns = np.empty(rows.shape[::-1], rows.dtype)
    for start in range(0, len(rows), 256):  # in strips that stay in the cache
        columns[:, start : start + 256] = rows[start : start + 256].T
    return columns


def _save(segment: Segment, file: Path) -> None:
    """As one record, so that one mapping serves every column."""
    record = np.zeros(1, np.dtype([(name, array.dtype, array.shape) for name, array in segment.items()], align=True))
    for name, array in segment.items():
        record[name][0] = array
    with whole_file(file) as scratch, scratch.open("wb") as stream:
        np.save(stream, record)


def _mapped(file: Path) -> Segment | None:
    """None if the file is gone or damaged."""
    try:
        record: Any = np.load(file, mmap_mode="r")
    except (OSError, ValueError, EOFError):
        return None
    return {name: np.asarray(record[name][0]) for name in record.dtype.names}


class Columns(Table):
    def __init__(self, database: Database, vectors: VectorTable) -> None:
        super().__init__(database)
        self._vectors, self._models = vectors, database.folder / "models"

    def _folder(self, model: ModelInfo) -> Path:
        return self._models / model.folder / "columns-2"

    def _ranges(self, model: ModelInfo) -> Iterator[tuple[range, Segment | None, int]]:
        """Each range of ids, the segment that holds its start if there is one, and the first id after that."""
        rows = self._database.rows("SELECT start, last, file FROM segments WHERE model = ?", model.id)
        files = {row["start"]: row["file"] for row in rows if row["last"] < row["start"] + SEGMENT}
        for start in range(0, self._vectors.last_photo(model) + 1, SEGMENT):
            stored = _mapped(self._folder(model) / files[start]) if start in files else None
            yield range(start, start + SEGMENT), stored, int(stored["ids"][-1]) + 1 if stored else start

    def read(self, model: ModelInfo) -> list[Segment]:
        """Every photo, in order of id. Call it within a transaction."""
        segments = []
        for ids, stored, rest in self._ranges(model):
            if stored:
                segments.append(stored)
            if loose := self._vectors.between(model, rest, ids.stop):
                segments.append(_as_columns(model, *loose))
        return segments

    def aspects(self, ids: Array) -> Array:
        """Each photo's width over its height, or NaN. Few queries ask for it, so no segment's file holds it."""
        query = "SELECT id, 1.0 * width / height FROM photos WHERE id BETWEEN ? AND ? ORDER BY id"
        known, aspects = zip(*self._database.rows(query, int(ids[0]), int(ids[-1])), strict=True)
        return np.array(aspects, np.float32)[np.searchsorted(known, ids)]

    def write(self, model: ModelInfo) -> None:
        """Write a segment for each range with many photos that are in none, and delete the files that do not count."""
        for ids, _, rest in self._ranges(model):
            if self._vectors.count_between(model, rest, ids.stop) >= LOOSE:
                self._write_range(model, ids)
        self.tidy()

    def _write_range(self, model: ModelInfo, ids: range) -> None:
        with self._database.transaction():  # so that no photo changes between its reading and the row
            if found := self._vectors.between(model, ids.start, ids.stop):
                file = self._folder(model) / f"{secrets.token_hex(8)}.npy"
                file.parent.mkdir(0o700, parents=True, exist_ok=True)
                _save(_as_columns(model, *found), file)
                statement = "REPLACE INTO segments (model, start, last, file) VALUES (?, ?, ?, ?)"
                self._database.run(statement, model.id, ids.start, int(found[0][-1]), file.name)

    def _unnamed_files(self) -> list[Path]:
        named = set(self._database.column("SELECT file FROM segments"))
        return [file for file in self._models.glob("*/columns-*/*") if file.name not in named]

    def tidy(self) -> None:
        """Delete the files that no row names. They may hold photos that have gone."""
        if not self._unnamed_files():
            return
        with self._database.transaction():  # a writer holds this from its file to its row
            for file in self._unnamed_files():
                with suppress(OSError):  # Windows keeps a file that a reader has mapped, so a later run deletes it
                    file.unlink()
