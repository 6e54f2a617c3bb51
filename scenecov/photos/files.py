"""A photo's file, read but not decoded."""

import hashlib
import io
import os
import stat
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from scenecov.errors import InputError
from scenecov.photos.clock import time_in_name
from scenecov.photos.header import Header, Unusable, is_passing
from scenecov.photos.memory_shares import LARGE_FILE, Share
from scenecov.photos.photo_limits import check_file_size
from scenecov.photos.recognising import memory_needed, read_header
from scenecov.photos.sidecars import Sidecars, read_sidecars
from scenecov.photos.walking import is_placeholder

_READ_ONLY = os.O_RDONLY | getattr(os, "O_BINARY", 0)


class PhotoError(InputError):
    """A photo that cannot be used, and the ``cause``. A ``passing`` one may be gone at the next try."""

    def __init__(self, name: object, cause: str, passing: bool = False) -> None:
        super().__init__(name, cause, passing)
        self.cause, self.passing = cause, passing

    def __str__(self) -> str:
        return f"{self.args[0]}: {self.cause}"


def photo_error(name: object, error: Exception) -> PhotoError:
    """Each decoder fails in types of its own: OSError, SyntaxError, EOFError, struct.error and more."""
    detail = str(error).strip() or type(error).__name__
    if isinstance(error, Unusable):
        return PhotoError(name, detail)
    if not is_passing(error):
        return PhotoError(name, f"cut short or damaged ({detail})")
    if isinstance(error, OSError) and error.strerror:
        return PhotoError(name, f"cannot be read ({error.strerror})", passing=True)
    if isinstance(error, ImportError):
        return PhotoError(name, f"its decoder cannot be loaded ({detail})", passing=True)
    return PhotoError(name, "there was not enough memory to read it", passing=True)


class PhotoFile(NamedTuple):
    content: bytes
    name: str
    sidecars: Sidecars = Sidecars()
    share: Share | None = None  # a large file's memory, until it is decoded or dropped

    def digest(self) -> str:
        """What a photo is known by, wherever it lies: its content, and a sidecar's turn where that changes it."""
        hashed = hashlib.sha256(self.content)
        if self.sidecars.turn:
            header = self.header_if_sound()
            if header and header.own_turn() != self.sidecars.turn:
                hashed.update(b"turned %d" % self.sidecars.turn)
        return hashed.hexdigest()[:32]

    def header(self) -> Header:
        return read_header(io.BytesIO(self.content), self.name)

    def header_if_sound(self) -> Header | None:
        """Only a passing failure is raised, since the answer would be another at the next try."""
        try:
            return self.header()
        except Exception as error:
            if is_passing(error):
                raise photo_error(self.name, error) from error
            return None

    def turn(self, header: Header) -> int:
        return self.sidecars.turn or header.own_turn()

    def taken(self, header: Header | None) -> datetime | None:
        return (
            self.sidecars.xmp_time
            or (header.own_time() if header else None)
            or self.sidecars.takeout_time
            or time_in_name(os.path.basename(self.name))  # noqa: PTH119  (a Path takes ten times as long)
        )


def read_file(path: str | os.PathLike[str]) -> PhotoFile:
    """The file's bytes, and what its sidecars say. A large file that is past a limit is refused from its header."""
    name = os.fspath(path)
    try:
        status = os.stat(name)  # noqa: PTH116
        if is_placeholder(status):
            raise PhotoError(name, "a cloud placeholder, which has not been downloaded", passing=True)
        if not stat.S_ISREG(status.st_mode):
            raise Unusable("not a file")
        check_file_size(status.st_size)
        if status.st_size > LARGE_FILE:
            return _large_file(name, status.st_size)
        return PhotoFile(_content(name, status.st_size), name, _sidecars_of(name))
    except PhotoError:
        raise
    except Exception as error:
        raise photo_error(name, error) from error


def _large_file(name: str, size: int) -> PhotoFile:
    with Path(name).open("rb") as stream:
        share = Share(memory_needed(stream, name, size))
    try:
        with share.at_work():
            return PhotoFile(_content(name, size), name, _sidecars_of(name), share)
    except BaseException:
        share.release()
        raise


def _content(name: str, size: int) -> bytes:
    """In three system calls where ``open`` makes seven. Each lets another thread in, which is slow with many cores."""
    descriptor = os.open(name, _READ_ONLY)
    try:
        content = os.read(descriptor, size + 1)
        if len(content) != size:  # it is being written, or the drive gives it in parts
            content += io.FileIO(descriptor, closefd=False).readall()
        return content
    finally:
        os.close(descriptor)


def _sidecars_of(name: str) -> Sidecars:
    try:
        return read_sidecars(name)
    except OSError as error:
        raise PhotoError(name, f"its sidecar cannot be read ({error})", passing=True) from error
