"""The store's parts, put together."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from scenecov.errors import InputError
from scenecov.library.records import ModelInfo
from scenecov.library.store.columns import Columns
from scenecov.library.store.database import Database
from scenecov.library.store.file_table import FileTable
from scenecov.library.store.folder_table import FolderTable
from scenecov.library.store.label_table import LabelTable
from scenecov.library.store.lesson_table import LessonTable
from scenecov.library.store.model_table import ModelTable
from scenecov.library.store.photo_table import PhotoTable
from scenecov.library.store.removal_table import RemovalTable
from scenecov.library.store.run_table import RunTable
from scenecov.library.store.vector_table import VectorTable


class Store:
    """The index in ``folder``. Nothing is made there until something is written."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.database = folder, Database(folder, self._rebuild_columns)
        self.transaction = self.database.transaction
        self.photos, self.files = PhotoTable(self.database), FileTable(self.database)
        self.folders, self.run = FolderTable(self.database), RunTable(self.database)
        self.models, self.vectors = ModelTable(self.database), VectorTable(self.database)
        self.labels, self.columns = LabelTable(self.database), Columns(self.database, self.vectors)
        self.lessons, self.removals = LessonTable(self.database), RemovalTable(self.database)

    def _rebuild_columns(self) -> None:
        with suppress(InputError, OSError):  # without them, a search is only slower
            if model := self.models.current():
                self.columns.write(model)

    def model(self) -> ModelInfo:
        """The model in use."""
        if (info := self.models.current()) is None:
            raise InputError(f"There is no index in {self.folder} yet. Make one with: scenecov index FOLDER")
        return info

    def require_file(self) -> None:
        """Say so if there is no index, before a statement would make an empty one."""
        if not self.database.exists:
            self.model()

    def version(self) -> int:
        """Grows with every change."""
        return self.database.value("SELECT version FROM state")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The lock for long work, which the system frees if its holder dies."""
        lock = FileLock(self.folder / "index.lock", timeout=0.5, mode=0o600)
        try:
            self.folder.mkdir(0o700, parents=True, exist_ok=True)
            lock.acquire()
        except Timeout:
            raise InputError(
                f"Another scenecov is already indexing or teaching {self.folder}. Try again when it is done."
            ) from None
        except OSError as error:
            raise InputError(f"The index {self.folder} cannot be changed ({error.strerror}).") from error
        try:
            yield
        finally:
            lock.release()

    def wipe_traces(self, thoroughly: bool = False) -> None:
        """Deleted rows are overwritten, but live on in the log and the columns until this is called.

        ``thoroughly`` writes the whole file anew, for what a release that did not overwrite has left in free space.
        """
        self.columns.tidy()
        if thoroughly:
            with suppress(InputError):  # it needs room for a second copy
                self.database.run("VACUUM")
        self.database.run("PRAGMA wal_checkpoint(TRUNCATE)")
