"""An index's own copies of its models, so that an upgrade or a deleted folder changes nothing."""

import hashlib
import json
import os
import re
import secrets
import shutil
import threading
from collections.abc import Collection
from pathlib import Path

from scenecov.atomic import sync_folder, whole_file
from scenecov.errors import InputError
from scenecov.features import Encoder
from scenecov.library.records import ModelInfo, PathLike
from scenecov.library.store import Store
from scenecov.library.store.backups import MODEL_FILES, is_whole_model
from scenecov.model import SceneModel, load
from scenecov.model_names import model_folder
from scenecov.ops.devices import pick_device
from scenecov.predictor import Predictor
from scenecov.recent import with_newest
from scenecov.saving import read_config
from scenecov.words import checkpoint

UNDO_DEPTH = 5  # lessons that can be undone one by one; past them, undoing goes to the untaught model
_LOADED = 2  # a taught model, and the one that its lessons are trained on


def source_of(name: PathLike) -> str:
    """A digest of a saved model: its config, which holds that of its weights."""
    return hashlib.sha256(json.dumps(read_config(model_folder(name)), sort_keys=True).encode()).hexdigest()[:32]


class ModelCopies:
    def __init__(self, store: Store, device: str | None, trust: Collection[str]) -> None:
        self.store, self.device, self.trust = store, pick_device(device), trust
        self._home = store.folder / "models"
        self._predictors: dict[str, Predictor] = {}
        self._loading = threading.Lock()

    def folder(self, info: ModelInfo) -> Path:
        """Where a model's files are. Those that a restored backup carries are unpacked first."""
        folder = self._home / info.folder
        if not all((folder / name).is_file() for name in MODEL_FILES):
            for name, content in self.store.models.packed_files(info):
                self._make(folder)
                with whole_file(folder / name) as scratch:
                    scratch.write_bytes(content)
        return folder

    def _make(self, folder: Path) -> None:
        self._home.mkdir(0o700, exist_ok=True)
        folder.mkdir(0o700, exist_ok=True)

    def _is_damaged(self, info: ModelInfo) -> bool:
        return not is_whole_model(self.folder(info))

    def is_sound(self, info: ModelInfo) -> bool:
        """Whether its files are whole, and load."""
        if self._is_damaged(info):
            return False
        try:
            self.predictor(info)
        except InputError:
            return False
        return True

    def predictor(self, info: ModelInfo) -> Predictor:
        with self._loading:
            if info.folder not in self._predictors:
                self._remember(info, self._load(info))
            return self._predictors[info.folder]

    def _load(self, info: ModelInfo) -> Predictor:
        try:
            return Predictor(self.folder(info), self.device, trust=self.trust)
        except InputError as error:
            if not self._is_damaged(info):
                raise
            raise InputError(
                f"The index's copy of its model, in {self.folder(info)}, is lost or damaged. Searching by words still "
                f"works. To repair it, run: scenecov index --model {info.name}"
            ) from error

    def _remember(self, info: ModelInfo, predictor: Predictor) -> None:
        self._predictors = with_newest(self._predictors, {info.folder: predictor}, _LOADED)

    def adopt(self, name: PathLike) -> ModelInfo:
        """The index's copy of a saved model, made now if it has none, and made again if it is lost or damaged."""
        source = source_of(name)
        known = self.store.models.untaught(source)
        if known and self.is_sound(known):
            return known
        model = load(name, self.trust)
        if model.classifier is None:
            raise InputError(f"The model {name} has no concepts, so it cannot serve an index.")
        if model.words is not None:
            checkpoint.fetch(checkpoint.WEIGHTS)  # without a network, this fails before the index has changed
        for part in model.modules():
            if isinstance(part, Encoder):
                part.stored = True  # whatever becomes of the hub, or of the network
        if known:
            self._save(model, known.folder)
            return known
        return self.add(model, os.fsencode(name).decode(errors="replace"), source, None)

    def _save(self, model: SceneModel, folder: str) -> None:
        self._make(self._home / folder)
        model.save(self._home / folder)
        sync_folder(self._home)
        sync_folder(self.store.folder)

    def add(self, model: SceneModel, name: str, source: str, parent: int | None) -> ModelInfo:
        """The files are on the disk before the row that names them."""
        predictor, folder = Predictor(model, self.device), secrets.token_hex(8)
        self._save(model, folder)
        categories = model.categories if model.method else []
        names = model.concepts, categories, model.feature_names, model.floor, predictor.model.grid
        info = self.store.models.add(ModelInfo(0, name, folder, source, parent, *names, model.words is not None))
        with self._loading:
            self._remember(info, predictor)
        return info

    def prune(self, current: ModelInfo) -> None:
        """Keep the models that undoing can reach, and vectors for the current one and the one before."""
        *taught, untaught = self.store.models.lineage(current)
        kept = [*taught[:UNDO_DEPTH], untaught]
        with self.store.transaction():
            if len(taught) > UNDO_DEPTH:
                self.store.models.set_parent(kept[-2], untaught)
            self.store.models.keep_only(kept, with_vectors=kept[:2])
        named = set(self.store.models.folders())
        for folder in self._home.iterdir():
            if re.fullmatch("[0-9a-f]{16}", folder.name) and folder.name not in named:
                shutil.rmtree(folder, ignore_errors=True)
        self.store.columns.tidy()
