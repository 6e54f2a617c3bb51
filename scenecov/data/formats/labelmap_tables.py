"""Label maps with a header that says which column is which, such as Roboflow's and ADE20K's."""

import csv
from typing import NamedTuple

from scenecov.data.formats.labelmap_lines import Entry, parse_line
from scenecov.data.text_files import fold_name, is_comment
from scenecov.errors import InputError, listing

_NAMES = ("name", "class name", "label name", "class", "label")  # the first that a header has holds the names
_VALUES = ("id", "idx", "index", "value")  # as the end of a heading: "pixel value", "trainId"
_COLORS = ("color", "colour", "rgb", "hex", "color rgb", "colour rgb")
_CHANNELS = (("r", "g", "b"), ("red", "green", "blue"))
_HEADER_WITHIN = 20  # lines


class _Columns(NamedTuple):
    name: int
    values: list[int]
    color: list[int]  # one column or three


def table_entries(text: str, source: str) -> list[Entry] | None:
    """The classes under the header, or None if the text has no header."""
    lines = text.split("\n")
    for start, line in enumerate(lines[:_HEADER_WITHIN]):
        if line.lstrip('" ').startswith("#"):
            continue
        for delimiter in ",;\t| ":
            header = [fold_name(cell.replace("_", " ")) for cell in _cells(line, delimiter)]
            if columns := _columns(header, delimiter):
                return _entries(lines, start, delimiter, header, columns, source)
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
    # Only a wide table needs its header when spaces part the cells, and "Pixel value Class" would be cut wrongly.
    if delimiter == " " and (header[0] not in _VALUES or names[0] != len(header) - 1 or len(names) > 1):
        return None
    return _Columns(names[0], values, color)


def _entries(
    lines: list[str], start: int, delimiter: str, header: list[str], columns: _Columns, source: str
) -> list[Entry]:
    if len(columns.values) > 1:
        headings = listing(header[place] for place in columns.values)
        raise InputError(
            f"{source} has several columns that may be the masks' values: {headings}. Keep only the one that is."
        )
    entries = []
    for number, line in enumerate(lines[start + 1 :], start + 2):
        cells = _cells(line, delimiter)
        if not any(cells) or is_comment(cells) or line == lines[start]:
            continue
        if delimiter == " ":
            cells = line.split(maxsplit=len(header) - 1)
        entries.append(_entry(cells, len(header), columns, f"{source}, line {number}"))

    is_ade20k = {"idx", "ratio"} <= set(header)  # its classes count from 1, and 0 is everything else
    if is_ade20k and all(entry.numbers[0] != 0 for entry in entries):
        entries.append(Entry(source, "unlabelled", [0]))
    return entries


def _entry(cells: list[str], width: int, columns: _Columns, where: str) -> Entry:
    if len(cells) == width + 2 and len(columns.color) == 1:  # r,g,b without quotes
        place = columns.color[0]
        cells[place : place + 3] = [",".join(cells[place : place + 3])]
    cells = cells + [""] * width
    numbers = parse_line(";".join(cells[place] for place in columns.values + columns.color), where).numbers
    has_value = len(numbers) in (1, 4)
    if not numbers or has_value != bool(columns.values):
        raise InputError(f"{where} lacks the value or colour that the header names. Fill in its columns.")
    first_synonym = cells[columns.name].replace(";", ",").partition(",")[0]
    return Entry(where, first_synonym.strip(), numbers)
