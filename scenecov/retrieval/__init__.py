"""Ranking photos: by category, and by example.

A category scorer has ``fit(vectors, categories, count)`` and maps ``(B, D)`` to ``(B, count)``, higher being closer.
In ``categories``, a negative number marks a photo that is of none of them.

The modules load on first use, since a library's search shares ``categories`` and ``feedback`` and imports no torch.
"""

from typing import TYPE_CHECKING

from scenecov.lazy import lazy_names

if TYPE_CHECKING:
    from scenecov.retrieval.category_svm import CategorySVM
    from scenecov.retrieval.combined import Combined
    from scenecov.retrieval.embedding import JointEmbedding, MeanFeatures, UnitCOV
    from scenecov.retrieval.examples import ExampleSearch, NeighborVotes
    from scenecov.retrieval.prototypes import Prototypes

__all__ = [
    "CategorySVM",
    "Combined",
    "ExampleSearch",
    "JointEmbedding",
    "MeanFeatures",
    "NeighborVotes",
    "Prototypes",
    "UnitCOV",
]

_HOMES = {
    "CategorySVM": "category_svm",
    "Combined": "combined",
    "ExampleSearch": "examples",
    "JointEmbedding": "embedding",
    "MeanFeatures": "embedding",
    "NeighborVotes": "examples",
    "Prototypes": "prototypes",
    "UnitCOV": "embedding",
}
__getattr__, __dir__ = lazy_names(__name__, _HOMES)
