"""A labelled set of photos, before any is opened."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from scenecov.data.labels import UNLABELLED, Meaning
from scenecov.data.text_files import NameFinder, fold_name, read_table, read_text
from scenecov.errors import InputError, listing

NO_CATEGORY = "none"  # the photo is known to be of none of the categories


@dataclass(frozen=True)
class Sample:
    """One photo. ``mask`` reads its class numbers ``(H, W)``, at any resolution; ``meanings[n]`` is class n's."""

    name: str
    path: Path
    mask: Callable[[], NDArray[Any]] | None = None
    meanings: Sequence[Meaning] = ()
    mask_name: str = ""
    category: str | None = None
    group: str | None = None
    test: bool = False


@dataclass(frozen=True)
class Dataset:
    """Samples, and the concepts of their region labels. ``note`` is shown on every output of a run."""

    name: str
    samples: Sequence[Sample]
    concepts: Sequence[str] = ()
    note: str = ""
    notices: Sequence[str] = field(default_factory=list)  # what a user should know about how it was read

    @property
    def categories(self) -> list[str]:
        return sorted({sample.category for sample in self.samples if sample.category} - {NO_CATEGORY})

    def kinds(self) -> tuple[list[Meaning], Tensor]:
        """The different meanings among the classes, and the ``(K, C)`` table of the concepts that each allows."""
        tables = {id(sample.meanings): sample.meanings for sample in self.samples}.values()
        kinds = sorted({meaning for table in tables for meaning in table if meaning})
        allowed = [[concept in kind for concept in self.concepts] for kind in kinds]
        return kinds, torch.tensor(allowed, dtype=torch.bool).view(len(kinds), len(self.concepts))

    def annotate(
        self, root: Path, categories: str | None = None, groups: str | None = None, test_list: str | None = None
    ) -> "Dataset":
        """Add categories, groups and a test list.

        ``categories`` and ``groups`` are each ``"folder"`` (a photo's first folder), a CSV file with the columns
        ``image`` and ``category`` or ``group``, or a regular expression whose bracketed part is found in the name.
        """
        names = [sample.name for sample in self.samples]
        category, group = _per_photo(categories, "category", names, root), _per_photo(groups, "group", names, root)
        tested = _listed(locate(test_list, root), self.samples) if test_list else set()
        samples = [
            replace(
                s, category=category.get(s.name, s.category), group=group.get(s.name, s.group), test=s.name in tested
            )
            for s in self.samples
        ]
        return replace(self, samples=samples)


def locate(file: str, root: Path) -> Path:
    """``file`` under ``root``, or else from the working folder."""
    path = Path(str(file)).expanduser()
    return root / path if (root / path).exists() or not path.exists() else path


def one_spelling(names: Mapping[str, str]) -> dict[str, str]:
    """``names`` with values that differ only in case or spacing spelled as the first of them."""
    first: dict[str, str] = {}
    return {key: first.setdefault(fold_name(name), name) for key, name in names.items()}


def _per_photo(rule: str | None, column: str, names: list[str], root: Path) -> dict[str, str]:
    if rule is None:
        return {}
    if rule == "folder":
        if not any("/" in name for name in names):
            raise InputError(f"Each photo's {column} should be its folder, but the photos are not in folders.")
        return {name: name.partition("/")[0] for name in names if "/" in name}
    if "(" in rule and not locate(rule, root).is_file():
        try:
            matches = {name: re.search(rule, name) for name in names}
            found = {name: match[1] for name, match in matches.items() if match}
        except (re.error, IndexError) as error:
            raise InputError(f"{rule!r} is neither a file nor a regular expression with a group ({error}).") from error
        if not found:
            raise InputError(f"{rule!r} finds no {column} in any photo's name, such as {names[0]!r}.")
        return found
    path, finder, values = locate(rule, root), NameFinder(names), dict[str, str]()
    for line, cells in read_table(path, ["image", column]):
        remember(values, finder.require(cells["image"], f"{path}, line {line}"), cells[column], f"{path}, line {line}")
    return one_spelling(values)


def remember(values: dict[str, str], name: str, value: str, where: str) -> None:
    """Note a photo's category or group, which must agree with any given before."""
    if value and fold_name(values.setdefault(name, value)) != fold_name(value):
        raise InputError(f"{where}: {name} is given as both {values[name]!r} and {value!r}.")


def _listed(path: Path, samples: Sequence[Sample]) -> set[str]:
    """The photos that a file lists, a name to a line; or those within a folder."""
    if path.is_dir():
        if within := {sample.name for sample in samples if sample.path.resolve().is_relative_to(path.resolve())}:
            return within
        raise InputError(f"test_list: none of the data set's photos is in {path}.")
    finder = NameFinder(sample.name for sample in samples)
    lines = [(number, line.strip().strip('",;')) for number, line in enumerate(read_text(path).split("\n"), 1)]
    lines = [
        (number, line) for number, line in lines if line and not line.startswith("# ") and fold_name(line) != "image"
    ]
    if not lines:
        raise InputError(f"{path} lists no photos.")
    return {finder.require(line, f"{path}, line {number}") for number, line in lines}


def join(
    sets: Mapping[str, Dataset], concepts: Sequence[str] | None = None, root: str | None = None, name: str = "join"
) -> Dataset:
    """Several sets as one. Concepts, categories and groups of the same name are the same.

    ``root`` is only there for the configs of the sets to refer to.
    """
    if not sets:
        raise InputError("Name the sets to join, as in +data@data.sets.a=siftflow data.sets.a.root=FOLDER.")
    found = [concept for dataset in sets.values() for concept in dataset.concepts]
    spelled = one_spelling({concept: concept for concept in [*(concepts or []), *found]})
    categories = one_spelling({c: c for dataset in sets.values() for c in dataset.categories})
    samples, tables = [], dict[int, list[Meaning]]()
    for key, dataset in sets.items():
        for sample in dataset.samples:
            if id(sample.meanings) not in tables:
                tables[id(sample.meanings)] = [
                    tuple(sorted(spelled[c] for c in meaning)) for meaning in sample.meanings
                ]
            category = categories.get(sample.category or "", sample.category)
            samples.append(
                replace(sample, name=f"{key}/{sample.name}", meanings=tables[id(sample.meanings)], category=category)
            )
    note = " ".join(dict.fromkeys(dataset.note for dataset in sets.values() if dataset.note))
    notices = [f"{key}: {notice}" for key, dataset in sets.items() for notice in dataset.notices]
    return Dataset(name, samples, list(dict.fromkeys(spelled.values())), note, notices)


def unused_classes(classes: Sequence[str], meanings: Sequence[Meaning]) -> list[str]:
    """A notice of the classes that mean no concept, if there are any besides the usual names for unlabelled."""
    unused = [
        name
        for name, meaning in zip(classes, meanings, strict=True)
        if not meaning and fold_name(name) not in UNLABELLED
    ]
    return [f"Classes that map to no concept count as unlabelled: {listing(unused)}."] if unused else []
