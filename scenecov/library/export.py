"""The collection as a table: a row for each path."""

import itertools
import os
import tempfile
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from scenecov.data.text_files import write_table
from scenecov.errors import InputError
from scenecov.library.records import ModelInfo, PathLike
from scenecov.library.store.database import Database
from scenecov.workers import chunks

_FACTS = ("name", "path", "taken", "category", "photo")


def _rows(database: Database, model: ModelInfo) -> Iterator[list[Any]]:
    query = (
        "SELECT path, taken, digest, cov, category_scores FROM files CROSS JOIN photos ON id = files.photo"
        " CROSS JOIN vectors ON model = ? AND vectors.photo = id ORDER BY path"
    )
    for key, taken, digest, stored_cov, stored_scores in database.run(query, model.id):
        path, cov, scores = (
            key.decode(errors="backslashreplace"),
            np.frombuffer(stored_cov, "<f4"),
            np.frombuffer(stored_scores, "<f4"),
        )
        named = len(scores) and (model.floor is None or scores.max() >= model.floor)
        name = os.fsencode(Path(os.fsdecode(key)).name).decode(errors="backslashreplace")
        numbers = np.concatenate([cov.reshape(-1, len(model.concepts)).mean(0), cov]).astype(float).round(5).tolist()
        yield [
            name,
            path,
            taken and datetime.fromisoformat(taken),
            model.categories[scores.argmax()] if named else None,
            digest,
            *numbers,
        ]


def export(database: Database, model: ModelInfo, file: PathLike) -> int:
    """Write ``file``, whole or not at all, as its suffix says. Returns the number of rows."""
    path = Path(file).expanduser()
    if path.suffix.lower() not in (".csv", ".parquet"):
        raise InputError(f"{path} must end in .csv or .parquet.")
    if not path.parent.is_dir():
        raise InputError(f"There is no folder {path.parent} to write {path.name} in.")
    header = list(_FACTS)
    for name in (*model.concepts, *model.feature_names):
        header.append(f"{name}_share" if name in header else name)  # a taught concept may be called "path"
    with database.transaction(writes=False), tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as scratch:
        counter = itertools.count()
        rows = (row for row, _ in zip(_rows(database, model), counter, strict=False))
        if path.suffix.lower() == ".csv":
            write_table(Path(scratch, "table"), header, rows, bom=True)
        else:
            _write_parquet(Path(scratch, "table"), header, rows)
        Path(scratch, "table").replace(path)
    return next(counter)


def _write_parquet(path: Path, header: list[str], rows: Iterator[list[Any]]) -> None:
    import pyarrow as pa
    from pyarrow import parquet

    kinds = [
        pa.timestamp("s") if name == "taken" else pa.string() if name in _FACTS else pa.float32() for name in header
    ]
    schema = pa.schema(zip(header, kinds, strict=True))
    with path.open("wb") as file, parquet.ParquetWriter(file, schema) as writer:
        for some in chunks(rows, 20_000):
            writer.write_table(pa.table(list(zip(*some, strict=True)), schema=schema))
