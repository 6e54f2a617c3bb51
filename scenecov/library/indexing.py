"""Bringing the index in step with its folders.

It lists the files, stores the new and changed ones a batch to a transaction, and only then drops what has gone. So it
can be stopped anywhere, and a photo that was moved is never encoded again.
"""

import itertools
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from scenecov.library import following, relocation
from scenecov.library.label_moves import LabelMoves
from scenecov.library.listing import Listing
from scenecov.library.model_copies import ModelCopies
from scenecov.library.records import Arrays, ModelInfo, Progress, Summary, counted
from scenecov.library.store import columns
from scenecov.library.store.file_table import StoredFile
from scenecov.library.store.folder_table import Exclusion
from scenecov.library.store.run_table import Waiting
from scenecov.library.vectors import VectorWriter, encoded, none_stored
from scenecov.photos.reader import Photo

Found = tuple[Waiting, Photo, Arrays | None]
Encoder = Callable[["Indexer"], Iterable[list[Found]]]


class Indexer:
    def __init__(self, copies: ModelCopies, model: ModelInfo, summary: Summary, progress: Progress) -> None:
        self.store, self.copies, self.model = copies.store, copies, model
        self.summary, self._progress = summary, progress
        self.has_dropped_photos = False
        self._vectors, self._labels = VectorWriter(copies, model), LabelMoves(self.store)
        self._claimed, self._claiming = set[str](), threading.Lock()  # digests that are on their way to the store

    def run(self, folders: Sequence[Path], encoder: Encoder | None = None, prune: bool = False) -> set[str]:
        """With ``prune``, photos that are away count as deleted. Returns the patterns that left anything out."""
        listing = self._list(folders)
        offline = listing.settle()
        if self.store.run.waiting_count():
            relocation.mark_unwalked_away(self.store, folders)
            self._encode(encoder)
        self._drop_what_has_gone(folders, prune)
        self.store.columns.write(self.model)
        just_named = {folder for folder in self.store.folders.new() if folder in listing.empty}
        self.summary.offline = sorted(just_named | set(filter(self._keeps_photos, offline)))
        with self.store.transaction():
            for folder in folders:
                self.store.folders.set_walked(folder)
        if listing.placeholders:
            self.summary.notices.append(
                f"Left unread, as they are only in the cloud: {counted(listing.placeholders, 'file')}."
            )
        return listing.used_patterns

    def _keeps_photos(self, place: Path) -> bool:
        return any(file.absence and file.photo for file in self.store.files.at_or_below(place))

    def _list(self, folders: Sequence[Path]) -> Listing:
        """If an excluded folder turns out to have moved, it is excluded there too, and the folders are listed again."""
        listing = Listing(self.store, self.model, folders, self._progress)
        if moved := relocation.exclusions_that_moved(self.store) | listing.moved_exclusions:
            self._exclude_moved(moved)
            listing = Listing(self.store, self.model, folders, self._progress)
        self.summary.unchanged += listing.summary.unchanged
        self.summary.skipped, self.summary.skipped_count = listing.summary.skipped, listing.summary.skipped_count
        return listing

    def _exclude_moved(self, moved: dict[Exclusion, Path]) -> None:
        with self.store.transaction():
            self.summary.removed += following.exclude(self.store, relocation.move_exclusions(self.store, moved))[0]
        for old, new in moved.items():
            self.summary.notices.append(f"{old.pattern} has moved to {new}, and stays excluded there.")

    def knows(self, digest: str) -> bool:
        """Whether the index needs nothing more of this content."""
        return self.store.vectors.is_final(self.model, digest)

    def _knows_or_expects(self, digest: str) -> bool:
        """Of several copies, the first to ask is told no, and so is the only one to be decoded."""
        with self._claiming:
            if digest in self._claimed or self.knows(digest):
                return True
            self._claimed.add(digest)
            return False

    def _encode_here(self, files: Iterable[Waiting], total: int, known: Callable[[str], bool]) -> Iterator[list[Found]]:
        ahead, behind = itertools.tee(files)
        predictor = self.copies.predictor(self.model)
        paths = (file.path for file in ahead)
        for batch in predictor.files(paths, total=total, known=known, thumbnails=True, segments=none_stored):
            yield [(next(behind), photo, arrays) for photo, arrays in encoded(batch)]

    def _encode(self, encoder: Encoder | None) -> None:
        done, total, early_copies = 0, self.store.run.waiting_count(), list[Waiting]()
        batches = (
            encoder(self) if encoder else self._encode_here(self.store.run.waiting(), total, self._knows_or_expects)
        )
        for batch in batches:
            early_copies += self._store(batch)
            every = 4 * columns.LOOSE
            if (done + len(batch)) // every > done // every:  # so that searches stay quick meanwhile
                self.store.columns.write(self.model)
            done += len(batch)
            self._progress("Indexing", done, total)
        if early_copies:
            for batch in self._encode_here(early_copies, len(early_copies), self.knows):
                self._store(batch)

    def _store(self, batch: list[Found]) -> list[Waiting]:
        """Returns the files that it cannot store yet, since a copy of theirs was to be decoded and has not come."""
        early_copies = []
        self._vectors.declare(arrays for _, _, arrays in batch)
        with self.store.transaction():
            for file, photo, arrays in batch:
                if photo.problem:
                    self.summary.skip(file.path, photo.problem.cause)
                    if not photo.problem.passing:  # otherwise its entry stays as it is, and it is tried again
                        self.store.files.put_problem(file.path, file.stamp, photo.problem.cause)
                elif arrays is None and not self.knows(photo.digest):
                    early_copies.append(file)
                else:
                    self._store_photo(file, photo, arrays)
            if self._labels.has_moved_any:
                self._vectors.embed_examples()
        with self._claiming:
            self._claimed -= {photo.digest for _, photo, _ in batch if photo.decoded or photo.problem}
        return early_copies

    def _store_photo(self, file: Waiting, photo: Photo, arrays: Arrays | None) -> None:
        store, summary, stored = self.store, self.summary, self.store.files.get(file.path)
        before = stored.photo if stored else None
        replaces = None if before is None else store.photos.digest(before)
        is_new = arrays is not None and not self.knows(photo.digest)
        number = (
            store.photos.put(photo.digest, photo.size, photo.thumbnail) if is_new else store.photos.number(photo.digest)
        )
        assert number is not None
        if before != number:
            self._labels.offer(number, photo.digest, file.path, replaces)
        if is_new and arrays is not None:
            self._vectors.put(number, photo.digest, arrays)
            summary.encoded += 1
        store.files.put(file.path, file.stamp, number, photo.taken)
        if before is None:
            store.run.note_arrival(number, file.path)
            summary.added += 1
        elif before == number:
            summary.unchanged += 1
        else:
            summary.changed += 1

    def _drop_what_has_gone(self, folders: Sequence[Path], prune: bool) -> None:
        store = self.store
        with store.transaction():
            for file in itertools.chain(store.run.deleted(), relocation.files_that_returned(store)):
                self._drop(file)
            for folder in folders if prune else []:
                for file in store.files.at_or_below(folder):
                    if file.absence:
                        self._drop(file)
            self.has_dropped_photos = store.photos.drop_orphans()
            self._labels.finish()

    def _drop(self, file: StoredFile) -> None:
        if not self.store.files.drop(file) or file.photo is None:
            return
        if self.store.run.take_arrival(file.photo):
            self.summary.added -= 1
            self.summary.moved += 1
        else:
            self.summary.removed += 1
