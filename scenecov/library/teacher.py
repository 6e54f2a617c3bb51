"""The user's own labels and categories, and the lessons made from them."""

import re
from collections.abc import Mapping, Sequence

from scenecov.data.labels import UNLABELLED
from scenecov.errors import InputError
from scenecov.library import originals
from scenecov.library.drafts import Draft, Drafter
from scenecov.library.exports import export_labels
from scenecov.library.model_copies import ModelCopies
from scenecov.library.painting import on_grid
from scenecov.library.records import Cells, ModelInfo, Painting, PathLike, PhotoRef, Progress, silent
from scenecov.library.search.finder import Finder
from scenecov.library.search.lexicon import forms, tokens
from scenecov.library.search.parser import GRAMMAR
from scenecov.library.vectors import VectorWriter

_KEPT_SIDE, _KEPT_QUALITY = 512, 92


class Teacher:
    """Labels belong to a photo's content, and keep a small copy of it, so they outlive files and models."""

    def __init__(self, copies: ModelCopies, finder: Finder) -> None:
        self._copies, self._store, self._finder = copies, copies.store, finder
        self._drafter = Drafter(copies, finder)

    def labels(self, photo: PhotoRef) -> Cells:
        """On the grid of the index's model, whichever grid they were painted on."""
        grid = self._store.model().grid
        return on_grid(self._store.labels.painting(self._digest(photo)), grid)

    def labelled(self) -> dict[str, list[str]]:
        """The ids of the labelled photos, and the concepts painted on each."""
        return self._store.labels.labelled()

    def label(self, photo: PhotoRef, regions: Mapping[tuple[int, int], str]) -> None:
        """Replace a photo's labels, by (row, col) of the model's grid. A concept is the model's, or a new name."""
        rows, cols = grid = self._store.model().grid
        if any(row not in range(rows) or col not in range(cols) for row, col in regions):
            raise InputError(f"A region's row runs from 0 to {rows - 1}, and its column from 0 to {cols - 1}.")
        names = {name: self.concept_name(name) for name in set(regions.values())}
        cells = {(int(row), int(col)): names[name] for (row, col), name in regions.items()}
        with self._store.transaction():
            digest = self._keep(photo)
            self._store.labels.paint(digest, Painting(cells, grid))
            self._store.labels.release(digest)

    def concept_name(self, name: str) -> str:
        """``name`` as a label would store it. Raises if no concept can be called that."""
        model, labels = self._store.model(), self._store.labels
        return _spelling(name, [*model.concepts, *labels.concepts()], [*model.categories, *labels.categories()])

    def _digest(self, photo: PhotoRef) -> str:
        """That of an indexed photo, or of one that has left the index and is kept for its labels."""
        if isinstance(photo, str) and photo.isascii() and self._store.labels.kept_path(photo):
            return photo
        return self._store.photos.digest(self._finder.require(photo))

    def _keep(self, photo: PhotoRef) -> str:
        store, digest = self._store, self._digest(photo)
        if store.labels.kept_path(digest) is None:
            number = self._finder.require(digest)
            if not (paths := store.files.paths(number)):
                raise InputError("That photo has just left the index.")
            store.labels.keep(digest, paths[0], originals.picture(store, number, _KEPT_SIDE, _KEPT_QUALITY))
        return digest

    def define_category(self, name: str, examples: Sequence[PhotoRef]) -> str:
        """Make, or make anew, a category of the photos that are like ``examples``. It works in queries at once."""
        model, labels = self._store.model(), self._store.labels
        name = _spelling(name, labels.categories(), [*model.concepts, *model.categories, *labels.concepts()])
        with self._store.transaction():
            digests = {self._keep(photo) for photo in examples}
            if len(digests) < 3:
                raise InputError("A category needs at least three different example photos; ten are better.")
            labels.set_examples(name, digests)
            VectorWriter(self._copies, model).embed_examples()
        return name

    def forget_category(self, name: str) -> None:
        with self._store.transaction():
            if name not in self._store.labels.categories():
                raise InputError(f"{name!r} is not one of your own categories.")
            self._store.labels.set_examples(name, [])

    def train(self, model: ModelInfo | None = None) -> Draft:
        """Learn from all of the labels, on top of the untaught model. Nothing in the index changes."""
        return self._drafter.train(self._store.models.lineage(model or self._store.model())[-1])

    def adopt(self, draft: Draft, parent: ModelInfo) -> ModelInfo:
        """Store a lesson as the model after ``parent``."""
        if draft.source != parent.source:
            raise InputError("The index has changed its model since this lesson was trained. Train it again.")
        return self._copies.add(draft.model, parent.name, parent.source, parent.id)

    def apply(self, draft: Draft, progress: Progress = silent) -> None:
        """Run the taught model over the collection, then switch to it. Until then, searches see the old one."""
        with self._store.locked():
            VectorWriter(self._copies, self.adopt(draft, self._store.model())).switch(progress)

    def undo(self, progress: Progress = silent) -> None:
        """Go back to the model before the last lesson. The labels stay."""
        with self._store.locked():
            if (parent := self._store.models.get(self._store.model().parent)) is None:
                raise InputError("There is no lesson to undo.")
            VectorWriter(self._copies, parent).switch(progress)

    def export_labels(self, file: PathLike, force: bool = False) -> int:
        """Write the CSV that ``data=grid`` reads, and return its number of labels. Only ``force`` overwrites a file."""
        return export_labels(self._store, file, force)


def _spelling(name: str, same_kind: Sequence[str], other_kind: Sequence[str]) -> str:
    """``name`` as it is spelled already, or checked as a new one that a query can find."""
    name, spoken = " ".join(name.split()), tokens(name)

    def sounds_like(known: str) -> bool:
        return bool(spoken) and spoken in forms(tokens(known) or ("",))

    if known := next(filter(sounds_like, same_kind), None):
        return known
    has_letter = any(re.search(r"[^\W\d]", word) for word in spoken)
    if not has_letter or not name.isprintable() or len(name) > 60 or re.search("[/+]", name):
        raise InputError(f"{name[:80]!r} cannot be a name: it needs a letter, at most 60 characters, and no / or +.")
    if spoken in GRAMMAR or name.casefold() in UNLABELLED or any(map(sounds_like, other_kind)):
        raise InputError(f"{name!r} already means something else in a query. Choose another name.")
    return name.casefold()
