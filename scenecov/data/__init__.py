"""Photos, their labels in several formats, and folds."""

from scenecov.data.batches import map_batches, read_batches
from scenecov.data.coco import coco
from scenecov.data.dataset import Dataset, Sample, join
from scenecov.data.demo import demo
from scenecov.data.folders import folder
from scenecov.data.grid import grid
from scenecov.data.labels import RegionLabels
from scenecov.data.masks import masks
from scenecov.data.photos import read_image
from scenecov.data.siftflow import siftflow
from scenecov.data.views import Views

__all__ = [
    "Dataset",
    "RegionLabels",
    "Sample",
    "Views",
    "coco",
    "demo",
    "folder",
    "grid",
    "join",
    "map_batches",
    "masks",
    "read_batches",
    "read_image",
    "siftflow",
]
