"""``scenecov.Library``: the one way in to an index, for Python, the command and the web page."""

import os
from collections.abc import Collection, Mapping, Sequence
from datetime import date
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import platformdirs

from scenecov.atomic import target_file
from scenecov.errors import InputError, listing, require_positive
from scenecov.library import following, links
from scenecov.library.paths import resolved
from scenecov.library.places import places_named
from scenecov.library.records import (
    Array,
    Arrays,
    Match,
    Matches,
    ModelInfo,
    Painting,
    PathLike,
    PhotoRef,
    Progress,
    Summary,
    counted,
    silent,
)
from scenecov.library.search.filters import Filters
from scenecov.library.search.finder import Finder
from scenecov.library.search.parser import Language
from scenecov.library.search.ranking import Target
from scenecov.library.search.request import Request
from scenecov.library.store import Store, backups

if TYPE_CHECKING:  # these import torch or OpenCV, which a plain search does without
    from scenecov.library.model_copies import ModelCopies
    from scenecov.library.search.stacks import Stacker
    from scenecov.library.teacher import Teacher

Example = PhotoRef | Array  # or an embedding
Layout = Mapping[tuple[int, int], str]  # (row, col) to a concept


def default_folder() -> Path:
    """``$SCENECOV_INDEX``, or the user's data folder."""
    return Path(os.environ.get("SCENECOV_INDEX") or Path(platformdirs.user_data_dir("scenecov"), "index"))


def _several(value: Any) -> list[Any]:
    if value is None:
        return []
    return [value] if isinstance(value, str | os.PathLike | Match | np.ndarray) else list(value)


class Library:
    """A photo collection's index, in the folder ``index``; by default, in the user's data folder.

    Any number of threads and processes may search it, also while one of them indexes.
    """

    def __init__(self, index: PathLike | None = None, device: str | None = None, trust: Collection[str] = ()) -> None:
        self.folder = resolved(default_folder() if index is None else index)
        if self.folder.is_file():
            raise InputError(f"{self.folder} is a file, and an index is a folder. For a backup, use scenecov restore.")
        self.store, self._device, self._trust = Store(self.folder), device, trust
        self._finder = Finder(self.store)

    def __enter__(self) -> "Library":
        return self

    def __exit__(self, *error: object) -> None:
        self._finder.close()
        self.store.database.close()

    def __len__(self) -> int:
        """The number of different photos."""
        if self.store.models.current() is None:
            return 0
        with self._finder.view() as snapshot:
            return snapshot.count

    @cached_property
    def copies(self) -> "ModelCopies":
        """The index's own copies of its models."""
        from scenecov.library.model_copies import ModelCopies

        return ModelCopies(self.store, self._device, self._trust)

    @cached_property
    def teacher(self) -> "Teacher":
        """Labels, lessons and the user's own categories."""
        from scenecov.library.teacher import Teacher

        return Teacher(self.copies, self._finder)

    @cached_property
    def _stacker(self) -> "Stacker":
        from scenecov.library.search.stacks import Stacker

        return Stacker(self.store)

    def model_info(self) -> ModelInfo:
        return self.store.model()

    @property
    def folders(self) -> list[Path]:
        """Those that it follows. One whose photos have all come back elsewhere is still watched, but not listed."""
        return [one for one in self.store.folders.followed() if os.path.isdir(one) or self.store.files.has_any(one)]

    @property
    def concepts(self) -> list[str]:
        return self.model_info().concepts

    @property
    def grid(self) -> tuple[int, int]:
        """The model's rows and columns of regions."""
        return self.model_info().grid

    @property
    def categories(self) -> list[str]:
        """The model's, then the user's own."""
        return self.language().categories

    def language(self) -> Language:
        with self._finder.view() as snapshot:
            return snapshot.language

    def index(
        self,
        folders: PathLike | Sequence[PathLike] | None = None,
        model: PathLike | None = None,
        exclude: PathLike | Sequence[PathLike] = (),
        include: PathLike | Sequence[PathLike] = (),
        forget: PathLike | Sequence[PathLike] = (),
        progress: Progress = silent,
        ray: str | None = None,
        *,
        force: bool = False,
        prune: bool = False,
        reread: bool = False,
    ) -> Summary:
        """Add ``folders``, or with none update the known ones. No photo is ever changed.

        ``model`` switches the index to another, or repairs its copy; a new index gets "open". ``exclude`` takes
        paths and patterns to leave out from now on, and ``include`` lifts one. ``forget`` drops all trace of a folder;
        where labels would go too, it needs ``force``. ``prune`` drops the photos of drives that are away, and
        ``reread`` reads every photo again. ``ray`` is a cluster's address.
        """
        chosen = [resolved(folder) for folder in _several(folders)]
        forgotten = places_named(self.store, _several(forget), under_every_name=True)
        following.check_folders(self.store, chosen)
        if not force:
            following.refuse_to_lose_work(self.store, forgotten)
        from scenecov.library import cluster, updating
        from scenecov.model_names import model_folder

        if model:
            model_folder(model)  # a mistake shows before anything is made
        encoder = None if ray is None else cluster.connect(ray)
        choices = updating.Choices(chosen, model, _several(exclude), _several(include), forgotten, prune, reread)
        with self.store.locked():
            return updating.update(self.copies, self.teacher, choices, encoder, progress)

    def search(
        self,
        words: str = "",
        like: Example | Sequence[Example] = (),
        unlike: Example | Sequence[Example] = (),
        k: int = 20,
        folder: PathLike | Sequence[PathLike] | None = None,
        after: str | date | None = None,
        before: str | date | None = None,
        layout: Layout | None = None,
        offset: int = 0,
        layout_grid: tuple[int, int] | None = None,
        expand: bool = False,
        stack: bool = False,
    ) -> Matches:
        """The best ``k`` photos that meet ``words`` and the ``layout``, painted on ``layout_grid`` or on the model's.

        ``like`` and ``unlike`` are photos, in or outside the index, that decide the order; ``expand`` favours their
        kind of scene over their very look. A photo must be within ``folder``, and taken on or after ``after`` and
        before ``before``. With ``stack``, near-copies are ``stacked`` under the best of them, and ``k`` and ``offset``
        count stacks.
        """
        require_positive(k=k)
        liked, unliked = _several(like), _several(unlike)
        with self._finder.view() as snapshot:
            places = places_named(self.store, _several(folder))
            filters = Filters(places, after, before)
            painting = self._painting(layout, layout_grid or snapshot.model.grid)
            request = Request(self.store, snapshot, words or "", painting, filters)
            target = Target.of([self.embedding(photo) for photo in liked], [self.embedding(photo) for photo in unliked])
            numbers = [self._finder.number(photo) for photo in unliked if not isinstance(photo, np.ndarray)]
            ranking = partial(request.run, target, [number for number in numbers if number], expand=expand)
            matches = self._stacker.page(ranking, k, max(0, offset)) if stack else ranking(k, max(0, offset))
            if places and not any(map(self.store.files.has_any, places)):
                matches.notices.append(f"The index has no photos in {listing(places)}.")
        readings = [matches.reading] if matches.reading else []
        readings += [f"{word} {counted(len(some))}" for word, some in (("like", liked), ("unlike", unliked)) if some]
        matches.reading = "; ".join(readings) or "all photos, newest first"
        return matches

    def _painting(self, layout: Layout | None, grid: tuple[int, int] | None) -> Painting:
        rows, cols = grid or self.grid
        return Painting(dict(layout or {}), (rows, cols))

    def embedding(self, photo: Example | bytes, name: str = "photo") -> Array:
        """The vector that a photo is searched by: one in the index, any other file, or the bytes of a file ``name``."""
        self.store.require_file()
        if isinstance(photo, np.ndarray):
            record = self.store.vectors.record(self.model_info())
            shape = photo.shape if record is None else record["embedding"].shape
            if photo.shape != shape or not np.isfinite(photo).all():
                raise InputError(f"An embedding of this index is {shape[0]} finite numbers.")
            return photo
        if isinstance(photo, Match) or (not isinstance(photo, bytes) and self._finder.number(photo) is not None):
            return self._arrays(photo)["embedding"]
        from scenecov.library.vectors import embedding_of
        from scenecov.photos.files import PhotoFile

        source = PhotoFile(photo, name) if isinstance(photo, bytes) else os.path.expanduser(photo)
        return embedding_of(self.copies.predictor(self.model_info()), source)

    def _arrays(self, photo: PhotoRef) -> Arrays:
        self.store.require_file()
        with self.store.transaction(writes=False):
            arrays = self.store.vectors.get(self.model_info(), self._finder.require(photo))
        assert arrays is not None
        return arrays

    def photo(
        self, photo: PhotoRef, words: str = "", layout: Layout | None = None, layout_grid: tuple[int, int] | None = None
    ) -> Match:
        """One indexed photo, with how it stands to a query."""
        return self._finder.match(photo, words, self._painting(layout, layout_grid))

    def concept_map(self, photo: PhotoRef) -> tuple[Array, Array]:
        """A photo's stored shares ``(C, rows, cols)``, and its COV ``(areas, C)``."""
        arrays = self._arrays(photo)
        return arrays["concept_map"], arrays["cov"].reshape(-1, len(arrays["concept_map"]))

    def word_map(self, photo: PhotoRef, phrase: str) -> Array:
        """The shares ``(rows, cols)`` of any word in a photo, on a grid of their own. It needs the model "open"."""
        if not phrase.strip():
            raise InputError("Give a word to look for.")
        with self._finder.view() as snapshot:
            word = snapshot.language.names.free(" ".join(phrase.lower().split()))
            assert snapshot.words is not None
            one = {name: array[None] for name, array in self._arrays(photo).items()}
            return snapshot.words.sighting(word.phrase, one).maps()[0]

    def common_words(self) -> list[str]:
        """The free words that need no text encoder. Only the model "open" has any."""
        with self._finder.view() as snapshot:
            return snapshot.words.finder.vocabulary.phrases if snapshot.words else []

    def thumbnail(self, photo: PhotoRef) -> bytes:
        """A small JPEG, which is there even when the photo's drive is not."""
        self.model_info()
        has_left = isinstance(photo, str) and photo.isascii() and self._finder.number(photo) is None
        if has_left and (kept := self.store.labels.kept_jpeg(str(photo))):
            return kept
        return self.store.photos.thumbnail(self._finder.require(photo))

    def picture(self, photo: PhotoRef, side: int = 1600, quality: int = 85) -> bytes:
        """An upright JPEG at most ``side`` pixels long; the thumbnail, if no file has the photo's content now."""
        from scenecov.library.originals import picture

        return picture(self.store, self._finder.require(photo), side, quality)

    def link(self, matches: Sequence[Match], folder: PathLike) -> list[str]:
        """Fill ``folder`` with links to ``matches``, named by rank, in place of the links that were made there before.

        Nothing else in it is touched. Returns what the user should know, such as which photos are away.
        """
        return links.link_matches(matches, folder)

    def export(self, file: PathLike, force: bool = False, keywords: bool = False) -> int:
        """Write a CSV or Parquet table with a row for each path, and return their number. Only ``force`` overwrites.

        With ``keywords``, it is the CSV that ExifTool imports, of the paths that have any.
        """
        self.model_info()
        if keywords:
            from scenecov.library.keywords import export_keywords

            with self._finder.view() as snapshot:
                return export_keywords(self.store, snapshot, file, force)
        from scenecov.library.exports import export_table

        with self.store.transaction(writes=False):
            return export_table(self.store, file, force)

    def backup(self, file: PathLike, force: bool = False) -> list[str]:
        """Write the whole index, with its labels and models, as one file, even while it is in use.

        Returns what the user should know. Only ``force`` overwrites a file.
        """
        self.model_info()
        path = target_file(file, force)
        if resolved(path).parent == self.folder:
            raise InputError(f"A backup does not belong in the index's own folder, {self.folder}.")
        lost = backups.write_backup(self.store.database, path)
        return [f"The index's copy of the model {name} is lost, so the backup lacks it too." for name in lost]

    def restore(self, file: PathLike) -> None:
        """Make this index from a backup. One that exists is never overwritten."""
        if self.store.database.exists:
            raise InputError(f"{self.folder} holds an index already. Move it away, or choose another with --index.")
        if not resolved(file).is_file():
            raise InputError(f"{file} is not a file.")
        backups.restore_backup(resolved(file), self.folder)
        for model in self.store.models.lineage(self.store.model()):
            self.copies.folder(model)  # unpacked now, since the index may be made read-only
