"""A folder of links to a search's results, for other programs to open.

A hidden file in the folder lists the links, so that a later search removes nothing else and indexing passes them over.
"""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

from scenecov.atomic import whole_file
from scenecov.errors import InputError, listing
from scenecov.library.paths import refuse_blank, whole
from scenecov.library.records import Match, PathLike, counted

RECORD = ".scenecov-links"
_LONGEST_STEM = 200  # bytes, of the 255 that a name may have


class _Link(NamedTuple):
    target: str
    inode: int  # the target's, by which a hard link is known


def link_matches(matches: Sequence[Match], folder: PathLike) -> list[str]:
    """Replace the links that were made in ``folder`` with one for each match. Returns what the user should know."""
    refuse_blank(folder)
    home = whole(folder)
    if os.path.lexists(home) and not home.is_dir():
        raise InputError(f"{home} is not a folder, so the links cannot go there.")
    home.mkdir(parents=True, exist_ok=True)
    for name in _still_there(home, _read_record(home)):
        (home / name).unlink()
    others = [name for name in os.listdir(home) if name != RECORD]  # noqa: PTH208
    taken, links, away = {name.casefold() for name in others}, dict[str, _Link](), []
    for rank, match in enumerate(matches, 1):
        if file := next(filter(os.path.isfile, [match.path, *match.paths]), None):
            name = _free_name(f"{rank:0{max(2, len(str(len(matches))))}}", file, taken)
            links[name] = _Link(str(file), file.stat().st_ino)
        else:
            away.append(str(match.path))
    with whole_file(home / RECORD) as scratch:  # first, so that a run that is stopped leaves no link unknown
        scratch.write_text(json.dumps(links))
    hard = [name for name, link in links.items() if not _make(home / name, link.target)]
    return _notices(home, away, [name for name in others if not name.startswith(".")], bool(hard))


def links_in(folder: PathLike) -> set[str]:
    """The names of the links that a search made there."""
    try:
        return _still_there(Path(folder), _read_record(Path(folder)))
    except (InputError, OSError):
        return set()


def _read_record(folder: Path) -> dict[str, _Link]:
    try:
        return {name: _Link(*link) for name, link in json.loads((folder / RECORD).read_bytes()).items()}
    except FileNotFoundError:
        return {}
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(f"{folder / RECORD} is damaged. Delete it and the links, or name another folder.") from error


def _still_there(folder: Path, record: dict[str, _Link]) -> set[str]:
    if not record:
        return set()
    return {path.name for path in folder.iterdir() if path.name in record and _is_link(path, record[path.name])}


def _is_link(path: Path, link: _Link) -> bool:
    """Not if an editor has saved a file in its place, or if it is a hard link that is now the photo's only file."""
    if path.is_symlink():
        return _plain(str(path.readlink())) == _plain(link.target)
    status = path.stat()
    return status.st_ino == link.inode and status.st_nlink > 1


def _plain(target: str) -> str:
    """Windows reads a link back in its long form."""
    return target.replace("\\\\?\\UNC\\", "\\\\").removeprefix("\\\\?\\")


def _free_name(rank: str, file: Path, taken: set[str]) -> str:
    """The rank keeps links apart. A number is added only if a file of the user's has the name."""
    stem = file.stem
    while len(os.fsencode(stem)) > _LONGEST_STEM:
        stem = stem[:-1]
    names = (f"{rank} {stem}{f' ({number})' * (number > 1)}{file.suffix}" for number in count(1))
    return next(name for name in names if name.casefold() not in taken)


def _make(link: Path, target: str) -> bool:
    """A symbolic link, or else a hard one, which Windows allows to anyone. Says whether it is symbolic."""
    with suppress(OSError):
        link.symlink_to(target)
        return True
    try:
        link.hardlink_to(os.path.realpath(target))
    except OSError as error:
        raise InputError(
            f"Cannot make a link in {link.parent} ({error.strerror}). FAT and exFAT drives hold no links. "
            "On Windows, name a folder on the photos' own drive, or turn on Developer Mode in Settings."
        ) from error
    return False


def _notices(folder: Path, away: list[str], others: list[str], hard: bool) -> list[str]:
    notices = []
    if away:
        notices.append(f"No link was made for {counted(len(away))} whose file is away or gone: {listing(away)}.")
    if others:
        notices.append(f"Left alone in {folder}, since no search made them: {listing(sorted(others))}.")
    if hard:
        notices.append("Symbolic links are not allowed here, so these are hard links. Editing one edits the photo.")
    return notices
