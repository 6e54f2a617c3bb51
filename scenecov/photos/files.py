"""A photo's file, read but not decoded."""

import hashlib
import os
from pathlib import Path
from typing import NamedTuple

from scenecov.errors import InputError


class PhotoError(InputError):
    """A photo that cannot be used, and the ``cause``. A ``passing`` one may be gone at the next try."""

    def __init__(self, name: object, cause: str, passing: bool = False) -> None:
        super().__init__(name, cause, passing)
        self.cause, self.passing = cause, passing

    def __str__(self) -> str:
        return f"{self.args[0]}: {self.cause}"


class PhotoFile(NamedTuple):
    content: bytes
    name: str

    def digest(self) -> str:
        """What a photo is known by, wherever it lies."""
        return hashlib.sha256(self.content).hexdigest()[:32]


def read_file(path: str | os.PathLike[str]) -> PhotoFile:
    try:
        with Path(path).open("rb", buffering=0) as file:
            return PhotoFile(file.readall(), os.fspath(path))
    except OSError as error:
        raise PhotoError(path, f"cannot be read ({error.strerror})", passing=True) from error
