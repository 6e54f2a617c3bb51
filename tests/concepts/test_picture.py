from itertools import combinations

import pytest
import torch
from PIL import Image, ImageDraw

from scenecov.concepts.picture import overlay


@pytest.mark.parametrize("grid", [(8, 8), (20, 20), (12, 16)])
@pytest.mark.parametrize("size", [(300, 200), (200, 300), (900, 100)])
def test_names_lie_on_their_regions_and_never_overlap(grid, size, monkeypatch):
    names, written = ["sky", "building"], []

    def record(draw, place, text, fill, font, anchor, **options):
        if text in names:
            written.append((text, draw.textbbox(place, text, font, anchor)))

    monkeypatch.setattr(ImageDraw.ImageDraw, "text", record)
    sky = (torch.arange(grid[1]) < grid[1] // 2).float().expand(grid)
    picture = overlay(Image.new("RGB", size), torch.stack([sky, 1 - sky]), names)
    middle = (picture.width - 220) / 2
    assert {text for text, _ in written} == set(names)
    assert all(box[2] <= middle if text == "sky" else box[0] >= middle for text, box in written)
    for (_, one), (_, other) in combinations(written, 2):
        assert one[2] <= other[0] or other[2] <= one[0] or one[3] <= other[1] or other[3] <= one[1]
