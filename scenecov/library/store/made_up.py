"""Rows without files, by which a benchmark grows an index to a million photos."""

import secrets
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from scenecov.library.records import Arrays, ModelInfo
from scenecov.library.store.blobs import path_key
from scenecov.library.store.index_store import Store
from scenecov.library.store.vector_table import ORIGINAL


def insert(store: Store, model: ModelInfo, ids: Sequence[int], arrays: Arrays, home: Path) -> None:
    """Add photos, a thousand to a folder. ``arrays`` have a row for each, in their stored types."""
    records = np.zeros(len(ids), store.vectors.record(model))
    for name, rows in arrays.items():
        records[name] = rows
    with store.transaction():
        store.database.run_many(
            "INSERT INTO photos (id, digest, taken) VALUES (?, ?, ?)",
            ((n, f"{n:016x}{secrets.token_hex(8)}", f"{2000 + n % 25}-06-01T12:00:00") for n in ids),
        )
        store.database.run_many(
            "INSERT INTO files (path, stamp, photo) VALUES (?, '', ?)",
            ((path_key(f"{home}/{n // 1000:04}/{n}.jpg"), n) for n in ids),
        )
        store.database.run_many(
            "INSERT INTO vectors (model, photo, made_from, arrays) VALUES (?, ?, ?, ?)",
            ((model.id, n, ORIGINAL, record.tobytes()) for n, record in zip(ids, records, strict=True)),
        )
