"""Stateless, batched tensor functions. Results stay on the input's device."""

from scenecov.ops.histograms import edge_histogram, hsi_edge_histogram, hsi_histogram, hsv_histogram
from scenecov.ops.moments import color_moments, wavelet_features
from scenecov.ops.neighbors import knn
from scenecov.ops.pooling import cov_pool
from scenecov.ops.sift import dense_sift
from scenecov.ops.words import quantize, word_histogram

__all__ = [
    "color_moments",
    "cov_pool",
    "dense_sift",
    "edge_histogram",
    "hsi_edge_histogram",
    "hsi_histogram",
    "hsv_histogram",
    "knn",
    "quantize",
    "wavelet_features",
    "word_histogram",
]
