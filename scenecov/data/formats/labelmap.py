"""Label maps: which mask value or colour is which class."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import dropwhile
from pathlib import Path

from scenecov.data.text_files import fold_name, read_text
from scenecov.errors import InputError

_NUMBER = r"\d+(?:\.0+)?"
_HEX = re.compile(r"#[0-9a-fA-F]{6}")
_FIELDS = re.compile(r"\d\s*,\s*\d+\s*(:|$)|::$")  # a colour that lacks a number: a mistake, and no title
_CHANNELS = {"r": 1, "red": 1, "g": 2, "green": 2, "b": 3, "blue": 3}
_HEADINGS = frozenset(["id", "index", "value", "name", "names", "label", "labels", "class", "classes"])


@dataclass
class LabelMap:
    """Class names, and the place among them of each mask value and each colour (as 0xRRGGBB)."""

    classes: list[str] = field(default_factory=list)
    values: dict[int, int] = field(default_factory=dict)
    colors: dict[int, int] = field(default_factory=dict)

    def add(self, name: str, numbers: list[int], where: str) -> None:
        """``numbers`` is a value, a colour, a value and a colour, or nothing; the default value is the line's place."""
        color = numbers[-3:] if len(numbers) >= 3 else []
        if not name or len(numbers) not in (0, 1, 3, 4) or max(color, default=0) > 255:
            raise InputError(f"{where}: expected a class name with a value, a colour r,g,b from 0 to 255, or both.")
        keys = [(self.values, numbers[0] if len(numbers) in (1, 4) else len(self.classes))]
        keys += [(self.colors, int.from_bytes(bytes(color)))] if color else []
        table, key = keys[-1]
        if key in table and fold_name(self.classes[table[key]]) == fold_name(name):
            return  # the same line twice
        for table, key in keys:
            if key in table:
                raise InputError(f"{where}: {name!r} has the same value or colour as {self.classes[table[key]]!r}.")
            table[key] = len(self.classes)
        self.classes.append(name)


def read_labelmap(source: Path | Mapping[object, object]) -> LabelMap:
    """A text file with a class on each line, a JSON object, or such a mapping itself."""
    labels = LabelMap()
    for where, name, numbers in _entries(source):
        labels.add(name, numbers, where)
    if not labels.classes:
        raise InputError(f"The label map {source} names no classes.")
    return labels


def _entries(source: Path | Mapping[object, object]) -> Iterator[tuple[str, str, list[int]]]:
    if isinstance(source, Mapping):
        for key, value in source.items():
            yield f"The label map's entry {key!r}", *_split(f"{key}:{str(value).strip('[]')}")
        return
    text = read_text(source)
    if text.lstrip().startswith("{"):
        try:
            yield from _entries(json.loads(text))
        except json.JSONDecodeError as error:
            raise InputError(f"{source} is not valid JSON: {error}.") from error
        return
    lines = [(number, line.strip()) for number, line in enumerate(text.split("\n"), 1)]
    lines = _in_rgb_order(lines)
    entries = [
        (f"{source}, line {number}", *_split(line), line)
        for number, line in lines
        if line.strip(',;:\t "') and (not line.lstrip('"').startswith("#") or _HEX.match(line))
    ]
    # Lines above the first that is as full as most are a title or a header.
    counts = [len(numbers) for _, _, numbers, _ in entries]
    usual = max(reversed(counts), key=counts.count, default=0)
    if usual:
        entries = list(dropwhile(lambda entry: len(entry[2]) != usual and not _FIELDS.search(entry[3]), entries))
    elif entries and fold_name(entries[0][1]) in _HEADINGS:
        entries = entries[1:]
    for where, name, numbers, _ in entries:
        if len(numbers) != usual:
            raise InputError(f"{where}: {name!r} has {len(numbers)} numbers, where the other classes have {usual}.")
        yield where, name, numbers


def _in_rgb_order(lines: list[tuple[int, str]]) -> list[tuple[int, str]]:
    """Under a header that names the columns r, g and b, the lines with those three last and in that order."""
    for start, (_, line) in enumerate(lines):
        header = [_CHANNELS.get(fold_name(cell.strip(' "')), 0) for cell in re.split("[,;|\t]", line)]
        if sorted(filter(None, header)) == [1, 2, 3]:
            order = sorted(range(len(header)), key=header.__getitem__)
            rows = [(number, re.split("[,;|\t]", line) + [""] * len(header)) for number, line in lines[start + 1 :]]
            return [
                (number, ",".join(cells[place] for place in order))
                for number, cells in rows
                if not cells[0].startswith("# ")
            ]
    return lines


def _split(line: str) -> tuple[str, list[int]]:
    """A line's name and its numbers.

    Of several fields of text, such as CVAT's parts and actions, the first is the name.
    """
    fields = [part.strip(" \"'()[]\xa0") for part in re.split(r"[:,;=|\t]", line)]
    if len(fields) == 1:  # "3 sky", "sky 3", "64 128 64 tall grass"
        spaced = re.fullmatch(rf"((?:{_NUMBER}\s+)*)(.*?)((?:\s+{_NUMBER})*)", fields[0])
        fields = (
            [spaced[1], spaced[2] + spaced[3]] if spaced and spaced[1] else list(spaced.groups()) if spaced else fields
        )
    names, values, colors = [], [], []
    for part in filter(None, (part.strip() for part in fields)):
        if _HEX.fullmatch(part):
            colors += list(bytes.fromhex(part[1:]))
        elif re.fullmatch(rf"{_NUMBER}(\s+{_NUMBER})*", part):
            values += [int(float(number)) for number in part.split()]
        else:
            names.append(part)
    return names[0] if names else "", values + colors
