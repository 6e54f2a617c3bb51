"""Part low growth into grass and field by its colour, in siftflow_grid.csv: python labels/grass_and_field.py SIFTFLOW"""

import csv
import sys
from pathlib import Path

import torch
import torch.nn.functional as F
from kornia.color import rgb_to_lab
from torch import Tensor

import scenecov
from scenecov import data
from scenecov.data.labels import mask_shares

GRID_FILE = Path(__file__).with_name("siftflow_grid.csv")
HELD_OUT_FILE = Path(__file__).with_name("siftflow_grid_held_out.txt")
HUES = {"grass": (105, 170), "field": (50, 101)}  # degrees in CIELAB. What lies between them gets no label.
LEAST_CHROMA, MOST_FIELD_CHROMA = 8, 52  # greyer has no hue to speak of; a more vivid yellow is flowers
MOST_MOTTLING = 8  # the deviation of a*, which red flowers raise
Cells = dict[tuple[int, int], str]


def names_by_color(photo: Tensor) -> Cells:
    """The regions of a 10×10 grid that are evenly green, or evenly golden or brown."""
    small = F.interpolate(photo[None] / 255, (80, 80), mode="area")
    _, a, b = rgb_to_lab(small)[0].unflatten(1, (10, 8)).unflatten(3, (10, 8)).transpose(2, 3).flatten(3)
    hue, chroma = torch.atan2(b, a).rad2deg(), torch.hypot(a, b)
    names = {}
    for name, (low, high) in HUES.items():
        fitting = (hue >= low) & (hue <= high) & (chroma >= LEAST_CHROMA)
        if name == "field":
            fitting &= chroma <= MOST_FIELD_CHROMA
        even = (fitting.float().mean(2) >= 0.7) & (a.std(2) <= MOST_MOTTLING)
        names |= {(row, col): name for row, col in even.nonzero().tolist()}
    return names


def relabelled(sample: data.Sample, cells: Cells) -> Cells:
    """Low growth is what ``cells`` call so, and where they are silent, what the public mask fills to 85% with it."""
    assert sample.mask is not None
    is_low = torch.tensor([bool(meaning) for meaning in sample.meanings])[torch.from_numpy(sample.mask())]
    public = {(row, col) for row, col in (mask_shares(is_low[None], 1)[0, 0] >= 0.85).nonzero().tolist()}
    others = {cell: name for cell, name in cells.items() if name not in HUES}
    low = (public | set(cells)) - set(others)
    if not low:
        return cells
    by_color = names_by_color(scenecov.read_image(sample.path))
    return others | {cell: by_color[cell] for cell in low if cell in by_color}


def read_grids() -> dict[str, Cells]:
    grids: dict[str, Cells] = {}
    for image, row, *names in list(csv.reader(GRID_FILE.read_text().splitlines()))[1:]:
        grids.setdefault(image, {}).update({(int(row), col): name for col, name in enumerate(names) if name})
    return grids


def write_grids(grids: dict[str, Cells]) -> None:
    with GRID_FILE.open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["image", "row", *range(10)])
        for image, cells in sorted(grids.items()):
            for row in sorted({row for row, _ in cells}):
                writer.writerow([image, row, *(cells.get((row, col), "") for col in range(10))])


if __name__ == "__main__":
    photos = data.siftflow(sys.argv[1], mapping={"grass": "low", "field": "low"}, test_list="TestSet1.txt").samples
    before, held_out = read_grids(), set(HELD_OUT_FILE.read_text().split())
    after = {photo.path.name: relabelled(photo, before.get(photo.path.name, {})) for photo in photos}
    held_out |= {photo.path.name for photo in photos if photo.test}
    write_grids(after)
    HELD_OUT_FILE.write_text("".join(f"{name}\n" for name in sorted(held_out) if after[name]))
