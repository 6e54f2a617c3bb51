"""The files and folders of an index that a typed path or pattern names."""

import fnmatch
import glob
import os
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from pathlib import Path

from scenecov.errors import InputError, listing
from scenecov.library.paths import folders_around, refuse_blank, spellings, whole
from scenecov.library.records import PathLike
from scenecov.library.store import Store


def places_named(store: Store, paths: Sequence[PathLike], under_every_name: bool = False) -> list[Path]:
    """A path or pattern that names nothing is an error.

    The index may hold a place under the name of a link to it. Without ``under_every_name``, which looks at every file,
    links are sought only for a place that it does not hold under its own name.
    """
    if not paths:
        return []
    known, places = _KnownPlaces(store), list[Path]()
    for typed in paths:
        refuse_blank(typed)
        meant = [place for path in known.expanded(typed) for place in spellings(path)]
        found = list(filter(known.has, meant))
        if under_every_name:
            found += _links_into(meant, known.files())
        elif not found:
            found += _links_into(list(filter(os.path.exists, meant)), store.folders.with_files())
        if not found:
            folders = listing(sorted(known.named)) or "none"
            raise InputError(f"{whole(typed)} is not in the index. Its folders are: {folders}.")
        places += found
    return list(dict.fromkeys(places))


class _KnownPlaces:
    """Those on the disk, and those that only the index remembers: of a drive that is away, or of a labelled photo."""

    def __init__(self, store: Store) -> None:
        self._store, self.named = store, store.folders.named()
        self._kept = list(store.labels.kept_paths().values()) if store.database.exists else []
        self._remembered = {place for path in (*self.named, *self._kept) for place in (path, *path.parents)}

    def has(self, place: Path) -> bool:
        if place in self._remembered or self._store.files.has_any(place):
            return True
        return os.path.exists(place) and bool(folders_around(place, self.named))

    def files(self) -> Iterable[Path]:
        yield from self._kept
        if self.named:
            yield from (file.path for file in self._store.files.all())

    def expanded(self, typed: PathLike) -> list[Path]:
        path = whole(typed)
        if not glob.has_magic(os.fspath(typed)):
            return [path]
        found = [Path(path.anchor)]
        for part in path.parts[1:]:
            found = [place for folder in found for place in self._named_in(folder, part)]
        return found

    def _named_in(self, folder: Path, part: str) -> list[Path]:
        """As plain text if there is such a name, since folders have brackets in their names too; else as a pattern."""
        if not glob.has_magic(part) or os.path.lexists(folder / part) or self.has(folder / part):
            return [folder / part]
        forms = set(spellings(folder))
        remembered = {place.name for place in self._remembered if place.name and place.parent in forms}
        for form in forms:
            remembered.update(self._store.files.names_in(form))
        names = {*glob.glob(part, root_dir=folder), *fnmatch.filter(remembered, part)}
        return [folder / name for name in sorted(names)]


def _links_into(places: Collection[Path], held: Iterable[Path]) -> list[Path]:
    """The outermost paths, at or around those ``held``, that lie outside ``places`` but lead into them."""
    inside = set(places)

    @lru_cache(4096)
    def real(path: Path) -> Path:
        if path == path.parent or os.path.islink(path):
            return Path(os.path.realpath(path))
        return real(path.parent) / path.name

    found = set()
    for path in held if inside else []:
        if real(path) != path and folders_around(real(path), inside) and not folders_around(path, inside):
            while folders_around(real(path.parent), inside):
                path = path.parent
            found.add(path)
    return sorted(found)
