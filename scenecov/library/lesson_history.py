"""Which of the user's labels each applied lesson learned from, and so what is applied and what is not."""

from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import NamedTuple

from scenecov.library.painting import on_grid
from scenecov.library.records import Cells, ModelInfo, Painting
from scenecov.library.store import Store

Label = tuple[str, tuple[int, int], str]  # a photo's digest, a region and a concept


class AppliedLesson(NamedTuple):
    """What it adds to the lesson before it, and so what undoing it takes away."""

    id: int
    new_concepts: list[str]
    photos: dict[str, int]  # for each concept, the photos with new labels of it; not known for a lesson from format 1


def _labels(paintings: Iterable[tuple[str, Painting]], grid: tuple[int, int]) -> set[Label]:
    return {(digest, cell, name) for digest, painting in paintings for cell, name in on_grid(painting, grid).items()}


def _learned(store: Store, model: ModelInfo) -> set[Label]:
    return _labels(store.lessons.paintings(model).items(), model.grid)


def applied_lessons(store: Store) -> list[AppliedLesson]:
    """The oldest first."""
    found = []
    for before, model in pairwise(reversed(store.models.lineage(store.model()))):
        added = {(name, digest) for digest, _, name in _learned(store, model) - _learned(store, before)}
        new_concepts = [name for name in model.concepts if name not in before.concepts]
        found.append(AppliedLesson(model.id, new_concepts, dict(Counter(name for name, _ in sorted(added)))))
    return found


def new_labels(store: Store, paintings: Mapping[str, Painting]) -> set[Label]:
    """Those of ``paintings`` that the lesson in use has not learned from."""
    model = store.model()
    return _labels(paintings.items(), model.grid) - _learned(store, model)


def unapplied_photos(store: Store) -> set[str]:
    """Those whose labels have been added to, changed or erased since the lesson in use."""
    model = store.model()
    now = _labels(store.labels.paintings().items(), model.grid)
    return {digest for digest, _, _ in now ^ _learned(store, model)}


def undone_labels(store: Store, model: ModelInfo) -> set[Label]:
    """Those of undone lessons that ``model`` has not learned from."""
    return _labels(store.lessons.undone(), model.grid) - _learned(store, model)


def labels_to_carry_over(store: Store) -> dict[str, Painting]:
    """Those that another model is taught: none of a concept that is not applied, and none of an undone lesson."""
    model, carried = store.model(), {}
    undone = undone_labels(store, model)
    for digest, painting in store.labels.paintings().items():
        shown = on_grid(painting, model.grid)
        cells: Cells = {
            cell: name for cell, name in shown.items() if name in model.concepts and (digest, cell, name) not in undone
        }
        if cells:
            carried[digest] = painting if cells == shown else Painting(cells, model.grid)
    return carried
