"""Label maps: which mask value or colour is which class."""

import csv
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from scenecov.data.formats.labelmap_lines import Entry, line_entries, parse_line
from scenecov.data.formats.labelmap_tables import table_entries
from scenecov.data.text_files import fold_name, read_text
from scenecov.errors import InputError

MAX_LABELMAP_MB = 4
LabelMapSource = Path | Mapping[object, object] | Sequence[str]


@dataclass
class LabelMap:
    """Class names, and the place among them of each mask value and each colour (as 0xRRGGBB).

    ``listed`` is how many of the classes have no value or colour but their place in a list.
    """

    source: str
    classes: list[str] = field(default_factory=list)
    values: dict[int, int] = field(default_factory=dict)
    colors: dict[int, int] = field(default_factory=dict)
    listed: int = 0
    built_in: bool = False

    def names_by_value(self) -> dict[int, str]:
        return {value: fold_name(self.classes[place]) for value, place in self.values.items() if value >= 0}


def read_labelmap(source: LabelMapSource) -> LabelMap:
    """A text file with a class on each line, a table, a JSON object or list, or such an object or list itself."""
    if not isinstance(source, Path):
        return labelmap_of(_object_entries(source, "data.labelmap"), "data.labelmap")
    text = read_text(source, MAX_LABELMAP_MB)
    try:
        if text.lstrip().startswith("{") or source.suffix.lower() == ".json":
            entries = _object_entries(json.loads(text), str(source))
        else:
            table = table_entries(text, str(source))
            entries = line_entries(text, str(source)) if table is None else table
    except (json.JSONDecodeError, RecursionError, csv.Error) as error:
        raise InputError(f"The label map {source} cannot be read: {error}.") from error
    return labelmap_of(entries, str(source))


def _object_entries(content: object, source: str) -> list[Entry]:
    if isinstance(content, Sequence) and all(isinstance(name, str) for name in content):
        return [Entry(f"{source}, entry {name!r}", name, [place]) for place, name in enumerate(content)]
    if not isinstance(content, Mapping):
        raise InputError(f'The label map {source} must be a list of names, or an object such as {{"sky": 1}}.')
    entries = []
    for key, value in content.items():
        entry = parse_line(f"{key}:{value}", f"{source}, entry {key!r}")
        if isinstance(value, Mapping) or not entry.numbers:
            raise InputError(f'{entry.where} must pair a name with a value or a colour, as in {{"sky": 1}}.')
        entries.append(entry)
    return entries


def labelmap_of(entries: Iterable[Entry], source: str) -> LabelMap:
    """A class whose value is not stated has its place among such classes, counted from 0."""
    labels = LabelMap(source)
    unstated: list[int] = []
    for entry in _with_labelme_ignore(list(entries)):
        value, color = _value_and_color(entry)
        if _is_repeat(labels, entry, value, color):
            continue
        place = len(labels.classes)
        labels.classes.append(entry.name)
        if color is not None:
            labels.colors.setdefault(color, place)
        if value is None:
            unstated.append(place)
        else:
            labels.values[value] = place
        if not entry.numbers:
            labels.listed += 1
    for value, place in enumerate(unstated):
        labels.values.setdefault(value, place)
    if not labels.classes:
        raise InputError(f"The label map {source} names no classes.")
    return labels


def _with_labelme_ignore(entries: list[Entry]) -> list[Entry]:
    """labelme's list starts with ``__ignore__``, which is −1."""
    names = [fold_name(entry.name) if not entry.numbers else None for entry in entries]
    if "__ignore__" not in names:
        return entries
    start = names.index("__ignore__")
    below_a_title = names[start + 1 : start + 2] == ["_background_"]
    if start > 0 and not below_a_title:
        raise InputError(
            f"{entries[start].where}: __ignore__ is −1 at the top of labelme's list, but here its value is in doubt. "
            'Start every line with its value, as in "0 background".'
        )
    return [entries[start]._replace(numbers=[-1]), *entries[start + 1 :]]


def _value_and_color(entry: Entry) -> tuple[int | None, int | None]:
    numbers = entry.numbers
    channels = numbers[-3:] if len(numbers) >= 3 else []
    if not entry.name or len(numbers) not in (0, 1, 3, 4) or not all(0 <= channel <= 255 for channel in channels):
        raise InputError(f"{entry.where}: expected a class name with a value, a colour r,g,b from 0 to 255, or both.")
    value = numbers[0] if len(numbers) in (1, 4) else None
    color = int.from_bytes(bytes(channels)) if channels else None
    return value, color


def _is_repeat(labels: LabelMap, entry: Entry, value: int | None, color: int | None) -> bool:
    """Whether the class has been given already. Another class with its value or colour is an error."""
    same_value = labels.values.get(value) if value is not None else None
    same_color = labels.colors.get(color) if color is not None else None
    for place in (same_value, same_color):
        if place is not None and fold_name(labels.classes[place]) != fold_name(entry.name):
            other = labels.classes[place]
            raise InputError(f"{entry.where}: {entry.name!r} has the same value or colour as {other!r}.")
    adds_value = value is not None and same_value is None
    adds_color = color is not None and same_color is None
    return bool(entry.numbers) and not adds_value and not adds_color
