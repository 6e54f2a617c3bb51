"""COCO's polygons and run lengths, checked and painted into one mask.

pycocotools trusts its input: a stray point makes it ask for gigabytes, and runs that fall short leave memory unset.
So it only sees polygons that have been checked, and runs are read here.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from scenecov.data.formats.mask_geometry import kept_size
from scenecov.errors import InputError

MAX_OUTLINE = 2_000_000  # the length of a polygon's sides, in pixels
MAX_OUTLINES = 20_000_000  # that of all the polygons on an image
MAX_RUNS = 10_000_000  # in one mask; in characters, where they are packed as text

Size = tuple[int, int]  # height, width
Runs = NDArray[np.int64]  # lengths of uncovered and covered stretches in turn, down one column after another


class Shape(NamedTuple):
    place: int  # of its class
    segmentation: Any
    size: Size  # of its image
    where: str


def paint(layers: Sequence[Sequence[Shape]]) -> NDArray[np.int64]:
    """Each pixel's class. Later layers lie over earlier ones, and within a layer smaller shapes lie over larger."""
    size = layers[0][0].size
    height, width = kept_size(*size)
    rows = (2 * np.arange(height) + 1) * size[0] // (2 * height)
    cols = (2 * np.arange(width) + 1) * size[1] // (2 * width)
    positions = (cols[:, None] * size[0] + rows).ravel()  # of the kept pixels, in the order of the runs
    mask = np.zeros(len(positions), np.int64)

    tracer = _Tracer(size)
    for shapes in layers:
        traced = [(shape.place, tracer.parts_of(shape)) for shape in shapes]
        for place, parts in sorted(traced, key=lambda pair: _area(pair[1]), reverse=True):
            for runs in parts:
                _cover(mask, positions, runs, place)
    return mask.reshape(width, height).T.copy()


def _area(parts: list[Runs]) -> int:
    return sum(int(runs[1::2].sum()) for runs in parts)


def _cover(mask: NDArray[np.int64], positions: NDArray[np.int64], runs: Runs, place: int) -> None:
    """Set ``mask`` to ``place`` at the ``positions`` that the runs cover."""
    ends = np.searchsorted(positions, runs.cumsum())
    if len(ends) % 2:  # the last run covers nothing, and nor does the first
        ends = ends[:-1]
    if len(ends):
        lengths = np.diff(ends)
        covered = np.repeat(np.arange(len(lengths)) % 2 == 0, lengths)
        mask[ends[0] : ends[-1]][covered] = place


class _Tracer:
    """Turns the shapes of one image into runs, within the limits."""

    def __init__(self, size: Size) -> None:
        self.size, self.outlines = size, 0.0

    def parts_of(self, shape: Shape) -> list[Runs]:
        if shape.size != self.size:
            raise InputError(f"{shape.where} gives its image another size than an earlier file does.")
        try:
            if isinstance(shape.segmentation, dict):
                return [self._stated_runs(shape.segmentation)]
            return [self._polygon_runs(polygon) for polygon in shape.segmentation]
        except (ValueError, TypeError, KeyError, OverflowError) as error:
            raise InputError(
                f"{shape.where} has a damaged segmentation ({error}). Correct the annotation, or remove it."
            ) from error

    def _polygon_runs(self, polygon: Any) -> Runs:
        from pycocotools.mask import frPyObjects

        height, width = self.size
        numbers = np.array(polygon, np.float64)  # null becomes NaN
        if numbers.ndim != 1 or len(numbers) % 2:
            raise ValueError("it must be a list of polygons, each a list of x and y in turn")
        points = numbers.reshape(-1, 2)
        margin = max(height, width)
        near = (points >= -margin) & (points <= np.array([width, height]) + margin)
        if not near.all():
            wrong = polygon[int(near.argmin())]
            shown = "null" if wrong is None else wrong
            raise ValueError(f"the coordinate {shown} is not on or near its image of {width}×{height} pixels")

        outline = np.abs(points - np.roll(points, 1, axis=0)).max(axis=1, initial=1).sum()
        self.outlines += outline
        if outline > MAX_OUTLINE or self.outlines > MAX_OUTLINES:
            raise ValueError(
                f"its outline is past the limit of {MAX_OUTLINE:,} pixels for a polygon, or {MAX_OUTLINES:,} "
                "for an image"
            )
        if len(points) < 3:  # it has no area, and pycocotools would take two points for a box
            return np.array([height * width])
        return _unpack(frPyObjects([numbers.tolist()], height, width)[0]["counts"])

    def _stated_runs(self, segmentation: dict[str, Any]) -> Runs:
        height, width = self.size
        if tuple(segmentation["size"]) != self.size:
            raise ValueError(f"its size is {segmentation['size']}, and its image's is {list(self.size)}")
        counts = segmentation["counts"]
        if len(counts) > MAX_RUNS:
            raise ValueError(f"it is past the limit of {MAX_RUNS:,} runs")
        runs = _unpack(counts.encode("ascii")) if isinstance(counts, str) else np.array(counts, np.int64)
        if runs.ndim != 1:
            raise ValueError("its counts must be a list of numbers, or text")
        impossible = runs[(runs < 0) | (runs > height * width)]
        if len(impossible):
            raise ValueError(f"it has a run of {impossible[0]} pixels, on an image of {height * width}")
        if runs.sum() != height * width:
            raise ValueError(f"its runs add up to {runs.sum()} pixels, and its image has {height * width}")
        return runs


def _unpack(text: bytes) -> Runs:
    """Runs from COCO's text form.

    A character, less 48, holds five bits of a signed number, lowest first, and a sixth that says whether more follow.
    From the fourth on, a number is the change from the run two before.
    """
    codes = np.frombuffer(text, np.uint8).astype(np.int64) - 48
    if len(codes) == 0 or codes.min() < 0 or codes.max() > 63 or codes[-1] & 32:
        raise ValueError("its counts are cut short, or are not COCO's packed runs")
    lasts = np.flatnonzero(codes & 32 == 0)
    lengths = np.diff(lasts, prepend=-1)
    if lengths.max() > 7:
        raise ValueError("its counts hold a run that is longer than any image")
    firsts = lasts - lengths + 1
    digit = np.arange(len(codes)) - np.repeat(firsts, lengths)
    runs = np.add.reduceat((codes & 31) << (5 * digit), firsts)
    negative = codes[lasts] & 16 != 0
    runs[negative] -= 1 << (5 * lengths[negative])
    runs[1::2] = runs[1::2].cumsum()
    runs[2::2] = runs[2::2].cumsum()
    return runs
