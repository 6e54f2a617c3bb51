"""Where each tool's export keeps its photos, masks and label map, and which mask belongs to which photo."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from scenecov.data.formats.labelmap import LabelMap
from scenecov.data.formats.published_classes import cityscapes_classes, voc_classes
from scenecov.data.locations import existing_folder, photos_by_name
from scenecov.data.photo_lists import are_splits
from scenecov.data.text_files import NameFinder
from scenecov.errors import InputError, listing

OWN_LABELMAP = "labelmap.txt"  # also CVAT's
EXPORTED_LABELMAPS = (
    "class_names.txt",  # labelme
    "labels.txt",  # labelme
    "label_names.txt",  # labelme, for one photo
    "_classes.csv",  # Roboflow
    "objectInfo150.txt",  # ADE20K
    "label_colors.txt",  # CVAT, as Cityscapes
)


class Layout(NamedTuple):
    """The folders of an export, and the classes that it has when it brings no label map."""

    images: str
    masks: str
    published: Callable[[], LabelMap] | None = None
    splits: tuple[str, ...] = ()  # folders such as train and test, if each has its own images and masks

    def mask_for(self, photo: str) -> Path:
        """Where the mask of a photo of this name belongs, from the export's folder."""
        split, _, name = photo.partition("/") if self.splits else ("", "", photo)
        return Path(split, self.masks, name).with_suffix(".png")


_LAYOUTS = (
    Layout("images", "masks"),
    Layout("images", "annotations"),  # ADE20K
    Layout("JPEGImages", "SegmentationClassPNG"),  # older labelme, whose SegmentationClass holds NumPy files
    Layout("JPEGImages", "SegmentationClass", voc_classes),  # Pascal VOC, CVAT and labelme
    Layout("leftImg8bit", "gtFine", cityscapes_classes),
    Layout("leftImg8bit", "gtCoarse", cityscapes_classes),
    Layout("imgsFine/leftImg8bit", "gtFine", cityscapes_classes),  # CVAT, as Cityscapes
)
# Exports whose masks lie beside their photos are known by the label map that lies there too.
_MAPS_BESIDE_PHOTOS = ("_classes.csv", "*/_classes.csv", "label_names.txt", "*/label_names.txt")

# How a mask's name may end, and how its photo's then does.
_ENDINGS = {
    "_mask": "",
    "label": "img",  # labelme, for one photo
    "_gtFine_labelIds": "_leftImg8bit",
    "_gtFine_labelTrainIds": "_leftImg8bit",
    "_gtFine_color": "_leftImg8bit",
    "_gtCoarse_labelIds": "_leftImg8bit",
    "_gtCoarse_labelTrainIds": "_leftImg8bit",
    "_gtCoarse_color": "_leftImg8bit",
}
_NEITHER_MASK_NOR_PHOTO = ("_instanceIds", "_instanceTrainIds", "label_viz")


def find_layout(root: Path, images: str | None, masks: str | None) -> tuple[Path, Layout]:
    """The export's folder and layout. It may lie below ``root``, as VOCdevkit/VOC2012 does, if it is the only one."""
    if layout := _layout_in(root, images, masks):
        return root, layout
    if images is not None or masks is not None:
        usual_images = [layout.images for layout in _LAYOUTS if (root / layout.images).is_dir()] or ["images"]
        return root, Layout(images or usual_images[0], masks or "masks")
    if layout := _split_layout_in(root):
        return root, layout
    for depth in ("[!.]*/", "[!.]*/[!.]*/"):
        found = {folder: layout for folder in sorted(root.glob(depth)) if (layout := _layout_in(folder, None, None))}
        if len(found) > 1:
            raise InputError(
                f"data.root: {root} holds several sets of masks: {listing(found)}. Point it at one, or use data=join."
            )
        if found:
            return found.popitem()
    raise InputError(
        f"data.root: {root} has no images and masks folders, and is no export of masks with their photos from "
        "labelme, CVAT, Roboflow, Pascal VOC, Cityscapes or ADE20K. Name the folders with data.images= and data.masks=."
    )


def _layout_in(folder: Path, images: str | None, masks: str | None) -> Layout | None:
    for usual in _LAYOUTS:
        is_named = masks is None or Path(masks).parts[:1] == (usual.masks,)  # perhaps with a subset, as gtFine/val
        layout = usual._replace(images=images or usual.images, masks=masks or usual.masks)
        if is_named and (folder / layout.images).is_dir() and (folder / layout.masks).is_dir():
            return layout
    if any(any(folder.glob(pattern)) for pattern in _MAPS_BESIDE_PHOTOS):
        return Layout(images or masks or ".", masks or images or ".")
    return None


def _split_layout_in(folder: Path) -> Layout | None:
    """Of ``train/images`` and ``train/masks``, beside the same in ``test``."""
    found = {part.name: _layout_in(part, None, None) for part in sorted(folder.glob("[!.]*/"))}
    layouts = {name: layout for name, layout in found.items() if layout and not layout.published}
    if not are_splits(layouts) or len(set(layouts.values())) > 1:
        return None
    return next(iter(layouts.values()))._replace(splits=tuple(layouts))


class Files(NamedTuple):
    photos: dict[str, Path]
    masks: dict[str, Path]


def find_files(home: Path, layout: Layout) -> Files:
    """The photos and the masks, by name. The two may share a folder, or one's folder may lie in the other's."""
    if not layout.splits:
        return _files_in(home, layout)
    files = Files({}, {})
    for split in layout.splits:
        found = _files_in(home / split, layout)
        files.photos.update({f"{split}/{name}": path for name, path in found.photos.items()})
        files.masks.update({f"{split}/{name}": path for name, path in found.masks.items()})
    return files


def _files_in(home: Path, layout: Layout) -> Files:
    images_folder = existing_folder(home / layout.images, "data.images")
    masks_folder = existing_folder(home / layout.masks, "data.masks")
    photos = photos_by_name(images_folder)
    real_images, real_masks = images_folder.resolve(), masks_folder.resolve()
    masks = dict(photos) if real_images == real_masks else photos_by_name(masks_folder)
    masks = {name: path for name, path in masks.items() if not _stem(name).endswith(_NEITHER_MASK_NOR_PHOTO)}

    if real_images == real_masks:
        return _tell_apart(masks)
    if real_masks.is_relative_to(real_images):
        photos = _outside(photos, real_masks.relative_to(real_images))
    elif real_images.is_relative_to(real_masks):
        masks = _outside(masks, real_images.relative_to(real_masks))
    return Files(photos, masks)


def _stem(name: str) -> str:
    return name.rpartition(".")[0]


def _outside(files: dict[str, Path], folder: Path) -> dict[str, Path]:
    return {name: path for name, path in files.items() if not name.startswith(f"{folder.as_posix()}/")}


def _tell_apart(files: dict[str, Path]) -> Files:
    """In one folder, a mask is a PNG that has a mask's ending, or the name of a photo in another format."""
    pngs = {name for name in files if name.lower().endswith(".png")}
    other_stems = {_stem(name) for name in files if name not in pngs}
    masks = {name for name in pngs if _stem(name).endswith(tuple(_ENDINGS)) or _stem(name) in other_stems}
    return Files(
        photos={name: path for name, path in files.items() if name not in masks},
        masks={name: path for name, path in files.items() if name in masks},
    )


def pair(files: Files) -> tuple[dict[str, Path], list[str]]:
    """The mask of each photo that has one, and the names of the masks that have no photo."""
    finder = NameFinder(files.photos)
    mask_of: dict[str, Path] = {}
    strays = []
    for name, path in files.masks.items():
        photo = _photo_of(_stem(name), finder, f"The mask {path}")
        if photo is None:
            strays.append(name)
        elif mask_of.setdefault(photo, path) != path:
            raise InputError(f"{photo} has two masks: {mask_of[photo]} and {path}.")
    return mask_of, strays


def _photo_of(stem: str, finder: NameFinder, where: str) -> str | None:
    if photo := finder.find(stem, where):
        return photo
    for mask_ending, photo_ending in _ENDINGS.items():
        if stem.endswith(mask_ending):
            shared = stem.removesuffix(mask_ending)
            return finder.find(shared + photo_ending, where) or finder.find(shared, where)
    return None
