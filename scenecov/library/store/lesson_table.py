"""The labels that each lesson was learned from."""

from collections.abc import Mapping

from scenecov.library.records import ModelInfo, Painting
from scenecov.library.store.database import Table
from scenecov.library.store.label_table import painting_text, text_painting


class LessonTable(Table):
    def record(self, model: ModelInfo, paintings: Mapping[str, Painting]) -> None:
        """By digest. A photo that has been forgotten meanwhile is left out."""
        self._database.run_many(
            "INSERT INTO lesson_labels (model, digest, painting) SELECT ?, digest, ? FROM kept_photos WHERE digest = ?",
            [(model.id, painting_text(painting), digest) for digest, painting in paintings.items()],
        )

    def paintings(self, model: ModelInfo) -> dict[str, Painting]:
        """None are known of a lesson from format 1."""
        rows = self._database.rows("SELECT digest, painting FROM lesson_labels WHERE model = ?", model.id)
        return {row["digest"]: text_painting(row["painting"]) for row in rows}

    def mark_undone(self, model: ModelInfo) -> None:
        self._database.run("UPDATE lesson_labels SET undone = 1 WHERE model = ?", model.id)

    def undone(self) -> list[tuple[str, Painting]]:
        rows = self._database.rows("SELECT digest, painting FROM lesson_labels WHERE undone")
        return [(row["digest"], text_painting(row["painting"])) for row in rows]

    def drop_past(self) -> None:
        """Those of lessons that the index no longer has."""
        self._database.run("DELETE FROM lesson_labels WHERE model NOT IN (SELECT id FROM models)")

    def has_unfinished(self, model: ModelInfo) -> bool:
        """Whether a lesson was stored after ``model``, and the index has not changed over to it."""
        return self._database.value("SELECT 1 FROM models WHERE parent = ? LIMIT 1", model.id) is not None
