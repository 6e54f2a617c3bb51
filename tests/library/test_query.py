import random
from datetime import date
from itertools import pairwise

import pytest
from helpers import python
from languages import CLOSED, OPEN

from scenecov.library import QueryError
from scenecov.library.search import dates
from scenecov.library.search.impossible import why_never
from scenecov.library.search.parser import Language, spell


def table(text):
    """Rows of "query => words that say the same"."""
    return [tuple(side.strip() for side in line.split("=>")) for line in text.strip().splitlines()]


def assert_reads(language, query, spelled):
    read = language.read(query)
    assert spell(language.parse(query)) == spelled
    assert str(language.parse(spelled)) == str(language.parse(query)) and str(language.read(str(read))) == str(read)


@pytest.fixture(autouse=True)
def today(monkeypatch):
    monkeypatch.setattr(dates, "today", lambda: date(2024, 7, 17))  # a Wednesday


ALIKE = """
    Show me photos of SNOW! => snow
    all my pics of snow => snow
    all sky => sky > 90%
    buildings, rock => building, rocks
    sky>=0.4 => sky > 40%
    at least 40 percent sky and less than 2,5% road => sky > 40%, road < 2.5%
    \ufeff20\u00a0% \u2013 50 %\twater => water = 20-50%
    water between 20 and 50% => water = 20-50%
    20 to 50% water => water = 20-50%
    thirty percent sky => sky = 20-40%
    sky > 40% water < 10% => sky > 40%, water < 10%
    sky 40% water 20% => sky = 30-50%, water = 10-30%
    70% sky and 30% water => sky = 60-80%, water = 20-40%
    sky 20% water => sky, water = 10-30%
    a third sky => sky = 23.33-43.33%
    two-thirds sky => sky = 56.67-76.67%
    \u00bd sky => sky = 40-60%
    40% or more sky => sky > 40%
    sky 40%+ => sky > 40%
    sky covering more than half of the photo => mostly sky
    most of the picture is water => mostly water
    a little snow => snow = 2-15%
    not much sky => sky < 30%
    sky at the top water on the left => sky in the top third, water in the left third
    lots of water at the lower-left => lots of water in the bottom left quarter
    at the top, lots of sky => lots of sky in the top third
    no sky in the top half => no sky in the top half
    sky in the top 20% => sky in the top 20%
    sky at the top 40% => sky = 30-50% in the top third
    rocks on the left and right => rocks in the left third, rocks in the right third
    rocks on both sides => rocks in the left third, rocks in the right third
    no rocks on the left or right => no rocks in the left third, no rocks in the right third
    sky but not at the top => sky, no sky in the top third
    sky above, water below => sky in the top half, water in the bottom half
    building right on the sand => building, sand
    building in the middle of a field => building, field
    sand or rocks at the bottom => ((sand in the bottom third) or (rocks in the bottom third))
    lots of sand or snow => ((lots of sand) or (lots of snow))
    sand, rocks, or snow => (sand or rocks or snow)
    sand, rocks or snow => sand, (rocks or snow)
    no buildings, roads or snow => no building, no road, no snow
    no road; sand or snow => no road, (sand or snow)
    without sand, rocks and snow => no sand, no rocks, no snow
    sky with no buildings and roads => sky, no building, no road
    rocks not covered in snow => rocks, no snow
    #sand #water => sand, water
    winter 2019/20 => taken from 2019-12-01 to 2020-02-29
    no sand and rocks => no sand, rocks
    no road, sky and water => no road, sky, water
    without road, sky at the top and water => no road, sky in the top third, water
    neither sky nor water => no sky, no water
    not (sand or rocks) => no sand, no rocks
    hardly any sky or water => sky < 5%, water < 5%
    rocks !snow -sand w/o grass => rocks, no snow, no sand, no grass
    snowless rocks => no snow, rocks
    lots of snow-free rocks => no snow, lots of rocks
    rocks that don't have any snow => rocks, no snow
    Sand. No water. Sky. => sand, no water, sky
    only sky and water => (sky and water together 90% or more)
    sky and water and nothing else => (sky and water together 90% or more)
    mostly sky, sand and water => (sky and sand and water together 50% or more)
    sky above water => sky above water
    water below the sky => sky above water
    rocks to the right of a road => road left of rocks
    more water than sky => more water than sky
    less water than sky at the top => more sky than water in the top third
    category coast or category tall building, no sky => (category coast or category tallbuilding), no sky
    not our woods, snow => not your category our woods, snow
    snow 2008 => snow, taken in 2008
    snow in June 2021 => snow, taken in June 2021
    5th of June 2021 => taken on 2021-06-05
    2021-06 => taken in June 2021
    before 2015 => taken before 2015-01-01
    after 2015 => taken on or after 2016-01-01
    since 2015, until 2018 => taken on or after 2015-01-01, taken before 2019-01-01
    2019-2021 => taken from 2019-01-01 to 2021-12-31
    between 2019 and 2021 => taken from 2019-01-01 to 2021-12-31
    2019 and 2021 => (taken in 2019 or taken in 2021)
    not in 2019 or 2021 => not taken in 2019, not taken in 2021
    June-August 2020 => taken from 2020-06-01 to 2020-08-31
    in May => taken in May of any year
    last summer => taken from 2023-06-01 to 2023-08-31
    this summer => taken from 2024-06-01 to 2024-08-31
    last year => taken in 2023
    last week => taken from 2024-07-08 to 2024-07-14
    past 2 months => taken from 2024-05-17 to 2024-07-17
    the 90s => taken from 1990-01-01 to 1999-12-31
    vertical photos of snow => snow, portrait orientation
    landscape orientation, not panorama => landscape orientation, not panorama format
    snow wihtout watre => snow, no water
"""


@pytest.mark.parametrize(("query", "spelled"), table(ALIKE))
def test_what_every_model_reads_alike(query, spelled):
    assert_reads(CLOSED, query, spelled)
    assert_reads(OPEN, query, spelled)


BY_A_CLOSED_MODEL = """
    mountains with lots of foliage, no rocks => category mountain, lots of foliage, no rocks
    snowy MOUNTAINS => snow, category mountain
    trees, lake and cliffs => foliage, water, rocks
    tall buildings => category tallbuilding
    water and no mountains => water, not category mountain
    (coast with sand) or (mountain with snow) => ((category coast, sand) or (category mountain, snow))
    no buildings, roads or trees => no building, no road, no foliage
    treeless mountains => no foliage, category mountain
    desert dunes => sand
    mostly sky and mountains => mostly sky, category mountain
    no coast or forest => not category coast, not category forest
    lots of forest => lots of foliage
    mountain lake => category mountain, water
    city street => building, road
    beach with mountains => sand, partly category mountain
    mountains without forest => category mountain, no foliage
    coast without mountains => category coast, not partly category mountain
    moutains 2008 => category mountain, taken in 2008
"""


@pytest.mark.parametrize(("query", "spelled"), table(BY_A_CLOSED_MODEL))
def test_what_a_closed_model_reads(query, spelled):
    assert_reads(CLOSED, query, spelled)


BY_AN_OPEN_MODEL = """
    blue sky, cloudy sky, no clouds => "blue sky", "cloudy sky", no "clouds"
    lake or ocean or desert dunes => ("lake" or "ocean" or "desert dunes")
    no buildings, roads or trees => no building, no road, no "trees"
    mountain lake, city street => "mountain lake", "city street"
    lots of mountain without forest => lots of "mountain", no "forest"
    treeless mountains => no "tree", "mountains"
    mountains lake => "mountains", "lake"
    photos without people => no "people"
    house right on the beach => "house", "beach"
    pics of kids playing in the snow => "kids", snow
    woman wearing a red hat => "woman", "red hat"
    dog running => "dog running"
    "The Sky", 'no entry' => "sky", "no entry"
    B&W photos of trees => "black and white", "trees"
    red and white lighthouse => "red and white lighthouse"
    red or blue car => ("red car" or "blue car")
    close-up of a bird's nest => "close-up of a bird's nest"
    little girl, little snow => "little girl", snow = 2-15%
    full moon, top hat, city centre, upper deck => "full moon", "top hat", "city centre", "upper deck"
    moon top left => "moon" in the top left quarter
    inside a church => "inside a church"
    protest march, town square, boeing 747 => "protest march", "town square", "boeing 747"
    a few birds => a bit of "birds"
    not many people => "people" < 5%
    nobody => no "people"
    beach with hardly anyone => "beach", "people" < 5%
    sunset with no clouds and calm water => "sunset", no "clouds", "calm water"
    playa sin gente => "playa", no "gente"
    empty beach, empty glass => no "people", "beach", "empty glass"
    only dogs => "dogs"
    only clouds and sea => ("clouds" and "sea" together 90% or more)
    more sea than sky => more "sea" than sky
    clouds above mountains => "clouds" above "mountains"
    red lava, our woods => "red", lava, your category our woods
    \U0001f415 \U0001f6ab\U0001f431 => "dog", no "cat"
    Strand ohne Menschen => "strand", no "menschen"
    cafe\u0301, \u0938\u092e\u0941\u0926\u094d\u0930 => "caf\u00e9", "\u0938\u092e\u0941\u0926\u094d\u0930"
    moutains, ligthouse, "moutains" => "mountains", "lighthouse", "moutains"
    pika, quokka, fjord, harbour => "pika", "quokka", "fjord", "harbour"
    hund, bokeh, Mountian => "hund", "bokeh", "mountian"
    no cars no people street => no "cars", no "people", "street"
    no clouds blue sky => no "clouds", "blue sky"
    no cars or people street => no "cars", no "people", "street"
    lots of people beach => lots of "people", "beach"
    no street lamps; no sports cars; no people walking => no "street lamps", no "sports cars", no "people walking"
    b&w street, monochrome forest => "black and white", "street", "monochrome", "forest"
    black and white portraits => "black and white", "portraits"
    black and white cat => "black and white cat"
    trees on both sides of the road => "trees" in the left third, "trees" in the right third, road
    beach thats sunny, no tourists pls => "beach", "sunny", no "tourists"
    blosoom, folliage => "blossom", foliage
    cat or sepia dog => ("cat" or ("sepia", "dog"))
    street in colour => "street", no "black and white"
    color street photos => no "black and white", "street"
    no colour, autumn colour => "black and white", "autumn colour"
    sheep in a field, man in trunks => "sheep", "field", "man", "trunks"
    sheep, lots of field, tree trunks => "sheep", lots of field, trunks
    rock concert, road trip, water bottle => "rock concert", "road trip", "water bottle"
    kids building a snowman, dogs looking at each other => "kids", "snowman", "dogs"
    dog in the middle, sky in the middle => "dog" in the centre, sky in the middle third
    dog in the middle third, cat centered => "dog" in the middle third, "cat" in the centre
    man looking left => "man looking left"
    empty space on the right for text => "empty space" in the right third
    sunset for my website, lake as a wallpaper => "sunset", "lake"
    waiting for the bus, except for dogs => "waiting", "bus", no "dogs"
    old church in italy => "old church"
    our trip to Lake Como, castle in the alps or scotland => "castle"
    woman in bikini, church in "italy" => "woman", "bikini", "church", "italy"
    gluten-free cake, car-free street => "gluten-free cake", no "car", "street"
    hey I want to see some pictures of boats => "boats"
    most beautiful sunset, minimal background => "sunset", "minimal background"
    #goldenhour #blackandwhite => "golden hour", "black and white"
"""


@pytest.mark.parametrize(("query", "spelled"), table(BY_AN_OPEN_MODEL))
def test_what_an_open_model_reads(query, spelled):
    assert_reads(OPEN, query, spelled)


@pytest.mark.parametrize(
    ("query", "sentence"),
    table("""
        dog on a beach => dog on a beach
        sunset over the sea in 2019, without people => sunset over the sea
        man with no hat riding a horse => man riding a horse
        city at night with lots of sky => city at night with sky
        old church in rome, italy => old church in rome, italy
        photos from Iceland => from iceland
        dog for my blog =>
        dog, beach =>
        dog on the left =>
        sky over water =>
        no people on the beach =>
    """),
)
def test_the_sentence_that_helps_to_rank(query, sentence):
    assert OPEN.read(query).sentence == sentence


@pytest.mark.parametrize(
    ("language", "query", "notice"),
    [
        (CLOSED, "lake", 'cannot tell "lake" from other water'),
        (CLOSED, "city street", "one category"),
        (CLOSED, "sky over water", '"over" is not tested'),
        (CLOSED, "no sand and rocks", '"rocks" must be there'),
        (OPEN, "moutains", '"moutains" is read as "mountains"'),
        (OPEN, "summer 2019", "northern hemisphere"),
        (OPEN, "no people on the beach", '"beach" must be there'),
        (OPEN, "waterfall in Iceland", "no GPS"),
        (OPEN, "old church in italy", "no GPS"),
        (OPEN, "beach not in spain", "no GPS"),
        (OPEN, "asdfghjkl", "not a known English word"),
        (OPEN, "no people beach", '"beach" must be there'),
        (OPEN, "forest no path fog", "as one thing"),
        (OPEN, "people dog sunset", "put commas between"),
        (OPEN, "cars that aren't red", "in the whole photo"),
        (OPEN, "black and white cat", 'the colours of "cat". For the photo'),
        (OPEN, "black and white street", "a photo with no colour"),
        (CLOSED, "a field", "golden or brown"),
        (CLOSED, "sky in the middle", "strip"),
        (CLOSED, "snow for a wallpaper", "purpose"),
        (OPEN, "sugar-free", "free of"),
        (OPEN, "stall full of fruit and veg", 'that of "fruit" alone'),
        (OPEN, "a couple of people on a bench", "does not count"),
        (OPEN, "many birds", "does not count"),
        (OPEN, "mom's birthday party", "who is who"),
        (OPEN, "70s car", "when the photo was taken"),
        (OPEN, "my dog", "tell yours"),
        (OPEN, "portrait", "portrait orientation"),
    ],
)
def test_a_doubtful_reading_has_a_notice(language, query, notice):
    assert notice in " ".join(language.read(query).notices)
    assert language.read("lots of sky, no road").notices == ()


REFUSED = """
    sky > 140% => between 0% and 100%
    sky > 140 => between 0% and 100%
    50-20% sky => lower end
    sky or => "or"
    (sky => Expected "\\)"
    ((sky) => not closed
    good for printing => purpose
    sky) => Expected
    no => Expected something
    photos => names nothing
    2 buildings => does not count
    more than three rocks => does not count
    5 stars => ratings
    shot on Canon => camera
    snow at 50mm => camera
    photos of me => who is who
    snow on Sunday => weekdays
    01/02/2024 => year first
    31 June 2021 => not on the calendar
    2021 to 2019 => earlier one
    sky - water => dash
    "sky => not closed
    not without snow => Two negations
    no sand rocks => two things
    less sky => compares two
    sky above sand or rocks => brackets
    category => Expected a category
    lots of category coast => takes no amount
"""


@pytest.mark.parametrize(("query", "message"), [*table(REFUSED), ("sky " * 1000, "at most 2000")], ids=lambda v: v[:20])
def test_what_no_model_can_read_is_refused(query, message):
    for language in (CLOSED, OPEN):
        with pytest.raises(QueryError, match=message):
            language.parse(query)


@pytest.mark.parametrize(
    ("query", "message"),
    table("""
        sky with zeppelins => Unknown word "zeppelins". Concepts: sky, water.*scenecov index --model open
        no people => "other"
        empty beach => "other"
        no clouds => cannot limit or rule out "clouds"
        cloudless sky => cannot limit or rule out
        under 10% cloud => cannot limit or rule out
        lots of mountain => category.*--model open
        no snowy mountains => two things
    """),
)
def test_what_a_closed_model_cannot_see_is_refused(query, message):
    with pytest.raises(QueryError, match=message):
        CLOSED.parse(query)


def test_a_refusal_suggests_words():
    with pytest.raises(QueryError) as refusal:
        CLOSED.parse("lots of folliaje")
    assert (refusal.value.word, refusal.value.suggestions) == ("folliaje", ["foliage"])


THINGS = [*"sky water rocks coast mountains street lake dog clouds lava".split(), "our woods", '"no dogs"', "red car"]
PIECES = [
    *"no not without - ! some lots mostly only little few and and or or with , , ; ( ) > < = % 20 0 100 0.5".split(),
    *"to between top left middle half third above below more than together on of the riding treeless empty".split(),
    *["20%", "0%", "100%", "2%", "10-30%", "hardly any", "at the top", "in the left 20%", "on both sides", "nobody"],
    *["2019", "June", "before 2015", "last summer", "vertical", "panorama", "category coast", "left of", "\u00b2"],
    *["b&w", "in colour", "in italy", "for", "a field", "in the middle", "people"],
]


@pytest.mark.parametrize("language", [CLOSED, OPEN], ids=["closed", "open"])
def test_every_reading_typed_back_reads_the_same(language):
    draw, readings = random.Random(0), set()
    for _ in range(1500):
        text = " ".join(draw.choice(draw.choice([THINGS, PIECES])) for _ in range(draw.randint(1, 7)))
        try:
            query = language.read(text)
        except QueryError:
            continue
        readings.add(str(query))
        again = language.read(str(query))
        assert (str(again), again.sentence) == (str(query), query.sentence), text
        parts = language.parts(text)
        assert str(language.parse(", ".join(part.text for part in parts))) == str(language.parse(text)), text
        assert all(a.span[1] <= b.span[0] for a, b in pairwise(parts)), text
    assert len(readings) > 150


def test_parts_say_where_they_stand():
    text = "\u00bd sky, a dog on a beach; no sand or rocks, category coast"
    parts = OPEN.parts(text)
    assert [text[slice(*part.span)] for part in parts] == [
        "\u00bd sky",
        "dog",
        "beach",
        "no sand or rocks",
        "category coast",
    ]
    assert [(part.concept, part.free, part.low, part.high, part.categories) for part in parts] == [
        ("sky", None, 0.4, 0.6, []),
        (None, "dog", 0, 1, []),
        (None, "beach", 0, 1, []),
        (None, None, None, None, []),
        (None, None, None, None, ["coast"]),
    ]


def test_what_a_name_already_means():
    assert CLOSED.meaning_of("Lake") == "a word for the concept water" and OPEN.meaning_of("lake") is None
    assert CLOSED.meaning_of("coast") == OPEN.meaning_of("coast") == "the category coast"
    assert [OPEN.meaning_of(name) for name in ("without", "top", "last summer", "wet moss", "summer house")] == [
        "part of the grammar",
        "part of the grammar",
        "a date or a shape",
        None,
        None,
    ]


@pytest.mark.parametrize(
    ("query", "never"),
    [
        ("sky, no sky", True),
        ("dog, no dog", True),
        ("cat, no cats", True),
        ("puppies, no puppy", True),
        ("person, no people", True),
        ("glasses, no glass", False),
        ("sky > 40%, sky < 30%", True),
        ("no sky, lots of sky at the top", True),
        ("mostly sky and mostly water and mostly sand", True),
        ("(only sky and water), lots of sand", True),
        ("sky above water, no water", True),
        ("sky above water, water above sky", True),
        ("no sand, no snow; sand or snow", True),
        ("category coast, category street", True),
        ("before 2010, after 2015", True),
        ("vertical panorama", True),
        ("sky, no sky at the bottom", False),
        ("mostly sky at the top, mostly water at the bottom, lots of sand", False),
        ("mostly sea and mostly waves", False),
        ("no sand; sand or snow", False),
        ("more sky than water, no water", False),
    ],
)
def test_what_can_never_match(query, never):
    assert (why_never(OPEN.parse(query)) is not None) == never


def test_other_models_names():
    language = Language(["sky", "foliage", "<b>Wet moss</b>", "top"], ["rivers_lakes", "forests"])
    assert_reads(language, "forest or rivers lakes", "(category forests or category rivers_lakes)")
    assert language.parse("<b>wet moss</b>").number == 2 and language.parse("no top").number == 3
    assert spell(Language(["foliage"], []).parse("lots of forest")) == "lots of foliage"


@pytest.mark.parametrize("bracket", ["(", "\uff08", "\u207d"])
def test_brackets_of_any_script_are_limited(bracket):
    with pytest.raises(QueryError, match="50 brackets"):
        CLOSED.parse(bracket * 900 + "sky")


def test_common_words_load_no_dictionary():
    script = """
import sys
from scenecov.library.search.parser import Language
class Words: common = ["dog", "golden hour"]
Language(["sky"], [], words=Words()).read("dogs riding a dog on the left at golden hour in June 2021, half sky")
assert "spellchecker" not in sys.modules
"""
    result = python("-c", script)
    assert result.returncode == 0, result.stderr
