"""What ``scenecov describe`` says of photo files. It needs no index."""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from torch import Tensor

from scenecov.concepts import picture
from scenecov.errors import InputError
from scenecov.photos.batches import read_image
from scenecov.photos.files import PhotoError
from scenecov.photos.small_copies import as_picture
from scenecov.photos.walking import walk_photos
from scenecov.predictor import Predictor


class PhotoReport(NamedTuple):
    path: Path
    category: str | None
    concepts: dict[str, float]
    grid: list[list[str]]  # each region's top concept


def describe_files(
    predictor: Predictor, paths: Iterable[Path], overlays: Path | None = None
) -> Iterator[PhotoReport | PhotoError]:
    """Each photo's description, or why it cannot be read. Folders are walked. ``overlays`` gets a picture of each."""
    model, files = predictor.model, []
    if model.classifier is None:
        raise InputError("That model has no concepts to describe a photo by.")
    for path in paths:
        found = [Path(listed.entry.path) for listed in walk_photos(path)] if path.is_dir() else [path]
        if not found:
            yield PhotoError(path, "there are no photos in this folder")
        files += found
    for batch in predictor.files(files):
        yield from (photo.problem for photo in batch.photos if photo.problem)
        scores = batch.description.category_scores
        categories = [None] * len(batch.paths) if scores is None else model.name_categories(scores)
        for path, concept_map, category in zip(
            batch.paths, batch.description.concept_map.cpu(), categories, strict=True
        ):
            if overlays:
                _draw(path, concept_map, model.concepts, overlays)
            shares = dict(zip(model.concepts, concept_map.mean((1, 2)).tolist(), strict=True))
            top = [[model.concepts[number] for number in row] for row in concept_map.argmax(0).tolist()]
            yield PhotoReport(path, category, shares, top)


def _draw(path: Path, concept_map: Tensor, concepts: list[str], folder: Path) -> None:
    """Into a new file: two photos may share a name, and the folder may hold others."""
    folder.mkdir(parents=True, exist_ok=True)
    endings = itertools.chain([""], (f"-{number}" for number in itertools.count(2)))
    names = (folder / f"{path.stem}{ending}.overlay.png" for ending in endings)
    drawn = picture.overlay(as_picture(read_image(path, (600, 600))), concept_map, concepts)
    drawn.save(next(name for name in names if not name.exists()), compress_level=3)
