"""``data=coco``: COCO JSON with polygons or run-length masks."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from scenecov.data.dataset import Dataset, Sample, unused_classes
from scenecov.data.formats.coco_shapes import Shape, Size, paint
from scenecov.data.formats.mask_geometry import check_mask_size, check_orientation, upright_mask
from scenecov.data.labels import ClassMapping, meanings_of
from scenecov.data.locations import existing_folder, locate, photos_by_name
from scenecov.data.text_files import NameFinder, read_text
from scenecov.errors import InputError, listing

_PLACES = ("annotations/[!.]*.json", "[!.]*.json", "*/_annotations.coco.json")  # the last is Roboflow's
_OTHER_TASKS = ("captions", "person_keypoints", "panoptic")
_PARTS = ("images", "annotations", "categories")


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
    orientation: str | None = None,
) -> Dataset:
    """The photos under ``root/images`` that the ``annotations`` name: by default, the COCO files in
    ``root/annotations``, or else in ``root``.

    Files of ``instances`` are laid over the others, as things stand before stuff.
    """
    check_orientation(orientation)
    home = existing_folder(root, "data.root")
    photos = photos_by_name(existing_folder(home / images, "data.images"))
    finder = NameFinder(photos)
    classes, missing, others = ["unlabelled"], list[str](), list[Path]()
    layers: dict[str, list[list[Shape]]] = {}
    files = _found_files(home, others) if annotations is None else _named_files(annotations, home)
    for path, content in files:
        shapes_of = _shapes_by_image(path, content, classes)
        photo_of = _match_photos(shapes_of, path, finder)
        missing += [image for image in shapes_of if image not in photo_of]
        for image, photo in photo_of.items():
            layers.setdefault(photo, [])
            if shapes_of[image]:
                layers[photo].append(shapes_of[image])
    if not layers:
        raise InputError(f"None of the annotated photos is under {home / images}: {listing(missing)}.")

    concepts, meanings = meanings_of(classes, concepts, mapping, rest)
    notices = unused_classes(classes, meanings)
    if missing:
        notices.append(f"Annotated photos that are missing: {listing(dict.fromkeys(missing))}.")
    if others:
        notices.append(f"JSON files that are not COCO annotations are passed over: {listing(others)}.")
    samples = []
    for photo in sorted(layers):
        mask = partial(_mask, layers[photo], photos[photo], orientation) if layers[photo] else None
        samples.append(Sample(photo, photos[photo], mask, meanings, f"the shapes of {photo}"))
    return Dataset(name, samples, concepts, notices=notices).annotate(home, categories, groups, test_list)


def _mask(layers: list[list[Shape]], photo: Path, orientation: str | None) -> NDArray[Any]:
    return upright_mask(paint(layers), layers[0][0].where, photo, orientation)


def _instances_last(paths: Iterable[Path]) -> list[Path]:
    return sorted(paths, key=lambda path: path.name.startswith("instances"))


def _named_files(annotations: str | Sequence[str], home: Path) -> Iterator[tuple[Path, Any]]:
    names = [annotations] if isinstance(annotations, str) else annotations
    for path in _instances_last(locate(name, home) for name in names):
        yield path, _parse(read_text(path), path)


def _found_files(home: Path, others: list[Path]) -> Iterator[tuple[Path, Any]]:
    """The COCO files in the first of the usual places that has any. Other JSON files are added to ``others``."""
    for place in _PLACES:
        found = False
        for path in _instances_last(sorted(home.glob(place))):
            if path.name.startswith(_OTHER_TASKS):
                continue
            text = read_text(path)
            # A COCO file that is cut short must be an error, while another tool's file need not even be valid.
            might_be_coco = '"annotations"' in text or '"file_name"' in text
            content = _parse(text, path) if might_be_coco else None
            if isinstance(content, dict) and all(part in content for part in _PARTS):
                found = True
                yield path, content
            else:
                others.append(path)
        if found:
            return
    raise InputError(
        f"There is no COCO file, with images, annotations and categories, in {home} or its annotations folder. "
        "Name one with data.annotations=FILE."
    )


def _parse(text: str, path: Path) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON ({error}).") from error


def _shapes_by_image(path: Path, content: Any, classes: list[str]) -> dict[str, list[Shape]]:
    """The shapes on each image that the file names. New class names are added to ``classes``."""
    try:
        images = _by_id(content["images"], "images", path)
        places = {}
        for number, category in _by_id(content["categories"], "categories", path).items():
            name = "" if category["name"] is None else str(category["name"]).strip()
            if not name:
                raise InputError(f"{path}: the category {number!r} has no name. Give it one.")
            if name not in classes:
                classes.append(name)
            places[number] = classes.index(name)

        shapes: dict[str, list[Shape]] = {str(image["file_name"]): [] for image in images.values()}
        for number, annotation in enumerate(content["annotations"]):
            where = f"{path}: annotation {annotation.get('id', number)}"
            for key, known in (("image_id", images), ("category_id", places)):
                if annotation[key] not in known:
                    raise InputError(f"{where} has the {key} {annotation[key]!r}, which the file does not define.")
            if segmentation := annotation.get("segmentation"):
                image = images[annotation["image_id"]]
                shape = Shape(places[annotation["category_id"]], segmentation, _size(image, path), where)
                shapes[str(image["file_name"])].append(shape)
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is not COCO JSON ({type(error).__name__}: {error}).") from error
    return shapes


def _by_id(entries: list[dict[str, Any]], part: str, path: Path) -> dict[Any, dict[str, Any]]:
    found: dict[Any, dict[str, Any]] = {}
    for entry in entries:
        if found.setdefault(entry["id"], entry) != entry:
            raise InputError(f"{path}: two of its {part} have the id {entry['id']!r}. Give each its own.")
    return found


def _size(image: dict[str, Any], path: Path) -> Size:
    what = f"{path}: the image {image['file_name']}"
    try:
        height, width = int(image["height"]), int(image["width"])
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        raise InputError(
            f"{what} has the width {image.get('width')!r} and height {image.get('height')!r}. Give both in pixels."
        ) from error
    check_mask_size(height, width, what)
    return height, width


def _match_photos(images: Iterable[str], path: Path, finder: NameFinder) -> dict[str, str]:
    """The photo that each of a file's image names means. A photo goes to the name that agrees with it the most."""
    claims: dict[str, dict[int, list[str]]] = defaultdict(lambda: defaultdict(list))
    for image in images:
        if match := _closest_photo(image, path, finder):
            photo, agreeing = match
            claims[photo][agreeing].append(image)
    photo_of = {}
    for photo, by_agreement in claims.items():
        best = by_agreement[max(by_agreement)]
        if len(best) > 1:
            raise InputError(f"{path}: {photo} could be any of {listing(best)}. Keep the photos in those folders.")
        photo_of[best[0]] = photo
    return photo_of


def _closest_photo(image: str, path: Path, finder: NameFinder) -> tuple[str, int] | None:
    """The photo whose path ends most like ``image``, which may start with the labeller's own folders.

    Also how many parts of the path agree.
    """
    parts = image.replace("\\", "/").split("/")
    # Names repeat between subsets, whose photos lie beside their file, or in a folder that its name ends with.
    for subset in (path.parent.name, path.stem.partition("_")[2]):
        if subset and (photo := finder.ending_with([subset, *parts], str(path))):
            return photo, len(parts)
    for start in range(len(parts)):
        if photo := finder.ending_with(parts[start:], str(path)):
            return photo, len(parts) - start
        if start == len(parts) - 2 and finder.has_folder(parts[start]):
            break  # its folder is here and lacks it, so a photo of its name elsewhere is another
    return None
