"""Finding the photos in a folder. It imports no torch."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

RAW_SUFFIXES = frozenset(
    ".3fr .arw .cr2 .cr3 .crw .dng .erf .iiq .kdc .mef .mos .mrw .nef .nrw .orf .pef .raf .rw2 .rwl .sr2 .srw".split()
)
CAMERA_SUFFIXES = frozenset(".jpg .jpeg .jpe .jfif .heic .heif .hif".split())  # what a camera writes beside a RAW file
SUFFIXES = RAW_SUFFIXES | CAMERA_SUFFIXES | frozenset(".png .tif .tiff .webp .avif .bmp .gif .mpo .ppm .pgm".split())
_SYSTEM_FOLDERS = ("@eadir", "$recycle.bin", "#recycle", "@recycle", "__macosx", "system volume information")


class Listed(NamedTuple):
    """A photo's file, not yet opened."""

    entry: os.DirEntry[str]
    sidecars: tuple[os.DirEntry[str], ...] = ()  # the files beside it that may give its time or its turn


def walk_photos(
    root: Path,
    exclude: Callable[[os.DirEntry[str]], bool] = lambda entry: False,
    unreadable: Callable[[str, OSError], None] = lambda path, error: None,
) -> Iterator[Listed]:
    """The photo files under ``root``, a folder at a time, in order of name.

    Hidden and system files and dangling links are passed over, as is a RAW file with a JPEG or HEIC of the same stem.
    Links are followed when they lead out of ``root``, and no folder is entered twice.
    """
    home = root.resolve()
    waiting, entered = [str(root)], set()
    while waiting:
        folder = waiting.pop()
        if (real := os.path.realpath(folder)) in entered:
            continue
        entered.add(real)
        try:
            with os.scandir(folder) as scan:
                entries = sorted((e for e in scan if not e.name.startswith(".")), key=lambda entry: entry.name)
        except OSError as error:
            unreadable(folder, error)
            continue
        names = [os.path.splitext(entry.name.lower()) for entry in entries]  # noqa: PTH122  (a Path each is 10× slower)
        developed = {stem for stem, suffix in names if suffix in CAMERA_SUFFIXES}
        below = []
        for entry, (stem, suffix) in zip(entries, names, strict=True):
            if exclude(entry) or (entry.is_symlink() and not _leads_out(entry.path, home)):
                continue
            if entry.is_dir():
                if stem + suffix not in _SYSTEM_FOLDERS and suffix != ".lrdata":
                    below.append(entry.path)
            elif suffix in SUFFIXES and entry.is_file() and not (suffix in RAW_SUFFIXES and stem in developed):
                yield Listed(entry)
        waiting += reversed(below)


def _leads_out(link: str, home: Path) -> bool:
    target = Path(os.path.realpath(link))
    return target.exists() and not target.is_relative_to(home) and not home.is_relative_to(target)


def is_placeholder(status: os.stat_result) -> bool:
    """Whether a file is only in the cloud, so that opening it would download it."""
    return bool(getattr(status, "st_file_attributes", 0) & 0x441000 or getattr(status, "st_flags", 0) & 0x40000000)
