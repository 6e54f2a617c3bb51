"""What an index leaves out: from a pattern as it is typed, to the files that it names."""

import fnmatch
import glob
import os
import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from scenecov.library.paths import refuse_blank, spellings
from scenecov.library.records import PathLike
from scenecov.library.store.folder_table import Exclusion


def identity_of(status: os.stat_result) -> str:
    """A move on the same drive keeps it. The time tells a new file that was given an old one's number."""
    return f"{status.st_ino} {status.st_mtime_ns}"


def exclusion_of(place: Path) -> Exclusion:
    """Exactly this file or folder."""
    return Exclusion(str(place), True, identity_of(place.lstat()) if os.path.lexists(place) else None)


def exclusions_for(typed: PathLike) -> list[Exclusion]:
    """A name, or the last parts of a path, stays as it is. A path from anywhere is made whole, in each spelling."""
    refuse_blank(typed)
    text = os.fspath(typed).rstrip("/" + os.sep) or os.sep
    first, *others = re.split(f"[/{re.escape(os.sep)}]", text)
    from_somewhere = first in (".", "..") or os.path.isabs(os.path.expanduser(text))
    if not from_somewhere and not (others and (os.path.lexists(text) or glob.glob(text))):
        return [Exclusion(os.path.normpath(text))]
    if os.path.lexists(spellings(text)[0]) or not glob.has_magic(text):
        return [exclusion_of(place) for place in spellings(text)]
    whole_patterns = [Exclusion(str(pattern)) for pattern in spellings(text)]
    return whole_patterns if from_somewhere else [Exclusion(os.path.normpath(text)), *whole_patterns]


def anchor_of(exclusion: Exclusion) -> Path | None:
    """The file or folder that a whole path starts from, before any wildcard. None for a name."""
    anchor = Path(exclusion.pattern)
    while not exclusion.literal and glob.has_magic(str(anchor)) and not os.path.exists(anchor):
        anchor = anchor.parent
    return anchor if anchor.is_absolute() else None


def _folded(path: PathLike) -> str:
    """Letter case and the form of accents do not count."""
    return unicodedata.normalize("NFC", os.fspath(path).replace(os.sep, "/")).lower()


def _expression(pattern: str) -> str:
    """A ``**`` stands for any number of folders, or none."""
    *folders, name = pattern.split("/")
    start = "^" if Path(pattern).is_absolute() else "(?:^|/)"
    middle = "".join("(?:.*/)?" if folder == "**" else _part_expression(folder) + "/" for folder in folders)
    return start + middle + _part_expression(name) + r"\Z"


def _part_expression(part: str) -> str:
    """It matches as plain text or as a pattern, since folders have brackets in their names too."""
    return f"(?:{re.escape(part)}|{fnmatch.translate(part)[:-2]})"  # less its \Z


class Matcher:
    """Finds the exclusions that name a file or folder: by its path, or by the path that its links lead to."""

    def __init__(self, exclusions: Iterable[Exclusion]) -> None:
        self._literal: dict[str, Exclusion] = {}
        self._patterns: dict[re.Pattern[str], Exclusion] = {}
        for exclusion in exclusions:
            if exclusion.literal:
                self._literal[_folded(exclusion.pattern)] = exclusion
            else:
                self._patterns[re.compile(_expression(_folded(exclusion.pattern)))] = exclusion
        self._real_folder = lru_cache(4096)(os.path.realpath)
        self._is_ruled_out = lru_cache(4096)(self._rules_out)

    def naming(self, path: str, is_link: bool) -> list[Exclusion]:
        """Those that name this very file or folder."""
        if not self._literal and not self._patterns:
            return []
        folder, name = os.path.split(path)
        forms = {path, os.path.join(self._real_folder(folder), name)}
        found = []
        for form in map(_folded, forms):
            found += [self._literal[form]] if form in self._literal else []
            found += [exclusion for pattern, exclusion in self._patterns.items() if pattern.search(form)]
        if is_link:  # it may lead into an excluded folder
            target = Path(os.path.realpath(path))
            for place in (target, *target.parents):
                found += [one for one in self.naming(str(place), False) if Path(one.pattern).is_absolute()]
        return found

    def ruling_out(self, path: Path, home: Path) -> tuple[Exclusion, ...]:
        """Those that name ``path``, or a folder that holds it, below ``home``."""
        return self._is_ruled_out(path, home)

    def _rules_out(self, path: Path, home: Path) -> tuple[Exclusion, ...]:
        if len(path.parts) <= len(home.parts):
            return ()
        return (*self.naming(str(path), os.path.islink(path)), *self._is_ruled_out(path.parent, home))
