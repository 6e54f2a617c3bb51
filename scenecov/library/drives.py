"""Telling a file that was deleted from one whose drive is away.

A missing file counts as deleted only if the folder that should hold it is on the very drive that held it before. Device
numbers alone cannot say so: they change when a drive is plugged in again, and two cards in one slot share one. So a
drive is known by the files that are still found on it.
"""

import os
from functools import cache
from pathlib import Path
from typing import NamedTuple

import psutil

from scenecov.library.paths import folders_around, has_nothing, size_and_time
from scenecov.library.store import Store
from scenecov.library.store.file_table import StoredFile


class _Sighting(NamedTuple):
    """Files that were on one device, and have been away since ``absence`` if at all, are now on this one."""

    before: str | None
    absence: int | None
    now: str


class Drives:
    """What one run learns of drives. Tell it of every stored file that is found, before asking about the others."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._mount_points = {Path(partition.mountpoint) for partition in psutil.disk_partitions(all=True)}
        self.device_of = cache(self._device_of)
        self._stored_device = cache(store.folders.device)
        self._place_of = cache(self._place)
        self._sightings: set[_Sighting] = set()
        self._always_there = {self.device_of(str(place)) for place in (store.folder, Path.home(), Path(os.sep))}

    def _device_of(self, folder: str) -> str:
        """With the mount point, since a folder that is mounted elsewhere on its own drive keeps the number."""
        try:
            number = Path(folder).stat().st_dev
        except OSError:
            return ""
        mount_points = folders_around(Path(os.path.realpath(folder)), self._mount_points)
        return f"{number} {mount_points[0] if mount_points else ''}"

    def is_always_there(self, folder: str) -> bool:
        return self.device_of(folder) in self._always_there

    def found(self, file: StoredFile, folder: str, stamp: str) -> None:
        """A stored file is at its path, in ``folder``. On another device, only an unchanged one proves anything."""
        before, now = self._stored_device(folder), self.device_of(folder)
        if before == now or size_and_time(stamp) == size_and_time(file.stamp):
            self._sightings.add(_Sighting(before, file.absence, now))

    def look_for_moved(self, file: StoredFile) -> None:
        """A missing file that waits under another path of the same device shows that its drive is there."""
        before = self._stored_device(str(file.path.parent))
        if before is None or _Sighting(before, file.absence, before) in self._sightings:
            return
        for other in self._store.run.waiting_named(file.path.name):
            if (
                size_and_time(other.stamp) == size_and_time(file.stamp)
                and self.device_of(str(other.path.parent)) == before
            ):
                self._sightings.add(_Sighting(before, file.absence, before))

    def away_with(self, file: StoredFile) -> Path | None:
        """What may be the unplugged drive of a missing file. None if the file was deleted."""
        if os.path.islink(file.path) and not os.path.exists(file.path):
            return file.path
        return self._place_of(file.path.parent, file.absence)

    def _place(self, folder: Path, absence: int | None) -> Path | None:
        nearest, first_missing = folder, folder
        while not os.path.isdir(nearest) and nearest != nearest.parent:
            nearest, first_missing = nearest.parent, nearest
        if nearest != folder and os.path.islink(first_missing):
            return first_missing
        before, now = self._stored_device(str(folder)), self.device_of(str(nearest))
        if has_nothing(nearest) and (before != now or os.path.islink(nearest)):
            return nearest
        if before is None and absence is None:  # format 1 kept no devices, so any missing folder may be a drive
            return None if nearest == folder else first_missing
        same_drive = _Sighting(before, absence, now) in self._sightings or (before == now and now in self._always_there)
        return None if same_drive else first_missing
