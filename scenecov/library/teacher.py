"""The user's own labels and categories, and the lessons made from them."""

from collections.abc import Mapping, Sequence

from scenecov.errors import InputError
from scenecov.library import lesson_history, originals
from scenecov.library.corrections import Corrected, corrected
from scenecov.library.drafts import Draft, Drafter
from scenecov.library.exports import export_labels
from scenecov.library.lesson_history import AppliedLesson
from scenecov.library.model_copies import ModelCopies
from scenecov.library.naming import known_spelling, new_name
from scenecov.library.painting import on_grid
from scenecov.library.records import Cells, ModelInfo, Painting, PathLike, PhotoRef, Progress, silent
from scenecov.library.search.finder import Finder
from scenecov.library.store.removal_table import Removal
from scenecov.library.vectors import VectorWriter

_KEPT_SIDE, _KEPT_QUALITY = 512, 92
_FEWEST_EXAMPLES = 3
_ERASED = ""  # stands in for a concept while a stroke is laid on another grid

Stroke = Mapping[tuple[int, int], str | None]  # None for no label


def _replaced(held: Cells, stroke: Cells) -> Cells:
    """The labels that a stroke would change or erase."""
    return {cell: name for cell, name in held.items() if stroke.get(cell, name) != name}


class Teacher:
    """Labels belong to a photo's content, and keep a small copy of it, so they outlive files and models."""

    def __init__(self, copies: ModelCopies, finder: Finder) -> None:
        self._copies, self._store, self._finder = copies, copies.store, finder
        self._drafter = Drafter(copies, finder)

    # Labels

    def labels(self, photo: PhotoRef) -> Cells:
        """On the grid of the index's model, whichever grid they were painted on."""
        grid = self._store.model().grid
        return on_grid(self._store.labels.painting(self._digest(photo)), grid)

    def labelled(self) -> dict[str, list[str]]:
        """The ids of the labelled photos, and the concepts painted on each."""
        return self._store.labels.labelled()

    def label(self, photo: PhotoRef, regions: Mapping[tuple[int, int], str]) -> None:
        """Replace a photo's labels, by (row, col) of the model's grid. A concept is the model's, or a new name."""
        grid = self._store.model().grid
        cells = self._checked(regions, grid)
        with self._store.transaction():
            digest = self._keep(photo)
            self._store.labels.paint(digest, Painting(cells, grid))
            self._store.labels.release(digest)

    def repaint(
        self, photo: PhotoRef, regions: Stroke, grid: tuple[int, int] | None = None, seen: Stroke | None = None
    ) -> Cells:
        """Change these regions of ``grid``, or of the model's, and no others; None erases. Returns all of its labels.

        If that leaves none, those that it had are among the ``removals``. So are any that it replaces unknowingly, if
        ``seen`` says what the painter saw in these regions.
        """
        grid = grid or self._store.model().grid
        stroke = self._checked(regions, grid)
        with self._store.transaction():
            digest = self._keep(photo)
            replaced = _replaced(on_grid(self._store.labels.painting(digest), grid), stroke)
            unseen = {cell: name for cell, name in replaced.items() if seen is not None and seen.get(cell) != name}
            return self._lay(digest, Painting(stroke, grid), Painting(unseen, grid))

    def take_back(self, photo: PhotoRef, painted: Stroke, earlier: Stroke, grid: tuple[int, int]) -> Cells:
        """Undo a stroke: the regions that still hold what it ``painted`` get their ``earlier`` labels again."""
        stroke = self._checked(earlier, grid)
        with self._store.transaction():
            digest = self._keep(photo)
            held = on_grid(self._store.labels.painting(digest), grid)
            untouched = {cell: name for cell, name in stroke.items() if held.get(cell) == painted.get(cell)}
            return self._lay(digest, Painting(untouched, grid))

    def _lay(self, digest: str, stroke: Painting, to_keep: Painting | None = None) -> Cells:
        """Call it in a transaction. ``to_keep`` becomes a removal; or all of the labels do, if none are left."""
        store, grid = self._store, self._store.model().grid
        before = store.labels.painting(digest)
        laid = on_grid(before, grid) | on_grid(stroke, grid)
        cells = {cell: name for cell, name in laid.items() if name != _ERASED}
        store.labels.paint(digest, Painting(cells, grid))
        self._drop_undone_removals(digest, cells)
        if (removed := to_keep if cells else before) and removed.cells:
            store.removals.add([digest], painting=removed)
        store.labels.release(digest)
        return cells

    def corrected(self, photo: PhotoRef, words: str = "", layout: Painting | None = None) -> Corrected:
        """What the index says of a photo, and how that stands to a query, with its labels laid over it."""
        with self._finder.view() as snapshot:
            return corrected(self._copies, snapshot, self._finder.require(photo), self.labels(photo), words, layout)

    def concept_name(self, name: str) -> str:
        """``name`` as a label would store it. Raises if no concept can be called that."""
        known = [*self._store.model().concepts, *self._store.labels.concepts()]
        return known_spelling(name, known) or self._new_name(name)

    def _new_name(self, name: str) -> str:
        """Call it outside of a transaction that writes, whose changes a snapshot must not see."""
        with self._finder.view() as snapshot:
            return new_name(name, snapshot.language, self._store.labels.concepts())

    def _checked(self, regions: Stroke, grid: tuple[int, int]) -> Cells:
        rows, cols = grid
        if any(row not in range(rows) or col not in range(cols) for row, col in regions):
            raise InputError(f"A region's row runs from 0 to {rows - 1}, and its column from 0 to {cols - 1}.")
        names = {name: _ERASED if name is None else self.concept_name(name) for name in set(regions.values())}
        return {(int(row), int(col)): names[name] for (row, col), name in regions.items()}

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

    # Categories

    def categories(self) -> dict[str, list[str]]:
        """The user's own, each with the ids of its examples."""
        return self._store.labels.examples()

    def category_name(self, name: str) -> str:
        """``name`` as a category would have it. Raises if none can be called that."""
        self._store.model()
        return known_spelling(name, self._store.labels.categories()) or self._new_name(name)

    def define_category(self, name: str, examples: Sequence[PhotoRef]) -> str:
        """Make a category of ``examples`` and the photos like them, or add to one. It works in queries at once."""
        name = self.category_name(name)
        with self._store.transaction():
            self._add_examples(name, [self._keep(photo) for photo in examples])
            if len(self.categories().get(name, [])) < _FEWEST_EXAMPLES:
                raise InputError("A category needs at least three different example photos; ten are better.")
        return name

    def _add_examples(self, name: str, digests: Sequence[str]) -> None:
        for digest in digests:
            self._store.labels.add_example(name, digest)
        VectorWriter(self._copies, self._store.model()).embed_examples()

    def remove_examples(self, name: str, examples: Sequence[PhotoRef] | None = None) -> int:
        """Take some examples from a category; or by default all, and so the category. Returns an id for ``restore``."""
        with self._store.transaction():
            held = self._examples(name)
            removed = held if examples is None else [self._digest(photo) for photo in examples]
            left = [digest for digest in held if digest not in removed]
            if not removed or not set(removed) <= set(held):
                raise InputError(f"That photo is not an example of {name!r}.")
            if examples is not None and len(left) < _FEWEST_EXAMPLES:
                raise InputError("A category needs at least three examples. Add another first, or remove the category.")
            removal = self._store.removals.add(dict.fromkeys(removed), category=name)
            self._store.labels.set_examples(name, left)
        return removal

    def rename_category(self, name: str, to: str) -> str:
        """Returns the new name as it is stored."""
        if self.category_name(to) in set(self.categories()) - {name}:
            raise InputError(f"You have a category called {to!r} already. Choose another name.")
        to = " ".join(to.split()).casefold()
        with self._store.transaction():
            self._examples(name)
            self._store.labels.rename_category(name, to)
            self._store.removals.rename_category(name, to)
        return to

    def forget_category(self, name: str) -> None:
        """For good. ``remove_examples`` can be undone."""
        with self._store.transaction():
            self._examples(name)
            self._store.labels.set_examples(name, [])

    def _examples(self, name: str) -> list[str]:
        if (examples := self.categories().get(name)) is None:
            raise InputError(f"{name!r} is not one of your own categories.")
        return examples

    # What was removed

    def removals(self) -> list[Removal]:
        """The labels and examples that can be restored, the latest first."""
        return self._store.removals.all() if self._store.database.exists else []

    def restore(self, removal_id: int) -> int | None:
        """Put back what was removed. Any labels that this replaces become a removal in turn, whose id it returns."""
        removal = next((removal for removal in self.removals() if removal.id == removal_id), None)
        if removal is None:
            raise InputError("That has been restored already, or was removed too long ago.")
        category = removal.category and self.category_name(removal.category)
        grid = self._store.model().grid
        cells = self._checked(on_grid(removal.painting, grid), grid)
        in_its_place = None
        with self._store.transaction():
            if category:
                self._add_examples(category, removal.photos)
            else:
                in_its_place = self._put_back(removal.photos[0], Painting(cells, grid))
            self._drop_removal(removal)
        return in_its_place

    def _put_back(self, digest: str, removed: Painting) -> int | None:
        held = on_grid(self._store.labels.painting(digest), removed.grid)
        self._store.labels.paint(digest, Painting(held | removed.cells, removed.grid))
        if replaced := _replaced(held, removed.cells):
            return self._store.removals.add([digest], painting=Painting(replaced, removed.grid))
        return None

    def drop_old_removals(self) -> bool:
        """False if none was old enough."""
        expired = self._store.removals.expired()
        for removal in expired:
            with self._store.transaction():
                self._drop_removal(removal)
        return bool(expired)

    def _drop_undone_removals(self, digest: str, cells: Cells) -> None:
        """Those of labels that the photo has again."""
        grid = self._store.model().grid
        for removal in self.removals():
            is_of_photo = removal.painting is not None and removal.photos == [digest]
            if is_of_photo and on_grid(removal.painting, grid).items() <= cells.items():
                self._drop_removal(removal)

    def _drop_removal(self, removal: Removal) -> None:
        self._store.removals.drop(removal)
        for digest in removal.photos:
            self._store.labels.release(digest)

    # Lessons

    def train(self, model: ModelInfo | None = None) -> Draft:
        """Learn from all of the labels, on top of the untaught model. Nothing in the index changes."""
        untaught = self._store.models.lineage(model or self._store.model())[-1]
        return self._drafter.train(untaught, self._store.labels.paintings())

    def carry_over(self, untaught: ModelInfo) -> ModelInfo:
        """Another model, taught what the one in use has been taught."""
        if self._store.model().parent and (paintings := lesson_history.labels_to_carry_over(self._store)):
            return self.adopt(self._drafter.train(untaught, paintings), untaught)
        return untaught

    def adopt(self, draft: Draft, parent: ModelInfo) -> ModelInfo:
        """Store a lesson as the model after ``parent``."""
        if draft.source != parent.source:
            raise InputError("The index has changed its model since this lesson was trained. Train it again.")
        model = self._copies.add(draft.model, parent.name, parent.source, parent.id)
        with self._store.transaction():
            self._store.lessons.record(model, draft.paintings)
        return model

    def apply(self, draft: Draft, progress: Progress = silent) -> None:
        """Run the taught model over the collection, then switch to it. Until then, searches see the old one."""
        with self._store.locked():
            VectorWriter(self._copies, self.adopt(draft, self._store.model())).switch(progress)
            with self._store.transaction():
                self._store.lessons.drop_past()

    def undo(self, progress: Progress = silent) -> None:
        """Go back to the model before the last lesson. The labels stay."""
        with self._store.locked():
            model = self._store.model()
            if (parent := self._store.models.get(model.parent)) is None:
                raise InputError("There is no lesson to undo.")
            with self._store.transaction():
                self._store.lessons.mark_undone(model)
            VectorWriter(self._copies, parent).switch(progress)

    def lessons(self) -> list[AppliedLesson]:
        """Those that searches use, the oldest first. ``undo`` takes away the last."""
        return lesson_history.applied_lessons(self._store)

    def unapplied(self) -> set[str]:
        """The ids of the photos whose labels have changed since the last lesson."""
        return lesson_history.unapplied_photos(self._store)

    def export_labels(self, file: PathLike, force: bool = False) -> int:
        """Write the CSV that ``data=grid`` reads, and return its number of labels. Only ``force`` overwrites a file."""
        return export_labels(self._store, file, force)
