"""Each photo's keywords, as the CSV that ExifTool imports."""

import csv
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import groupby
from pathlib import Path

from scenecov.atomic import target_file, whole_file
from scenecov.data.text_files import as_text
from scenecov.library.records import Arrays, ModelInfo, PathLike
from scenecov.library.search.free_words import COLORLESS
from scenecov.library.search.own_categories import own_categories
from scenecov.library.search.preferences import ORDINARY
from scenecov.library.search.snapshot import Snapshot
from scenecov.library.store import Store
from scenecov.photos.walking import CAMERA_SUFFIXES, RAW_SUFFIXES, suffix_of
from scenecov.retrieval.categories import best_categories
from scenecov.words.phrases import plural
from scenecov.words.stored import Segments
from scenecov.words.word_finder import WordFinder

CLEARLY = 0.10  # the least share of the photo that makes a concept a keyword
_SURE, _MOST_WORDS = 0.9, 5  # the least chance of a free word, and how many a photo gets
_SEPARATOR = "//"  # ExifTool parts a sidecar's own keywords at it too, and those may hold commas
_PLAIN_WORDS = {"opencountry": "open country", "insidecity": "city", "tallbuilding": "tall building"}


def keywords_of(model: ModelInfo, arrays: Arrays, own: Iterable[str], finder: WordFinder | None = None) -> list[str]:
    """A photo's concepts, largest first, its category, the words that are sure, and the user's ``own`` categories."""
    words = []
    if model.concepts:
        shares = dict(zip(model.concepts, arrays["cov"].reshape(-1, len(model.concepts)).mean(0), strict=True))
        words += [name for name in sorted(shares, key=lambda name: -shares[name]) if shares[name] >= CLEARLY]
    (category,) = best_categories(arrays["category_scores"][None], model.floor)
    if category >= 0:
        words.append(_PLAIN_WORDS.get(model.categories[category], model.categories[category]))
    if finder is not None:
        sure = [word for word in finder.surest(Segments.among(arrays), _SURE) if word not in (ORDINARY, *COLORLESS)]
        words += [word for word in sure if plural(word) not in words][:_MOST_WORDS]
    return list(dict.fromkeys([*(word.replace("_", " ") for word in words if word != "other"), *own]))


def export_keywords(store: Store, snapshot: Snapshot, file: PathLike, force: bool) -> int:
    """Write a row for each path that has keywords, and for its sidecar. Returns the number of those paths.

    ExifTool looks a row up by the file that it writes, so the rows for photos alone could not add to a sidecar.
    """
    target, count, raw_files = target_file(file, force, (".csv",)), 0, lru_cache(16)(_raw_files)
    # ExifTool needs a name's very bytes, even if they are not UTF-8.
    with (
        whole_file(target) as scratch,
        scratch.open("w", encoding="utf-8", errors="surrogateescape", newline="") as stream,
    ):
        table = csv.writer(stream)
        table.writerow(["SourceFile", "XMP-dc:Subject"])
        for _, namesakes in groupby(_keywords_by_path(store, snapshot), lambda pair: _before_any_dot(pair[0])):
            rows: dict[Path, list[str]] = defaultdict(list)
            for path, words in namesakes:
                count += 1
                for written in (path, *map(_sidecar, _with_its_raw_files(path, raw_files(path.parent)))):
                    rows[written] += [word for word in words if word not in rows[written]]
            table.writerows((path.as_posix(), as_text(_SEPARATOR.join(words))) for path, words in rows.items())
    return count


def _keywords_by_path(store: Store, snapshot: Snapshot) -> Iterator[tuple[Path, list[str]]]:
    own: dict[int | None, list[str]] = defaultdict(list)
    for category in own_categories(store, snapshot.model):
        for segment in snapshot.segments:
            for number in segment["ids"][category.scores(segment) >= 0].tolist():
                own[number].append(category.name)
    finder = snapshot.words.finder if snapshot.words else None
    for stored in store.vectors.by_path(snapshot.model):
        categories = own.get(store.photos.number(stored.digest), [])
        if words := keywords_of(snapshot.model, stored.arrays, categories, finder):
            yield stored.path, words


def _before_any_dot(path: Path) -> Path:
    """Files that may share a sidecar agree in this, and follow each other in order of path."""
    return path.parent / path.name.partition(".")[0]


def _raw_files(folder: Path) -> dict[str, list[Path]]:
    """By stem. A folder that is away has none."""
    found = defaultdict(list)
    for path in folder.iterdir() if os.access(folder, os.R_OK) and os.path.isdir(folder) else ():
        if suffix_of(path.name) in RAW_SUFFIXES:
            found[path.stem].append(path)
    return found


def _with_its_raw_files(photo: Path, raw_files: Mapping[str, list[Path]]) -> list[Path]:
    """The index holds only the JPEG of a pair."""
    return [photo, *raw_files.get(photo.stem, [])] if suffix_of(photo.name) in CAMERA_SUFFIXES else [photo]


def _sidecar(photo: Path) -> Path:
    """The one that the manual's ExifTool line picks: the first of these that exists, or else the first."""
    names = [photo.with_suffix(".xmp"), photo.with_suffix(".XMP"), photo.with_name(f"{photo.name}.xmp")]
    return next(filter(os.path.exists, names), names[0])
