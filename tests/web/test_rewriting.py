import random

import pytest

from scenecov import Library
from scenecov.library import QueryError
from scenecov.library.search.conditions import all_of
from scenecov.library.search.parser import spell
from scenecov.web import rewriting


@pytest.fixture(scope="module")
def language(indexed):
    return Library(indexed, "cpu").language()


@pytest.mark.parametrize(
    ("typed", "amount", "result"),
    [
        ("", ("water", 0, 2), "no water"),
        ("Photos with LOTS of trees", ("water", 0, 2), "Photos with LOTS of trees, no water"),
        ("plenty of sky and hardly any sea", ("sky", 10, 40), "sky = 10-40% and hardly any sea"),
        ("plenty of sky and hardly any sea", ("sky", 0, 100), "hardly any sea"),
        ("plenty of sky and hardly any sea", ("water", 0, 100), "plenty of sky"),
        ("rocky and no sand, road or snow", ("road", 0, 100), "rocky and no sand, no snow"),
        ("sky at the top", ("sky", 0, 40), "sky at the top, sky < 40%"),
        ("mountains, no rocks and qwrt", ("water", 0, 2), "mountains, no rocks and qwrt, no water"),
        ("no water, qwrt, no water", ("water", 0, 100), "qwrt"),
        ("🙂 qwrt, lots of sky", ("sky", 50, 100), "🙂 qwrt, mostly sky"),
    ],
)
def test_a_slider_changes_its_own_words_alone(language, typed, amount, result):
    assert rewriting.with_amount(language, typed, *amount) == result


def test_no_change_alters_what_the_other_words_mean(language):
    draw = random.Random(0)
    phrases = ["no buildings, roads or trees", "without sand and snow", "lots of sky at the top", "a little grass"]
    phrases += ["flowers or field", "category coast", "rocks > 20%", "no water"]

    def spelled(text):
        return set(map(spell, all_of(language.parse(text))))

    for _ in range(40):
        text = draw.choice([", ", " with ", " and "]).join(draw.sample(phrases, 3))
        try:
            before = spelled(text)
        except QueryError:
            continue
        for part in before:
            assert spelled(rewriting.without(language, text, part)) == before - {part}, text
        switched = rewriting.with_category_switched(language, text, "forest")
        assert {one for one in spelled(switched) ^ before if "category" not in one} == set(), text
        assert spelled(rewriting.with_category_switched(language, switched, "forest")) == before, text


def test_a_suggestion_replaces_the_whole_word():
    error = QueryError("Unknown word.", "sno", ["snow"])
    assert rewriting.fixes("snowy mountains, no Sno", error) == [{"word": "snow", "q": "snowy mountains, no snow"}]
