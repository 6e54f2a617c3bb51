"""Each photo's category, group and side of a fixed split: from its folders, its name or a file."""

import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from scenecov.data.locations import locate
from scenecov.data.text_files import NameFinder, column_name, find_table, fold_name, is_comment, read_table, read_text
from scenecov.errors import InputError

_TRAINING = ("train", "training")
_HELD_OUT = ("test", "testing", "val", "valid", "validation")  # the first of these that a set has is held out


def one_spelling(names: Mapping[str, str]) -> dict[str, str]:
    """``names`` with values that differ only in case or spacing spelled as the first of them."""
    first: dict[str, str] = {}
    return {key: first.setdefault(fold_name(name), name) for key, name in names.items()}


def remember(values: dict[str, str], name: str, value: str, where: str) -> None:
    """Note a photo's category or group, which must agree with any given before."""
    if value and fold_name(values.setdefault(name, value)) != fold_name(value):
        raise InputError(f"{where}: {name} is given as both {values[name]!r} and {value!r}.")


def held_out_folder(names: Iterable[str]) -> str | None:
    """The folder of test photos, if the photos come split into folders such as ``train`` and ``test``."""
    folders = {name.partition("/")[0] for name in names if "/" in name}
    spelled = {fold_name(folder): folder for folder in sorted(folders)}
    if not any(name in spelled for name in _TRAINING):
        return None
    return next((spelled[name] for name in _HELD_OUT if name in spelled), None)


def are_splits(folders: Collection[str]) -> bool:
    """Whether these folders are the parts of one set, such as ``train`` and ``test``, and nothing else."""
    are_all_known = all(fold_name(folder) in _TRAINING + _HELD_OUT for folder in folders)
    return are_all_known and held_out_folder(f"{folder}/" for folder in folders) is not None


def first_folders(names: list[str]) -> dict[str, str]:
    """The first folder of each photo that is in one. In a set that comes split, it is the first within the split's."""
    if held_out_folder(names) is None:
        return {name: name.partition("/")[0] for name in names if "/" in name}
    folders = {}
    for name in names:
        parts = name.split("/")
        if len(parts) > 2 and fold_name(parts[0]) in _TRAINING + _HELD_OUT:
            folders[name] = parts[1]
    return one_spelling(folders)


def per_photo(rule: str | None, column: str, names: list[str], root: Path) -> dict[str, str]:
    """Each photo's category or group, by a ``rule`` that is "folder", a CSV file or a regular expression."""
    if rule is None:
        return {}
    if rule == "folder":
        if folders := first_folders(names):
            return folders
        raise InputError(f"Each photo's {column} should be its folder, but the photos are not in such folders.")
    path = locate(rule, root)
    if "(" in str(rule) and not path.is_file():
        return _from_names(str(rule), column, names)

    finder, values = NameFinder(names), dict[str, str]()
    for line, cells in read_table(path, ["image", column]):
        where = f"{path}, line {line}"
        remember(values, finder.require(cells["image"], where), cells[column], where)
    return one_spelling(values)


def _from_names(pattern: str, column: str, names: list[str]) -> dict[str, str]:
    try:
        matches = {name: re.search(pattern, name) for name in names}
        found = {name: match[1] for name, match in matches.items() if match}
    except (re.error, IndexError) as error:
        raise InputError(f"{pattern!r} is neither a file nor a regular expression with a group ({error}).") from error
    if not found:
        raise InputError(f"{pattern!r} finds no {column} in any photo's name, such as {names[0]!r}.")
    return found


def listed_photos(path: Path, photos: Mapping[str, Path]) -> set[str]:
    """Those of ``photos`` within a folder; or that a file lists, a name to a line or in a column ``image``."""
    if path.is_dir():
        folder = path.resolve()
        if within := {name for name, photo in photos.items() if photo.resolve().is_relative_to(folder)}:
            return within
        raise InputError(f"test_list: none of the data set's photos is in {path}.")

    lines = _typed_names(path)
    if not lines:
        raise InputError(f"{path} lists no photos.")
    finder = NameFinder(photos)
    return {finder.require(typed, f"{path}, line {number}") for number, typed in lines.items()}


def _typed_names(path: Path) -> dict[int, str]:
    """The names in a list of photos, by line number."""
    text = read_text(path)
    lines = {number: line.strip().strip('",;') for number, line in enumerate(text.split("\n"), 1)}
    lines = {number: line for number, line in lines.items() if line and not is_comment([line])}
    headers = [number for number, line in lines.items() if column_name(line) == "image"]
    if headers:  # one column, in which a comma is part of a name
        return {number: line for number, line in lines.items() if number > headers[0] and number not in headers}
    if table := find_table(text, ["image"], path):
        return {number: cells["image"] for number, cells in table}
    return lines
