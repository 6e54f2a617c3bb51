"""The first step of indexing: which files are new or changed, which were deleted, and which are away."""

import os
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from scenecov.library.drives import Drives
from scenecov.library.exclusions import Matcher, exclusion_of, identity_of
from scenecov.library.links import links_in
from scenecov.library.paths import folders_around, stamp_of
from scenecov.library.records import ModelInfo, Progress, Summary
from scenecov.library.store import Store
from scenecov.library.store.file_table import StoredFile
from scenecov.library.store.folder_table import Exclusion
from scenecov.photos.walking import Listed, is_placeholder, walk_photos


class Listing:
    """Walks ``folders`` and fills the run's lists. It opens no photo, and changes nothing until ``settle``."""

    def __init__(self, store: Store, model: ModelInfo, folders: Sequence[Path], progress: Progress) -> None:
        self._store, self._folders, self._progress = store, folders, progress
        self.summary = Summary()  # the files that are unchanged, or skipped
        self.placeholders = 0
        self.used_patterns: set[str] = set()
        self._renewed: list[Exclusion] = []  # exclusions whose identity has changed
        self.moved_exclusions: dict[Exclusion, Path] = {}
        self.empty: set[Path] = set()  # followed folders with no photo
        self._unreadable: set[Path] = set()
        self._returned: list[StoredFile] = []
        self._photo_folders: set[str] = set()
        self._count, self._to_remake, self._drives = 0, store.vectors.to_remake(model), Drives(store)
        exclusions = store.folders.exclusions()
        self._matcher = Matcher([*exclusions, Exclusion(str(store.folder), literal=True)])
        self._strays = {
            (Path(one.pattern).name, one.identity): one
            for one in exclusions
            if one.identity and not os.path.lexists(one.pattern)
        }
        self._stray_names = {name for name, _ in self._strays}
        self._links_in = lru_cache(1)(links_in)  # the walk takes a folder at a time
        store.run.start()
        for folder in folders:
            self._walk(folder)

    def _walk(self, folder: Path) -> None:
        before = self._count
        for listed in walk_photos(folder, self._is_excluded, self._cannot_read):
            self._count += 1
            if self._store.run.see(listed.entry.path):
                self._note(listed)
            if self._count % 512 == 0:
                self._progress("Looking for photos", self._count, 0)
        if self._count == before:
            self.empty.add(folder)

    def _is_excluded(self, entry: os.DirEntry[str]) -> bool:
        if entry.name[0].isdigit() and entry.name in self._links_in(os.path.dirname(entry.path)):
            return True  # search --link made it
        found = self._matcher.naming(entry.path, entry.is_symlink())
        for exclusion in found:
            self.used_patterns.add(exclusion.pattern)
            if exclusion.literal and exclusion.pattern == entry.path and entry.path != str(self._store.folder):
                now = exclusion_of(Path(entry.path))
                self._renewed += [now] if now != exclusion else []
        if not found and entry.name in self._stray_names:
            moved = self._strays.get((entry.name, identity_of(os.lstat(entry.path))))
            if moved:
                self.moved_exclusions[moved] = Path(entry.path)
                return True
        return bool(found)

    def _cannot_read(self, path: str, error: OSError) -> None:
        self._unreadable.add(Path(path))
        if not isinstance(error, FileNotFoundError):
            self.summary.skip(path, f"cannot be read ({error.strerror})")

    def _note(self, listed: Listed) -> None:
        entry = listed.entry
        try:
            stamp = stamp_of(entry.stat(), [sidecar.stat() for sidecar in listed.sidecars])
        except OSError as error:
            self.summary.skip(entry.path, f"cannot be read ({error.strerror})")
            return
        folder, stored = os.path.dirname(entry.path), self._store.files.get(entry.path)
        self._photo_folders.add(folder)
        if stored:
            self._drives.found(stored, folder, stamp)
            self._returned += [stored] if stored.absence else []
        if is_placeholder(entry.stat()):
            self.placeholders += 1
        elif stored is None or stored.stamp != stamp or stored.photo in self._to_remake:
            self._store.run.queue(entry, stamp)
        elif stored.problem:
            self.summary.skip(entry.path, stored.problem)
        else:
            self.summary.unchanged += 1

    def settle(self) -> set[Path]:
        """Mark the files that are away, list the deleted ones, and note each folder's device.

        Returns the places that may be unplugged drives.
        """
        store, followed, offline = self._store, set(self._store.folders.followed()), set[Path]()
        walked = set(self._folders)
        outermost = [folder for folder in self._folders if folders_around(folder, walked) == [folder]]
        for folder in outermost:
            for file in store.run.unseen(folder):
                self._drives.look_for_moved(file)
        absence, with_files_away = store.files.next_absence(), set[str]()
        with store.transaction():
            for folder in outermost:
                for file in store.run.unseen(folder):
                    place = self._away_with(file, followed)
                    if place is None or file.photo is None:
                        store.run.note_deleted(file)
                        continue
                    offline.add(place)
                    with_files_away.add(str(file.path.parent))
                    if file.absence is None:
                        store.files.set_absence(file, absence)
            for file in self._returned:
                store.files.set_absence(file, None)
            self._note_devices(with_files_away)
            for exclusion in self._renewed:
                store.folders.exclude(exclusion)
        return offline

    def _note_devices(self, with_files_away: set[str]) -> None:
        """A photo that is saved into a bare mount point must not make the drive's photos look like local ones."""
        for folder in self._photo_folders:
            device = self._drives.device_of(folder)
            is_bare = folder in with_files_away and self._drives.is_always_there(folder)
            if not is_bare and self._store.folders.device(folder) != device:
                self._store.folders.set_device(folder, device)

    def _away_with(self, file: StoredFile, followed: set[Path]) -> Path | None:
        homes = folders_around(file.path, followed)
        if homes and homes[0] in self.empty:
            return homes[0]
        if unreadable := folders_around(file.path, self._unreadable):
            return unreadable[-1]
        return self._drives.away_with(file)
