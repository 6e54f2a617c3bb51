"""The index's formats, as the steps that lead from each to the next. A new index takes every step.

A step never changes once it is released, so its numbers are those of its own day.
"""

import json
import math
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

APPLICATION = 0x53434F56  # "SCOV"

_FORMAT_1 = f"""
PRAGMA application_id = {APPLICATION};
CREATE TABLE state (model INTEGER, version INTEGER NOT NULL);
INSERT INTO state (model, version) VALUES (NULL, 0);
CREATE TABLE folders (path BLOB PRIMARY KEY);
CREATE TABLE exclusions (pattern BLOB PRIMARY KEY);
CREATE TABLE files (path BLOB PRIMARY KEY, stamp TEXT NOT NULL, photo INTEGER, problem TEXT) WITHOUT ROWID;
CREATE INDEX files_of_photo ON files (photo);
CREATE TABLE photos (id INTEGER PRIMARY KEY AUTOINCREMENT, digest TEXT NOT NULL UNIQUE, taken TEXT);
CREATE TABLE thumbnails (photo INTEGER PRIMARY KEY, jpeg BLOB NOT NULL);
CREATE TABLE gone (photo INTEGER PRIMARY KEY);
CREATE TABLE models (
    id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL, folder TEXT NOT NULL, source TEXT NOT NULL,
    parent INTEGER, names TEXT NOT NULL
);
CREATE TABLE vectors (
    model INTEGER NOT NULL, photo INTEGER NOT NULL, concept_map BLOB NOT NULL, cov BLOB NOT NULL,
    embedding BLOB NOT NULL, category_scores BLOB NOT NULL, PRIMARY KEY (model, photo)
);
CREATE TABLE kept_photos (digest TEXT PRIMARY KEY, path BLOB NOT NULL, jpeg BLOB NOT NULL);
CREATE TABLE labels (digest TEXT, row INTEGER, col INTEGER, concept TEXT NOT NULL, PRIMARY KEY (digest, row, col));
CREATE TABLE examples (category TEXT, digest TEXT, PRIMARY KEY (category, digest));
CREATE TABLE example_vectors (model INTEGER, digest TEXT, embedding BLOB NOT NULL, PRIMARY KEY (model, digest));
"""

# Files that could not be read are forgotten, so that today's reader tries them.
_FORMAT_2 = """
ALTER TABLE folders ADD COLUMN is_new INTEGER NOT NULL DEFAULT 0;
ALTER TABLE folders ADD COLUMN excluded INTEGER NOT NULL DEFAULT 0;
CREATE TABLE devices (path BLOB PRIMARY KEY, device BLOB NOT NULL) WITHOUT ROWID;
ALTER TABLE exclusions ADD COLUMN literal INTEGER NOT NULL DEFAULT 0;
ALTER TABLE exclusions ADD COLUMN identity TEXT;
ALTER TABLE files ADD COLUMN taken TEXT;
ALTER TABLE files ADD COLUMN absence INTEGER;
DELETE FROM files WHERE photo IS NULL;
UPDATE files SET taken = (SELECT taken FROM photos WHERE id = photo);
CREATE INDEX files_away ON files (photo) WHERE absence IS NOT NULL;
DROP INDEX files_of_photo;
CREATE INDEX files_of_photo ON files (photo, taken);
ALTER TABLE photos ADD COLUMN height INTEGER;
ALTER TABLE photos ADD COLUMN width INTEGER;
ALTER TABLE kept_photos ADD COLUMN grid_rows INTEGER NOT NULL DEFAULT 10;
ALTER TABLE kept_photos ADD COLUMN grid_cols INTEGER NOT NULL DEFAULT 10;
DROP TABLE gone;
CREATE TABLE lesson_labels (
    model INTEGER, digest TEXT, painting TEXT NOT NULL, undone INTEGER NOT NULL DEFAULT 0, PRIMARY KEY (model, digest)
);
CREATE TABLE removals (
    id INTEGER, digest TEXT, category TEXT, painting TEXT, time TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP,
    PRIMARY KEY (id, digest)
);
CREATE TABLE packed_models (
    folder TEXT, name TEXT, part INTEGER, content BLOB NOT NULL, PRIMARY KEY (folder, name, part)
);
CREATE TABLE arrays (
    model INTEGER, place INTEGER, name TEXT NOT NULL, type TEXT NOT NULL, shape TEXT NOT NULL,
    PRIMARY KEY (model, place)
);
CREATE TABLE segments (
    model INTEGER, start INTEGER, last INTEGER NOT NULL, file TEXT NOT NULL, PRIMARY KEY (model, start)
);
ALTER TABLE vectors RENAME TO vectors_1;
CREATE TABLE vectors (
    model INTEGER NOT NULL, photo INTEGER NOT NULL, made_from TEXT, painted REAL NOT NULL DEFAULT 0,
    arrays BLOB NOT NULL, PRIMARY KEY (model, photo)
);
INSERT INTO vectors (model, photo, arrays)
    SELECT model, photo, joined(concept_map, cov, embedding, category_scores) FROM vectors_1 ORDER BY model, photo;
CREATE INDEX vectors_to_remake ON vectors (model, photo, made_from) WHERE made_from != 'original';
CREATE TRIGGER vectors_come AFTER INSERT ON vectors BEGIN
    DELETE FROM segments WHERE model = new.model AND new.photo BETWEEN start AND last;
END;
CREATE TRIGGER vectors_go AFTER DELETE ON vectors BEGIN
    DELETE FROM segments WHERE model = old.model AND old.photo BETWEEN start AND last;
END;
CREATE TRIGGER time_changes AFTER UPDATE OF taken ON photos WHEN old.taken IS NOT new.taken BEGIN
    DELETE FROM segments WHERE old.id BETWEEN start AND last;
END;
"""


def _run(connection: sqlite3.Connection, script: str) -> None:
    """``executescript`` would commit first, and a step must be one transaction."""
    statement = ""
    for line in script.splitlines(keepends=True):
        statement += line
        if sqlite3.complete_statement(statement):
            connection.execute(statement)
            statement = ""


def _to_format_1(connection: sqlite3.Connection, folder: Path) -> None:
    _run(connection, _FORMAT_1)


def _to_format_2(connection: sqlite3.Connection, folder: Path) -> None:
    connection.create_function("joined", -1, lambda *blobs: b"".join(blobs))
    _run(connection, _FORMAT_2)
    for model in connection.execute("SELECT id, folder, parent, names FROM models").fetchall():
        names = json.loads(model["names"])
        sample = connection.execute("SELECT * FROM vectors_1 WHERE model = ? LIMIT 1", [model["id"]]).fetchone()
        regions = len(sample["concept_map"]) // len(names["concepts"]) if sample else None
        names["grid"] = _grid_of(folder / "models" / model["folder"], regions)
        connection.execute("UPDATE models SET names = ? WHERE id = ?", [json.dumps(names), model["id"]])
        if sample:
            _name_arrays(connection, model["id"], sample, [len(names["concepts"]), *names["grid"]])
        if model["parent"] and regions == 100:
            _mark_painted(connection, model["id"], names["concepts"])
    connection.execute("DROP TABLE vectors_1")


def _grid_of(model: Path, regions: int | None) -> list[int]:
    """Format 1 kept no grid. It is the first in the model's config that has that many regions."""
    stated: list[list[int]] = []
    with suppress(OSError, ValueError):
        stated = list(_grids_in(json.loads((model / "config.json").read_bytes())))
    side = math.isqrt(regions or 100)
    guesses = [*stated, [side, side], [1, regions or 1]]
    return next(grid for grid in guesses if regions in (None, math.prod(grid)))


def _grids_in(config: Any) -> Iterator[list[int]]:
    if isinstance(config, dict):
        if isinstance(config.get("grid"), list) and len(config["grid"]) == 2:
            yield config["grid"]
        config = list(config.values())
    if isinstance(config, list):
        for part in config:
            yield from _grids_in(part)


def _name_arrays(connection: sqlite3.Connection, model: int, sample: sqlite3.Row, map_shape: list[int]) -> None:
    fields = [("concept_map", "|u1", map_shape)]
    fields += [(name, "<f4", [len(sample[name]) // 4]) for name in ("cov", "embedding", "category_scores")]
    for place, (name, kind, shape) in enumerate(fields):
        connection.execute(
            "INSERT INTO arrays (model, place, name, type, shape) VALUES (?, ?, ?, ?, ?)",
            [model, place, name, kind, json.dumps(shape)],
        )


def _mark_painted(connection: sqlite3.Connection, model: int, concepts: list[str]) -> None:
    """A lesson wrote the user's labels into its maps. They are the labelled regions that their concept fills."""
    labels = connection.execute(
        "SELECT photo, row, col, concept, concept_map FROM labels CROSS JOIN photos USING (digest)"
        " CROSS JOIN vectors_1 ON model = ? AND photo = id",
        [model],
    )
    for photo, row, col, concept, shares in labels:
        if concept in concepts and shares[100 * concepts.index(concept) + 10 * row + col] == 255:
            connection.execute(
                "UPDATE vectors SET painted = round(painted + 0.01, 2) WHERE model = ? AND photo = ?", [model, photo]
            )


STEPS: list[Callable[[sqlite3.Connection, Path], None]] = [_to_format_1, _to_format_2]
FORMAT = len(STEPS)


def format_of(connection: sqlite3.Connection) -> int:
    return connection.execute("PRAGMA user_version").fetchone()[0]


def migrate(connection: sqlite3.Connection, folder: Path) -> None:
    """Take the steps that the index lacks, each all or nothing."""
    for number, step in enumerate(STEPS, 1):
        if format_of(connection) >= number:
            continue
        with connection:
            connection.execute("BEGIN IMMEDIATE")
            if format_of(connection) < number:  # another process may have been quicker
                step(connection, folder)
                connection.execute(f"PRAGMA user_version = {number}")
