"""The index's vectors as memory-mapped columns, which a query scans without reading a row.

A photo's id is never used twice and its vectors never change, so a segment, once written, stays true. Segments are
only a faster copy: what none holds is read from SQLite.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from scenecov.library.records import Array, ModelInfo
from scenecov.library.store.database import Database

SEGMENT = 65_536  # photos
LOOSE = 2_048  # photos that may be in no segment before one is written
NO_TIME = np.iinfo(np.int64).min  # NumPy's "not a time"
Segment = dict[str, Array]


def read_rows(database: Database, model: ModelInfo, after: int, limit: int = SEGMENT) -> Segment | None:
    """The columns of up to ``limit`` photos with ids above ``after``."""
    rows = database.rows(
        "SELECT photo, taken, concept_map, cov, embedding, category_scores FROM vectors JOIN photos ON id = photo"
        " WHERE model = ? AND photo > ? ORDER BY photo LIMIT ?",
        *(model.id, after, limit),
    )
    if not rows:
        return None
    ids, taken, *blobs = zip(*rows, strict=True)
    maps, covs, vectors, scores = (
        np.frombuffer(b"".join(blob), kind).reshape(len(rows), -1)
        for blob, kind in zip(blobs, ("u1", "<f4", "<f4", "<f4"), strict=True)
    )
    category = np.full(len(rows), -1, np.int16)
    if model.categories:
        category[:] = np.where(scores.max(1) >= (-np.inf if model.floor is None else model.floor), scores.argmax(1), -1)
    middle = vectors.mean(0)
    step = np.maximum(np.abs(vectors - middle).max(0), 1e-12) / np.float32(127)
    return {
        "ids": np.array(ids, np.int64),
        "taken": np.array(taken, "datetime64[s]").view(np.int64),
        "shares": _transposed(covs.reshape(len(rows), -1, len(model.concepts)).mean(1)),
        "category_scores": _transposed(scores),
        "vectors": vectors,
        "squares": np.square(vectors - middle).sum(1),
        "middle": middle,
        "step": step,
        "category": category,
        "codes": _transposed(np.rint((vectors - middle) / step).astype(np.int8)),
        "cells": _transposed(maps).reshape(len(model.concepts), 100, -1),
    }


def _transposed(rows: Array) -> Array:
    columns = np.empty(rows.shape[::-1], rows.dtype)
    for start in range(0, len(rows), 256):  # in strips that stay in the cache
        columns[:, start : start + 256] = rows[start : start + 256].T
    return columns


def segment_folder(database: Database, model: ModelInfo) -> Path:
    return database.folder / "models" / model.folder / "columns-1"


def stored(database: Database, model: ModelInfo) -> Iterator[tuple[Path, Segment]]:
    """The longest unbroken chain of segment files. One named ``A-B`` holds the ids above A, up to B."""
    files = sorted(
        (int(match[1]), -int(match[2]), path)
        for path in segment_folder(database, model).glob("*.npy")
        if (match := re.fullmatch(r"(\d+)-(\d+)", path.stem))
    )
    after = 0
    for start, _, path in files:
        if start == after:
            with suppress(OSError, ValueError, EOFError):  # damaged, or just replaced by a longer one
                record: Any = np.load(path, mmap_mode="r")
                segment = {name: np.asarray(record[name][0]) for name in record.dtype.names}
                if _is_current(database, segment):
                    after = int(segment["ids"][-1])
                    yield path, segment


def _is_current(database: Database, segment: Segment) -> bool:
    """False when the SQLite file is a backup from before the segment, which gives its ids to other photos."""
    last = int(segment["ids"][-1])
    digest = database.value("SELECT digest FROM photos WHERE id = ?", last)
    return (
        bool(database.value("SELECT 1 FROM gone WHERE photo = ?", last))
        if digest is None
        else digest.encode() == segment["last"].tobytes()
    )


def write_segments(database: Database, model: ModelInfo, loose: int = LOOSE) -> None:
    """Put photos in segments, if ``loose`` or more are in none. Only the holder of the index's lock may call it."""
    folder, chain = (
        segment_folder(database, model),
        [(path, len(s["ids"]), int(s["ids"][-1])) for path, s in stored(database, model)],
    )
    after = chain[-1][2] if chain else 0
    if database.value("SELECT count(*) FROM vectors WHERE model = ? AND photo > ?", model.id, after) < loose:
        return
    chain = chain[:-1] if chain and chain[-1][1] < SEGMENT else chain  # a short last one is written again, longer
    kept, after = {path for path, _, _ in chain}, chain[-1][2] if chain else 0
    folder.mkdir(exist_ok=True)
    while segment := read_rows(database, model, after, SEGMENT):
        last = int(segment["ids"][-1])
        segment["last"] = np.frombuffer(
            database.value("SELECT digest FROM photos WHERE id = ?", last).encode(), np.uint8
        )
        record = np.empty(
            1, np.dtype([(name, array.dtype, array.shape) for name, array in segment.items()], align=True)
        )
        for name, array in segment.items():
            record[name][0] = array
        with (folder / "next.tmp").open("wb") as file:
            np.save(file, record)
            file.flush()
            os.fsync(file.fileno())
        kept.add((folder / "next.tmp").replace(folder / f"{after}-{last}.npy"))
        after = last
    for path in set(folder.iterdir()) - kept:
        with suppress(OSError):  # Windows keeps a file that a reader has mapped
            path.unlink()


class Snapshot:
    """The whole collection at one moment. Build it within a transaction."""

    def __init__(self, database: Database, model: ModelInfo) -> None:
        self.model, self.version = model, database.value("SELECT version FROM state")
        self.segments = [segment for _, segment in stored(database, model)]
        while loose := read_rows(database, model, int(self.segments[-1]["ids"][-1]) if self.segments else 0, SEGMENT):
            self.segments.append(loose)
        gone = self.among(database.value("SELECT group_concat(photo) FROM gone"))
        self.present = [~mask for mask in gone]
        self.count = sum(int(np.count_nonzero(mask)) for mask in self.present)
        self.memo: dict[Any, Any] = {}  # what queries have worked out, which holds as long as the snapshot does

    def among(self, ids: str | None) -> list[Array]:
        """For each segment, which photos are in a list of ids as ``group_concat`` writes it."""
        numbers = np.fromstring(ids, np.int64, sep=",") if ids else np.empty(0, np.int64)
        marked = np.zeros(int(self.segments[-1]["ids"][-1]) + 1 if self.segments else 0, bool)
        marked[numbers[numbers < len(marked)]] = True
        return [marked[segment["ids"]] for segment in self.segments]
