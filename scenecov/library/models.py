"""An index's own copies of its models, and the switch from one to another."""

import hashlib
import json
import os
import secrets
import shutil
import threading
from collections.abc import Collection, Iterator
from typing import Any

import torch
from torch import Tensor

from scenecov.errors import InputError
from scenecov.features import Encoder
from scenecov.library import columns
from scenecov.library.encoding import encode, original
from scenecov.library.records import ModelInfo, PathLike, Progress
from scenecov.library.store.database import Database
from scenecov.model import SceneModel, load, model_folder, read_config
from scenecov.ops.devices import pick_device
from scenecov.photos.batches import batch_size
from scenecov.photos.decoding import decode_photo
from scenecov.workers import chunks, in_threads

UNDO_DEPTH = 5  # lessons that can be undone one by one; past them, undoing goes to the untaught model


def source_of(name: PathLike) -> str:
    """A digest of a saved model: its config, which holds that of its weights."""
    return hashlib.sha256(json.dumps(read_config(model_folder(name)), sort_keys=True).encode()).hexdigest()[:32]


class Models:
    def __init__(self, database: Database, device: str | None, trust: Collection[str]) -> None:
        self.database, self.device, self.trust = database, pick_device(device), trust
        self.home = database.folder / "models"
        self._loaded: dict[str, SceneModel] = {}
        self._loading = threading.Lock()

    def get(self, info: ModelInfo) -> SceneModel:
        with self._loading:
            if info.folder not in self._loaded:
                self._remember(info, load(self.home / info.folder, self.trust).to(self.device))
            return self._loaded[info.folder]

    def _remember(self, info: ModelInfo, model: SceneModel) -> None:
        self._loaded = dict(list(self._loaded.items())[-1:]) | {info.folder: model}

    def untaught(self, info: ModelInfo) -> ModelInfo:
        return self.lineage(info)[-1]

    def lineage(self, info: ModelInfo) -> list[ModelInfo]:
        """``info``, the model before its lesson, and so on."""
        parent = info.parent and self.database.model(info.parent)
        return [info, *(self.lineage(parent) if parent else [])]

    def adopt(self, name: PathLike) -> ModelInfo:
        """The index's copy of a saved model, made now unless a stopped run made one."""
        source = source_of(name)
        number = self.database.value("SELECT max(id) FROM models WHERE source = ? AND parent IS NULL", source)
        if info := number and self.database.model(number):
            return info
        model = load(name, self.trust)
        if model.classifier is None:
            raise InputError(f"The model {name} has no concepts, so it cannot serve an index.")
        for part in model.modules():
            if isinstance(part, Encoder):
                part.stored = True  # whatever becomes of the hub, or of the network
        return self.add(model.to(self.device), os.fsencode(name).decode(errors="replace"), source, None)

    def add(self, model: SceneModel, name: str, source: str, parent: int | None) -> ModelInfo:
        folder = secrets.token_hex(8)
        model.save(self.home / folder)
        categories = model.categories if model.method else []
        names = {
            "concepts": model.concepts,
            "categories": categories,
            "feature_names": model.feature_names,
            "floor": model.floor,
        }
        with self.database.transaction():
            values = name, folder, source, parent, json.dumps(names)
            number = self.database.run("INSERT INTO models VALUES (NULL, ?, ?, ?, ?, ?)", *values).lastrowid
        info = self.database.model(number)
        assert info is not None
        self._remember(info, model)
        return info

    def pixels(self, photo: int, size: Any) -> Tensor:
        """A photo at the model's size: from a file that still has its content, or else from its thumbnail."""
        if found := original(self.database, photo, size):
            return found.resized(size)
        return from_jpeg(self.database.value("SELECT jpeg FROM thumbnails WHERE photo = ?", photo), size)

    def painted(self, digest: str, concepts: list[str]) -> Tensor | None:
        """The user's labels on a photo, as places in ``concepts`` and −1."""
        rows = self.database.rows("SELECT row, col, concept FROM labels WHERE digest = ?", digest)
        regions = torch.full((10, 10), -1)
        for row, col, concept in rows:
            regions[row, col] = concepts.index(concept) if concept in concepts else -1
        return regions if rows else None

    def _unencoded(self, info: ModelInfo) -> Iterator[tuple[int, str]]:
        after = self.database.value("SELECT coalesce(max(photo), 0) FROM vectors WHERE model = ?", info.id)
        while rows := self.database.rows("SELECT id, digest FROM photos WHERE id > ? ORDER BY id LIMIT 1024", after):
            yield from rows
            after = rows[-1][0]

    def switch(self, info: ModelInfo, progress: Progress) -> int:
        """Build the vectors that ``info`` lacks beside those in use, then change over in one step.

        Returns how many photos it encoded. The caller holds the index's lock.
        """
        database, model, done = self.database, self.get(info), 0
        total = database.value(
            "SELECT count(*) FROM photos WHERE id > (SELECT coalesce(max(photo), 0) FROM vectors WHERE model = ?)",
            info.id,
        )
        size = batch_size(self.device)
        opened = in_threads(lambda row: (*row, self.pixels(row[0], model.size)), self._unencoded(info), 16)
        for batch in chunks(opened, size):
            photos, digests, images = zip(*batch, strict=True)
            vectors = encode(
                model, images, [self.painted(digest, info.concepts) for digest in digests] if info.parent else ()
            )
            with database.transaction():
                for photo, values in zip(photos, vectors, strict=True):
                    database.run("INSERT INTO vectors VALUES (?, ?, ?, ?, ?, ?)", info.id, photo, *values)
            done += len(batch)
            progress("Applying the model", done, total)
        columns.write_segments(database, info)
        with database.transaction():
            self.embed_examples(info)
            database.run("UPDATE state SET model = ?", info.id)
        self._prune(info)
        return done

    def embed_examples(self, info: ModelInfo) -> None:
        """Keep the embeddings of the user's example photos, which may since have left the collection."""
        query = (
            "SELECT digest, jpeg, (SELECT embedding FROM vectors JOIN photos ON id = photo WHERE model = ?1 AND "
            "photos.digest = k.digest)"
            " FROM kept_photos k WHERE digest IN (SELECT digest FROM examples EXCEPT SELECT digest FROM "
            "example_vectors WHERE model = ?1)"
        )
        for digest, jpeg, embedding in self.database.rows(query, info.id):
            embedding = embedding or encode(self.get(info), [from_jpeg(jpeg, self.get(info).size)])[0].embedding
            self.database.run("INSERT INTO example_vectors VALUES (?, ?, ?)", info.id, digest, embedding)

    def _prune(self, current: ModelInfo) -> None:
        """Keep the models that undoing can reach, and vectors for the current one and the one before."""
        lineage = self.lineage(current)
        kept = lineage[:-1][:UNDO_DEPTH] + lineage[-1:]
        with self.database.transaction():
            if len(kept) < len(lineage):
                self.database.run("UPDATE models SET parent = ? WHERE id = ?", kept[-1].id, kept[-2].id)
            for number in self.database.column("SELECT id FROM models"):
                if number not in [info.id for info in kept[:2]]:
                    self.database.run("DELETE FROM vectors WHERE model = ?", number)
                    self.database.run("DELETE FROM example_vectors WHERE model = ?", number)
                if number not in [info.id for info in kept]:
                    self.database.run("DELETE FROM models WHERE id = ?", number)
        for folder in self.home.iterdir():
            if (
                len(folder.name) == 16
                and set(folder.name) <= set("0123456789abcdef")
                and folder.name not in [i.folder for i in kept]
            ):
                shutil.rmtree(folder, ignore_errors=True)
        for info in kept[2:]:
            shutil.rmtree(columns.segment_folder(self.database, info), ignore_errors=True)


def from_jpeg(jpeg: bytes, size: Any) -> Tensor:
    return decode_photo(jpeg, "thumbnail.jpg").resized(size)
