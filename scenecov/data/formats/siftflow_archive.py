"""``data=siftflow``: Oliva and Torralba's scenes with LabelMe's masks, laid out as in the SiftFlowDataset archive."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from scenecov.data.dataset import Dataset, Sample
from scenecov.data.labels import ClassMapping, meanings_of
from scenecov.data.locations import existing_folder, photos_by_name
from scenecov.errors import InputError

# In the order of the masks' numbers.
CLASSES = (
    "unlabelled awning balcony bird boat bridge building bus car cow crosswalk desert door fence field grass moon "
    "mountain person plant pole river road rock sand sea sidewalk sign sky staircase streetlight sun tree window"
).split()


def _read_mask(path: Path) -> NDArray[Any]:
    from scipy.io import loadmat

    try:
        mask = loadmat(str(path), variable_names=["S"])["S"].astype("int64")
    except Exception as error:  # scipy fails in many types on a damaged file
        raise InputError(f"{path} is not a MATLAB file with a mask S ({error}).") from error
    unknown = mask[(mask < 0) | (mask >= len(CLASSES))]
    if len(unknown):
        raise InputError(f"{path} holds the value {unknown[0]}, and SIFT Flow's classes are 0 to {len(CLASSES) - 1}.")
    return mask


def siftflow(
    root: str | None,
    mapping: ClassMapping | None = None,
    concepts: Sequence[str] | None = None,
    rest: str | None = None,
    keep: Sequence[str] | None = None,
    groups: str | None = None,
    test_list: str | None = None,
    name: str = "siftflow",
) -> Dataset:
    """The photos of the categories in ``keep``, or all.

    ``root`` is the archive's folder, or one that holds ``siftflow``.
    """
    home = existing_folder(root, "data.root")
    home = home / "siftflow" if (home / "siftflow" / "Images").is_dir() else home
    for part in ("Images", "SemanticLabels"):
        if not (home / part).is_dir():
            raise InputError(f"data.root: {home} has no {part} folder. Point it at the unpacked SiftFlowDataset.")
    concepts, meanings = meanings_of(CLASSES, concepts, mapping, rest)
    samples = []
    for photo, path in photos_by_name(home / "Images").items():
        mask = (home / "SemanticLabels" / photo).with_suffix(".mat")
        read = partial(_read_mask, mask) if mask.is_file() else None
        samples.append(Sample(path.name, path, read, meanings, str(mask), path.name.partition("_")[0]))
    dataset = Dataset(name, samples, concepts).annotate(home, None, groups, test_list)
    return replace(dataset, samples=[sample for sample in dataset.samples if keep is None or sample.category in keep])
