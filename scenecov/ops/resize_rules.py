"""The fixed-point filter with which torch resizes uint8 on a CPU. What else resizes with it gets the same bytes."""

import numpy as np
from numpy.typing import NDArray


def resize_filter(length: int, size: int) -> tuple[NDArray[np.int32], NDArray[np.int32], int]:
    """How a side goes from ``length`` pixels to ``size``.

    Returns each new pixel's first source ``(size,)``, the weights ``(taps, size)``, and their bits after the point.
    """
    scale = length / size
    reach, centres = max(scale, 1), scale * (np.arange(size) + 0.5)
    first, last = (np.clip(centres + side + 0.5, 0, length).astype(int) for side in (-reach, reach))
    taps = int((last - first).max())
    first = np.minimum(first, length - taps)  # so that every tap is inside the image
    weights = np.maximum(1 - abs(first + np.arange(taps)[:, None] - centres + 0.5) / reach, 0)
    weights /= weights.sum(0)
    bits = max(bits for bits in range(23) if int(0.5 + weights.max() * 2**bits) < 2**15)
    return first.astype(np.int32), (weights * 2**bits + 0.5).astype(np.int32), bits
