"""Region classifiers, from features ``(B, D, rows, cols)`` to concept logits ``(B, C, rows, cols)``, and COV pooling.

A classifier with ``fit(features, labels)`` is fitted by that call, and a ``TextClassifier`` by ``fit()`` alone. Any
other is trained by gradient descent.
"""

from scenecov.concepts.any_word import AnyWord
from scenecov.concepts.choice import Choice
from scenecov.concepts.context import ContextNet
from scenecov.concepts.cov import COVPool
from scenecov.concepts.decoder import MaskDecoder
from scenecov.concepts.halves import Halves
from scenecov.concepts.knn import KNNClassifier
from scenecov.concepts.lesson import Lesson
from scenecov.concepts.region_svm import SVMClassifier
from scenecov.concepts.text import TextClassifier

__all__ = [
    "AnyWord",
    "COVPool",
    "Choice",
    "ContextNet",
    "Halves",
    "KNNClassifier",
    "Lesson",
    "MaskDecoder",
    "SVMClassifier",
    "TextClassifier",
]
