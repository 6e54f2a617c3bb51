"""How photos score on the conditions that a query is read as."""

import numpy as np
import pytest
from fake_words import FakeWords
from languages import CLOSED, OPEN

from scenecov.library.search import word_share
from scenecov.library.search.parser import Language


@pytest.mark.parametrize(
    ("query", "met"),
    [
        ("no sky", [1, 0, 0, 0, 0]),
        ("sky", [0, 1, 1, 1, 1]),
        ("some sky", [0, 0, 1, 1, 1]),
        ("lots of sky", [0, 0, 0, 1, 1]),
        ("mostly sky", [0, 0, 0, 0, 1]),
    ],
)
def test_thresholds(query, met):
    scores = CLOSED.parse(query).scores({"shares": np.array([[0.0199, 0.02, 0.05, 0.3, 0.5]], np.float32)})
    assert (scores >= 0).tolist() == list(map(bool, met)) and scores.max() <= 1


@pytest.mark.parametrize(
    ("query", "scores"),
    [
        ("dog", [-1 / 7, 3 / 7, 1]),
        ("no dog", [0.6, -0.2, -1]),
        ("dog > 20%", [-3 / 7, 0, 6 / 7]),
        ("dog < 20%", [1, 0.4, -0.8]),
        ("20-40% dog", [-3 / 7, -1 / 7, 2 / 7]),
    ],
)
def test_a_free_word_is_scored_by_its_chances(query, scores, monkeypatch):
    for name, cut in (("LENIENT", 0.3), ("STRICT", 0.3), ("CUT_LIMIT", 0.5)):
        monkeypatch.setattr(word_share, name, cut)
    chances = {0: [0.2, 0.6, 1], 0.2: [0, 0.3, 0.9], 0.4: [0, 0.1, 0.4]}
    monkeypatch.setattr(FakeWords, "chances", lambda self, phrase, segment, least, place: np.array(chances[least]))
    assert OPEN.parse(query).scores({"ids": np.arange(3)}) == pytest.approx(scores)


def drawn(*pictures):
    """A segment of photos of ten rows, each a letter: s for sky, w for water, and g for grass."""
    rows = np.array([[[letter == concept for letter in picture] for picture in pictures] for concept in "swg"])
    cells = np.repeat(255 * rows.transpose(0, 2, 1)[:, :, None], 10, 2).astype(np.uint8)
    return {"ids": np.arange(len(pictures)), "shares": rows.mean(2, dtype=np.float32), "cells": cells}


@pytest.mark.parametrize("water", ["water", "sea"])
@pytest.mark.parametrize(
    ("query", "met"),
    [
        ("sky above {}", [1, 0, 1, 0, 0]),
        ("sky below {}", [0, 1, 0, 0, 0]),
        ("sky left of {}", [0, 0, 0, 0, 0]),
        ("more {} than sky", [1, 0, 0, 0, 1]),
        ("only sky and {}", [1, 1, 0, 0, 0]),
        ("lots of {} in the top 20%", [0, 1, 0, 0, 1]),
    ],
)
def test_relations(query, water, met, monkeypatch):
    monkeypatch.setattr(FakeWords, "chances", lambda self, *asked: self.shares(*asked[:2], asked[3]) > asked[2])
    segment = drawn("ssswwwwwww", "wwssssssss", "sswwgggggg", "ssssssssss", "wwwwwggggg")
    language = Language(["sky", "water", "grass"], [], words=FakeWords({"sea": 1}))
    scores = language.parse(query.format(water)).scores(segment)
    assert (scores >= 0).tolist() == list(map(bool, met)) and scores.max() <= 1


def test_a_place_is_a_third_by_overlap():
    cells = np.zeros((1, 10, 10, 1), np.uint8)
    cells[0, 3] = 255  # a third of row 3 is in the top third
    assert CLOSED.parse("sky at the top").shares({"cells": cells}) == pytest.approx([0.1])
    assert CLOSED.parse("sky in the middle 50%").shares({"cells": cells}) == pytest.approx([0.2])
