import numpy as np

from scenecov.library.search.conditions import Share


class FakeWords:
    """A word source whose phrases are other names for concepts, by number. Any other phrase is nowhere."""

    common = frozenset(["dog", "people", "sunset", "car", "golden hour"])

    def __init__(self, numbers=()):
        self.numbers, self.prepared = dict(numbers), []

    def prepare(self, phrases, sentence=""):
        self.prepared.append((list(phrases), sentence))

    def shares(self, phrase, segment, place):
        if phrase not in self.numbers:
            return np.zeros(len(segment["ids"]), np.float32)
        return Share(phrase, self.numbers[phrase], 0, 2, place).shares(segment)

    def chances(self, phrase, segment, least, place):
        """Even odds at ``least``, or at 1% for being there at all."""
        return 1 / (1 + np.exp(-150 * (self.shares(phrase, segment, place) - (least or 0.01)).clip(-0.5, 0.5)))

    def expected(self, key, chances, enough):
        return enough

    def agreement(self, sentence, segment):
        return (segment["ids"] % 7 / 6).astype(np.float32)
