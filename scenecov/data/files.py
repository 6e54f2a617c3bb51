"""Finding photos in a folder, and the folder for caches."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

import platformdirs

from scenecov.errors import InputError

RAW_SUFFIXES = frozenset(
    ".3fr .arw .cr2 .cr3 .crw .dng .erf .iiq .kdc .mef .mos .mrw .nef .nrw .orf .pef .raf .rw2 .rwl .sr2 .srw".split()
)
CAMERA_SUFFIXES = frozenset(".jpg .jpeg .jpe .jfif .heic .heif .hif".split())  # what a camera writes beside a RAW file
SUFFIXES = RAW_SUFFIXES | CAMERA_SUFFIXES | frozenset(".png .tif .tiff .webp .avif .bmp .gif .mpo .ppm .pgm".split())
_SYSTEM_FOLDERS = ("@eadir", "$recycle.bin", "#recycle", "@recycle", "__macosx", "system volume information")


def cache_folder() -> Path:
    """``$SCENECOV_CACHE``, or the user's cache folder. All that it holds can be made again."""
    return Path(os.environ.get("SCENECOV_CACHE") or platformdirs.user_cache_dir("scenecov"))


def existing_folder(path: str | os.PathLike[str] | None, setting: str) -> Path:
    """``path`` as a folder, or an error that names the ``setting`` that it came from."""
    if path is None:
        raise InputError(f"Say where the data is, with {setting}=FOLDER.")
    folder = Path(str(path)).expanduser()
    if not folder.is_dir():
        raise InputError(f"{setting}: {folder} is not a folder.")
    return folder


def walk_photos(
    root: Path,
    exclude: Callable[[str], bool] = lambda path: False,
    unreadable: Callable[[str, OSError], None] = lambda path, error: None,
) -> Iterator[os.DirEntry[str]]:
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
            if exclude(entry.path) or (entry.is_symlink() and not _leads_out(entry.path, home)):
                continue
            if entry.is_dir():
                if stem + suffix not in _SYSTEM_FOLDERS and suffix != ".lrdata":
                    below.append(entry.path)
            elif suffix in SUFFIXES and entry.is_file() and not (suffix in RAW_SUFFIXES and stem in developed):
                yield entry
        waiting += reversed(below)


def _leads_out(link: str, home: Path) -> bool:
    target = Path(os.path.realpath(link))
    return target.exists() and not target.is_relative_to(home) and not home.is_relative_to(target)


def photos_by_name(folder: Path) -> dict[str, Path]:
    """The photos under ``folder``, by their paths from there with forward slashes."""

    def refuse(path: str, error: OSError) -> None:
        raise InputError(f"{path} cannot be read ({error.strerror}).")

    paths = sorted(Path(entry.path) for entry in walk_photos(folder, unreadable=refuse))
    if not paths:
        raise InputError(f"There are no photos in {folder}.")
    return {path.relative_to(folder).as_posix(): path for path in paths}
