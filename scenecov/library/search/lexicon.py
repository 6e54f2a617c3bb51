"""The words of the query language. Those for numbers, places and dates are beside the code that reads them."""

import re
from typing import Any

from scenecov.library.search.typed import MINUS, Phrase, forms, phrases, tokens

__all__ = ["forms", "tokens"]

NO, LITTLE, SOME, LOTS, MOSTLY, ALL = 0.02, 0.15, 0.05, 0.30, 0.50, 0.90
TRACE = 1e-5  # the least that counts as there. For a concept it stands for NO, since the maps are never quite empty
ABOUT = 0.10  # how far "30% sky" reaches either way
ENDLESS = 2.0  # above any share
NAMED = {(SOME, ENDLESS): "some", (LOTS, ENDLESS): "lots of", (MOSTLY, ENDLESS): "mostly"}


def listed(text: str) -> frozenset[str]:
    return frozenset(text.split(", "))


# Other words for the whole of a concept.
EQUIVALENTS = {
    "sky": "skies",
    "water": "watery",
    "grass": "grassy",
    "trunks": "tree trunk",
    "foliage": "greenery, vegetation",
    "rocks": "rocky",
    "flowers": "flowery",
    "sand": "sandy",
    "snow": "snowy",
    "road": "roadway",
}
# Words for a kind or a part of a concept. A model that knows any word tells them apart, and the others do not.
NARROWER = {
    "sky": "cloud, cloudy, blue sky, blue skies, clear sky, clear skies, overcast",
    "water": "sea, ocean, lake, river, stream, pond, wave",
    "grass": "lawn, meadow, pasture, grassland",
    "trunks": "bark, log",
    "foliage": "tree, leaf, leaves, leafy, bush, shrub, plant, wooded, forested, forest, woods",
    "field": "crop, farmland, wheat",
    "rocks": "stone, stony, cliff, boulder, crag",
    "flowers": "blossom, bloom, wildflower",
    "sand": "dune, desert, beach",
    "snow": "ice, icy, glacier, snow capped",
    "building": "house, architecture, skyscraper",
    "road": "pavement, sidewalk, asphalt, tarmac, street, highway",
    "other": "object, thing",
}
# A photo that lacks one of these mostly still has its concept, so "no clouds" must not become "no sky".
UNSEEN = listed("cloud, cloudy, blue sky, blue skies, clear sky, clear skies, overcast, wave")
# A category's name or synonym wins over a narrower word.
CATEGORIES = {
    "coast": "coastal, coastline, shore, seashore, seaside, seascape, beach",
    "forest": "woods, woodland",
    "mountain": "mountainous, peak, summit, alpine",
    "opencountry": "open country, countryside, country, plain",
    "highway": "motorway, freeway",
    "insidecity": "inside city, city, cities, town, urban",
    "tallbuilding": "tall building, skyscraper, tower, high rise",
}
# The concept that shows a category, where its word has to mean a thing in the photo.
SHOWN_BY = {
    "coast": "water",
    "forest": "foliage",
    "highway": "road",
    "street": "road",
    "insidecity": "building",
    "tallbuilding": "building",
}
CALLED_OTHER = listed(
    "people, person, man, men, woman, women, child, children, animal, dog, cat, bird, cow, car, vehicle, boat"
)
# Concepts whose names mean something else in everyday speech.
SPECIAL = (
    dict.fromkeys(("field", "fields"), "golden or brown growth, where a green field is grass")
    | dict.fromkeys(("trunk", "trunks"), "the trunks of trees")
    | dict.fromkeys(("other", "others"), "whatever is no other concept, such as people, animals and things")
)
EVERYDAY = listed("field, fields, trunk, trunks")  # of those, the ones that free text can stand for
# Two concepts that name one thing.
COMPOUNDS = listed("flower field, grass field, snow field, rock field, sand road, water flower, foliage field")
ADJECTIVES = listed(
    "watery, grassy, rocky, flowery, sandy, snowy, cloudy, overcast, leafy, wooded, forested, stony, icy, snow capped, "
    "coastal, mountainous, alpine, urban"
)

NOUNS = listed(", ".join([*NARROWER, *NARROWER.values(), *CATEGORIES, *CATEGORIES.values(), "hill"])) - ADJECTIVES

_AMOUNTS = {
    "any, at least one, one or more, several, multiple": (TRACE, ENDLESS),
    "some": (SOME, ENDLESS),
    "lots, lots and lots, lot of, a lot, lotsa, loads, plenty, tons, heaps, masses, a great deal, much, many, "
    "full of, filled with, packed with, everywhere": (LOTS, ENDLESS),
    "mostly, most, majority, mainly, largely, predominantly, dominated by, dominates, dominating, dominant": (
        MOSTLY,
        ENDLESS,
    ),
    "almost all, nearly all, almost only, almost entirely, almost nothing but": (0.8, ENDLESS),
    "entirely, nothing but, nothing except, and nothing else, nothing else, filling the frame, fills the frame": (
        ALL,
        ENDLESS,
    ),
    "bit, little bit, tiny bit, few, little of, touch of, hint of, sliver of, strip of, patch of, patches of, "
    "dusting of, small amount": (TRACE, LITTLE),
    "very little, very few, minimal": (0.0, LITTLE),
    "not much, not too much, not a lot, not so much": (0.0, LOTS),
    "hardly any, barely any, scarcely any, almost no, nearly no, next to no, little or no, little to no, few or no, "
    "almost without, not many, not too many, not so many": (0.0, SOME),
}
# "no" reaches along a list that ends in "or", "without" also along one that ends in "and", and a sign along none.
_NEGATIONS = {
    "no": "no, not, zero, neither, never, non, don't, dont, doesn't, doesnt, isn't, isnt, aren't, arent, can't, "
    "cannot, wasn't, weren't, didn't, haven't, hasn't, shouldn't, won't, kein, keine, pas de",
    "without": "except for, without, w / o, w / out, with out, except, excepting, excluding, exclude, "
    "excl, minus, lacking, lack of, absence of, devoid of, free of, free from, clear of, empty of, other than, "
    "apart from, aside from, anything but, everything but, all but, instead of, rather than, avoid, avoiding, omit, "
    "ignore, hide, remove, skip, none with, none of, nothing with, away from, far from, "
    "ohne, sans, sin, senza, sem, zonder, uten, utan, uden, bez, \u0431\u0435\u0437",
    "sign": f"{MINUS}, {MINUS} =, \U0001f6ab, \u274c",
}
_KINDS = {
    "and": "and, &, +, plus, as well as, & &",
    "with": "with, w /, featuring, containing, including",
    "break": "but, ;, while, whereas",
    "or": "or, nor, /, |, | |, and / or",
    "(": "(",
    ")": ")",
    "article": "a, an, the, its, their, his, her",
    "own": "my, our",
    "of": "of",
    "photo": "photo, photos, photograph, photographs, picture, pictures, pic, pics, pix, image, images, shot, shots, "
    "snap, snaps, snapshot, snapshots, photography, foto, fotos",
    "filler": "where's, what, what's, too, so, completely, totally, absolutely, "
    "is, are, was, were, be, has, have, having, had, that, which, where, when, who, there, there's, it, "
    "it's, them, very, really, quite, either, both, show, shows, showing, show me, find, find me, give me, get me, "
    "search for, look for, looking for, i, i'm, we, you, can you, could you, can see, can be seen, want, need, "
    "i'd like, would like, please, do, does, did, contain, contains, include, includes, took, taken, anything, "
    "something, everything, every, ones, those, these, this, also, at all, visible, in sight, in view, anywhere, "
    "somewhere, in frame, in the frame, in the photo, in the picture, in the image, in the shot, of the frame, "
    "of the photo, of the picture, of the image, in it, in them, on it, takes up, taking up, :, "
    "for me, searching for, search my photos for, that one time, that time, the time we, went, "
    "that's, thats, theres, whats, they're, pls, plz, thx, thank you, "
    "hey, hi, hello, thanks, to see, to find, let me see, help me find",
    "tie": "at, in, on, to, from, by, during, into, onto, upon, within",
    "purpose": "for, suitable for, perfect for, ideal for, great for, good for, to use as, to use for, to use in, "
    "to use on, use as, for use as, for use in, to put on, to print, to post, to add, as",
    "link": "over, under, beneath, underneath, behind, in front of, near, nearby, next to, close to, beside, "
    "alongside, along, among, amongst, amid, between, around, against, across, through, inside, inside of, outside of, "
    "towards, toward, atop, past, beyond, off, out of, after, before, via, "
    "looks like, look like, looking like, like a, like an",
    "far": "in the background, in background, in the distance, into the distance, in the back, far away, "
    "close to camera, close to the camera",
    "more": "more, much more, a lot more, far more, way more",
    "less": "less, fewer, much less, a lot less, far less, way less",
    "than": "than",
    "together": "together",
    "category": "category, your category, partly category",
    "ranked": "ranked by",
    "praise": "nice, good, beautiful, lovely, stunning, amazing, awesome, gorgeous, best, nicest, prettiest, "
    "most beautiful, most amazing, most stunning, high quality, good quality",
}
GRAMMAR: dict[Phrase, tuple[str, Any]] = (
    {phrase: (kind, None) for kind, words in _KINDS.items() for phrase in phrases(words)}
    | {phrase: ("not", reach) for reach, words in _NEGATIONS.items() for phrase in phrases(words)}
    | {phrase: ("amount", amount) for words, amount in _AMOUNTS.items() for phrase in phrases(words)}
    | {phrase: ("relation", phrase[0]) for phrase in phrases("above, below, more than, less than")}
    | {(">",): ("relation", "more"), ("<",): ("relation", "less")}
    | dict.fromkeys(phrases("only, just, all, little, full"), ("depends", None))  # on the words beside it
    | dict.fromkeys(phrases("top, bottom, left, right, middle, centre, center, half"), ("word", None))
    | {(",",): ("comma", None)}
)
# A model of few words passes over these. For one that knows any word they name something.
SCENERY = listed("scene, scenes, scenery, landscape, landscapes, view, views")

# Phrases that hold a word of the grammar, and name one thing all the same. Plurals are understood.
IDIOMS = (
    "black and white, salt and pepper, fish and chips, rock and roll, bed and breakfast, "
    "track and field, mac and cheese, bow and arrow, bride and groom, no entry sign, no parking sign, no smoking sign, "
    "no entry, for sale sign, picture frame, photo frame, photo booth, picture book, shot glass, mirror image, "
    "top hat, tank top, crop top, big top, mountain top, hill top, tree top, roof top, cliff top, table top, "
    "counter top, top down, top view, top shelf, top floor, top deck, top bunk, bottom shelf, bottom bunk, "
    "left bank, right bank, left lane, right lane, right whale, middle ages, middle east, "
    "middle aged, middle of nowhere, half moon, half dome, half marathon, half timbered, a quarter moon, "
    "from above, from below, from behind, from the air, from the side, out of focus, in focus, in flight, in bloom, "
    "in blossom, on fire, in love, off road, drive in, take off, taking off, ten pin, ferris wheel, best man, "
    "best friend, good friday, mount fuji, mt fuji, seven sisters, twelve apostles, three sisters, two tone, one way, "
    "four wheel drive, formula 1, formula one, route 66, rule of thirds, bird hide, town square, market square, "
    "city square, main square, times square, red square, vertical line, horizontal line, vertical stripe, "
    "horizontal stripe, vertical garden, panoramic view, raw fish, raw meat, video game, 4th of july, fourth of july, "
    "wide shot, facing the camera, looking at the camera, looking at camera, "
    "new year, new year's eve, may day, sin city, little owl, little egret, hands free, non smoking, "
) + ", ".join(
    f"{verb} {way}{side}"
    for verb in ("looking", "facing", "turning", "pointing")
    for way in ("", "to the ")
    for side in ("left", "right")
)
SAME_AS = {
    "b & w, b / w, bw, bnw, black white, black / white, black n white, black & white, blackandwhite, b n w": (
        "black and white"
    ),
    "overhead shot, overhead view, overhead photo": "top view",
    "room for text, space for text": "empty space",
    "anybody, anyone, somebody, someone, ppl": "people",
}
# Where a query has one of these, its unknown words are of another language, and no typing errors.
FOREIGN = listed(
    "ohne, mit, und, der, das, im, sans, avec, et, le, les, du, sur, sin, con, el, los, las, en, senza, sem, com"
)
NOBODY = "nobody, no one, noone, no body, not a soul, unpeopled, uncrowded, nopeople"
# What "-less" may follow, beside the words for concepts. Others are words of their own: homeless, wireless.
LACKED = listed("people, person, car, sun, moon, star, window, boat, crowd, human, shadow")
# What is "empty" when nobody is there, and of those, what has no cars either.
ROADS = listed("road, street, highway, motorway, freeway, parking, car, lane, avenue, city, town")
PLACES_FOR_PEOPLE = ROADS | listed(
    "beach, park, room, square, station, platform, playground, stadium, church, restaurant, cafe, bar, office, pool, "
    "hall, hallway, corridor, classroom, alley, path, trail, pier, bridge, landscape, coast, shore, village, market, "
    "museum, airport, train, bus, bench, field, slope, ski, island, desert, subway, theatre, theater, shop, mall"
)
# What "little" measures. Before any other word it means small.
STUFF = listed(
    "cloud, clouds, fog, mist, haze, smoke, ice, rain, sun, sunlight, light, shade, shadow, traffic, sea, ocean, land, "
    "ground, mud, moss, colour, color, blue, green, red, wall, floor, pavement, forest, beach"
)
COLOURS = listed("red, orange, yellow, green, blue, purple, pink, brown, black, white, grey, gray, gold, silver, teal")
# Said of the whole photo, also where a thing follows; but what is often TWO_COLOURED is itself "black and white".
STYLES = listed("black and white, monochrome, greyscale, grayscale, sepia")
TWO_COLOURED = listed(
    "cat, kitten, dog, puppy, puppies, cow, horse, rabbit, bird, stripe, tile, floor, pattern, dress, shirt, ball"
)
SINGULARS = {"people": "person", "men": "man", "women": "woman", "children": "child", "leaves": "leaf"}
# Words in -s that describe the next word, or that are no plural of the word without it.
PLURAL_MODIFIERS = listed("sports, christmas, tennis, bus, gas, news, canvas, cactus, lens, arts, farmers, clothes")
OWN_PLURALS = listed("glasses, woods, shorts, greens, oranges")
AFTER_A_NOUN = listed("nearby, present, whatsoever, outside, indoors, outdoors, up, down, out, asleep, crossing")
_NO_PARTICIPLES = listed("building, morning, evening, spring, wedding, painting, ceiling, lightning, red, bed, shed")
RELATIVES = listed(
    "mom, mum, mommy, mummy, dad, daddy, grandma, grandpa, granny, grandad, nana, aunt, uncle, cousin, sister, "
    "brother, wife, husband, son, daughter, niece, nephew, boyfriend, girlfriend"
)
COUNTS = "(?:couple|pair|trio|handful|dozens|hundreds|thousands) of|dozen|single|lone|solo|alone"  # a pattern
OCCASIONS = listed("trip, vacation, holiday, honeymoon")
# Names of places that take "the", or that the dictionary holds as common nouns too.
PLACE_NAMES = listed(
    "alps, andes, rockies, himalayas, dolomites, pyrenees, sahara, caribbean, mediterranean, netherlands, philippines, "
    "maldives, bahamas, uk, usa, states, china, japan, turkey, wales, chile, brazil, morocco, jersey, "
    "rome, berlin, france, america, boston, vegas, naples, carolina, manhattan, holland, york city"
)
# Verbs that only tie two things together. Before a preposition the first kind is dropped, the second always.
POSTURES = listed(
    "sitting, standing, lying, laying, playing, walking, resting, posing, leaning, perched, parked, located, set, "
    "seen, viewed, covered, surrounded, reflected, reflecting, framed, lined, hidden, leading, going, looking, "
    "rising, hanging, floating, growing, flowing, sits, stands, nestled"
)
VERBS = listed(
    "wearing, holding, carrying, riding, eating, chasing, covering, overlooking, facing, meeting, meets, pulling, "
    "pushing, catching, throwing, feeding, hugging, using, wears, holds, rides, covers, fills, filling"
)
USES = listed("background, backdrop, wallpaper, screensaver, cover, banner, header, poster, print, postcard")
VERBS_WITH_FOR = listed("waiting, reaching, queuing, posing, fishing, hunting, begging, shopping, heading, caring")

_NO_FACTS = "The index knows what a photo shows, its date and its shape, but not {}."
REFUSED = {
    "canon, nikon, sony, fuji, fujifilm, leica, olympus, pentax, panasonic, lumix, hasselblad, gopro, dji, iphone, "
    "dslr, iso, aperture, shutter speed, focal length, taken with, shot with, on my phone, with my phone": (
        _NO_FACTS.format("its camera or settings")
    ),
    "rated, rating, ratings, unrated, starred, favourite, favourites, favorite, favorites, flagged, tagged, untagged, "
    "keyword, keywords, unedited, edited": _NO_FACTS.format("its ratings, tags or edits"),
    "raw, raws, jpg, jpgs, jpeg, jpegs, heic, png, tiff, video, videos, 4k, megapixel, megapixels, resolution, "
    "high res, low res, file name, filename, duplicates": _NO_FACTS.format("what kind of file it is"),
    "folder, album": "Give a folder with --in, or in the page's list of folders.",
    "me, myself, us, taken by, shot by": "The index does not know who is who. Make a category from example photos.",
    "gps, near me, near home": _NO_FACTS.format("where it was taken"),
    "recent, recently, latest, newest, oldest, lately, ago": 'Give a date, such as "last 30 days" or "before 2010".',
    "monday, tuesday, wednesday, thursday, friday, saturday, sunday, weekend, weekends, o'clock": (
        "A query can name years, months and dates, but not weekdays or hours."
    ),
    "similar to, like this, like that": "Give an example photo with --like, or drop one on the page.",
    "as much, as many, twice, equal, same amount": 'Compare two things as in "more water than sky".',
    "painted regions": "Regions are painted on the page, or given as a layout. Words can name a place: at the top.",
    "not only, not just, unless, if, maybe, optionally, preferably, ideally, with or without, nothing, none": (
        'Name what must be there, and with "no" what must not.'
    ),
}


def singulars(phrase: str) -> set[str]:
    """It, and whatever it could be the plural of."""
    start, space, word = phrase.rpartition(" ")
    if word in OWN_PLURALS:
        return {phrase}
    regular = [re.sub(ending, stem, word) for ending, stem in (("(?<!s)s$", ""), ("(?<=[sxho])es$", ""), ("ies$", "y"))]
    return {start + space + one for one in (word, SINGULARS.get(word, word), *regular)}


def is_participle(word: str) -> bool:
    return word.endswith(("ing", "ed")) and word not in _NO_PARTICIPLES


def is_one_of(word: str, words: frozenset[str]) -> bool:
    """In the singular or the plural."""
    return any(form in words for form in (word, word.removesuffix("s"), word.removesuffix("es"), f"{word}s"))
