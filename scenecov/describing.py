"""What ``scenecov describe`` says of photo files. It needs no index."""

import itertools
import math
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from scenecov.atomic import whole_file
from scenecov.concepts import picture
from scenecov.data.interest import RegionOfInterest
from scenecov.errors import InputError
from scenecov.model import Description
from scenecov.ops.images import MIN_SIDE, resize
from scenecov.photos.batches import read_image
from scenecov.photos.files import PhotoError
from scenecov.photos.reader import Batch, Photo, Reader
from scenecov.photos.small_copies import as_picture
from scenecov.photos.walking import walk_photos
from scenecov.predictor import Described, Outputs, Predictor

_SEGMENTED_PIXELS = 1_000_000  # a larger photo is segmented at this size


class PhotoReport(NamedTuple):
    path: Path
    category: str | None
    concepts: dict[str, float]  # shares of the photo, or of the region of interest
    grid: list[list[str]]  # each region's top concept
    arrays: dict[str, NDArray[np.float32]]  # concept_map, cov and embedding


def words_listed(lists: Iterable[str]) -> list[str]:
    """The phrases of lists as people type them.

    >>> words_listed(["dog, 'beach umbrella';", "sea, and sand"])
    ['dog', 'beach umbrella', 'sea', 'sand']
    """
    text = unicodedata.normalize("NFKC", ",".join(lists)).replace("\ufeff", "")
    phrases = (phrase.strip().strip("'\"\u2018\u2019\u201c\u201d") for phrase in re.split(r"[,;\n]\s*(?:and )?", text))
    return [phrase for phrase in phrases if phrase]


def describe_files(
    predictor: Predictor, paths: Iterable[Path], overlays: Path | None = None, region: RegionOfInterest | None = None
) -> Iterator[PhotoReport | PhotoError]:
    """Each photo's description, or why it has none. Folders are walked. ``overlays`` gets a picture of each."""
    model, files = predictor.model, []
    if model.classifier is None:
        raise InputError("That model has no concepts to describe a photo by.")
    for path in paths:
        found = _photos_in(path, region) if path.is_dir() else [path]
        if not found:
            yield PhotoError(path, "there are no photos in this folder")
        files += found
    for batch, kept in _described(predictor, files, keep=bool(overlays or region)):
        yield from (photo.problem for photo in batch.photos if photo.problem)
        description, photos = batch.description, [photo for photo in batch.photos if photo.decoded]
        scores = description.category_scores
        categories = [None] * len(photos) if scores is None else model.name_categories(scores)
        arrays = {name: getattr(description, name).cpu().numpy() for name in ("concept_map", "cov", "embedding")}
        for place, (photo, concept_map) in enumerate(zip(photos, description.concept_map.cpu(), strict=True)):
            shares = concept_map.mean((1, 2)).tolist()
            try:
                if overlays or region:
                    own_rows = [rows[place : place + 1] for rows in kept]
                    shares = _look_at_pixels(predictor, photo, own_rows, shares, overlays, region)
            except PhotoError as error:
                yield error
                continue
            concepts = dict(zip(model.concepts, shares, strict=True))
            top = [[model.concepts[number] for number in row] for row in concept_map.argmax(0).tolist()]
            own = {name: values[place] for name, values in arrays.items()}
            yield PhotoReport(photo.path, categories[place], concepts, top, own)


def _described(predictor: Predictor, files: list[Path], keep: bool) -> Iterator[tuple[Described, list[Tensor]]]:
    """``predictor.files``. With ``keep``, each batch comes with what ``_segment`` needs, so the model looks once."""
    if not keep:
        return ((batch, []) for batch in predictor.files(files))
    model = predictor.model

    def describe(batch: Batch) -> tuple[Described, list[Tensor]]:
        found: Any = predictor.run(model.describe_and_keep, batch.pixels)
        return Described(batch.photos, Description(*found[:4])), [batch.pixels, *found[4:]]

    return Reader(model.size, predictor.device, grid=model.grid).map(describe, files, predictor.batch_size)


def _photos_in(folder: Path, region: RegionOfInterest | None) -> list[Path]:
    """A mask that lies among the photos is not one of them."""
    found = [Path(listed.entry.path) for listed in walk_photos(folder)]
    return [path for path in found if region is None or not region.is_file(path)]


def _look_at_pixels(
    predictor: Predictor,
    photo: Photo,
    kept: Sequence[Tensor],
    shares: list[float],
    overlays: Path | None,
    region: RegionOfInterest | None,
) -> list[float]:
    """Segment a photo, draw it if that is asked for, and return its shares: those in ``region``, if there is one."""
    assert photo.size is not None
    shrink = min(1, math.sqrt(_SEGMENTED_PIXELS / math.prod(photo.size)))
    height, width = (max(MIN_SIDE, round(side * shrink)) for side in photo.size)
    weights = None if region is None else region.weights(photo.path, photo.size, (height, width))
    images = resize(read_image(photo.path, (height, width))[None], (height, width))
    segmented = _segment(predictor, images, kept)
    if weights is not None:
        shares = ((segmented * weights).sum((1, 2)) / weights.sum()).tolist()
    if overlays:
        within = None if weights is None else weights >= weights.max() / 2
        drawn = picture.overlay(
            as_picture(images[0]), segmented, predictor.model.concepts, shares=shares, within=within
        )
        _save_overlay(drawn, photo.path, overlays)
    return shares


def _segment(predictor: Predictor, images: Tensor, kept: Sequence[Tensor]) -> Tensor:
    def step(some: Tensor, pixels: Tensor, features: Tensor, *word_arrays: Tensor) -> Outputs:
        return [predictor.model.segment_features(features, pixels, some, *word_arrays)]

    (segmented,) = predictor.run(step, images, *kept)
    assert segmented is not None
    return segmented[0].cpu()


def _save_overlay(drawn: Image.Image, photo: Path, folder: Path) -> None:
    """Into a new file: two photos may share a name, and the folder may hold others."""
    folder.mkdir(parents=True, exist_ok=True)
    endings = itertools.chain([""], (f"-{number}" for number in itertools.count(2)))
    names = (folder / f"{photo.stem}{ending}.overlay.png" for ending in endings)
    drawn.save(next(name for name in names if not name.exists()), compress_level=3)


class Arrays:
    """Gathers photos' arrays for a file in ``folder``, which is checked before any work."""

    def __init__(self, folder: Path) -> None:
        if not os.access(folder, os.W_OK):
            raise InputError(f"You may not write in {folder}.")
        self._paths: list[str] = []
        self._rows: list[dict[str, NDArray[np.float32]]] = []

    def add(self, report: PhotoReport) -> None:
        self._paths.append(str(report.path))
        self._rows.append(report.arrays)

    def write(self, file: Path) -> int:
        """As ``.npz``, whole or not at all. Returns the number of photos."""
        if not self._rows:
            raise InputError(f"No photo could be described, so {file} is not written.")
        arrays: dict[str, Any] = {name: np.stack([row[name] for row in self._rows]) for name in self._rows[0]}
        with whole_file(file) as scratch, scratch.open("wb") as stream:
            np.savez(stream, paths=np.array(self._paths, dtype=str), **arrays)
        return len(self._rows)
