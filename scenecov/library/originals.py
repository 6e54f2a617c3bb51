"""Finding an indexed or labelled photo again: its file if that is there, or else the index's small copy."""

from contextlib import suppress

from scenecov.library.paths import has_nothing
from scenecov.library.store import Store
from scenecov.photos.decoding import decode_photo
from scenecov.photos.files import PhotoError
from scenecov.photos.reader import Remembered
from scenecov.photos.small_copies import as_jpeg


def remembered(store: Store, digest: str) -> Remembered:
    """What the reader needs in order to read it."""
    number, last_path = store.photos.number(digest), store.labels.kept_path(digest)
    paths = [] if number is None else store.files.paths(number)
    if last_path and last_path not in paths:
        paths.append(last_path)
    stand_in = store.labels.kept_jpeg(digest) if last_path else store.photos.thumbnail(number or 0)
    return Remembered(digest, paths, stand_in or b"")


def picture(store: Store, photo: int, side: int, quality: int) -> bytes:
    """An upright JPEG at most ``side`` pixels long; the thumbnail, if no file has the photo's content now."""
    if found := remembered(store, store.photos.digest(photo)).original():
        with suppress(PhotoError):
            shorter_side = side * 2 // 3
            return as_jpeg(decode_photo(found[1], (shorter_side, shorter_side)).pixels, side, quality)
    return store.photos.thumbnail(photo)


def count_away(store: Store) -> int:
    """The photos in folders that are missing or empty now, as on a drive that is not plugged in."""
    away = set(filter(has_nothing, {*store.folders.followed(), *store.folders.with_files()}))
    outermost = [folder for folder in away if away.isdisjoint(folder.parents)]
    return len({photo for folder in outermost for photo in store.files.photos_within(folder).tolist()})
