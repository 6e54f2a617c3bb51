"""The collection as a table with a row for each path, and the user's labels as the CSV that ``data=grid`` reads."""

import os
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from scenecov.atomic import target_file, whole_file
from scenecov.data.formats.grid_csv import COLUMNS
from scenecov.data.text_files import write_table
from scenecov.layout import DEFAULT_GRID
from scenecov.library.originals import remembered
from scenecov.library.records import ModelInfo, PathLike
from scenecov.library.store import Store
from scenecov.library.store.opening import LABEL_PICTURES
from scenecov.library.store.vector_table import THUMBNAIL, PathRow
from scenecov.retrieval.categories import best_categories
from scenecov.workers import chunks

_FACTS = ("name", "path", "taken", "category", "photo")
_MARKS = ("painted", "from_thumbnail")


def _legible(path: PathLike) -> str:
    return os.fsencode(path).decode(errors="backslashreplace")


def _row(model: ModelInfo, stored: PathRow) -> list[Any]:
    cov, making = stored.arrays["cov"], stored.making
    (category,) = best_categories(stored.arrays["category_scores"][None], model.floor)
    shares = cov.reshape(-1, len(model.concepts)).mean(0)
    return [
        _legible(stored.path.name),
        _legible(stored.path),
        stored.taken,
        model.categories[category] if category >= 0 else None,
        stored.digest,
        *np.concatenate([shares, cov]).astype(float).round(5).tolist(),
        round(making.painted, 5),
        int(making.made_from == THUMBNAIL),
    ]


def export_table(store: Store, file: PathLike, force: bool) -> int:
    """Write ``file``, whole or not at all, as its suffix says. Returns the number of rows."""
    path, model, count = target_file(file, force, (".csv", ".parquet")), store.model(), 0
    header = list(_FACTS)
    for name in (*model.concepts, *model.feature_names):
        header.append(f"{name}_share" if name in (*header, *_MARKS) else name)  # a taught concept may be called "path"
    header += _MARKS

    def rows() -> Iterator[list[Any]]:
        nonlocal count
        for stored in store.vectors.by_path(model):
            count += 1
            yield _row(model, stored)

    with whole_file(path) as scratch:
        if path.suffix.lower() == ".csv":
            write_table(scratch, header, rows(), bom=True)
        else:
            _write_parquet(scratch, header, rows())
    return count


def _write_parquet(path: Path, header: list[str], rows: Iterable[list[Any]]) -> None:
    import pyarrow as pa
    from pyarrow import parquet

    kinds = dict.fromkeys(_FACTS, pa.string()) | {"taken": pa.timestamp("s"), "from_thumbnail": pa.int8()}
    schema = pa.schema((name, kinds.get(name, pa.float32())) for name in header)
    with path.open("wb") as file, parquet.ParquetWriter(file, schema) as writer:
        for some in chunks(rows, 20_000):
            writer.write_table(pa.table(list(zip(*some, strict=True)), schema=schema))


def export_labels(store: Store, file: PathLike, force: bool, pictures: Path | None = None) -> int:
    """Returns the number of labels. Each line states its grid, unless all were painted on the default one.

    Small copies of photos that have no file go into the folder ``pictures``; by default, one beside the table. The
    column ``original`` then says where each of those photos last was.
    """
    target, rows = target_file(file, force, (".csv",)), []
    pictures = pictures or target.with_name(f"{target.stem}-photos")
    store.model()
    with store.transaction(writes=False):
        for digest, painting in store.labels.paintings().items():
            photo = _files_of(store, digest, pictures) | dict(zip(("rows", "cols"), painting.grid, strict=True))
            for (row, col), concept in sorted(painting.cells.items()):
                rows.append(photo | {"row": row, "col": col, "concept": concept})
    header = list(COLUMNS)
    if any((row["rows"], row["cols"]) != DEFAULT_GRID for row in rows):
        header += ["rows", "cols"]
    if any(row["original"] for row in rows):
        header.append("original")
    with whole_file(target) as scratch:
        write_table(scratch, header, ([row[name] for name in header] for row in rows), bom=True)
    return len(rows)


def labels_to_download(store: Store) -> bytes:
    """That table, for a browser to save. The small copies that it names stay in the index's folder."""
    with tempfile.TemporaryDirectory(prefix="scenecov-") as scratch:
        export_labels(store, table := Path(scratch, "labels.csv"), False, store.folder / LABEL_PICTURES)
        return table.read_bytes()


def _files_of(store: Store, digest: str, pictures: Path) -> dict[str, Any]:
    """A file with this content, under a name that a CSV can hold. If there is none, the small copy is written out."""
    photo = remembered(store, digest)
    if found := photo._replace(paths=[path for path in photo.paths if str(path).isprintable()]).original():
        return {"image": str(found[0]), "original": ""}
    original = Path(photo.paths[0])
    name = re.sub(r"[^\w .()-]", "_", Path(original).stem)[:48]
    pictures.mkdir(0o700, exist_ok=True)
    (path := pictures / f"{name}.{digest}.jpg").write_bytes(photo.stand_in)
    return {"image": str(path), "original": _legible(original)}


def drop_unneeded_pictures(store: Store) -> None:
    """Of the small copies that a download left in the index's folder, those of photos that it has forgotten."""
    for picture in store.folder.glob(f"{LABEL_PICTURES}/*.{'[0-9a-f]' * 32}.jpg"):
        if store.labels.kept_path(picture.stem.rpartition(".")[2]) is None:
            with suppress(OSError):
                picture.unlink()
