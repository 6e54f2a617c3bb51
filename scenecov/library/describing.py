"""Describing photo files that need not be in any index."""

import itertools
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from scenecov.concepts import picture
from scenecov.data.locations import walk_photos
from scenecov.errors import InputError
from scenecov.library.encoding import open_files
from scenecov.library.records import PathLike
from scenecov.model import load
from scenecov.ops.devices import pick_device
from scenecov.photos.batches import stack
from scenecov.photos.decoding import PhotoError, as_picture, read_image


class Described(NamedTuple):
    path: Path
    category: str | None
    concepts: dict[str, float]
    grid: list[list[str]]  # each region's top concept


def describe_files(
    paths: Iterable[Path],
    name: PathLike,
    device: str | None = None,
    trust: Collection[str] = (),
    overlays: Path | None = None,
) -> Iterator[Described | PhotoError]:
    """Each photo's description, or why it cannot be read. Folders are walked. ``overlays`` gets a picture of each."""
    place = pick_device(device)
    model = load(name, trust).to(place)
    if model.classifier is None:
        raise InputError(f"The model {name} has no concepts to describe a photo by.")

    files = [
        file
        for path in paths
        for file in ((Path(entry.path) for entry in walk_photos(path)) if path.is_dir() else [path])
    ]
    names = iter(files)
    for batch in open_files(files, model.size, place, thumbnails=False):
        named = [(next(names), one) for one in batch]
        yield from (PhotoError(path, one.problem) for path, one in named if one.problem)
        if not (good := [(path, one.pixels) for path, one in named if one.pixels is not None]):
            continue
        with torch.no_grad():
            found = model.describe(stack([image for _, image in good], place))
        categories = (
            [None] * len(good) if found.category_scores is None else model.name_categories(found.category_scores)
        )
        for (path, _), concept_map, category in zip(good, found.concept_map.cpu(), categories, strict=True):
            if overlays:
                _draw(path, concept_map, model.concepts, overlays)
            shares = dict(zip(model.concepts, concept_map.mean((1, 2)).tolist(), strict=True))
            yield Described(
                path, category, shares, [[model.concepts[n] for n in row] for row in concept_map.argmax(0).tolist()]
            )


def _draw(path: Path, concept_map: Tensor, concepts: list[str], folder: Path) -> None:
    """Into a new file: two photos may share a name, and the folder may hold others."""
    folder.mkdir(parents=True, exist_ok=True)
    names = (folder / f"{path.stem}{f'-{number}' if number > 1 else ''}.overlay.png" for number in itertools.count(1))
    photo = as_picture(read_image(path, (600, 600)))
    picture.overlay(photo, concept_map, concepts).save(
        next(name for name in names if not name.exists()), compress_level=3
    )
