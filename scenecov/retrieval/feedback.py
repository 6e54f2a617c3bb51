"""Rocchio's relevance feedback."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.floating]


def rocchio(liked: Sequence[Vector], unliked: Sequence[Vector], push: float = 0.5) -> Vector:
    """The middle of the ``liked`` vectors, moved away from that of the ``unliked`` by the share ``push`` of the way.

    >>> rocchio([np.array([1.0, 0.0]), np.array([3.0, 0.0])], [np.array([0.0, 2.0])]).tolist()
    [3.0, -1.0]
    """
    middle = np.mean(liked, 0)
    return middle + push * (middle - np.mean(unliked, 0)) if unliked else middle
