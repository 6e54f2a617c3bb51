"""The secret by which the page knows its owner's browser from other accounts on the machine."""

import secrets
from pathlib import Path

from scenecov.atomic import whole_file

_LENGTH = 32


def new_token() -> str:
    return secrets.token_urlsafe(_LENGTH)[:_LENGTH]


def lasting_token(index: Path) -> str:
    """The same at every start, so that bookmarks keep working. It is kept in the index, if that can be written."""
    file = index / "token"
    try:
        if not file.is_file() or file.stat().st_size != _LENGTH:
            index.mkdir(0o700, parents=True, exist_ok=True)
            with whole_file(file) as scratch:
                scratch.touch(0o600)
                scratch.write_text(new_token())
        return file.read_text()
    except OSError:
        return new_token()
