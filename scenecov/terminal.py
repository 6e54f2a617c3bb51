"""Messages, progress and tables. Users' text is never read as markup, and cannot steer the terminal."""

import io
import os
import re
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NoReturn

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.table import Table
from rich.text import Text

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f]")
_QUIET_SECONDS = 30  # between progress lines in a log


def printable(text: object) -> str:
    """``text`` with control characters, and bytes of a file name that are not UTF-8, shown as escapes."""
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode().replace("\\udc", "\\x"), str(text))


def escape_unencodable() -> None:
    """Let standard output escape what its encoding lacks, as standard error does. Pipes on Windows lack much."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def say(message: object, style: str = "") -> None:
    """A line on standard error, unless ``message`` is empty."""
    if message:
        Console(stderr=True, soft_wrap=True).print(Text(printable(message), style))


def fail(message: object, status: int = 1) -> NoReturn:
    say(f"Error: {message}" if status == 1 else message, "red")
    sys.exit(status)


def print_path(path: os.PathLike[str], null: bool = False) -> None:
    """A path as its own bytes, so that other tools can open it.

    Unless it ends in NUL, control characters are escaped.
    """
    text = os.fspath(path) if null else _CONTROL.sub(lambda match: printable(match[0]), os.fspath(path))
    sys.stdout.buffer.write(os.fsencode(text) + (b"\0" if null else b"\n"))


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]], left: Sequence[int] = (0,)) -> None:
    """A table on standard output, never cut to the terminal's width. Columns not in ``left`` are right-aligned."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for place, title in enumerate(header):
        table.add_column(Text(printable(title)), justify="left" if place in left else "right", no_wrap=True)
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    Console(width=100_000).print(table)


@contextmanager
def progress(title: str, shown: bool = True) -> Iterator[Callable[[float], None]]:
    """Yields a function to call with the share done. A terminal gets a bar with the time left; a log, a few lines."""
    console = Console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeRemainingColumn()
    began = started = told = time.monotonic()
    live = shown and console.is_terminal
    with Progress(
        *columns, console=console, transient=True, disable=not live, refresh_per_second=4, redirect_stdout=False
    ) as bar:
        task = bar.add_task(title, total=1)

        def tick(done: float) -> None:
            nonlocal started, told
            started = started if done else time.monotonic()  # getting ready says nothing of the pace
            bar.update(task, completed=done)
            if shown and not live and 0 < done < 1 and (now := time.monotonic()) - told > _QUIET_SECONDS:
                told = now
                say(f"{title}: {done:.0%}, about {(now - started) * (1 - done) / done:.0f} s left")

        yield tick
    if shown:
        say(f"{title}: done in {time.monotonic() - began:.1f} s")
