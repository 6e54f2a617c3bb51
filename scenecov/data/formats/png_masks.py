"""``data=masks``: a PNG mask for each photo, of index values, a palette or colours, and a label map."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from scenecov.data.dataset import Dataset, Sample, locate, unused_classes
from scenecov.data.formats.labelmap import LabelMap, read_labelmap
from scenecov.data.labels import ClassMapping, meanings_of
from scenecov.data.locations import existing_folder, photos_by_name
from scenecov.data.text_files import NameFinder
from scenecov.errors import InputError, listing

_GREY = 0x010101


def read_mask(path: Path, labels: LabelMap) -> NDArray[Any]:
    """Each pixel's place in ``labels.classes``, or the place after the last where the mask is transparent."""
    try:
        with Image.open(path) as image:
            values = np.asarray(image).astype(np.int64) if len(image.getbands()) == 1 else None
            rgba = np.asarray(image.convert("RGBA")).astype(np.int64)
            palette = image.mode == "P"
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"The mask {path} cannot be read ({error}).") from error
    colors, shown = rgba[..., 0] << 16 | rgba[..., 1] << 8 | rgba[..., 2], rgba[..., 3] > 0
    grey = bool((colors == rgba[..., 0] * _GREY).all())
    # A palette's own order is arbitrary, so its colours come first; a grey image is most likely index values.
    readings = [(colors, labels.colors)] if labels.colors else []
    if values is not None and not palette:
        readings.insert(0, (values, labels.values))
    elif grey:
        readings.append((rgba[..., 0], labels.values))
    if palette and values is not None and not labels.colors:
        readings.insert(0, (values, labels.values))
    for keys, table in readings:
        present = np.unique(keys[shown])
        if all(key in table for key in present.tolist()):
            places = np.array([*(table[key] for key in present.tolist()), len(labels.classes)])
            return places[np.where(shown, np.searchsorted(present, keys), len(present))]
    keys, table = readings[0] if readings else (colors, labels.colors)
    unknown = [key for key in np.unique(keys[shown]).tolist() if key not in table]
    what = (
        f"colour {listing(tuple(key.to_bytes(3)) for key in unknown)}"
        if keys is colors
        else f"value {listing(unknown)}"
    )
    raise InputError(
        f"The mask {path} holds the {what}, which the label map lacks. Add it there (as void, if it means unlabelled). "
        "Masks must be saved without smoothing or JPEG compression."
    )


def masks(
    root: str | None,
    images: str = "images",
    masks: str = "masks",
    labelmap: str | Mapping[object, object] = "labelmap.txt",
    concepts: Sequence[str] | None = None,
    mapping: ClassMapping | None = None,
    rest: str | None = None,
    categories: str | None = None,
    groups: str | None = None,
    test_list: str | None = None,
    name: str = "masks",
) -> Dataset:
    """The photos in ``root/images``, each with the mask of the same name in ``root/masks``."""
    home = existing_folder(root, "data.root")
    photos = photos_by_name(existing_folder(home / images, "data.images"))
    finder = NameFinder(photos)
    mask_of, strays = dict[str, Path](), []
    for mask, path in photos_by_name(existing_folder(home / masks, "data.masks")).items():
        stem = mask.rpartition(".")[0]
        photo = finder.find(stem, f"The mask {path}") or finder.find(stem.removesuffix("_mask"), f"The mask {path}")
        if photo is None:
            strays.append(mask)
        elif mask_of.setdefault(photo, path) != path:
            raise InputError(f"{photo} has two masks: {mask_of[photo]} and {path}.")
    labels = read_labelmap(labelmap if isinstance(labelmap, Mapping) else locate(labelmap, home))
    concepts, meanings = meanings_of(labels.classes, concepts, mapping, rest)
    notices = unused_classes(labels.classes, meanings)
    notices += [f"Masks with no photo of their name: {listing(strays)}."] if strays else []
    meanings.append(())
    samples = [
        Sample(photo, path, partial(read_mask, mask_of[photo], labels), meanings, str(mask_of[photo]))
        if photo in mask_of
        else Sample(photo, path, mask_name=str((home / masks / photo).with_suffix(".png")))
        for photo, path in photos.items()
    ]
    return Dataset(name, samples, concepts, notices=notices).annotate(home, categories, groups, test_list)
