"""Names and words, as the page reads and says them."""

import numpy as np
import pytest
from fake_words import FakeWords

from scenecov import InputError
from scenecov.library.search.own_categories import OwnCategory
from scenecov.library.search.parser import Language, spell
from scenecov.web import rewriting, wording

OWN = [OwnCategory(name, np.zeros(2), 1) for name in ("my trip", "my trip home")]
CLOSED = Language(["sky", "water"], ["coast", "insidecity", "opencountry", "tallbuilding"], OWN)
OPEN = Language(["sky", "water", "dog", "rex"], ["coast", "insidecity"], OWN, FakeWords())  # dog and rex are taught


@pytest.mark.parametrize(
    ("query", "spelled", "notice", "outlined"),
    [
        ("brown dog", '"brown dog"', "one free phrase", ["brown dog"]),
        ("pack of dogs", '"pack of dogs"', "one free phrase", ["pack of dogs"]),
        ("brown rex", '"brown", rex', "two things", ["brown", "rex"]),
        ("dogs, sky, no rex", "dog, sky, no rex", "", ["dog"]),
    ],
)
def test_a_taught_word_stays_a_word(query, spelled, notice, outlined):
    notices = " ".join(OPEN.read(query).notices)
    assert spell(OPEN.parse(query)) == spelled and notice in notices and bool(notice) == bool(notices)
    assert [word for part in OPEN.parts(query) for word in wording.part_facts(part, OPEN)["words"]] == outlined


@pytest.mark.parametrize("query", ["zeppelins", "category", "the", "insidecitadel"])
def test_errors_name_categories_as_people_write_them(query):
    with pytest.raises(InputError, match="inside city") as raised:
        CLOSED.read(query)
    assert not any(name in str(raised.value) for name in ("insidecity", "opencountry", "tallbuilding"))


def test_only_one_thing_can_be_painted_or_shown():
    things = {"Cow": "cow", "a red car": "red car", "skies": "sky", "dogs": "dog", '"no entry"': "no entry"}
    assert {text: wording.one_thing(text, OPEN) for text in things} == things
    for text in ("no cow", "lots of sky", "cow, sheep", "cow at the top", "cow 2019", "my trip", "???", ""):
        with pytest.raises(InputError, match="is read as a search"):
            wording.one_thing(text, OPEN)


@pytest.mark.parametrize(
    ("language", "typed", "result"),
    [
        (CLOSED, "category my trip, no water", "category alps, no water"),
        (CLOSED, "Sky, not My Trip or my trip home, qwrt", "Sky, not alps or my trip home, qwrt"),
        (CLOSED, '"my trip"', "alps"),
        (OPEN, '"my trip", category: my trips', '"my trip", category: alps'),
    ],
)
def test_a_query_follows_a_new_name(language, typed, result):
    assert rewriting.with_category_renamed(language, typed, "my trip", "alps") == result
