"""Ranking photos: by category, and by example.

A category scorer has ``fit(vectors, categories, count)`` and maps ``(B, D)`` to ``(B, count)``, higher being closer.
In ``categories``, a negative number marks a photo that is of none of them.
"""

from scenecov.retrieval.combined import Combined
from scenecov.retrieval.embedding import JointEmbedding, MeanFeatures, UnitCOV
from scenecov.retrieval.prototypes import Prototypes
from scenecov.retrieval.search import ExampleSearch, NeighborVotes
from scenecov.retrieval.svm import CategorySVM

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
