"""Which of the files in a Cityscapes archive to use."""

from pathlib import Path

from scenecov.data.formats.labelmap import LabelMap
from scenecov.data.formats.mask_layouts import Files
from scenecov.data.formats.mask_pixels import read_mask
from scenecov.data.formats.published_classes import CITYSCAPES, cityscapes_classes
from scenecov.errors import InputError

_VALUES, _TRAINING_VALUES, _COLORS = "_labelIds", "_labelTrainIds", "_color"
_TEST = "test/"
_CHECKED_MASKS = 5


def withholds_test_labels(files: Files) -> bool:
    """The public archive has masks for its test photos too, but they hold only its void classes."""
    tested = [path for name, path in files.masks.items() if name.startswith(_TEST) and path.stem.endswith(_VALUES)]
    return bool(tested) and all(_is_void(path) for path in tested[:_CHECKED_MASKS])


def _is_void(path: Path) -> bool:
    try:
        places = read_mask(path, cityscapes_classes()).places
    except InputError:  # it has other classes, or is damaged, which is reported when it is used
        return False
    return bool(places.max() < CITYSCAPES.count("void"))


def without_test(files: Files) -> Files:
    return Files(
        photos={name: path for name, path in files.photos.items() if not name.startswith(_TEST)},
        masks={name: path for name, path in files.masks.items() if not name.startswith(_TEST)},
    )


def one_kind_of_mask(files: Files, labels: LabelMap | None) -> Files:
    """Each mask is drawn in several ways. Keep the one that suits ``labels``, or the built-in classes if it is None."""
    drawn = {name: path.stem for name, path in files.masks.items() if "_gtFine_" in name or "_gtCoarse_" in name}
    if not drawn:
        return files
    if labels is None:
        kinds = [_VALUES]
    elif labels.colors:
        kinds = [_COLORS, _VALUES, _TRAINING_VALUES]
    else:
        kinds = [_VALUES, _TRAINING_VALUES, _COLORS]
    for kind in kinds:
        if any(stem.endswith(kind) for stem in drawn.values()):
            kept = {name: path for name, path in files.masks.items() if name not in drawn or drawn[name].endswith(kind)}
            return Files(files.photos, kept)
    if labels is None:
        raise InputError(f"There are no {_VALUES} masks. Name the classes of the others with data.labelmap=FILE.")
    return files
