"""``data=demo``: seeded, drawn scenes with the first paper's nine concepts and six categories."""

import hashlib
from dataclasses import replace
from pathlib import Path

import numpy as np
from filelock import FileLock
from PIL import Image

from scenecov.data import drawing
from scenecov.data.dataset import Dataset
from scenecov.data.formats.png_masks import masks
from scenecov.data.locations import cache_folder
from scenecov.errors import require_positive

NOTE = (
    "The data is synthetic: drawn scenes, whose scores say nothing about real photos. "
    "To use real photos, pass data=siftflow_natural data.root=DIR, or data=masks data.root=DIR for your own."
)


def write_demo(folder: Path, per_category: int = 30, seed: int = 0) -> None:
    """Draw the scenes into ``folder``, in the layout that ``data=masks`` reads."""
    for place, category in enumerate(drawing.SCENES):
        for number in range(per_category):
            pixels, mask = drawing.draw_scene(np.random.default_rng([seed, place, number]), category)
            for part, suffix, array in (("images", "jpg", pixels), ("masks", "png", mask)):
                (folder / part / category).mkdir(parents=True, exist_ok=True)
                Image.fromarray(array).save(folder / part / category / f"{category}_{number:03}.{suffix}", quality=92)
    (folder / "labelmap.txt").write_text("".join(f"{value} {name}\n" for value, name in enumerate(drawing.LOOKS)))


def demo(
    per_category: int = 30,
    seed: int = 0,
    groups: str | None = None,
    test_list: str | None = None,
    name: str = "demo",
    note: str = NOTE,
) -> Dataset:
    """The scenes, drawn into the cache folder on first use."""
    require_positive(per_category=per_category)
    code = hashlib.sha256(Path(drawing.__file__).read_bytes()).hexdigest()[:8]
    folder = cache_folder() / "demo" / f"{code}-{per_category}-{seed}"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):
        if not (folder / "labelmap.txt").exists():  # written last
            write_demo(folder, per_category, seed)
    scenes = masks(str(folder), categories="folder", groups=groups, test_list=test_list, name=name)
    return replace(scenes, note=note)
