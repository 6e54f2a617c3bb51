"""Writing a file whole or not at all, and only where that is wanted."""

import os
import secrets
import stat
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from scenecov.errors import InputError


def target_file(file: str | os.PathLike[str], force: bool, suffixes: Collection[str] = ()) -> Path:
    """A file to write, once it is known that this destroys nothing that the user did not give up."""
    path = Path(os.path.abspath(os.path.expanduser(file)))  # noqa: PTH100, PTH111 (pathlib raises for ~a.csv)
    if suffixes and path.suffix.lower() not in suffixes:
        raise InputError(f"{path} must end in {' or '.join(suffixes)}.")
    if not path.parent.is_dir():
        raise InputError(f"There is no folder {path.parent} to write {path.name} in.")
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file.")
    if os.path.lexists(path) and not force:
        raise InputError(f"{path} exists already. Choose another name, or add --force to replace it.")
    return path


@contextmanager
def whole_file(path: Path, durable: bool = True) -> Iterator[Path]:
    """Yields a scratch path to write. If the block ends well, that file takes the place of ``path`` in one step.

    With ``durable``, it is on the disk by then, and survives a power cut. A file that is replaced keeps its
    permissions, unless all could read it and the block makes the new one private.
    """
    scratch = path.with_name(f".{secrets.token_hex(8)}.tmp")
    mode = stat.S_IMODE(path.stat().st_mode) if path.is_file() else None
    was_private = mode is not None and not mode & stat.S_IROTH
    try:
        if was_private:
            scratch.touch(0o600)  # also while it is written
        yield scratch
        if mode is not None and (was_private or scratch.stat().st_mode & stat.S_IROTH):
            with suppress(OSError):  # some drives keep no permissions
                scratch.chmod(mode | stat.S_IRUSR | stat.S_IWUSR)
        if durable:
            with scratch.open("r+b") as file:
                os.fsync(file.fileno())
        scratch.replace(path)
    except BaseException:
        scratch.unlink(missing_ok=True)
        raise
    if durable:
        sync_folder(path.parent)


def sync_folder(folder: Path) -> None:
    """Put a folder's list of names on the disk. Windows and some network drives cannot, and need not."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
