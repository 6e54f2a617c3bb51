"""Text files as people and spreadsheets save them, and CSV that a spreadsheet can safely open."""

import csv
import io
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

from scenecov.errors import InputError, listing

MAX_TEXT_MB = 2048
Table = list[tuple[int, dict[str, str]]]

_HEADER_WITHIN = 100  # rows
_SYNONYMS = {
    **dict.fromkeys(["photo", "file", "filename", "file name", "path"], "image"),
    "column": "col",
    "label": "concept",
}
_FORMULA = re.compile(r"[=+\-@\t\r]")


def fold_name(name: object) -> str:
    """A name with its letter case, spacing, Unicode form and any full stop evened out, for comparing."""
    return " ".join(unicodedata.normalize("NFKC", str(name)).casefold().split()).rstrip(".")


def read_text(path: Path, most_mb: int = MAX_TEXT_MB) -> str:
    try:
        if path.stat().st_size > most_mb * 2**20:
            raise InputError(f"{path} is past the limit of {most_mb:,} MB for a file of its kind.")
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}).") from error
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        raise InputError(f'{path} is not UTF-8 text. Save it as UTF-8 (in a spreadsheet, "CSV UTF-8").')
    return text


def read_table(path: Path, columns: Sequence[str]) -> Table:
    """The line number and cells of each row under the header, which is the first row that has all of ``columns``."""
    table = find_table(read_text(path), columns, path)
    if table is None:
        raise InputError(f"{path} has no header row with the columns {', '.join(columns)}.")
    return table


def find_table(text: str, columns: Sequence[str], path: Path) -> Table | None:
    """What ``read_table`` gives for the file's ``text``, or None if it has no such header."""
    for delimiter in ",;\t|":
        rows = _rows(text, delimiter, path)
        for _, headings in islice(rows, _HEADER_WITHIN):
            header = [column_name(heading) for heading in headings]
            if set(columns) <= set(header):
                return _body(rows, headings, header, path)
    return None


def _rows(text: str, delimiter: str, path: Path) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            yield reader.line_num, [cell.strip() for cell in row]
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: {error}. Is a quote left open?") from error


def column_name(heading: str) -> str:
    name = fold_name(heading.replace("_", " "))
    return _SYNONYMS.get(name, name)


def _body(rows: Iterator[tuple[int, list[str]]], headings: list[str], header: list[str], path: Path) -> Table:
    if twice := {name for name in header if name and header.count(name) > 1}:
        raise InputError(f"{path} has more than one column for {listing(sorted(twice))}.")
    table = []
    for line, row in rows:
        if any(row) and row != headings and not is_comment(row):
            table.append((line, _cells(header, row, f"{path}, line {line}")))
    if not table:
        raise InputError(f"{path} has no rows under its header.")
    return table


def is_comment(row: Sequence[str]) -> bool:
    return row[0].startswith("# ")


def _cells(header: list[str], row: list[str], where: str) -> dict[str, str]:
    if any(row[len(header) :]):
        raise InputError(f"{where} has more cells than the header: {listing(row[len(header) :])}.")
    cells = dict.fromkeys(header, "")
    for name, cell in zip(header, row, strict=False):
        guarded = cell.startswith("'") and _FORMULA.match(cell, 1)  # as ``as_text`` writes it
        cells[name] = cell[1:] if guarded else cell
    return cells


def as_text(value: object) -> object:
    """``value``, with an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]], bom: bool = False) -> None:
    """Write CSV. With ``bom``, Excel reads it as UTF-8. Bytes of a name that are not UTF-8 are written as escapes."""
    with path.open("w", encoding="utf-8-sig" if bom else "utf-8", errors="backslashreplace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(as_text, header))
        writer.writerows(map(as_text, row) for row in rows)


class NameFinder:
    """Matches a photo's name as typed: with either slash, in any case, with or without folders or suffix."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = set(names)
        self._folders = {fold_name(name.split("/")[-2]) for name in self._names if "/" in name}
        self._whole: dict[str, list[str]] = defaultdict(list)
        self._endings: dict[str, list[str]] = defaultdict(list)
        for name in sorted(self._names):
            for form in {fold_name(name), fold_name(name).rpartition(".")[0]}:
                self._whole[form].append(name)
                parts = form.split("/")
                for start in range(1, len(parts)):
                    self._endings["/".join(parts[start:])].append(name)

    def find(self, typed: str, where: str) -> str | None:
        """The one name that ``typed`` means, or None. ``where`` is for the error when it could mean several."""
        if typed in self._names:
            return typed
        parts = typed.replace("\\", "/").split("/")
        if found := self.ending_with(parts, where):
            return found
        for start in range(1, len(parts)):  # it may be typed with the folders above the set's
            if names := self._whole.get(_folded_path(parts[start:])):
                return _only(names, typed, where)
        return None

    def ending_with(self, parts: Sequence[str], where: str) -> str | None:
        """The one name that is ``parts``, or else ends with them; or None."""
        typed, folded = "/".join(parts), _folded_path(parts)
        if typed in self._names:
            return typed
        names = self._whole.get(folded) or self._endings.get(folded)
        return _only(names, typed, where) if names else None

    def has_folder(self, folder: str) -> bool:
        """Whether any photo lies directly in a folder of this name."""
        return fold_name(folder) in self._folders

    def require(self, typed: str, where: str) -> str:
        found = self.find(typed, where)
        if found is None:
            raise InputError(f"{where}: there is no photo named {typed!r}.")
        return found


def _folded_path(parts: Sequence[str]) -> str:
    return fold_name("/".join(part for part in parts if part not in ("", ".")))


def _only(names: list[str], typed: str, where: str) -> str:
    if len(names) > 1:
        raise InputError(f"{where}: {typed!r} could be {listing(names)}. Give its folder and suffix too.")
    return names[0]
