"""The query language of a closed model and of an open one."""

import numpy as np
from fake_words import FakeWords

from scenecov.library.search.own_categories import OwnCategory
from scenecov.library.search.parser import Language

CONCEPTS = "sky water grass trunks foliage field rocks flowers sand snow building road other".split()
CATEGORIES = "coast forest highway insidecity mountain opencountry street tallbuilding".split()
OWN = [OwnCategory("our woods", np.zeros(2), 1)]
CLOSED = Language(CONCEPTS, CATEGORIES, OWN)
OPEN = Language([*CONCEPTS, "lava"], CATEGORIES, OWN, FakeWords())
