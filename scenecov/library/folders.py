"""The folders that an index follows, and what it leaves out of them."""

import fnmatch
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from scenecov.errors import InputError, listing
from scenecov.library.records import PathLike
from scenecov.library.store.database import Database, inside, key_path, path_key


def resolved(path: PathLike) -> Path:
    return Path(os.path.realpath(Path(path).expanduser()))


def stamp_of(status: os.stat_result) -> str:
    """Changes whenever the file does. The change time catches an editor that puts the old modified time back."""
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def known_folders(database: Database) -> list[Path]:
    return (
        [key_path(key) for key in database.column("SELECT path FROM folders ORDER BY path")] if database.exists else []
    )


def _pattern(text: PathLike) -> bytes:
    """A name or a pattern stays as it is; a path to something is made whole."""
    typed = os.fspath(text).rstrip("/" + os.sep) or os.sep
    is_path = len(Path(typed).parts) > 1 or typed.startswith((".", "~"))
    return path_key(resolved(typed) if is_path and Path(typed).expanduser().exists() else typed)


def excluder(database: Database) -> Callable[[str], bool]:
    """Whether an exclusion names this very file or folder: by its whole path, or by its last parts in any case."""
    patterns = [os.fsdecode(key).replace(os.sep, "/") for key in database.column("SELECT pattern FROM exclusions")]
    literal = {str(resolved(database.folder)).replace(os.sep, "/"), *patterns}
    forms = [form for pattern in patterns for form in (re.escape(pattern) + r"\Z", fnmatch.translate(pattern))]
    loose = re.compile("(?:^|/)(?:" + "|".join(forms) + ")" if forms else "(?!)", re.IGNORECASE)
    return lambda path: (plain := path.replace(os.sep, "/")) in literal or bool(loose.search(plain))


def check_folders(database: Database, folders: Sequence[Path], forget: Sequence[Path]) -> None:
    known = known_folders(database)
    for folder in folders:
        if not folder.is_dir() and folder not in known:
            raise InputError(f"{folder} is not a folder.")
    for folder in forget:
        if not any(folder.is_relative_to(other) or other.is_relative_to(folder) for other in known):
            raise InputError(f"{folder} is not in the index. Its folders are: {listing(known) or 'none'}.")
    if not folders and not known:
        raise InputError("The index has no folders yet. Name one: scenecov index FOLDER.")


def update_folders(
    database: Database,
    folders: Sequence[Path],
    exclude: Sequence[PathLike],
    include: Sequence[PathLike],
    forget: Sequence[Path],
) -> int:
    """Store the choices, drop the files that they rule out, and return how many those were."""
    removed = 0
    with database.transaction():
        for pattern in include:
            if not database.run("DELETE FROM exclusions WHERE pattern = ?", _pattern(pattern)).rowcount:
                known = map(os.fsdecode, database.column("SELECT pattern FROM exclusions"))
                raise InputError(f"{pattern} is not excluded. The exclusions are: {listing(known) or 'none'}.")
        for folder in folders:
            database.run("INSERT OR IGNORE INTO folders VALUES (?)", path_key(folder))
            database.run("DELETE FROM exclusions WHERE pattern = ?", path_key(folder))
        for folder in forget:
            within = "path = ? OR (path >= ? AND path < ?)", path_key(folder), *inside(folder)
            database.run(f"DELETE FROM folders WHERE {within[0]}", *within[1:])
            removed += database.run(f"DELETE FROM files WHERE {within[0]}", *within[1:]).rowcount
        known_now = known_folders(database)
        # A forgotten part of a folder that is still followed would otherwise come back.
        for pattern in [*exclude, *(part for part in forget if any(part.is_relative_to(other) for other in known_now))]:
            database.run(
                "INSERT OR IGNORE INTO exclusions VALUES (?)",
                path_key(pattern) if pattern in forget else _pattern(pattern),
            )
        if exclude:
            excluded = excluder(database)

            def ruled_out(key: bytes) -> bool:
                path = key_path(key)
                home = max(
                    (f for f in known_now if path.is_relative_to(f)), key=lambda f: len(f.parts), default=path.parent
                )
                return any(excluded(str(part)) for part in [path, *path.parents] if len(part.parts) > len(home.parts))

            database.connection.create_function("ruled_out", 1, ruled_out)
            removed += database.run("DELETE FROM files WHERE ruled_out(path)").rowcount
    return removed
