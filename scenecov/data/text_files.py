"""Text files as people and spreadsheets save them, and CSV that a spreadsheet can safely open."""

import csv
import io
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from scenecov.errors import InputError, listing

_SYNONYMS = {
    **dict.fromkeys(["photo", "file", "filename", "file name", "path"], "image"),
    "column": "col",
    "label": "concept",
}
_FORMULA = re.compile(r"[=+\-@\t\r]")


def fold_name(name: object) -> str:
    """A name with its letter case, spacing, Unicode form and any full stop evened out, for comparing."""
    return " ".join(unicodedata.normalize("NFKC", str(name)).casefold().split()).rstrip(".")


def read_text(path: Path) -> str:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}).") from error
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        raise InputError(f'{path} is not UTF-8 text. Save it as UTF-8 (in a spreadsheet, "CSV UTF-8").')
    return text


def read_table(path: Path, columns: Sequence[str]) -> list[tuple[int, dict[str, str]]]:
    """The line number and cells of each row under the header, which is the first row that has all of ``columns``."""
    text = read_text(path)
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        try:
            rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
        except csv.Error as error:
            raise InputError(f"{path}, line {reader.line_num}: {error}. Is a quote left open?") from error
        for start, (_, first) in enumerate(rows[:100]):
            header = [_SYNONYMS.get(name, name) for name in (fold_name(cell.replace("_", " ")) for cell in first)]
            if set(columns) <= set(header):
                if twice := {name for name in header if name and header.count(name) > 1}:
                    raise InputError(f"{path} has more than one column for {listing(sorted(twice))}.")
                body = [(line, row) for line, row in rows[start + 1 :] if any(row) and row != first]
                if not body:
                    raise InputError(f"{path} has no rows under its header.")
                return [(line, _cells(header, row, f"{path}, line {line}")) for line, row in body if not _comment(row)]
    raise InputError(f"{path} has no header row with the columns {', '.join(columns)}.")


def _comment(row: list[str]) -> bool:
    return row[0].startswith("# ")


def _cells(header: list[str], row: list[str], where: str) -> dict[str, str]:
    if any(row[len(header) :]):
        raise InputError(f"{where} has more cells than the header: {listing(row[len(header) :])}.")
    row = [cell[1:] if cell[:1] == "'" and _FORMULA.match(cell, 1) else cell for cell in row]
    return dict(zip(header, row + [""] * len(header), strict=False))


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
        self._whole, self._endings = defaultdict(list), defaultdict(list)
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
        parts = [part for part in fold_name(typed).replace("\\", "/").split("/") if part not in ("", ".")]
        endings = ["/".join(parts[start:]) for start in range(len(parts))] or [""]
        found = self._whole.get(endings[0]) or self._endings.get(endings[0])
        found = found or next((self._whole[ending] for ending in endings if ending in self._whole), [])
        if len(found) > 1:
            raise InputError(f"{where}: {typed!r} could be {listing(found)}. Give its folder and suffix too.")
        return found[0] if found else None

    def require(self, typed: str, where: str) -> str:
        found = self.find(typed, where)
        if found is None:
            raise InputError(f"{where}: there is no photo named {typed!r}.")
        return found
