"""The user's own work: labels, categories, and a small copy of each photo that they are about."""

import json
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from scenecov.library.records import Array, ModelInfo, Painting
from scenecov.library.store.blobs import key_path, pack_vector, path_key, unpack_vector
from scenecov.library.store.database import Table


def painting_text(painting: Painting) -> str:
    return json.dumps([painting.grid, [[*cell, concept] for cell, concept in painting.cells.items()]])


def text_painting(text: str) -> Painting:
    (rows, cols), cells = json.loads(text)
    return Painting({(row, col): concept for row, col, concept in cells}, (rows, cols))


class LabelTable(Table):
    def keep(self, digest: str, path: Path, jpeg: bytes) -> None:
        statement = "INSERT OR IGNORE INTO kept_photos (digest, path, jpeg) VALUES (?, ?, ?)"
        self._database.run(statement, digest, path_key(path), jpeg)

    def kept_jpeg(self, digest: str) -> bytes | None:
        return self._database.value("SELECT jpeg FROM kept_photos WHERE digest = ?", digest)

    def kept_path(self, digest: str) -> Path | None:
        """Where a kept photo last was."""
        key = self._database.value("SELECT path FROM kept_photos WHERE digest = ?", digest)
        return None if key is None else key_path(key)

    def kept_paths(self) -> dict[str, Path]:
        return {
            row["digest"]: key_path(row["path"]) for row in self._database.rows("SELECT digest, path FROM kept_photos")
        }

    def set_kept_path(self, digest: str, path: Path) -> None:
        self._database.run("UPDATE kept_photos SET path = ? WHERE digest = ?", path_key(path), digest)

    def release(self, digest: str) -> None:
        """Drop a photo's copy, unless a label, a category or a removal needs it."""
        uses = (f"SELECT 1 FROM {table} WHERE digest = ? LIMIT 1" for table in ("labels", "examples", "removals"))
        if not any(self._database.value(query, digest) for query in uses):
            self.forget(digest)

    def forget(self, digest: str) -> None:
        """Drop all that the user did with a photo."""
        for table in ("labels", "examples", "example_vectors", "lesson_labels", "removals", "kept_photos"):
            self._database.run(f"DELETE FROM {table} WHERE digest = ?", digest)

    def painting(self, digest: str) -> Painting | None:
        rows = self._database.rows(
            "SELECT row, col, concept, grid_rows, grid_cols FROM labels JOIN kept_photos USING (digest)"
            " WHERE digest = ?",
            digest,
        )
        if not rows:
            return None
        cells = {(row["row"], row["col"]): row["concept"] for row in rows}
        return Painting(cells, (rows[0]["grid_rows"], rows[0]["grid_cols"]))

    def paintings(self) -> dict[str, Painting]:
        """By digest."""
        return {digest: painting for digest in self.labelled() if (painting := self.painting(digest))}

    def paint(self, digest: str, painting: Painting) -> None:
        """Replace a kept photo's labels."""
        self._database.run("DELETE FROM labels WHERE digest = ?", digest)
        self._database.run_many(
            "INSERT INTO labels (digest, row, col, concept) VALUES (?, ?, ?, ?)",
            [(digest, row, col, concept) for (row, col), concept in painting.cells.items()],
        )
        self._database.run(
            "UPDATE kept_photos SET grid_rows = ?, grid_cols = ? WHERE digest = ?", *painting.grid, digest
        )

    def labelled(self) -> dict[str, list[str]]:
        """The digests of the labelled photos, and the concepts painted on each."""
        return self._grouped("SELECT DISTINCT digest, concept FROM labels")

    def _grouped(self, query: str) -> dict[str, list[str]]:
        """The second column's values under each of the first's. An index that is not made yet has none."""
        found = defaultdict(list)
        if self._database.exists:
            for key, value in self._database.rows(query):
                found[key].append(value)
        return dict(found)

    def concepts(self) -> list[str]:
        return self._database.column("SELECT DISTINCT concept FROM labels")

    def categories(self) -> list[str]:
        return self._database.column("SELECT DISTINCT category FROM examples")

    def examples(self) -> dict[str, list[str]]:
        """The digests of each category's examples, in the order that they were added."""
        return self._grouped("SELECT category, digest FROM examples ORDER BY category, rowid")

    def example_photos(self, category: str) -> list[int]:
        """The ids of those of its examples that are in the index."""
        return self._database.column("SELECT id FROM examples JOIN photos USING (digest) WHERE category = ?", category)

    def rename_category(self, old: str, new: str) -> None:
        self._database.run("UPDATE examples SET category = ? WHERE category = ?", new, old)

    def categories_of(self, digest: str) -> list[str]:
        return self._database.column("SELECT category FROM examples WHERE digest = ?", digest)

    def add_example(self, category: str, digest: str) -> None:
        self._database.run("INSERT OR IGNORE INTO examples (category, digest) VALUES (?, ?)", category, digest)

    def set_examples(self, category: str, digests: Collection[str]) -> None:
        """Make a category of kept photos, or with none drop it."""
        before = self._database.column("SELECT digest FROM examples WHERE category = ?", category)
        self._database.run("DELETE FROM examples WHERE category = ?", category)
        for digest in digests:
            self.add_example(category, digest)
        for digest in before:
            self.release(digest)

    def examples_lacking(self, model: ModelInfo) -> list[str]:
        """The example photos that have no embedding by this model yet."""
        query = "SELECT digest FROM examples EXCEPT SELECT digest FROM example_vectors WHERE model = ?"
        return self._database.column(query, model.id)

    def put_embedding(self, model: ModelInfo, digest: str, embedding: Array) -> None:
        statement = "REPLACE INTO example_vectors (model, digest, embedding) VALUES (?, ?, ?)"
        self._database.run(statement, model.id, digest, pack_vector(embedding))

    def embeddings(self, model: ModelInfo) -> dict[str, list[Array]]:
        """Those of each category's examples."""
        query = "SELECT category, embedding FROM examples JOIN example_vectors USING (digest) WHERE model = ?"
        found = defaultdict(list)
        for row in self._database.rows(f"{query} ORDER BY category", model.id):
            found[row["category"]].append(unpack_vector(row["embedding"]))
        return dict(found)
