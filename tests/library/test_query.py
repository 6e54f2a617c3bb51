import random

import numpy as np
import pytest

from scenecov.library import QueryError
from scenecov.library.search.parser import Language, spell

CONCEPTS = "sky water grass trunks foliage field rocks flowers sand snow building road other".split()
LANGUAGE = Language(CONCEPTS, "coast forest highway insidecity mountain opencountry street tallbuilding".split())


@pytest.mark.parametrize(
    ("query", "reading"),
    [
        ("mountains with lots of foliage, no rocks", "mountain, lots of foliage, no rocks"),
        ("Show me photos of snowy MOUNTAINS!", "some snow, mountain"),
        ("forest", "forest"),
        ("trees, lake and cliffs", "some foliage, some water, some rocks"),
        ("tall buildings", "tallbuilding"),
        ("buildings", "some building"),
        ("water and no mountains", "some water, not mountain"),
        ("mostly sky", "mostly sky"),
        ("sky > 40%", "sky > 40%"),
        ("sky>=0.4", "sky > 40%"),
        ("at least 40 percent sky and less than 2,5% road", "sky > 40%, road < 2.5%"),
        ("20-50% water", "water = 20-50%"),
        ("\ufeff20\u00a0% \u2013 50 %\twater\r\n", "water = 20-50%"),
        ("water between 20 and 50%", "water = 20-50%"),
        ("20 to 50% water", "water = 20-50%"),
        ("30% sky", "sky = 20-40%"),
        ("coast 20-50% water", "coast, water = 20-50%"),
        ("sky > 40% water < 10%", "sky > 40%, water < 10%"),
        ("sky 40% water 20%", "sky = 30-50%, water = 10-30%"),
        ("sky at the top water on the left", "some sky in the top third, some water in the left third"),
        ("lots of water at the lower-left", "lots of water in the bottom left quarter"),
        ("no sky in the top half", "no sky in the top half"),
        ("at the top, lots of sky", None),
        ("sand or rocks at the bottom", "(some sand in the bottom third) or (some rocks in the bottom third)"),
        ("lots of sand or snow", "(lots of sand) or (lots of snow)"),
        ("no sand or rocks", "no sand, no rocks"),
        ("without sand and rocks", "no sand, no rocks"),
        ("no sand and rocks", "no sand, some rocks"),
        ("not much sky", "sky < 30%"),
        ("coast or forest, no sky", "coast or forest, no sky"),
        ("(coast with sand) or (mountain with snow)", "(coast, some sand) or (mountain, some snow)"),
    ],
)
def test_how_a_query_is_read(query, reading):
    if reading is None:
        with pytest.raises(QueryError):
            LANGUAGE.parse(query)
        return
    assert spell(LANGUAGE.parse(query)) == reading
    assert LANGUAGE.parse(reading) == LANGUAGE.parse(query)


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("lots of foilage", 'Unknown word "foilage". Did you mean foliage'),
        ("sky with zeppelins", "Concepts: sky, water"),
        ("no people", '"other"'),
        ("lots of forest", "category.*such as foliage"),
        ("sky > 140%", "between 0% and 100%"),
        ("50-20% sky", "lower end"),
        ("sky or", 'after "or"'),
        ("(sky", "Expected"),
        ("sky)", "Expected"),
        ("no", "Expected a concept"),
        ("photos", "names nothing"),
        ("sky " * 1000, "at most 2000"),
    ],
    ids=lambda value: value[:20],
)
def test_what_cannot_be_read_is_refused(query, message):
    with pytest.raises(QueryError, match=message):
        LANGUAGE.parse(query)


def test_any_string_of_known_words_is_read_or_refused():
    pieces = "sky water coast no not some lots mostly without and or with , ( ) > < = - % 20 0 100 0.5".split()
    pieces += "to between top left middle half ²".split()
    draw, read = random.Random(0), 0
    for _ in range(4000):
        try:
            condition = LANGUAGE.parse(" ".join(draw.choices(pieces, k=draw.randint(1, 6))))
        except QueryError:
            continue
        read += 1
        assert str(LANGUAGE.parse(spell(condition))) == str(condition)
    assert read > 50


@pytest.mark.parametrize(
    ("query", "met"),
    [
        ("no sky", [1, 0, 0, 0, 0]),
        ("sky", [0, 0, 1, 1, 1]),
        ("lots of sky", [0, 0, 0, 1, 1]),
        ("mostly sky", [0, 0, 0, 0, 1]),
    ],
)
def test_thresholds(query, met):
    scores = LANGUAGE.parse(query).scores({"shares": np.array([[0.0199, 0.02, 0.05, 0.3, 0.5]], np.float32)})
    assert (scores >= 0).tolist() == list(map(bool, met)) and scores.max() <= 1


def test_a_place_is_a_third_by_overlap():
    cells = np.zeros((1, 10, 10, 1), np.uint8)
    cells[0, 3] = 255  # a third of row 3 is in the top third
    assert LANGUAGE.parse("sky at the top").shares({"cells": cells.reshape(1, 10, 10, 1)}) == pytest.approx([0.1])


def test_other_models_names():
    language = Language(["sky", "foliage", "<b>Wet moss</b>", "top"], ["rivers_lakes", "forests"])
    assert str(language.parse("forest or rivers lakes")) == "category forests or category rivers_lakes"
    assert language.parse("<b>wet moss</b>").number == 2
    assert spell(Language(["foliage"], []).parse("lots of forest")) == "lots of foliage"


@pytest.mark.parametrize("bracket", ["(", "\uff08", "\u207d"])
def test_brackets_of_any_script_are_limited(bracket):
    with pytest.raises(QueryError, match="50 brackets"):
        LANGUAGE.parse(bracket * 900 + "sky")
