"""The same work done with other libraries, as fast as we know how. Arrays are ``(B, H, W, 3)`` uint8, RGB."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import cv2
import numpy as np
import torch
from numpy.typing import NDArray

from scenecov.ops.grid import region_areas, region_of_pixels

Array = NDArray[Any]


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads)


def each_photo(work: Callable[[Array], Array], photos: Array) -> Array:
    """A thread per core over a batch; a single photo gets OpenCV's own threads instead."""
    threads = torch.get_num_threads()
    cv2.setNumThreads(threads if len(photos) == 1 else 1)
    if len(photos) == 1:
        return work(photos[0])[None]
    return np.stack(list(_pool(threads).map(work, photos)))


@cache
def _regions(height: int, width: int) -> tuple[Array, Array]:
    cpu = torch.device("cpu")
    numbers, areas = region_of_pixels(height, width, (10, 10), cpu), region_areas(height, width, (10, 10), cpu)
    return numbers.byte().numpy(), areas.view(100, 1).float().numpy()


def opencv_histograms(photo: Array) -> Array:
    """``(100, 156)``: one 2-D ``calcHist`` over (region, value) per channel. OpenCV has no HSI, so this is HSV."""
    regions, areas = _regions(*photo.shape[:2])
    hsv, grey = cv2.cvtColor(photo, cv2.COLOR_RGB2HSV), cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY)
    counts = [
        cv2.calcHist([regions, hsv], [0, 1 + channel], None, [100, bins], [0, 100, 0, top])
        for channel, (bins, top) in enumerate([(36, 180), (32, 256), (16, 256)])
    ]
    gx = cv2.Sobel(grey, cv2.CV_32F, 1, 0, borderType=cv2.BORDER_REPLICATE)
    gy = cv2.Sobel(grey, cv2.CV_32F, 0, 1, borderType=cv2.BORDER_REPLICATE)
    magnitude, angle = cv2.cartToPolar(gx, gy, angleInDegrees=True)
    direction = cv2.convertScaleAbs(angle, alpha=1 / 5, beta=-0.499)
    edges = cv2.compare(magnitude, 32.0, cv2.CMP_GE)  # type: ignore[call-overload]
    counts.append(cv2.calcHist([regions, direction], [0, 1], edges, [100, 72], [0, 100, 0, 72]))
    return np.concatenate(counts, 1) / areas
