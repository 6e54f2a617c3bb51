"""Categories that the user has made from example photos."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from scenecov.library.records import Array, ModelInfo
from scenecov.library.search.conditions import squared_distances
from scenecov.library.store import Store
from scenecov.library.store.columns import Segment

_JUST_INSIDE = 0.999  # of the radius


@dataclass(frozen=True, eq=False)
class OwnCategory:
    """The photo is one of the user's examples, or lies within ``radius`` of their middle."""

    name: str
    centre: Array
    radius: float
    wanted: bool = True
    photos: tuple[int, ...] = ()  # the examples' ids

    @staticmethod
    def of(name: str, examples: Array, photos: Sequence[int] = ()) -> "OwnCategory":
        """The radius is how far an example lies from the middle of the others, at worst, short of an outlier."""
        centre = examples.mean(0)
        apart = np.linalg.norm(examples - centre, axis=1) * len(examples) / max(1, len(examples) - 1)
        radius = max(float(min(apart.max(), 1.25 * np.median(apart))), 1e-3)
        return OwnCategory(name, centre, radius, photos=tuple(photos))

    def __str__(self) -> str:
        return f"{'' if self.wanted else 'not '}your category {self.name}"

    def scores(self, segment: Segment) -> Array:
        ratio = np.sqrt(squared_distances(segment, self.centre)) / self.radius
        is_example = np.isin(segment["ids"], self.photos)
        ratio[is_example] = np.minimum(ratio[is_example], _JUST_INSIDE)
        return 1 - ratio if self.wanted else 1 - 1 / np.maximum(ratio, 1e-6)

    def reasons(self, segment: Segment) -> list[tuple[str, bool, str]]:
        score = self.scores(segment)[0]
        return [(str(self), bool(score >= 0), f"score {score:.2f}")]


def own_categories(store: Store, model: ModelInfo) -> list[OwnCategory]:
    examples = store.labels.embeddings(model).items()
    return [OwnCategory.of(name, np.stack(vectors), store.labels.example_photos(name)) for name, vectors in examples]
