"""Modules from images ``(B, 3, H, W)`` to region features ``(B, D, rows, cols)``."""

from scenecov.features.color import ColorMoments, MeanColor, Wavelet
from scenecov.features.compose import Composite, Join, Rescaled
from scenecov.features.encoder import Encoder
from scenecov.features.points import DenseSIFT, KeypointSIFT
from scenecov.features.region_histograms import EdgeHistogram, HSIEdgeHistogram, HSIHistogram, HSVHistogram
from scenecov.features.siglip import PatchVectors
from scenecov.features.small_net import SmallNet
from scenecov.features.vocabulary import Vocabulary, WeightedColorMoments, WordHistogram

__all__ = [
    "ColorMoments",
    "Composite",
    "DenseSIFT",
    "EdgeHistogram",
    "Encoder",
    "HSIEdgeHistogram",
    "HSIHistogram",
    "HSVHistogram",
    "Join",
    "KeypointSIFT",
    "MeanColor",
    "PatchVectors",
    "Rescaled",
    "SmallNet",
    "Vocabulary",
    "Wavelet",
    "WeightedColorMoments",
    "WordHistogram",
]
