"""Paths as people type them, and as the index holds them."""

import os
from collections.abc import Collection, Iterable
from pathlib import Path

from scenecov.errors import InputError
from scenecov.library.records import PathLike


def resolved(path: PathLike) -> Path:
    return Path(os.path.realpath(whole(path)))


def whole(path: PathLike) -> Path:
    """From the root, with ``~`` and ``..`` worked out, but with its links as they are."""
    return Path(os.path.abspath(os.path.expanduser(path)))


def spellings(path: PathLike) -> list[Path]:
    """A path with none, some or all of its links resolved.

    The index holds one of these, since it resolves a followed folder and keeps the links below that.
    """
    typed = whole(path)
    starts = [*reversed(typed.parents), typed]
    return list(dict.fromkeys(resolved(start) / typed.relative_to(start) for start in starts))


def refuse_blank(typed: PathLike) -> None:
    """A shell variable that is not set would otherwise mean the working folder, or the root."""
    if not os.fspath(typed):
        raise InputError("A path or pattern is empty. For the working folder, write a dot.")


def folders_around(path: Path, folders: Collection[Path]) -> list[Path]:
    """Those of ``folders`` that are ``path`` or hold it, innermost first. Pass a set."""
    return [place for place in (path, *path.parents) if place in folders]


def has_nothing(folder: Path) -> bool:
    """Whether a folder is missing, unreadable, or empty but for hidden files."""
    try:
        with os.scandir(folder) as entries:
            return all(entry.name.startswith(".") for entry in entries)
    except OSError:
        return True


def stamp_of(status: os.stat_result, sidecars: Iterable[os.stat_result] = ()) -> str:
    """Changes whenever a file or a sidecar does. The change time catches an editor that puts the modified time back."""
    return ", ".join(f"{one.st_size} {one.st_mtime_ns} {one.st_ctime_ns}" for one in (status, *sidecars))


def own_stamp(stamp: str) -> str:
    """The part that is the file's own. No copy of the file has the same."""
    return stamp.partition(",")[0]


def size_and_time(stamp: str) -> list[str]:
    """The part that a file keeps when it is moved."""
    return stamp.split()[:2]
