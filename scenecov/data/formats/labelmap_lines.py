"""Label maps with a class on each line: a list of names, or names with values or colours."""

import re
from collections import Counter
from itertools import dropwhile, takewhile
from typing import NamedTuple

from scenecov.data.labels import is_unlabelled
from scenecov.data.text_files import fold_name
from scenecov.errors import InputError

HEX_COLOR = re.compile(r"#[0-9a-fA-F]{6}")
_NUMBER = re.compile(r"-?\d{1,10}(\.0+)?")
_HEADINGS = frozenset(["id", "index", "value", "name", "label", "class", "class name", "label name", "sep"])
_TITLE_WORDS = re.compile(r"\b(classes|labels|names|categories|legend|(label|class|colou?r) ?(map|list))\b")


class Entry(NamedTuple):
    """A class. Its ``numbers`` are a value, a colour, a value and a colour, or none."""

    where: str
    name: str
    numbers: list[int]
    number_first: bool = False


def parse_line(line: str, where: str) -> Entry:
    """A line's name and numbers. Of several fields of text, such as CVAT's parts and actions, the first is the name."""
    fields = [field.strip(" \"'()[]\xa0") for field in re.split(r"[:,;=|\t]", line)]
    fields = [field for field in fields if field]
    if len(fields) == 1:
        fields = _split_at_spaces(fields[0])
    names, values, colors = [], [], []
    for field in fields:
        words = field.split()
        if HEX_COLOR.fullmatch(field):
            colors += list(bytes.fromhex(field[1:]))
        elif all(map(_is_number, words)):
            values += [int(float(word)) for word in words]
        else:
            names.append(field)
    name = names[0] if names else ""
    return Entry(where, name, values + colors, number_first=bool(fields) and fields[0] != name)


def _is_number(word: str) -> bool:
    return bool(_NUMBER.fullmatch(word))


def _split_at_spaces(line: str) -> list[str]:
    """The fields of "3 sky", "sky 3" or "64 128 64 tall grass". A name may end in a number if another comes first."""
    words = line.split()
    first = list(takewhile(_is_number_or_color, words))
    if first:
        return [*first, " ".join(words[len(first) :])]
    last = list(takewhile(_is_number_or_color, reversed(words)))[::-1]
    return [" ".join(words[: len(words) - len(last)]), *last]


def _is_number_or_color(word: str) -> bool:
    return _is_number(word) or bool(HEX_COLOR.fullmatch(word))


def line_entries(text: str, source: str) -> list[Entry]:
    """The classes of a label map, less any title. A list of names has no numbers, and comes before any that do."""
    entries = []
    for number, line in enumerate(text.split("\n"), 1):
        line = line.strip()
        comment = line.lstrip('"').startswith("#") and not HEX_COLOR.match(line.lstrip('"'))
        if not comment and any(letter.isalnum() for letter in line):
            entries.append(parse_line(line, f"{source}, line {number}"))
    entries = list(dropwhile(_reads_as_title, entries))

    listed = [entry for entry in entries if not entry.numbers]
    numbered = [entry for entry in entries if entry.numbers]
    if _is_list(listed, numbered):
        _check_list_is_whole(entries)
        return listed + numbered

    entries = _below_title(entries)
    for entry in entries:
        if not entry.numbers:
            raise InputError(f"{entry.where}: {entry.name!r} has no value or colour, where the other classes do.")
    return entries


def _reads_as_title(entry: Entry) -> bool:
    name = fold_name(entry.name.replace("_", " "))
    if name in _HEADINGS:
        return not entry.numbers
    return len(entry.numbers) <= 1 and not entry.number_first and bool(_TITLE_WORDS.search(name))


def _is_list(listed: list[Entry], numbered: list[Entry]) -> bool:
    """Whether the bare names are classes, to which a few lines such as "255 void" add other values."""
    if any(len(entry.numbers) != 1 or 0 <= entry.numbers[0] < len(listed) for entry in numbered):
        return False
    real_classes = [entry for entry in numbered if not is_unlabelled(entry.name)]
    return len(listed) > len(real_classes)


def _check_list_is_whole(entries: list[Entry]) -> None:
    """A numbered class amid a list, such as "route 66", may or may not take up a place in it."""
    last_listed = max(place for place, entry in enumerate(entries) if not entry.numbers)
    for entry in entries[:last_listed]:
        if entry.numbers and not is_unlabelled(entry.name):
            raise InputError(
                f"{entry.where}: {entry.name!r} has the number {entry.numbers[0]}, and the names below it have none. "
                'Remove the line if it is a title, or start every line with its value, as in "0 background".'
            )


def _below_title(entries: list[Entry]) -> list[Entry]:
    """The entries from the first that has the form of most, or a colour, or a name for unlabelled."""
    forms = Counter((len(entry.numbers), entry.number_first) for entry in reversed(entries) if entry.numbers)

    def is_title(entry: Entry) -> bool:
        usual_form = forms.most_common(1)[0][0]
        has_usual_form = (len(entry.numbers), entry.number_first) == usual_form
        return not (has_usual_form or len(entry.numbers) > 1 or is_unlabelled(entry.name))

    return list(dropwhile(is_title, entries))
