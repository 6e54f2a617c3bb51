"""Looking for a word in photos' stored segments."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from scenecov.recent import with_newest
from scenecov.words.calibration import FAINT, Calibration, credit
from scenecov.words.phrases import Vocabulary
from scenecov.words.scanning import LONGEST, leads_of, shares_of, unpacked
from scenecov.words.stored import LEAD_SCALE, PATCHES, RIVAL_STEP, Array, Floats, Segments

EVERYWHERE = np.ones(PATCHES**2, np.float32)
_PLACES = 3
_SYNONYMS = 0.62  # "bicycle" and "bike" are at 0.84, and "cow" and "sheep" at 0.52


def _cosine(one: Floats, other: Floats) -> float:
    return float(one @ other / (np.linalg.norm(one) * np.linalg.norm(other)))


class Sighting:
    """One word in some photos. ``where`` is how much of each patch a place covers."""

    def __init__(self, leads: Floats, photos: Segments, calibration: Calibration, compiled: bool) -> None:
        self._photos, self._calibration, self._compiled = photos, calibration, compiled
        self.presence = calibration.presence(leads)
        self._whole_lead = leads[0].copy()
        self._likely = np.flatnonzero(self.presence > FAINT)  # the others have no share, and are most of them
        self._leads = leads.take(self._likely, 1)
        self._by_place: dict[bytes, Floats] = {}

    @cached_property
    def subject(self) -> Floats:
        """The chance that each photo as a whole is of it."""
        return self._calibration.subject(self._whole_lead)

    @cached_property
    def _covers(self) -> Floats:
        return self._calibration.covers(self._leads)

    def _shares_if_there(self, where: Floats) -> Floats:
        """A few places' are kept, since a query asks for chances and shares in turn."""
        if (shares := self._by_place.get(key := where.tobytes())) is None:
            shares = shares_of(self._covers, self._likely, where / where.sum(), self._photos, self._compiled)
            self._by_place = with_newest(self._by_place, {key: shares}, _PLACES)
        return shares

    def _for_all(self, of_likely: Floats) -> Floats:
        values = np.zeros((len(self.presence), *of_likely.shape[1:]), np.float32)
        values[self._likely] = of_likely
        return values

    def shares(self, where: Floats = EVERYWHERE) -> Floats:
        return self._for_all(self._shares_if_there(where) * credit(self.presence[self._likely]))

    def chances(self, least: float, where: Floats = EVERYWHERE) -> Floats:
        """That the share is ``least`` or more."""
        reaches = self._calibration.reaches(self._shares_if_there(where), least, float(where.mean()))
        return self._for_all(reaches * self.presence[self._likely])

    def maps(self) -> Floats:
        """``(n, 14, 14)`` shares."""
        covers = self._covers * credit(self.presence[self._likely])
        by_patch = np.take_along_axis(covers.T, self._photos.word_patches[self._likely], 1)
        return self._for_all(by_patch).reshape(-1, PATCHES, PATCHES)


class WordFinder:
    """From the arguments and the buffers of the :class:`scenecov.concepts.AnyWord` that made the segments."""

    def __init__(self, arguments: Mapping[str, Any], arrays: Mapping[str, Array]) -> None:
        self.vocabulary = Vocabulary(arguments["phrases"], arrays["vocabulary"])
        self._rivals, self._first_of_whole = arguments["rivals"], len(arguments["phrases"]) - arguments["of_whole"]
        self._kinds = arguments["kinds"]
        self.calibration = Calibration(*(arrays[name] for name in Calibration._fields))
        self._basis = arrays["basis"].astype(np.float32)
        self._text_mean, self._image_mean = arrays["text_mean"], arrays["image_mean"]
        # A few words, such as "text" and "picture", lie near every photo. They start no higher than ordinary ones.
        offsets = LEAD_SCALE * (arrays["vocabulary"] - self._text_mean) @ self._image_mean
        self._highest_offset = np.quantile(offsets, 0.98)

    def _in_code_space(self, vectors: Floats) -> tuple[Floats, Floats]:
        """What to multiply a code by, and what to add."""
        centred = LEAD_SCALE * (vectors - self._text_mean)
        return centred @ self._basis, np.minimum(centred @ self._image_mean, self._highest_offset)

    @cached_property
    def _common(self) -> tuple[Floats, Floats]:
        return self._in_code_space(self.vocabulary.vectors(self.vocabulary.phrases))

    def is_of_whole_photo(self, phrase: str) -> bool:
        """Such as a time of day, a season or a style, which a single segment cannot vouch for."""
        return self.vocabulary.rows.get(phrase, 0) >= self._first_of_whole

    def surest(self, photo: Segments, least: float) -> list[str]:
        """The common phrases that one photo holds with a chance of ``least`` or more, the likeliest first.

        Of synonyms, only the likeliest is there. Those that are narrower than the rivals are easily mistaken for each
        other, so they must also be its subject.
        """
        (turned, offsets), (scales, bases) = self._common, photo.word_terms.T
        leads = unpacked(photo.word_codes) @ turned.T * scales[:, None] + bases[:, None] + offsets
        chances = self.calibration.presence(leads)
        chances[self._rivals :] *= self.calibration.subject(leads[0, self._rivals :])
        rows: list[int] = []
        for row in np.argsort(-chances)[: np.count_nonzero(chances >= least)]:
            if not any(_cosine(turned[row], turned[other]) > _SYNONYMS for other in rows):
                rows.append(row)
        return [self.vocabulary.phrases[row] for row in rows]

    def leads(self, vector: Floats, photos: Segments, compiled: bool = False) -> Floats:
        """``(1 + segments, n)``: how much nearer each of a photo's vectors is to the word's than to its rivals'."""
        turned, offset = self._in_code_space(vector)
        step = max(float(np.linalg.norm(turned)), 1e-6) / LONGEST
        weights = np.rint(turned / step).astype(np.int16)
        leads = leads_of(weights, step, float(offset), photos, compiled)
        if (is_kind := self._kinds_of(vector)) is not None:
            numbers, steps = photos.word_rivals.T
            np.maximum(leads, steps * np.float32(RIVAL_STEP), out=leads, where=is_kind.take(numbers))
        return leads

    def _kinds_of(self, vector: Floats) -> Array | None:
        """For a general word, which rivals are kinds of it. "Cow" far outscores "animal", so it must count for it."""
        for general, its_vector in zip(self._kinds, self.vocabulary.vectors(list(self._kinds)), strict=True):
            if np.array_equal(vector, its_vector):
                return np.isin(np.arange(self._rivals), [self.vocabulary.rows[kind] for kind in self._kinds[general]])
        return None

    def find(self, vector: Floats, photos: Segments, compiled: bool = False) -> Sighting:
        return Sighting(self.leads(vector, photos, compiled), photos, self.calibration, compiled)
