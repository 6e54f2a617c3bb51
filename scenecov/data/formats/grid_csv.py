"""``data=grid``: a CSV that names the concept of regions of the 10×10 grid."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scenecov.data.dataset import Dataset, Sample, locate, one_spelling, remember
from scenecov.data.labels import GRID, UNLABELLED, ClassMapping, meanings_of
from scenecov.data.locations import existing_folder, photos_by_name
from scenecov.data.text_files import NameFinder, fold_name, read_table
from scenecov.errors import InputError, choices

COLUMNS = ("image", "row", "col", "concept")
Cells = dict[tuple[int, int], list[str]]


def _position(text: str, what: str, where: str) -> int:
    if not re.fullmatch(r"0*\d([.,]0+)?", text):
        raise InputError(f"{where}: {what} {text!r} is not a number from 0 to 9. Rows and columns count from 0.")
    return int(float(text.replace(",", ".")))


def _regions(cells: dict[str, str], where: str) -> dict[int, str]:
    """A line's labels by column: one from ``col`` and ``concept``, or ten from the columns ``0`` to ``9``."""
    if "col" in cells and "concept" in cells:
        return {_position(cells["col"], "col", where): cells["concept"]}
    if all(str(col) in cells for col in range(GRID[1])):
        return {col: cells[str(col)] for col in range(GRID[1])}
    raise InputError(f"{where}: the header needs image, row, col and concept; or image, row and 0 to 9.")


def _mask(cells: Cells, places: dict[str, int]) -> NDArray[Any]:
    """Two pixels a side for each region, so that two names get half each."""
    mask = np.zeros((2 * GRID[0], 2 * GRID[1]), np.int64)
    for (row, col), names in cells.items():
        first, last = places[names[0]], places[names[-1]]
        mask[2 * row : 2 * row + 2, 2 * col : 2 * col + 2] = [[first, last], [last, first]]
    return mask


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
) -> Dataset:
    """The photos that the CSV names: under ``root/images``, or by their whole paths."""
    home = existing_folder(root, "data.root")
    path = locate(labels, home)
    table = read_table(path, COLUMNS[:2])
    photos = {cells["image"]: Path(cells["image"]) for _, cells in table}
    if not all(photo.is_absolute() and photo.is_file() for photo in photos.values()):
        photos = {typed: photo for typed, photo in photos.items() if photo.is_absolute() and photo.is_file()}
        photos |= photos_by_name(existing_folder(home / images, "data.images"))
    finder = NameFinder(photos)
    known = {fold_name(name): str(name) for name in [*(mapping or {}), *(concepts or [])]}
    regions: dict[str, Cells] = defaultdict(lambda: defaultdict(list))
    category, group = dict[str, str](), dict[str, str]()
    for line, cells in table:
        where = f"{path}, line {line}"
        photo, row = finder.require(cells["image"], where), _position(cells["row"], "row", where)
        remember(category, photo, cells.get("category", ""), where)
        remember(group, photo, cells.get("group", ""), where)
        labelled = regions[photo]
        for col, text in _regions(cells, where).items():
            for key in filter(
                None, [fold_name(text)] if fold_name(text) in known else map(fold_name, re.split("[/+]", text))
            ):
                if concepts is not None and key not in known and key not in UNLABELLED:
                    raise InputError(f"{where}: {key!r} is not a concept. {choices(key, known.values())}")
                known.setdefault(key, key)
                labelled[row, col] += [key] if key not in labelled[row, col] else []
                if len(labelled[row, col]) > 2:
                    raise InputError(f"{where}: row {row}, col {col} of {photo} has more than two names.")
    keys = ["unlabelled", *sorted(set(known) - {"unlabelled"})]
    classes = [known.get(key, key) for key in keys]
    if concepts is None:  # a name that the mapping leaves out is a concept itself
        mapped = {fold_name(name) for name in mapping or {}}
        mapping = {**(mapping or {}), **{known[key]: known[key] for key in keys if key not in mapped | UNLABELLED}}
    concepts, meanings = meanings_of(classes, concepts, mapping, None)
    places, category, group = (
        {key: place for place, key in enumerate(keys)},
        one_spelling(category),
        one_spelling(group),
    )
    samples = [
        Sample(
            photo,
            photos[photo],
            partial(_mask, dict(regions[photo]), places),
            meanings,
            str(path),
            category.get(photo),
            group.get(photo),
        )
        for photo in sorted(regions)
    ]
    return Dataset(name, samples, concepts).annotate(home, categories, groups, test_list)
