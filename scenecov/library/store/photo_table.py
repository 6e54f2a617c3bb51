"""Photos: each different content once, with its time, size and thumbnail."""

import json
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from scenecov.library.records import ModelInfo
from scenecov.library.store.blobs import key_path, text_time
from scenecov.library.store.database import Table


class StoredPhoto(NamedTuple):
    digest: str
    taken: datetime | None
    size: tuple[int, int] | None  # height and width; not known for a photo from format 1 until it is read again
    made_from: str | None  # what its vectors were
    painted: float
    paths: list[Path]


class PhotoTable(Table):
    def number(self, digest: str) -> int | None:
        """A photo's id, which no other photo ever has."""
        return self._database.value("SELECT id FROM photos WHERE digest = ?", digest)

    def digest(self, photo: int) -> str:
        return self._database.value("SELECT digest FROM photos WHERE id = ?", photo)

    def described(self, model: ModelInfo, photos: Sequence[int]) -> dict[int, StoredPhoto]:
        """By id, those of ``photos`` that have a file."""
        rows = self._database.rows(
            "SELECT photos.id, digest, photos.taken, height, width, made_from, painted, files.path FROM photos"
            " CROSS JOIN vectors ON model = ? AND vectors.photo = photos.id"
            " CROSS JOIN files ON files.photo = photos.id"
            " WHERE photos.id IN (SELECT value FROM json_each(?)) ORDER BY files.path",
            *(model.id, json.dumps(photos)),
        )
        found: dict[int, StoredPhoto] = {}
        for photo, digest, taken, height, width, made_from, painted, path in rows:
            if photo not in found:
                size = (height, width) if height else None
                found[photo] = StoredPhoto(digest, text_time(taken), size, made_from, painted, [])
            found[photo].paths.append(key_path(path))
        return found

    def digests(self, most: int) -> list[str]:
        """Some photos, as good as drawn at random, and the same each time."""
        return self._database.column("SELECT digest FROM photos ORDER BY digest LIMIT ?", most)

    def thumbnail(self, photo: int) -> bytes:
        return self._database.value("SELECT jpeg FROM thumbnails WHERE photo = ?", photo)

    def put(self, digest: str, size: tuple[int, int] | None, thumbnail: bytes) -> int:
        """Add a photo, or renew what is known of it. Its time comes from its files."""
        photo = self.number(digest) or self._database.run("INSERT INTO photos (digest) VALUES (?)", digest).lastrowid
        assert photo is not None
        self._database.run("REPLACE INTO thumbnails (photo, jpeg) VALUES (?, ?)", photo, thumbnail)
        if size:
            self.set_size(photo, size)
        return photo

    def set_size(self, photo: int, size: tuple[int, int]) -> None:
        self._database.run("UPDATE photos SET height = ?, width = ? WHERE id = ?", *size, photo)

    def drop_orphans(self) -> None:
        """Forget the photos that no file has any more. The user's labels have their own copies, and stay."""
        orphans = "SELECT id FROM photos WHERE NOT EXISTS (SELECT 1 FROM files WHERE photo = id)"
        if self._database.value(f"{orphans} LIMIT 1") is None:
            return
        with self._database.transaction():
            self._database.run(f"DELETE FROM vectors WHERE model IN (SELECT id FROM models) AND photo IN ({orphans})")
            self._database.run(f"DELETE FROM thumbnails WHERE photo IN ({orphans})")
            self._database.run(f"DELETE FROM photos WHERE id IN ({orphans})")
