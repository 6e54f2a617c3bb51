"""The same work done with other libraries, as fast as we know how. Arrays are ``(B, H, W, 3)`` uint8, RGB."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import Any

import cv2
import numpy as np
import torch
from numpy.typing import NDArray

from scenecov.layout import DEFAULT_GRID
from scenecov.ops.grid import region_areas, region_of_pixels

_REGIONS = DEFAULT_GRID[0] * DEFAULT_GRID[1]

Array = NDArray[Any]


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads)


def each_photo(work: Callable[[Any], Array], photos: Array | Sequence[Any]) -> Array:
    """A thread per core over a batch; a single photo gets OpenCV's own threads instead."""
    threads = torch.get_num_threads()
    cv2.setNumThreads(threads if len(photos) == 1 else 1)
    if len(photos) == 1:
        return work(photos[0])[None]
    return np.stack(list(_pool(threads).map(work, photos)))


@cache
def _regions(height: int, width: int) -> tuple[Array, Array]:
    cpu = torch.device("cpu")
    numbers, areas = region_of_pixels(height, width, DEFAULT_GRID, cpu), region_areas(height, width, DEFAULT_GRID, cpu)
    return numbers.byte().numpy(), areas.view(_REGIONS, 1).float().numpy()


def opencv_histograms(photo: Array, color: bool = True, edges: bool = True) -> Array:
    """``(regions, bins)``: one 2-D ``calcHist`` over (region, value) per channel. OpenCV has no HSI, so this is HSV."""
    regions, areas = _regions(*photo.shape[:2])
    counts = []
    if color:
        hsv = cv2.cvtColor(photo, cv2.COLOR_RGB2HSV)
        for channel, (bins, top) in enumerate([(36, 180), (32, 256), (16, 256)], 1):
            counts.append(cv2.calcHist([regions, hsv], [0, channel], None, [_REGIONS, bins], [0, _REGIONS, 0, top]))
    if edges:
        grey = cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY)
        gx = cv2.Sobel(grey, cv2.CV_32F, 1, 0, borderType=cv2.BORDER_REPLICATE)
        gy = cv2.Sobel(grey, cv2.CV_32F, 0, 1, borderType=cv2.BORDER_REPLICATE)
        magnitude, angle = cv2.cartToPolar(gx, gy, angleInDegrees=True)
        direction = cv2.convertScaleAbs(angle, alpha=1 / 5, beta=-0.499)
        strong = cv2.compare(magnitude, 32.0, cv2.CMP_GE)  # type: ignore[call-overload]
        counts.append(cv2.calcHist([regions, direction], [0, 1], strong, [_REGIONS, 72], [0, _REGIONS, 0, 72]))
    return np.concatenate(counts, 1) / areas


def area_resize(photo: Array, size: Sequence[int]) -> Array:
    return cv2.resize(photo, (size[1], size[0]), interpolation=cv2.INTER_AREA)


def _region_means(values: Array) -> Array:
    """``(rows, cols, channels)``, from an integral image."""
    ys, xs = (np.arange(cells + 1) * side // cells for side, cells in zip(values.shape, DEFAULT_GRID, strict=False))
    sums = np.diff(np.diff(cv2.integral(values, sdepth=cv2.CV_64F)[ys][:, xs], axis=0), axis=1)
    return sums / np.outer(np.diff(ys), np.diff(xs))[..., None]


def _float_hsv(photo: Array) -> Array:
    return cv2.cvtColor(photo * np.float32(1 / 255), cv2.COLOR_RGB2HSV)


def opencv_moments(photo: Array) -> Array:
    """``(rows, cols, 6)``."""
    hsv = _float_hsv(photo)
    mean = _region_means(hsv)
    deviation = np.sqrt(np.maximum(_region_means(hsv * hsv) - mean**2, 0))
    return (np.stack([mean, deviation], 3) / [[360], [1], [1]]).reshape(*DEFAULT_GRID, 6)


def pywavelets_features(photo: Array) -> Array:
    """``(rows, cols, 18)``."""
    import pywt

    smooth, energies = _float_hsv(photo), []
    for _ in range(2):
        smooth, details = pywt.dwt2(smooth[: len(smooth) // 2 * 2, : smooth.shape[1] // 2 * 2], "haar", axes=(0, 1))
        energies += [_region_means(np.abs(detail)) for detail in details]
    return (np.stack(energies, 3) / [[360], [1], [1]]).reshape(*DEFAULT_GRID, 18)


def opencv_sift(centres: Sequence[Sequence[float]], patch: int = 16) -> Callable[[Array], Array]:
    """A function from a photo to OpenCV's descriptors ``(N, 128)`` at ``centres``.

    Its window is six keypoint sizes wide.
    """
    points = [cv2.KeyPoint(x, y, patch / 6, 0) for x, y in centres]
    return lambda photo: cv2.SIFT.create().compute(cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY), points)[1]


def kornia_sift(images: torch.Tensor, step: int = 8, patch: int = 16) -> Callable[[], torch.Tensor]:
    """kornia's descriptors of the same patches, as ``(B, N, 128)`` in scenecov's order."""
    from kornia.feature import SIFTDescriptor

    describe = SIFTDescriptor(patch, rootsift=False).to(images.device)

    @torch.no_grad()
    def work() -> torch.Tensor:
        patches = (images.float().mean(1) / 255).unfold(1, patch, step).unfold(2, patch, step)
        tiles = patches.reshape(-1, 1, patch, patch).split(1024 if images.is_cpu else 65536)
        return torch.cat([describe(tile) for tile in tiles]).view(len(images), -1, 8, 16).mT.flatten(2)

    return work


def _searching(index: Any, k: int, threads: int | None) -> Callable[[Array], Array]:
    import faiss

    def search(queries: Array) -> Array:
        usual = torch.get_num_threads()
        faiss.omp_set_num_threads(threads or usual)
        found = index.search(queries, k)[1]
        faiss.omp_set_num_threads(usual)  # some builds share their OpenMP with torch
        return found

    return search


def faiss_search(base: Array, k: int, threads: int | None = None) -> Callable[[Array], Array]:
    """A function from queries to the indices of their ``k`` nearest rows, on a flat index that is already built."""
    import faiss

    index = faiss.IndexFlatL2(base.shape[1])
    index.add(base)
    return _searching(index, k, threads)


def faiss_8_bit_search(base: Array, k: int) -> Callable[[Array], Array]:
    """As :func:`faiss_search`, on faiss's scalar quantiser. Each query's best by their codes are ranked again.

    It is fastest on codes that it need not scale, with a multiple of 16 in each row. At other widths it is several
    times slower than the flat index.
    """
    import faiss

    low, padding = base.min(0), -base.shape[1] % 16
    step = (base.max(0) - low).max() / 255

    def coded(rows: Array) -> Array:
        return np.pad(np.rint((rows - low) / step).clip(0, 255), [(0, 0), (0, padding)])

    index = faiss.IndexScalarQuantizer(base.shape[1] + padding, faiss.ScalarQuantizer.QT_8bit_direct)
    for start in range(0, len(base), 2**16):
        index.add(coded(base[start : start + 2**16]))
    by_codes = _searching(index, min(4 * k, len(base)), threads=1)  # it never shares one query between threads

    def search(queries: Array) -> Array:
        rough = by_codes(coded(queries))
        distances = np.square(base[rough] - queries[:, None]).sum(2)
        return np.take_along_axis(rough, distances.argsort(1)[:, :k], 1)

    return search


def nystroem_svm(regions: Array, concepts: Array, gamma: float, C: float, landmarks: int) -> Callable[[Array], Array]:
    """Fits scikit-learn's ``Nystroem`` and a linear SVM, and returns a function from regions to concepts.

    Five averaged epochs of SGD are its quickest solver here: ``LinearSVC`` takes two or three times as long, for two
    points more of accuracy. Predicting is spared the whitening, which is folded into the weights.
    """
    from sklearn.kernel_approximation import Nystroem
    from sklearn.linear_model import SGDClassifier

    features = Nystroem(gamma=gamma, n_components=min(landmarks, len(regions)), random_state=0)
    svm = SGDClassifier(
        alpha=1 / (C * len(regions)), max_iter=5, tol=None, average=True, n_jobs=torch.get_num_threads(), random_state=0
    ).fit(features.fit_transform(regions), concepts)
    weights = (features.normalization_.T @ svm.coef_.T).astype(np.float32)
    scaled, offsets = 2 * gamma * features.components_.T, gamma * np.square(features.components_).sum(1)

    def predict(points: Array) -> Array:
        kernel = points @ scaled  # scikit-learn's own kernel goes through float64
        kernel -= offsets
        kernel -= gamma * np.square(points).sum(1, keepdims=True)
        return svm.classes_[(np.exp(kernel, out=kernel) @ weights + svm.intercept_).argmax(1)]

    return predict


def count_words(words: Array, centres: Array, size: Sequence[int], num_words: int) -> Array:
    """``(B, num_words, regions)`` counts, by one ``bincount``."""
    x, y = centres.astype(np.int64).T
    rows, cols = DEFAULT_GRID
    regions = ((y + 1) * rows - 1) // size[0] * cols + ((x + 1) * cols - 1) // size[1]
    slots = (np.arange(len(words))[:, None] * num_words + words) * _REGIONS + regions
    return np.bincount(slots.ravel(), minlength=len(words) * num_words * _REGIONS).reshape(len(words), num_words, -1)


def over_photos(work: Callable[[Array], Array], images: torch.Tensor) -> Callable[[], Array]:
    """``work`` on each of a batch, which is given to it in OpenCV's own layout, for free."""
    return partial(each_photo, work, images.permute(0, 2, 3, 1).contiguous().cpu().numpy())
