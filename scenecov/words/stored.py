"""What is kept of a photo, so that any word can be looked for in it later."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float32]
PATCHES = 14  # along a side of the photo
LEAD_SCALE = 40  # from a difference of cosines to a lead, which is then of the order of 1
RIVAL_STEP = 1 / 32
CODE_BYTES = 128  # a constant, so that loops over a code are unrolled


class Segments(NamedTuple):
    """Photos, each cut into a few segments, as arrays or tensors. Vector 0 is the whole photo's, and one follows for
    each segment.
    """

    word_codes: Any  # (n, vectors, CODE_BYTES) uint8: two bits for each dimension
    word_terms: Any  # (n, vectors, 2) float32: the scale and the offset that turn a product with a code into a lead
    word_rivals: Any  # (n, vectors, 2) uint8: the best rival's number, and its lead in steps of RIVAL_STEP
    word_patches: Any  # (n, 196) uint8: each patch's segment, row by row
    word_chroma: Any  # (n,) float32: how far from grey its most colourful fiftieth is, in levels of 255

    @staticmethod
    def among(arrays: Mapping[str, Any]) -> "Segments":
        return Segments(*(arrays[name] for name in Segments._fields))
