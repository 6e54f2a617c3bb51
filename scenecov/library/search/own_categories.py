"""Categories that the user has made from example photos."""

from dataclasses import dataclass

import numpy as np

from scenecov.library.records import Array, ModelInfo
from scenecov.library.search.conditions import squared_distances
from scenecov.library.store import Store
from scenecov.library.store.columns import Segment


@dataclass(frozen=True, eq=False)
class OwnCategory:
    """The photo lies within ``radius`` of the middle of the user's examples."""

    name: str
    centre: Array
    radius: float
    wanted: bool = True

    @staticmethod
    def of(name: str, examples: Array) -> "OwnCategory":
        """The radius is how far an example lies from the middle of the others, at worst, short of an outlier."""
        centre = examples.mean(0)
        apart = np.linalg.norm(examples - centre, axis=1) * len(examples) / max(1, len(examples) - 1)
        return OwnCategory(name, centre, max(float(min(apart.max(), 1.25 * np.median(apart))), 1e-3))

    def __str__(self) -> str:
        return f"{'' if self.wanted else 'not '}your category {self.name}"

    def scores(self, segment: Segment) -> Array:
        ratio = np.sqrt(squared_distances(segment, self.centre)) / self.radius
        return 1 - ratio if self.wanted else 1 - 1 / np.maximum(ratio, 1e-6)

    def reasons(self, segment: Segment) -> list[tuple[str, bool, str]]:
        score = self.scores(segment)[0]
        return [(str(self), bool(score >= 0), f"score {score:.2f}")]


def own_categories(store: Store, model: ModelInfo) -> list[OwnCategory]:
    examples = store.labels.embeddings(model)
    return [OwnCategory.of(name, np.stack(vectors)) for name, vectors in examples.items()]
