"""Free words in an index: the segments that its model stored, scanned once for each word."""

import json
import os
import threading
from collections.abc import Callable, Collection, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open

from scenecov.errors import InputError
from scenecov.library.records import Array
from scenecov.library.search.areas import Place
from scenecov.library.search.ranking import CODED_FROM
from scenecov.library.store.backups import is_whole_model
from scenecov.library.store.columns import Segment
from scenecov.recent import with_newest
from scenecov.words.calibration import sigmoid
from scenecov.words.stored import PATCHES, Segments
from scenecov.words.word_finder import EVERYWHERE, Sighting, WordFinder

_IN_A_PLACE = 0.05  # the least of a place that a thing must fill to be there
_IN_ONE_QUERY = 3  # phrases, as a rule
_SIGHTINGS, _CUT_OFFS = 8, 256  # remembered. A word's sightings in a million photos take 10 to 100 MB.
# Colour is measured, since to SigLIP a Holstein cow is black and white.
COLORLESS = ("black and white", "monochrome", "greyscale", "grayscale")
_GREY = 10  # the chroma below which a photo has no colour
_PART = "words."


@lru_cache(2)
def read_finder(folder: Path, name: str) -> WordFinder:
    """From the index's copy of the model ``name``, without building it. A copy's content never changes."""
    try:
        if not is_whole_model(folder):
            raise ValueError("model.safetensors is not the file that was saved with config.json")
        config = json.loads((folder / "config.json").read_bytes())
        file: Any = safe_open(folder / "model.safetensors", "numpy")
        keys = [key for key in file.keys() if key.startswith(_PART)]  # noqa: SIM118
        return WordFinder(config["model"]["words"], {key.removeprefix(_PART): file.get_tensor(key) for key in keys})
    except (OSError, ValueError, KeyError, SafetensorError) as error:
        raise InputError(
            f"The index's copy of its model, in {folder}, is lost or damaged, and free words need it. "
            f"To repair it, run: scenecov index --model {name}"
        ) from error


@lru_cache(256)
def _patches_in(place: Place | None) -> Array:
    """How much of each patch a place covers."""
    if place is None:
        return EVERYWHERE
    covered = place.overlaps((PATCHES, PATCHES)).astype(np.float32)
    return covered / (place.grid[0] * place.grid[1])


class FreeWords:
    """The ``WordSource`` of a collection's ``segments``. Several threads may use it."""

    def __init__(self, load: Callable[[], WordFinder], segments: Sequence[Segment]) -> None:
        self._load, self.segments = load, segments
        self._numbers = {id(segment): number for number, segment in enumerate(segments)}
        self._sightings: dict[str, list[Sighting]] = {}
        self._remembered: dict[Hashable, float] = {}
        self._scanning = threading.Lock()

    @cached_property
    def finder(self) -> WordFinder:
        return self._load()

    @property
    def common(self) -> Collection[str]:
        return self.finder.vocabulary.rows.keys()

    def prepare(self, phrases: Sequence[str], sentence: str = "") -> None:
        self.finder.vocabulary.vectors([*phrases, sentence] if sentence else phrases)

    def _scanned(self, phrase: str) -> list[Sighting]:
        """In each segment."""
        with self._scanning:
            found = self._sightings.get(phrase)
            if found is None:
                found = self._scan(phrase)
            self._sightings = with_newest(self._sightings, {phrase: found}, _SIGHTINGS)
            return found

    def _scan(self, phrase: str) -> list[Sighting]:
        """Loading Numba pays in a very large collection, and in a large one once more than one query is asked."""
        (vector,), photos = self.finder.vocabulary.vectors([phrase]), list(map(Segments.among, self.segments))
        count, is_in_use = sum(len(some.word_codes) for some in photos), len(self._sightings) >= _IN_ONE_QUERY
        if count <= (CODED_FROM // 10 if is_in_use else CODED_FROM):
            return [self.finder.find(vector, some) for some in photos]
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return list(pool.map(partial(self.finder.find, vector, compiled=True), photos))

    def sighting(self, phrase: str, segment: Segment) -> Sighting:
        """``segment`` is one of the collection's, or any few photos."""
        if id(segment) in self._numbers:
            return self._scanned(phrase)[self._numbers[id(segment)]]
        (vector,) = self.finder.vocabulary.vectors([phrase])
        return self.finder.find(vector, Segments.among(segment))

    def shares(self, phrase: str, segment: Segment, place: Place | None) -> Array:
        return self.sighting(phrase, segment).shares(_patches_in(place))

    def chances(self, phrase: str, segment: Segment, least: float, place: Place | None) -> Array:
        if least or place:
            return self.sighting(phrase, segment).chances(least or _IN_A_PLACE, _patches_in(place))
        if phrase in COLORLESS:
            return sigmoid((_GREY - segment["word_chroma"]) / 2)
        sighting = self.sighting(phrase, segment)
        if self.finder.is_of_whole_photo(phrase):
            return np.sqrt(sighting.presence * sighting.subject)
        return sighting.presence

    def agreement(self, sentence: str, segment: Segment) -> Array:
        return self.sighting(sentence, segment).subject

    def expected(self, key: Hashable, chances: Callable[[Segment], Array], enough: float) -> float:
        if (total := self._remembered.get(key)) is None:
            total = 0.0
            for segment in self.segments:
                if total < enough:
                    total += float(chances(segment).sum())
            self._remembered = with_newest(self._remembered, {key: total}, _CUT_OFFS)
        return total
