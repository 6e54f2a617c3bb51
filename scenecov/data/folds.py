"""Folds by photo: stratified by category, with copies and groups kept whole."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence

import torch
from torch import Tensor

from scenecov.ops import knn

ALWAYS_TRAINING, UNUSED = -1, -2
_SAME_PICTURE = (
    0.04  # RMS difference between standardised thumbnails: saving again gives about .01, other photos over .2
)


def copies(thumbnails: Tensor) -> list[tuple[int, int]]:
    """Pairs of photos that are the same picture, even if resized or saved again, from ``(N, ...)`` uint8 thumbnails."""
    flat = thumbnails.flatten(1).float()
    # The floor keeps the noise of a flat photo from being blown up, and the mean tells flat photos apart.
    level = flat.mean(1, keepdim=True)
    shapes = (flat - level) / flat.std(1, keepdim=True).clamp(min=16) + level / 255
    distances, near = knn(shapes, shapes, min(4, len(shapes)))
    pairs = (distances < _SAME_PICTURE * shapes.shape[1] ** 0.5).nonzero().tolist()
    return [(photo, int(near[photo, rank])) for photo, rank in pairs if near[photo, rank] != photo]


def units(groups: Sequence[Hashable | None], pairs: Sequence[tuple[int, int]]) -> list[int]:
    """A number for each photo, the same for photos that a group or a chain of copies ties together."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    first: dict[Hashable, int] = {}
    links = [(photo, photo if group is None else first.setdefault(group, photo)) for photo, group in enumerate(groups)]
    ends = tuple(zip(*links, *pairs, strict=True))
    graph = coo_array(([1] * len(ends[0]), ends), shape=(len(groups), len(groups)))
    return connected_components(graph, directed=False)[1].tolist()


def assign_folds(
    names: Sequence[str], strata: Sequence[Hashable], unit: Sequence[int], folds: int, seed: int
) -> Tensor:
    """Each photo's fold. Units, largest first, go to the fold that has the least of their strata so far."""
    members = defaultdict(list)
    for photo, number in enumerate(unit):
        members[number].append(photo)
    lots = [hashlib.sha256(f"{seed} {name}".encode(errors="surrogateescape")).digest() for name in names]
    filled = [Counter[Hashable]() for _ in range(folds)]
    assigned = torch.empty(len(names), dtype=torch.int64)
    for photos in sorted(members.values(), key=lambda photos: (-len(photos), min(lots[photo] for photo in photos))):
        _, _, fold = min((sum(has[strata[p]] for p in photos), has.total(), fold) for fold, has in enumerate(filled))
        filled[fold].update(strata[photo] for photo in photos)
        assigned[photos] = fold
    return assigned


def fixed_split(tested: Sequence[bool], unit: Sequence[int]) -> Tensor:
    """Fold 0 for the test photos. The others are for training, except copies and group-mates of test photos."""
    held = {number for number, test in zip(unit, tested, strict=True) if test}
    pairs = zip(unit, tested, strict=True)
    return torch.tensor([0 if test else UNUSED if number in held else ALWAYS_TRAINING for number, test in pairs])
