"""A labelled set of photos, before any is opened."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from scenecov.data.labels import Meaning, is_unlabelled
from scenecov.data.locations import locate
from scenecov.data.photo_lists import held_out_folder, listed_photos, one_spelling, per_photo
from scenecov.errors import InputError, listing

NO_TEST_LIST = "none"  # make folds, even of photos that lie in train and test folders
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
        With no ``test_list``, photos in ``train`` and ``test`` folders are split as they lie.
        """
        names = [sample.name for sample in self.samples]
        category = per_photo(categories, "category", names, root)
        group = per_photo(groups, "group", names, root)
        samples = [
            replace(sample, category=category.get(name, sample.category), group=group.get(name, sample.group))
            for name, sample in zip(names, self.samples, strict=True)
        ]

        notices = list(self.notices)
        tested = set()
        if test_list and test_list != NO_TEST_LIST:
            tested = listed_photos(locate(test_list, root), {sample.name: sample.path for sample in samples})
        elif not test_list:
            labelled = [sample.name for sample in samples if sample.mask or sample.category]
            if folder := held_out_folder(labelled):
                tested = {name for name in names if name.startswith(f"{folder}/")}
                notices.append(
                    f"The photos in {folder}/ are held out, and the others trained on. "
                    f"For folds instead, set data.test_list={NO_TEST_LIST}."
                )
        samples = [replace(sample, test=sample.name in tested) for sample in samples]
        return replace(self, samples=samples, notices=notices)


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
    samples = []
    respelled: dict[int, list[Meaning]] = {}  # samples that shared a table of meanings still do
    for key, dataset in sets.items():
        for sample in dataset.samples:
            if id(sample.meanings) not in respelled:
                respelled[id(sample.meanings)] = [_respell(meaning, spelled) for meaning in sample.meanings]
            meanings = respelled[id(sample.meanings)]
            category = categories.get(sample.category or "", sample.category)
            samples.append(replace(sample, name=f"{key}/{sample.name}", meanings=meanings, category=category))
    note = " ".join(dict.fromkeys(dataset.note for dataset in sets.values() if dataset.note))
    notices = [f"{key}: {notice}" for key, dataset in sets.items() for notice in dataset.notices]
    return Dataset(name, samples, list(dict.fromkeys(spelled.values())), note, notices)


def _respell(meaning: Meaning, spelled: Mapping[str, str]) -> Meaning:
    return tuple(sorted(spelled[concept] for concept in meaning))


def unused_classes(classes: Sequence[str], meanings: Sequence[Meaning]) -> list[str]:
    """A notice of the classes that mean no concept, if there are any besides the usual names for unlabelled."""
    meaningless = [name for name, meaning in zip(classes, meanings, strict=True) if not meaning]
    unused = [name for name in meaningless if not is_unlabelled(name)]
    return [f"Classes that map to no concept count as unlabelled: {listing(unused)}."] if unused else []
