"""Recognising a folder that has come back under another path, so that its photos and exclusions follow it."""

import os
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from scenecov.library.exclusions import anchor_of, exclusion_of
from scenecov.library.paths import folders_around, has_nothing, own_stamp
from scenecov.library.store import Store
from scenecov.library.store.file_table import StoredFile
from scenecov.library.store.folder_table import Exclusion
from scenecov.photos.files import PhotoError, read_file
from scenecov.photos.walking import walk_photos

_WITNESSES = 64  # files of a folder that are looked for


def exclusions_that_moved(store: Store) -> dict[Exclusion, Path]:
    """Each exclusion whose folder has gone, while photos from around it wait under a new path; and its new path."""
    moved, exclusions = dict[Exclusion, Path](), store.folders.exclusions()
    patterns = {exclusion.pattern for exclusion in exclusions}
    for exclusion in exclusions if store.run.waiting_count() else []:
        anchor = anchor_of(exclusion)
        if anchor is None or os.path.isfile(anchor):
            continue
        for old in (anchor, *anchor.parents):
            if not has_nothing(old):
                break
            if new := _new_place(store, old):
                pattern = new / Path(exclusion.pattern).relative_to(old)
                if str(pattern) not in patterns:
                    moved[exclusion] = pattern
                break
    return moved


def _new_place(store: Store, old: Path) -> Path | None:
    """Where a photo of ``old`` now lies under the same path from there."""
    for file in islice(store.files.at_or_below(old), _WITNESSES):
        below = file.path.relative_to(old).parts
        for other in store.run.waiting_named(file.path.name) if below and file.photo else []:
            if other.path.parts[-len(below) :] == below and _holds(store, other.path, file):
                return other.path.parents[len(below) - 1]
    return None


def _holds(store: Store, path: Path, file: StoredFile) -> bool:
    with suppress(PhotoError):
        return store.photos.number(read_file(path).digest()) == file.photo
    return False


def move_exclusions(store: Store, moved: dict[Exclusion, Path]) -> list[Exclusion]:
    """Returns the exclusions for the new paths. The old ones stay too, since a drive may come back there."""
    for old in moved:
        store.folders.exclude(old._replace(identity=None))
    return [exclusion_of(new) if old.literal else Exclusion(str(new)) for old, new in moved.items()]


def mark_unwalked_away(store: Store, walked: Sequence[Path]) -> None:
    """Followed folders that this run does not walk may be the ones that have come back elsewhere."""
    absence = store.files.next_absence()
    for folder in sorted(set(store.folders.followed()) - set(walked)):
        if next(walk_photos(folder), None) is None:
            with store.transaction():
                for file in store.files.at_or_below(folder):
                    if file.absence is None and not os.path.lexists(file.path):
                        store.files.set_absence(file, absence)


def files_that_returned(store: Store) -> list[StoredFile]:
    """The files that are away, but are here under another path.

    Those are the very same file, or one of the same name and content in a folder that the user has just named. A copy
    in a folder that was followed before proves nothing: the drive may be a backup that will come back.
    """
    new_folders, same_files, same_names = set(store.folders.new()), set(), set()
    for file in store.files.present_copies_of_away():
        same_files.add((file.photo, file.path.name, own_stamp(file.stamp)))
        if folders_around(file.path, new_folders):
            same_names.add((file.photo, file.path.name))
    if not same_files:
        return []
    return [
        file
        for file in store.files.away()
        if (file.photo, file.path.name) in same_names
        or (file.photo, file.path.name, own_stamp(file.stamp)) in same_files
    ]
