"""``data=grid``: a CSV that names the concept of regions of a grid."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from scenecov.data.dataset import Dataset, Sample
from scenecov.data.formats.grid_masks import draw_cells
from scenecov.data.formats.grid_sizes import Size, checked_grid, unstated_grid
from scenecov.data.labels import ClassMapping, is_unlabelled, meanings_of
from scenecov.data.locations import existing_folder, locate, photos_by_name
from scenecov.data.photo_lists import one_spelling, remember
from scenecov.data.text_files import NameFinder, fold_name, read_table
from scenecov.errors import InputError, choices
from scenecov.layout import DEFAULT_GRID, Grid

COLUMNS = ("image", "row", "col", "concept")
Cell = tuple[int, int]


@dataclass
class _Photo:
    """What the file says of a photo: the names in each cell, the line that first gives the cell, and the grid."""

    names: dict[Cell, list[str]] = field(default_factory=dict)
    lines: dict[Cell, int] = field(default_factory=dict)
    grid: Size | None = None


class _Names:
    """The class names of a file, by their folded spelling. With ``concepts``, no others may appear."""

    def __init__(self, concepts: Sequence[str] | None, mapping: ClassMapping | None) -> None:
        self.spelling = {fold_name(name): str(name) for name in [*(mapping or {}), *(concepts or [])]}
        self.closed = concepts is not None

    def in_cell(self, text: str, where: str) -> list[str]:
        parts = [text] if fold_name(text) in self.spelling else re.split("[/+]", text)
        keys = [key for key in map(fold_name, parts) if key]
        for key in keys:
            if self.closed and key not in self.spelling and not is_unlabelled(key):
                raise InputError(f"{where}: {key!r} is not a concept. {choices(key, self.spelling.values())}")
            self.spelling.setdefault(key, key)
        return keys


def grid(
    root: str | None,
    labels: str = "labels.csv",
    images: str = ".",
    concepts: Sequence[str] | None = None,
    mapping: ClassMapping | None = None,
    categories: str | None = None,
    groups: str | None = None,
    test_list: str | None = None,
    name: str = "grid",
    grid: Grid | None = None,
    run_grid: Grid | None = None,
) -> Dataset:
    """The photos that the CSV names: under ``root/images``, or by their whole paths.

    ``grid`` is the file's, where it does not state one. ``run_grid`` is the one that the labels will be pooled on.
    """
    home = existing_folder(root, "data.root")
    given_grid = None if grid is None else checked_grid(grid, "data.grid")
    pooled_on = DEFAULT_GRID if run_grid is None else checked_grid(run_grid, "grid")
    path = locate(labels, home)
    table = read_table(path, COLUMNS[:2])
    header_cols = _header_cols(table[0][1], path)
    paths = _photo_paths({cells["image"] for _, cells in table}, home / images)

    finder, names = NameFinder(paths), _Names(concepts, mapping)
    photos: dict[str, _Photo] = {}
    category, group = dict[str, str](), dict[str, str]()
    for line, cells in table:
        where = f"{path}, line {line}"
        photo = finder.require(cells["image"], where)
        remember(category, photo, cells.get("category", ""), where)
        remember(group, photo, cells.get("group", ""), where)
        labelled = photos.setdefault(photo, _Photo())
        _note_grid(labelled, cells, header_cols, where)
        for cell, text in _texts(cells, header_cols, where).items():
            labelled.lines.setdefault(cell, line)
            _note_names(labelled, cell, names.in_cell(text, where), where)
    grids = _grids(photos, given_grid, header_cols, pooled_on, path)

    keys = ["unlabelled", *sorted(set(names.spelling) - {"unlabelled"})]
    classes = [names.spelling.get(key, key) for key in keys]
    if concepts is None:
        mapping = _with_the_rest_as_themselves(mapping or {}, classes)
    concepts, meanings = meanings_of(classes, concepts, mapping, None)

    place_of = {key: place for place, key in enumerate(keys)}
    category, group = one_spelling(category), one_spelling(group)
    samples = []
    for photo in sorted(photos):
        places = {cell: [place_of[key] for key in found] for cell, found in photos[photo].names.items()}
        mask = partial(draw_cells, places, grids[photo], pooled_on)
        samples.append(Sample(photo, paths[photo], mask, meanings, str(path), category.get(photo), group.get(photo)))
    return Dataset(name, samples, concepts).annotate(home, categories, groups, test_list)


def _with_the_rest_as_themselves(mapping: ClassMapping, classes: Sequence[str]) -> ClassMapping:
    mapped = {fold_name(name) for name in mapping}
    rest = {name: name for name in classes if fold_name(name) not in mapped and not is_unlabelled(name)}
    return {**mapping, **rest}


def _photo_paths(typed: set[str], folder: Path) -> dict[str, Path]:
    """The photos that are named by their whole paths; and, if there are others, all of those in ``folder``."""
    paths = {name: Path(name) for name in typed if Path(name).is_absolute() and Path(name).is_file()}
    if len(paths) < len(typed):
        paths |= photos_by_name(existing_folder(folder, "data.images"))
    return paths


def _header_cols(header: Iterable[str], path: Path) -> int | None:
    """How many columns a wide header numbers, or None for a file with a line for each cell."""
    headings = set(header)
    if {"col", "concept"} <= headings:
        return None
    numbers = {heading for heading in headings if heading.isdecimal()}
    if not numbers or numbers != {str(col) for col in range(len(numbers))}:
        raise InputError(f"{path}: the header needs image, row, col and concept; or image, row, 0, 1, 2 and so on.")
    return len(numbers)


def _number(cells: dict[str, str], column: str, where: str) -> int:
    text = cells.get(column, "")
    whole = re.fullmatch(r"(\d{1,9})([.,]0+)?", text)
    if not whole:
        raise InputError(f"{where}: {column} {text!r} is not a whole number. Rows and columns count from 0.")
    return int(whole[1])


def _texts(cells: dict[str, str], header_cols: int | None, where: str) -> dict[Cell, str]:
    row = _number(cells, "row", where)
    if header_cols is None:
        return {(row, _number(cells, "col", where)): cells["concept"]}
    texts = {(row, col): cells[str(col)] for col in range(header_cols)}
    return {cell: text for cell, text in texts.items() if text or cell[1] == 0}  # an empty row still shows the grid


def _note_names(photo: _Photo, cell: Cell, keys: list[str], where: str) -> None:
    names = list(dict.fromkeys(photo.names.get(cell, []) + keys))
    if len(names) > 2:
        raise InputError(f"{where}: row {cell[0]}, col {cell[1]} of this photo has more than two names.")
    if names:
        photo.names[cell] = names


def _note_grid(photo: _Photo, cells: dict[str, str], header_cols: int | None, where: str) -> None:
    """Take the photo's grid from the line's ``rows`` and ``cols``, if it has them."""
    if not cells.get("rows") and not cells.get("cols"):
        return
    rows = _number(cells, "rows", where)
    cols = header_cols if header_cols and not cells.get("cols") else _number(cells, "cols", where)
    stated = checked_grid((rows, cols), where)
    if photo.grid not in (None, stated):
        raise InputError(f"{where} gives this photo a grid of {rows}×{cols}, and an earlier line gives it another.")
    photo.grid = stated


def _grids(
    photos: dict[str, _Photo], given: Size | None, header_cols: int | None, run_grid: Size, path: Path
) -> dict[str, Size]:
    """Each photo's grid, once it is known to hold the photo's cells."""
    unstated = [cell for photo in photos.values() if photo.grid is None for cell in photo.lines]
    if unstated and given and header_cols not in (None, given[1]):
        raise InputError(f"The header of {path} numbers {header_cols} columns, and data.grid has {given[1]}.")
    if unstated and given is None:
        reach = max(row for row, _ in unstated) + 1, max(col for _, col in unstated) + 1
        given = unstated_grid(reach, header_cols, run_grid, path)

    grids = {}
    for name, photo in photos.items():
        size = photo.grid or given
        assert size is not None
        _check_cells(photo, size, path)
        grids[name] = size
    return grids


def _check_cells(photo: _Photo, size: Size, path: Path) -> None:
    for cell, line in photo.lines.items():
        for column, number, count in zip(("row", "col"), cell, size, strict=True):
            if number >= count:
                advice = "" if photo.grid else " If the file has another grid, state it with data.grid=[ROWS,COLS]."
                raise InputError(
                    f"{path}, line {line}: {column} '{number}' is outside the {size[0]}×{size[1]} grid. "
                    f"Rows and columns count from 0.{advice}"
                )
