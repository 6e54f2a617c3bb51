"""Where a data set and the cache are, and the names of a set's photos."""

import os
from pathlib import Path

import platformdirs

from scenecov.errors import InputError
from scenecov.photos.walking import walk_photos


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


def locate(file: str | os.PathLike[str], root: Path) -> Path:
    """``file`` under ``root``, or else from the working folder."""
    path = Path(str(file)).expanduser()
    if path.exists() and not (root / path).exists():
        return path
    return root / path


def photos_by_name(folder: Path) -> dict[str, Path]:
    """The photos under ``folder``, by their paths from there with forward slashes."""

    def refuse(path: str, error: OSError) -> None:
        raise InputError(f"{path} cannot be read ({error.strerror}).")

    paths = sorted(Path(found.entry.path) for found in walk_photos(folder, unreadable=refuse))
    if not paths:
        raise InputError(f"There are no photos in {folder}.")
    return {path.relative_to(folder).as_posix(): path for path in paths}
