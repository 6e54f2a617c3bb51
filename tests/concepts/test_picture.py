import itertools
import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from PIL import Image, ImageColor, ImageDraw

from scenecov.concepts.picture import color_of, distinct_colors, overlay, paint

NAMES = ["sky", "building", "a rather long name"]


@pytest.mark.parametrize("size", [(900, 600), (300, 450), (2700, 150)])
def test_names_lie_inside_their_areas_and_cover_little(size, monkeypatch):
    written = []

    def record(draw, place, text, fill, font, anchor, **options):
        written.append((text, draw.textbbox(place, text, font, anchor)))

    monkeypatch.setattr(ImageDraw.ImageDraw, "text", record)
    top = F.interpolate(torch.rand(1, 3, 4, 6), size[::-1], mode="bicubic")[0].argmax(0)
    paint(Image.new("RGB", size), top, NAMES)
    covered = 0
    for name, (left, upper, right, lower) in written:
        under = top[int(upper) : int(lower), int(left) : int(right)]
        assert min(left, upper) >= 0 and right <= size[0] and (under == NAMES.index(name)).all()
        covered += under.numel()
    assert {"sky", "building"} <= {name for name, _ in written} and covered < 0.05 * top.numel()


def test_only_labelled_pixels_are_tinted_and_the_outside_is_dimmed():
    top, within = torch.tensor([[0, -1, 0]]), torch.tensor([[True, True, False]])
    left, middle, right = np.asarray(paint(Image.new("RGB", (30, 10), "#646464"), top, NAMES, within))[5, 5::10]
    assert left[2] > left[0] > 100 and (middle == 100).all() and (right < 50).all()


@pytest.mark.parametrize(("size", "drawn"), [((300, 200), (900, 600)), ((6000, 500), (2700, 225))])
def test_an_overlay_keeps_the_photos_shape(size, drawn):
    picture = np.asarray(overlay(Image.new("RGB", size), torch.rand(3, 8, 8).softmax(0), NAMES))
    photo_rows = (picture[:, 0] < 255).any(1).sum()  # the legend's margin is white
    assert (picture.shape[1], photo_rows) == drawn


def test_own_words_get_colours_that_can_be_told_apart():
    colors = distinct_colors(["beach", "teddy bear", "bed", "sea", "sky", "other"])
    assert colors["sky"] == color_of("sky")
    pairs = itertools.combinations(map(ImageColor.getrgb, colors.values()), 2)
    assert min(math.dist(*pair) for pair in pairs) > 90
