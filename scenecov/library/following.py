"""The user's choices of what an index follows, leaves out and forgets."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from scenecov.errors import InputError, listing
from scenecov.library.exclusions import Matcher, exclusion_of, exclusions_for
from scenecov.library.paths import folders_around, spellings
from scenecov.library.records import PathLike, counted
from scenecov.library.store import Store
from scenecov.library.store.folder_table import Exclusion
from scenecov.library.store.opening import LABEL_PICTURES, holds_only_an_index


class LabelsAtStake(InputError):
    """Forgetting would take the user's own work with it."""

    def __init__(self, loss: str) -> None:
        super().__init__(
            f"{loss} To keep the labels, first run scenecov export --labels FILE. To go ahead, add --force."
        )
        self.loss = loss


def check_folders(store: Store, folders: Sequence[Path]) -> None:
    known = store.folders.named()
    for folder in folders:
        if not folder.is_dir() and folder not in known:
            raise InputError(f"{folder} is not a folder.")
    if not folders and not known:
        raise InputError("The index has no folders yet. Name one: scenecov index FOLDER.")


def follow(store: Store, folders: Sequence[Path]) -> None:
    """A folder that is named is followed, whatever an earlier exclusion says of it or of a folder around it."""
    for folder in folders:
        store.folders.follow(folder)
        store.folders.lift(folder)


def include(store: Store, patterns: Sequence[PathLike]) -> None:
    for typed in patterns:
        forms = {os.fspath(typed), *(exclusion.pattern for exclusion in exclusions_for(typed))}
        lifted = [form for form in forms if store.folders.lift(form)]
        if not lifted:  # the name of a folder that was forgotten, typed from beside it
            lifted = [str(place) for place in spellings(typed) if store.folders.lift(place)]
        if not lifted:
            known = listing(exclusion.pattern for exclusion in store.folders.exclusions())
            raise InputError(f"{typed} is not excluded. The exclusions are: {known or 'none'}.")
    if patterns:
        matcher, named = Matcher(store.folders.exclusions()), store.folders.named()
        for folder in store.folders.excluded():
            store.folders.set_excluded(folder, bool(_ruling_out_named(matcher, folder, named)))


def _ruling_out_named(matcher: Matcher, folder: Path, named: set[Path]) -> list[Exclusion]:
    """A whole path rules out a named folder anywhere. A mere name does so only inside another named folder."""
    outermost = folders_around(folder, named)[-1]
    by_path = [one for one in matcher.ruling_out(folder, Path(folder.anchor)) if Path(one.pattern).is_absolute()]
    return [*by_path, *matcher.ruling_out(folder, outermost)]


def exclude(store: Store, exclusions: Sequence[Exclusion]) -> tuple[int, set[str]]:
    """Store them, and drop the files that they rule out. Returns how many, and the patterns that named anything."""
    if not exclusions:
        return 0, set()
    for exclusion in exclusions:
        store.folders.exclude(exclusion)
    matcher, removed, used = Matcher(exclusions), 0, set[Exclusion]()
    named, ruled_out = store.folders.named(), set()
    for folder in store.folders.followed():
        if found := _ruling_out_named(matcher, folder, named):
            store.folders.set_excluded(folder, True)
            ruled_out.add(folder)
            used.update(found)
    for file in store.files.all():
        home = next(iter(folders_around(file.path, named)), file.path.parent)
        if (ruling := matcher.ruling_out(file.path, home)) or home in ruled_out:
            store.files.drop(file)
            removed += file.photo is not None
            used.update(ruling)
    return removed, {exclusion.pattern for exclusion in used}


def work_within(store: Store, places: Sequence[Path]) -> list[str]:
    """The photos with labels or in a category that lie in ``places`` and nowhere else, or that last lay there."""
    inside, found = set(places), []
    for digest, last_path in store.labels.kept_paths().items() if places else []:
        if all(folders_around(path, inside) for path in _paths_of(store, digest) or [last_path]):
            found.append(digest)
    return found


def _paths_of(store: Store, digest: str) -> list[Path]:
    number = store.photos.number(digest)
    return [] if number is None else store.files.paths(number)


def refuse_to_lose_work(store: Store, places: Sequence[Path]) -> None:
    if digests := work_within(store, places):
        names = listing(str(store.labels.kept_path(digest)) for digest in digests)
        raise LabelsAtStake(
            f"Forgetting would also delete your labels, or your categories' examples, on {counted(len(digests))}: "
            f"{names}."
        )


def forget(store: Store, places: Sequence[Path]) -> int:
    """Drop all that the index holds of ``places``, and return how many files those were."""
    removed, inside = 0, set(places)
    for digest in work_within(store, places):
        store.labels.forget(digest)
    for place in places:
        store.folders.forget(place)
        for file in store.files.at_or_below(place):
            store.files.drop(file)
            removed += file.photo is not None
    for digest, last_path in store.labels.kept_paths().items() if places else []:
        if folders_around(last_path, inside):  # it has a copy elsewhere
            store.labels.set_kept_path(digest, _paths_of(store, digest)[0])
    still_named = store.folders.named()
    for place in places:
        if folders_around(place, still_named):  # it would otherwise come back
            store.folders.exclude(exclusion_of(place))
    return removed


def remove_label_export(store: Store) -> None:
    """The page's export of labels leaves pictures in the index's folder, and in format 1 it left the table too."""
    if holds_only_an_index(store.folder):  # otherwise the table may be the user's own
        (store.folder / "labels.csv").unlink(missing_ok=True)
    for picture in store.folder.glob(f"{LABEL_PICTURES}/{'[0-9a-f]' * 32}.jpg"):
        if store.labels.kept_path(picture.stem) is None:
            with suppress(OSError):
                picture.unlink()
