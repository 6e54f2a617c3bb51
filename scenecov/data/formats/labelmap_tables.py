"""Label maps with a header that says which column is which, such as Roboflow's and ADE20K's."""

import csv
import re
from collections.abc import Iterable
from typing import NamedTuple

from scenecov.data.formats.labelmap_lines import Entry, parse_line
from scenecov.data.text_files import fold_name, is_comment
from scenecov.errors import InputError, listing

_NAMES = ("name", "class name", "label name", "class", "label")  # the first that a header has holds the names
_VALUES = ("id", "idx", "index", "value")  # as the end of a heading: "pixel value", "trainId"
_COLORS = ("color", "colour", "rgb", "hex", "color rgb", "colour rgb")
_CHANNELS = (("r", "g", "b"), ("red", "green", "blue"))
_ADDED_VOID = re.compile(r"-?\d+ void|void:\d+,\d+,\d+")  # what the error for an unknown value asks for
_HEADER_WITHIN = 20  # lines


class _Columns(NamedTuple):
    name: int
    values: list[int]
    color: list[int]  # one column or three


def table_entries(text: str, source: str) -> list[Entry] | None:
    """The classes under the header, or None if the text has no header."""
    lines = [line.strip(" ") for line in text.split("\n")]
    for start, line in enumerate(lines[:_HEADER_WITHIN]):
        if line.lstrip('"').startswith("#"):
            continue
        for delimiter in ",;\t| ":
            header = [fold_name(cell.replace("_", " ")) for cell in _cells(line, delimiter)]
            if columns := _columns(header, delimiter):
                below = enumerate(lines[start + 1 :], start + 2)
                body = {f"{source}, line {number}": row for number, row in below if row != line}
                return _entries(body, delimiter, header, columns, source)
    return None


def _cells(line: str, delimiter: str) -> list[str]:
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _columns(header: list[str], delimiter: str) -> _Columns | None:
    names = [header.index(heading) for heading in _NAMES if heading in header]
    values = [place for place, heading in enumerate(header) if heading.endswith(_VALUES) and heading != "valid"]
    color = [place for place, heading in enumerate(header) if heading in _COLORS][:1]
    for channels in _CHANNELS:
        if set(channels) <= set(header):
            color = [header.index(channel) for channel in channels]
    if not names or not (values or color):
        return None
    if delimiter == " ":  # a heading or a name may itself hold spaces, so only numbers may come before the name
        starts_with_numbers = header[0] in _VALUES or 0 in color
        if not starts_with_numbers or names != [len(header) - 1]:
            return None
    return _Columns(names[0], values, color)


def _entries(body: dict[str, str], delimiter: str, header: list[str], columns: _Columns, source: str) -> list[Entry]:
    rows, added = {}, []
    for where, line in body.items():
        if _ADDED_VOID.fullmatch(line):
            added.append(parse_line(line, where))
            continue
        cells = _row(line, delimiter, len(header), columns)
        if any(cells) and not is_comment([line.lstrip('"')]):
            rows[where] = cells

    if not columns.values:  # they may be there under a heading of the user's own
        others = [place for place in range(len(header)) if place != columns.name and place not in columns.color]
        columns = columns._replace(values=[place for place in others if _numbers_each_row(rows.values(), place)])
    if len(columns.values) > 1:
        headings = listing(header[place] for place in columns.values)
        raise InputError(
            f"{source} has several columns that may be the masks' values: {headings}. Keep only the one that is."
        )
    entries = [_entry(cells, columns, where) for where, cells in rows.items()] + added

    is_ade20k = {"idx", "ratio"} <= set(header)  # its classes count from 1, and 0 is everything else
    if is_ade20k and all(entry.numbers[0] != 0 for entry in entries):
        entries.append(Entry(source, "unlabelled", [0]))
    return entries


def _row(line: str, delimiter: str, width: int, columns: _Columns) -> list[str]:
    """A line's cells, at least one for each column."""
    cells = line.split(maxsplit=width - 1) if delimiter == " " else _cells(line, delimiter)
    if len(cells) == width + 2 and len(columns.color) == 1:  # r,g,b without quotes
        place = columns.color[0]
        cells[place : place + 3] = [",".join(cells[place : place + 3])]
    return cells + [""] * width


def _numbers_each_row(rows: Iterable[list[str]], place: int) -> bool:
    column = [cells[place] for cells in rows]
    return all(cell.isdecimal() for cell in column) and len(set(column)) == len(column)


def _entry(cells: list[str], columns: _Columns, where: str) -> Entry:
    numbers = parse_line(";".join(cells[place] for place in columns.values + columns.color), where).numbers
    has_value = len(numbers) in (1, 4)
    if not numbers or has_value != bool(columns.values):
        raise InputError(f"{where} lacks the value or colour that the header names. Fill in its columns.")
    first_synonym = cells[columns.name].replace(";", ",").partition(",")[0]
    return Entry(where, first_synonym.strip(), numbers)
