"""From a word's leads over its rivals to chances and areas. It is never told which word it is."""

from typing import Any, NamedTuple

import numpy as np

from scenecov.words.stored import Floats

FAINT, SURE = 0.02, 0.4  # chances of being there: below the first a word has no share, and from the second all of it


def sigmoid(logits: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(0.5 * logits)


def logit(shares: Floats | float) -> Floats:
    clipped = np.clip(shares, 1e-3, 1 - 1e-3, dtype=np.float32)
    return np.log(clipped / (1 - clipped))


def presence_inputs(leads: Floats) -> list[Floats]:
    """Of ``(1 + segments, n)`` leads: the best segment's, the second best's and the whole photo's."""
    best, second = np.maximum(leads[1], leads[2]), np.minimum(leads[1], leads[2])
    for lead in leads[3:]:
        np.maximum(second, np.minimum(best, lead), out=second)
        np.maximum(best, lead, out=best)
    return [best, second, leads[0]]


def cover_inputs(leads: Floats) -> list[Floats]:
    """Each segment's own lead, and those that it is judged against: the best, the mean and the whole photo's."""
    return [leads[1:], leads[1:].max(0), leads[1:].mean(0), leads[0]]


def amount_inputs(shares: Floats, least: float, area: float) -> list[Any]:
    """``area`` is the part of the photo that the ``shares`` are of. In a smaller one they are less certain."""
    wanted, smallness = logit(least), np.float32(1 - area)
    return [logit(shares), wanted, smallness, wanted * smallness]


def _chances(inputs: list[Floats], weights: Floats) -> Floats:
    logits = weights[-1]
    for values, weight in zip(inputs, weights[:-1], strict=True):
        logits = logits + weight * values
    return sigmoid(logits)


class Calibration(NamedTuple):
    """Four logistic regressions: each is a weight for each of its inputs, and then a bias."""

    presence_weights: Floats
    subject_weights: Floats
    cover_weights: Floats
    amount_weights: Floats

    def presence(self, leads: Floats) -> Floats:
        """``(n,)``: the chance that the thing is in the photo."""
        return _chances(presence_inputs(leads), self.presence_weights)

    def subject(self, whole_lead: Floats) -> Floats:
        """``(n,)``: the chance that the photo as a whole is of it."""
        return _chances([whole_lead], self.subject_weights)

    def covers(self, leads: Floats) -> Floats:
        """``(segments, n)``: how much of each segment it covers, if it is in the photo."""
        return _chances(cover_inputs(leads), self.cover_weights)

    def reaches(self, shares: Floats, least: float, area: float) -> Floats:
        """The chance that its true share is ``least`` or more, if it is in the photo and seems to have ``shares``."""
        return _chances(amount_inputs(shares, least, area), self.amount_weights)


def credit(presence: Floats) -> Floats:
    """How much of its share a thing is given. The chance itself would shrink the area of all that is not certain."""
    return np.square(np.clip((presence - FAINT) / (SURE - FAINT), 0, 1))
