"""A run's output folder: never one that holds results, and the same one again for a run that was stopped."""

import itertools
import shutil
from pathlib import Path

from filelock import FileLock, Timeout

from scenecov.errors import InputError
from scenecov.experiments.cache import read_tensors, write_tensors
from scenecov.experiments.fingerprint import digest
from scenecov.experiments.scoring import Scores

_OUTPUTS = (
    "metrics.json",
    "predictions.csv",
    "report.html",
    "model",
    "config.yaml",
    "versions.json",
    "checkpoints",
    "logs",
)


def refuse_finished(path: Path) -> None:
    if not (path / ".unfinished").is_dir() and (found := [name for name in _OUTPUTS if (path / name).exists()]):
        raise InputError(f"{path} already holds {found[0]}, and no run overwrites results. Choose another output_dir.")


class RunFolder:
    """Holds ``path`` for the run whose settings, data and code have the digest ``key``, until ``release``."""

    def __init__(self, path: Path, key: str) -> None:
        refuse_finished(path)
        self.path, self._unfinished = path, path / ".unfinished"
        self._unfinished.mkdir(parents=True, exist_ok=True)
        self._lock = FileLock(self._unfinished / "lock", timeout=0)
        try:
            self._lock.acquire()
        except Timeout:
            raise InputError(f"Another run is writing to {path}. Choose another output_dir.") from None
        self.resumed = (self._unfinished / key).exists()
        if not self.resumed and (any(self._unfinished.glob("*.scores")) or (path / "checkpoints").exists()):
            self.release()
            raise InputError(
                f"{path} holds a stopped run with other settings, data or code. Choose another output_dir."
            )
        for stale in self._unfinished.glob("?" * len(key)):
            stale.unlink()
        (self._unfinished / key).touch()

    @staticmethod
    def first_free(stem: Path, key: str) -> "RunFolder":
        """The first of ``stem-1``, ``stem-2``… that is new or holds this very run, stopped."""
        for number in itertools.count(1):
            path = stem.with_name(f"{stem.name}-{number}")
            if not path.exists() or (path / ".unfinished" / key).exists():
                try:
                    return RunFolder(path, key)
                except InputError:
                    continue
        raise AssertionError

    def keep(self, row: str, fold: int, scores: Scores) -> None:
        write_tensors(scores_file(self.path, row, fold), scores)

    def finish(self) -> None:
        self.release()
        shutil.rmtree(self._unfinished)

    def release(self) -> None:
        self._lock.release()


def scores_file(path: Path, row: str, fold: int) -> Path:
    return path / ".unfinished" / f"{digest(row)}-{fold}.scores"


def kept_scores(path: Path, row: str, fold: int) -> Scores | None:
    """What a stopped run had already found for a row and fold."""
    return read_tensors(scores_file(path, row, fold))
