"""From category scores to a category."""

import numpy as np
from numpy.typing import NDArray


def best_categories(scores: NDArray[np.floating], floor: float | None) -> NDArray[np.intp]:
    """For ``(B, categories)`` scores, each photo's best category, or −1 where its score is below ``floor``.

    >>> best_categories(np.array([[0.1, 0.7], [-0.9, -0.8]]), floor=-0.6).tolist()
    [1, -1]
    """
    if scores.shape[1] == 0:
        return np.full(len(scores), -1)
    best = scores.argmax(1)
    return best if floor is None else np.where(scores.max(1) >= floor, best, -1)
