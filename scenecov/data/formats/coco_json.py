"""``data=coco``: COCO JSON with polygons or run-length masks."""

import json
import warnings
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from scenecov.data.dataset import Dataset, Sample, locate, unused_classes
from scenecov.data.labels import ClassMapping, meanings_of
from scenecov.data.locations import existing_folder, photos_by_name
from scenecov.data.text_files import NameFinder, read_text
from scenecov.errors import InputError, listing


class Shape(NamedTuple):
    place: int  # of its class
    segmentation: Any
    size: tuple[int, int]
    where: str


def _draw(shape: Shape) -> NDArray[Any]:
    from pycocotools import mask as rle

    outline = shape.segmentation
    try:
        if isinstance(outline, list):
            outline = rle.merge(rle.frPyObjects(outline, *shape.size))
        elif isinstance(outline["counts"], list):
            if sum(outline["counts"]) != np.prod(outline["size"]):
                raise ValueError("its runs do not add up to its size")
            outline = rle.frPyObjects(outline, *outline["size"])
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # pycocotools, on NumPy 2
            covered = rle.decode(outline).astype(bool)
    except Exception as error:  # pycocotools raises bare Exception too
        raise InputError(f"{shape.where} has a damaged segmentation ({error}).") from error
    if covered.shape != shape.size:
        raise InputError(f"{shape.where} has a mask of {covered.shape}, on an image of {shape.size}.")
    return covered


def _paint(layers: list[list[Shape]]) -> NDArray[Any]:
    """Later files lie over earlier ones, and within a file smaller shapes lie over larger ones."""
    mask = np.zeros(layers[0][0].size, np.int64)
    for shapes in layers:
        for covered, place in sorted(((_draw(shape), shape.place) for shape in shapes), key=lambda s: -int(s[0].sum())):
            if covered.shape != mask.shape:
                raise InputError(f"{shapes[0].where} gives its image another size than an earlier file does.")
            mask[covered] = place
    return mask


def _read(path: Path, classes: list[str]) -> dict[str, list[Shape]]:
    """The shapes on each image that the file names. New class names are added to ``classes``."""
    try:
        content = json.loads(read_text(path))
        images = {image["id"]: image for image in content["images"]}
        classes += dict.fromkeys(str(c["name"]) for c in content["categories"] if str(c["name"]) not in classes)
        places = {category["id"]: classes.index(str(category["name"])) for category in content["categories"]}
        shapes: dict[str, list[Shape]] = {image["file_name"]: [] for image in images.values()}
        for number, note in enumerate(content["annotations"]):
            where = f"{path}: annotation {note.get('id', number)}"
            for key, known in (("image_id", images), ("category_id", places)):
                if note[key] not in known:
                    raise InputError(f"{where} has the {key} {note[key]!r}, which the file does not define.")
            image, outline = images[note["image_id"]], note.get("segmentation")
            if isinstance(outline, list):  # fewer than three points have no area, and pycocotools takes two for a box
                outline = [polygon for polygon in outline if len(polygon) >= 6]
            if outline:
                size = int(image["height"]), int(image["width"])
                shapes[image["file_name"]].append(Shape(places[note["category_id"]], outline, size, where))
    except (json.JSONDecodeError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is not COCO JSON ({type(error).__name__}: {error}).") from error
    return shapes


def coco(
    root: str | None,
    annotations: str | Sequence[str] | None = None,
    images: str = ".",
    concepts: Sequence[str] | None = None,
    mapping: ClassMapping | None = None,
    rest: str | None = None,
    categories: str | None = None,
    groups: str | None = None,
    test_list: str | None = None,
    name: str = "coco",
) -> Dataset:
    """The photos under ``root/images`` that the ``annotations`` name: by default, every JSON file in
    ``root/annotations``.

    Files of ``instances`` are laid over the others, as things stand before stuff.
    """
    home = existing_folder(root, "data.root")
    if annotations is None:
        found = sorted(home.glob("annotations/[!.]*.json")) or sorted(home.glob("[!.]*.json"))
        files = [path for path in found if not path.name.startswith(("captions", "person_keypoints", "panoptic"))]
    else:
        files = [locate(file, home) for file in ([annotations] if isinstance(annotations, str) else annotations)]
    if not files:
        raise InputError(
            f"There is no JSON file in {home} or its annotations folder. Name one with data.annotations=FILE."
        )
    photos = photos_by_name(existing_folder(home / images, "data.images"))
    finder, classes, layers, missing = NameFinder(photos), ["unlabelled"], defaultdict[str, list[list[Shape]]](list), []
    for path in sorted(files, key=lambda file: file.name.startswith("instances")):
        for image, shapes in _read(path, classes).items():
            if photo := finder.find(image, str(path)):
                layers[photo] += [shapes] if shapes else []
            else:
                missing.append(image)
    if not layers:
        raise InputError(f"None of the annotated photos is under {home / images}: {listing(missing)}.")
    concepts, meanings = meanings_of(classes, concepts, mapping, rest)
    notices = unused_classes(classes, meanings)
    notices += [f"Annotated photos that are missing: {listing(dict.fromkeys(missing))}."] if missing else []
    samples = [
        Sample(
            photo,
            photos[photo],
            partial(_paint, layers[photo]) if layers[photo] else None,
            meanings,
            f"the shapes of {photo}",
        )
        for photo in sorted(layers)
    ]
    return Dataset(name, samples, concepts, notices=notices).annotate(home, categories, groups, test_list)
