"""``data=masks``: a PNG mask for each photo, of index values, a palette or colours, and a label map."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from scenecov.data.dataset import Dataset, Sample, unused_classes
from scenecov.data.drawing import LOOKS
from scenecov.data.formats import cityscapes_files, mask_layouts, siftflow_archive
from scenecov.data.formats.labelmap import LabelMap, read_labelmap
from scenecov.data.formats.mask_geometry import check_orientation, upright_mask
from scenecov.data.formats.mask_layouts import EXPORTED_LABELMAPS, OWN_LABELMAP, Layout
from scenecov.data.formats.mask_pixels import read_mask
from scenecov.data.formats.published_classes import cityscapes_classes
from scenecov.data.labels import ClassMapping, Meaning, is_unlabelled, meanings_of
from scenecov.data.locations import existing_folder, locate
from scenecov.data.text_files import fold_name
from scenecov.errors import InputError, listing

LabelMapSetting = str | Mapping[object, object] | Sequence[str] | None


def masks(
    root: str | None,
    images: str | None = None,
    masks: str | None = None,
    labelmap: LabelMapSetting = None,
    concepts: Sequence[str] | None = None,
    mapping: ClassMapping | None = None,
    rest: str | None = None,
    categories: str | None = None,
    groups: str | None = None,
    test_list: str | None = None,
    name: str = "masks",
    orientation: str | None = None,
) -> Dataset:
    """The photos in ``root/images``, each with the mask of the same name in ``root/masks``; or a tool's export."""
    check_orientation(orientation)
    given_root = existing_folder(root, "data.root")
    home, layout = mask_layouts.find_layout(given_root, images, masks)
    files = mask_layouts.find_files(home, layout)
    shared = _shared_labelmap(labelmap, given_root, home, layout)
    notices = []
    if layout.published is cityscapes_classes and cityscapes_files.withholds_test_labels(files):
        files = cityscapes_files.without_test(files)
        notices.append("The photos in test/ are left out, as Cityscapes withholds their labels.")
    files = cityscapes_files.one_kind_of_mask(files, shared)
    if shared is None and layout.published:
        shared = layout.published()
        notices.append(f"There is no label map, so the classes are those {shared.source}.")

    mask_of, strays = mask_layouts.pair(files)
    if not mask_of:
        folder = home.joinpath(*layout.splits[:1])
        raise InputError(
            f"No mask in {folder / layout.masks} has the name of a photo in {folder / layout.images}. "
            "A mask is named like its photo, or with _mask added."
        )
    if strays:
        notices.append(f"Masks with no photo of their name: {listing(strays)}.")

    is_users_own = labelmap is not None or (given_root / OWN_LABELMAP).is_file()
    labels_of = _labelmaps(mask_of.values(), shared, home, layout, look_beside=not is_users_own)
    maps = {labels.source: labels for labels in labels_of.values()}
    for labels in maps.values():
        its_masks = [mask for mask in labels_of if labels_of[mask] is labels]
        _check_no_title(labels, its_masks, [*(concepts or []), *(mapping or {})])

    classes = list(dict.fromkeys(name for labels in maps.values() for name in labels.classes))
    concepts, meanings = meanings_of(classes, concepts, mapping, rest)
    notices += unused_classes(classes, meanings)
    meaning_of = dict(zip(classes, meanings, strict=True))
    tables = {source: _meanings(labels, meaning_of) for source, labels in maps.items()}

    samples = []
    for photo, path in files.photos.items():
        if mask := mask_of.get(photo):
            labels = labels_of[mask]
            read = partial(_mask, mask, labels, path, orientation)
            samples.append(Sample(photo, path, read, tables[labels.source], str(mask)))
        else:
            samples.append(Sample(photo, path, mask_name=str(home / layout.mask_for(photo))))
    return Dataset(name, samples, concepts, notices=notices).annotate(given_root, categories, groups, test_list)


def _mask(path: Path, labels: LabelMap, photo: Path, orientation: str | None) -> NDArray[Any]:
    mask = read_mask(path, labels)
    return upright_mask(mask.places, f"its mask {path}", photo, orientation, mask.turn)


def _meanings(labels: LabelMap, meaning_of: dict[str, Meaning]) -> list[Meaning]:
    """What each class means, and then the unlabelled place after the last."""
    return [*(meaning_of[name] for name in labels.classes), ()]


def _shared_labelmap(setting: LabelMapSetting, root: Path, home: Path, layout: Layout) -> LabelMap | None:
    """The label map that the user gives, or else the one that lies with the export."""
    if isinstance(setting, str | Path):
        return read_labelmap(locate(setting, root))
    if setting is not None:
        return read_labelmap(setting)
    if (root / OWN_LABELMAP).is_file():
        return read_labelmap(root / OWN_LABELMAP)
    return _labelmap_in(home) or _labelmap_in(root) or _labelmap_in(home / layout.masks)


def _labelmap_in(folder: Path) -> LabelMap | None:
    if (folder / OWN_LABELMAP).is_file():
        return read_labelmap(folder / OWN_LABELMAP)
    found = [read_labelmap(folder / name) for name in EXPORTED_LABELMAPS if (folder / name).is_file()]
    if any(labels.names_by_value() != found[0].names_by_value() for labels in found):
        sources = listing(labels.source for labels in found)
        raise InputError(f"These label maps disagree: {sources}. Choose one with data.labelmap=FILE.")
    return found[0] if found else None


def _labelmaps(
    masks: Iterable[Path], shared: LabelMap | None, home: Path, layout: Layout, look_beside: bool
) -> dict[Path, LabelMap]:
    """Each mask's label map. One in its own folder or split comes first: Roboflow and labelme number each anew."""
    by_folder: dict[Path, LabelMap] = {}
    labels_of = {}
    for mask in masks:
        if mask.parent not in by_folder:
            beside = _labelmap_in(mask.parent) if look_beside else None
            if look_beside and layout.splits:
                beside = beside or _labelmap_in(home / mask.relative_to(home).parts[0])
            labels = beside or shared
            if labels is None:
                raise InputError(
                    f"There is no label map for {mask}. Write the class names to {home / OWN_LABELMAP}, "
                    "or name a file with data.labelmap=FILE."
                )
            by_folder[mask.parent] = labels
        labels_of[mask] = by_folder[mask.parent]
    return labels_of


def _check_no_title(labels: LabelMap, masks: Iterable[Path], named_by_user: Iterable[str]) -> None:
    """Refuse a list of names whose first line may be a title, which would move every class up by one.

    It is none if it is a known class, or if a mask holds the last name's value.
    """
    if labels.listed < 2:
        return
    first, last = labels.values[0], labels.values[labels.listed - 1]
    known = {fold_name(name) for name in [*named_by_user, *LOOKS, *siftflow_archive.CLASSES]}
    if is_unlabelled(labels.classes[first]) or fold_name(labels.classes[first]) in known or -1 in labels.values:
        return
    if not any((read_mask(mask, labels).places == last).any() for mask in masks):
        raise InputError(
            f"The numbering of {labels.source} is in doubt: no mask holds {labels.listed - 1}, the value of its last "
            f"name {labels.classes[last]!r}, so its first line {labels.classes[first]!r} may be a title. If so, "
            f'remove it. If it is a class, start every line with its value, as in "0 {labels.classes[first]}".'
        )
