"""The files beside a photo that give its time or its turn: an XMP sidecar, and Google Takeout's JSON."""

import json
import os
import re
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from scenecov.photos.xmp_packets import read_xmp

SIDECAR_SUFFIXES = (".xmp", ".json")
_MOST_BYTES = 2**22
_WORTH_A_LISTING = 32  # photos read from one folder
_CLOCK_TICK = 2  # seconds, within which a second change may leave a folder's time as it is
_TAKEOUT_LENGTH = 46  # Takeout cuts a name to this many characters, and then adds the copy's number and .json
_EDITED = "edited|bearbeitet|modifié|editado|ha editado|modificato|bewerkt|edytowane|redigerad|編集済み"
_TAKEOUT_STEM = re.compile(rf"(?P<original>.*?)(?:-(?:{_EDITED}))?(?P<copy>\(\d+\))?", re.DOTALL)


class Sidecars(NamedTuple):
    """What a photo's sidecars say."""

    turn: int | None = None
    xmp_time: datetime | None = None
    takeout_time: datetime | None = None


_NOTHING = Sidecars()


@dataclass(slots=True)
class _Folder:
    """What is known of a folder until a file in it is added or renamed."""

    photos_read: int = 0
    has_sidecars: bool | None = None


def find_sidecars(name: str, exists: Callable[[str], bool]) -> list[str]:
    """The names of a photo's sidecars: the first XMP file that ``exists``, and the first of Takeout's.

    >>> find_sidecars("a(1).jpg", {"a(1).XMP", "a.jpg.json", "a.jpg(1).json"}.__contains__)
    ['a(1).XMP', 'a.jpg(1).json']
    """
    stem, suffix = os.path.splitext(name)  # noqa: PTH122  (a Path takes ten times as long)
    found = []
    for candidates in ((name + ".xmp", name + ".XMP", stem + ".xmp", stem + ".XMP"), _takeout_names(stem, suffix)):
        for candidate in candidates:
            if exists(candidate):
                found.append(candidate)
                break
    return found


def _takeout_names(stem: str, suffix: str) -> list[str]:
    """An edited photo shares its original's file, and the number of ``a(1).jpg`` moves to the end."""
    readings = [(stem, "")]
    parts = _TAKEOUT_STEM.fullmatch(stem) if "-" in stem or "(" in stem else None
    if parts and parts["original"] != stem:
        readings.append((parts["original"], parts["copy"] or ""))
    names = []
    for original, copy in readings:
        for base in (f"{original}{suffix}.supplemental-metadata", original + suffix, original):
            name = f"{base[:_TAKEOUT_LENGTH]}{copy}.json"
            if name not in names:
                names.append(name)
    uncut = (f"{stem}{suffix}.supplemental-metadata.json", f"{stem}{suffix}.json")  # as repair tools rename them
    return [name for name in uncut if name not in names] + names


def read_sidecars(path: str) -> Sidecars:
    """Raises OSError for one that is there but cannot be read."""
    name = os.path.basename(path)  # noqa: PTH119
    folder = path.removesuffix(name)
    said = _NOTHING
    if _is_known_to_have_none(folder or "."):
        return said
    for sidecar in find_sidecars(name, lambda candidate: is_sidecar(folder + candidate)):
        with Path(folder + sidecar).open("rb") as file:
            content = file.read(_MOST_BYTES)
        if sidecar.endswith(".json"):
            said = said._replace(takeout_time=_takeout_time(content))
            continue
        xmp = read_xmp(content)
        said = said._replace(xmp_time=xmp.taken)
        # A RAW file's NAME.xmp does not turn the JPEG beside it, which may have been exported upright.
        if sidecar.startswith(name) or not xmp.written_for or name.lower().endswith("." + xmp.written_for):
            said = said._replace(turn=xmp.turn)
    return said


def _is_known_to_have_none(path: str) -> bool:
    """Most folders have no sidecars, and one look at the folder is quicker than seven for each photo's."""
    status = os.stat(path)  # noqa: PTH116
    folder = _folder(path, status.st_ino, status.st_mtime_ns, status.st_ctime_ns)
    if folder.has_sidecars is None:
        folder.photos_read += 1
        if folder.photos_read > _WORTH_A_LISTING and time.time() - status.st_mtime > _CLOCK_TICK:
            folder.has_sidecars = True  # to other threads meanwhile, and for good if it cannot be listed
            with suppress(OSError), os.scandir(path) as entries:
                folder.has_sidecars = any(entry.name.lower().endswith(SIDECAR_SUFFIXES) for entry in entries)
    return folder.has_sidecars is False


@lru_cache(maxsize=4096)
def _folder(path: str, inode: int, modified: int, changed: int) -> _Folder:
    return _Folder()


def forget_folders() -> None:
    """Some drives leave a folder's time alone when a file is added."""
    _folder.cache_clear()


def is_sidecar(path: str) -> bool:
    """Most are absent, and ``access`` says so without the cost of an exception."""
    return os.access(path, os.F_OK) and Path(path).is_file()


def _takeout_time(content: bytes) -> datetime | None:
    """In UTC, since Takeout does not keep the camera's zone. Other programs' JSON says nothing."""
    if b'"photoTakenTime"' in content:
        with suppress(ValueError, LookupError, TypeError, OverflowError, RecursionError):
            if seconds := int(json.loads(content)["photoTakenTime"]["timestamp"]):
                return datetime(1970, 1, 1) + timedelta(seconds=seconds)
    return None
