"""The words of the query language."""

import re
import unicodedata

NO, LITTLE, SOME, LOTS, MOSTLY, ALL = 0.02, 0.15, 0.05, 0.30, 0.50, 0.90
ABOUT = 0.10  # how far "30% sky" reaches either way
ENDLESS = 2.0  # above any share
NAMED = {(0.0, NO): "no", (SOME, ENDLESS): "some", (LOTS, ENDLESS): "lots of", (MOSTLY, ENDLESS): "mostly"}

CONCEPTS = {
    "sky": "skies, cloud, cloudy, blue sky",
    "water": "sea, ocean, lake, river, stream, pond, wave, watery",
    "grass": "lawn, meadow, pasture, grassy, grassland",
    "trunks": "tree trunk, bark, log",
    "foliage": "tree, leaf, leaves, leafy, bush, shrub, plant, greenery, vegetation, wooded, forested, forest, woods",
    "field": "crop, farmland, wheat",
    "rocks": "rocky, stone, stony, cliff, boulder, crag",
    "flowers": "flowery, blossom, bloom, wildflower",
    "sand": "sandy, dune, desert, beach",
    "snow": "snowy, ice, icy, glacier, snow-capped",
    "building": "house, architecture, skyscraper",
    "road": "pavement, sidewalk, asphalt, tarmac, street, highway",
    "other": "object, thing",
}
# A category's name or synonym wins over a concept's synonym.
CATEGORIES = {
    "coast": "coastal, coastline, shore, seashore, seaside, seascape, beach",
    "forest": "woods, woodland",
    "mountain": "mountainous, peak, summit, alpine",
    "opencountry": "open country, countryside, country, plain",
    "highway": "motorway, freeway",
    "insidecity": "inside city, city, cities, town, urban",
    "tallbuilding": "tall building, skyscraper, tower, high-rise",
}
CALLED_OTHER = (
    "people, person, man, men, woman, women, child, children, animal, dog, cat, bird, cow, car, vehicle, boat"
)

AMOUNTS = {
    "some, any": (SOME, ENDLESS),
    "lots, lot, loads, plenty, much, many": (LOTS, ENDLESS),
    "mostly, mainly, largely, full": (MOSTLY, ENDLESS),
    "only, all, entirely, nothing but": (ALL, ENDLESS),
    "little, bit, few": (NO, LITTLE),
    "hardly any, almost no": (0.0, SOME),
}
NEGATIONS = "no, not, zero, neither, except, excluding"
COMPARISONS = {
    ">": "more than, greater than, over, above",
    ">=": "≥, at least, no less than",
    "<": "less than, under, below",
    "<=": "≤, at most, up to, no more than",
    "=": "about, around, roughly, between, from",
}
# The part of the height, and of the width, that a place covers; None leaves that side to another word.
PLACES = {
    "top, upper": ("top", None),
    "bottom, lower, foreground": ("bottom", None),
    "left": (None, "left"),
    "right": (None, "right"),
    "middle": ("middle", None),
    "centre, center": ("middle", "middle"),
}
FILLERS = (
    "a, an, the, of, at, in, on, to, is, are, has, have, having, that, which, where, there, it, its, very, either, "
    "photo, picture, image, shot, scene, landscape, view, show, showing, find, me, my, please, side, corner, part, "
    "third, quarter, containing"
)

_TOKEN = re.compile(
    r"\d*[.,]\d+(?=\s*(?:%|-|percent))|\d*\.\d+|\d+(?![^\W\d])|[<>]=?|[^\W_]+|[^\s_.!?'\"`\u2018\u2019\u201c\u201d]"
)


def tokens(text: str) -> tuple[str, ...]:
    """Words, numbers and signs, in lower case. A hyphen within a word parts it."""
    text = re.sub(r"[\u2010-\u2015\u2212]", "-", unicodedata.normalize("NFKC", text).casefold())
    text = "".join(character for character in text if unicodedata.category(character) != "Cf")  # a byte-order mark
    return tuple(_TOKEN.findall(re.sub(r"(?<=[^\W\d])-(?=[^\W\d])", " ", text)))


def phrases(listed: str) -> list[tuple[str, ...]]:
    return [tokens(phrase) for phrase in listed.split(", ") if phrase]


def forms(phrase: tuple[str, ...]) -> list[tuple[str, ...]]:
    """A phrase in the singular and the plural."""
    *start, last = phrase
    return [(*start, word) for word in (last, last + "s", last + "es", last.removesuffix("s")) if word]
