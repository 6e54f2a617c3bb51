"""Photos, their labels in several formats, and folds."""

from scenecov.data.dataset import Dataset, Sample, join
from scenecov.data.demo import demo
from scenecov.data.formats.category_folders import folder
from scenecov.data.formats.coco_json import coco
from scenecov.data.formats.grid_csv import grid
from scenecov.data.formats.png_masks import masks
from scenecov.data.formats.siftflow_archive import siftflow
from scenecov.data.labels import RegionLabels
from scenecov.data.views import Views
from scenecov.photos.batches import map_batches, read_batches, read_image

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
