"""Labels and examples that the user has removed. They wait here for a while, so that they can be restored."""

from collections.abc import Collection
from typing import NamedTuple

from scenecov.library.records import Painting
from scenecov.library.store.database import Table
from scenecov.library.store.label_table import painting_text, text_painting

DAYS_KEPT = 30


class Removal(NamedTuple):
    """Some ``photos`` of a ``category``, or else the ``painting`` on one photo."""

    id: int
    photos: list[str]
    category: str | None
    painting: Painting | None


class RemovalTable(Table):
    def add(self, digests: Collection[str], category: str | None = None, painting: Painting | None = None) -> int:
        """Returns its id, which no other removal ever has. Call it in a transaction, while the photos are kept."""
        number = self._database.value("SELECT version FROM state")
        self._database.run_many(
            "INSERT INTO removals (id, digest, category, painting) VALUES (?, ?, ?, ?)",
            [(number, digest, category, painting and painting_text(painting)) for digest in digests],
        )
        return number

    def all(self) -> list[Removal]:
        """The latest first."""
        found: dict[int, Removal] = {}
        for row in self._database.rows("SELECT id, digest, category, painting FROM removals ORDER BY id DESC, rowid"):
            if row["id"] not in found:
                painting = text_painting(row["painting"]) if row["painting"] else None
                found[row["id"]] = Removal(row["id"], [], row["category"], painting)
            found[row["id"]].photos.append(row["digest"])
        return list(found.values())

    def expired(self) -> list[Removal]:
        old = set(self._database.column(f"SELECT id FROM removals WHERE time < datetime('now', '-{DAYS_KEPT} days')"))
        return [removal for removal in self.all() if removal.id in old]

    def drop(self, removal: Removal) -> None:
        self._database.run("DELETE FROM removals WHERE id = ?", removal.id)

    def rename_category(self, old: str, new: str) -> None:
        self._database.run("UPDATE removals SET category = ? WHERE category = ?", new, old)
