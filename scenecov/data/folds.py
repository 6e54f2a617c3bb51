"""Folds by photo: stratified by category, with copies and groups kept whole."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence

import torch
from torch import Tensor

from scenecov.data.looks import same_photos

ALWAYS_TRAINING, UNUSED = -1, -2


def units(groups: Sequence[Hashable | None], looks: Tensor) -> list[int]:
    """A number for each photo, the same for photos that a group or a chain of copies ties together."""
    first_of_group: dict[Hashable, int] = {}
    numbers = torch.arange(len(groups))
    for photo, group in enumerate(groups):
        if group is not None:
            numbers[photo] = first_of_group.setdefault(group, photo)
    for photos, copies in same_photos(looks, looks):
        numbers = _merged(numbers, numbers[photos], numbers[copies])
    return numbers.tolist()


def _merged(numbers: Tensor, first: Tensor, second: Tensor) -> Tensor:
    """``numbers``, once each unit in ``first`` is one with the unit beside it in ``second``."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    apart = first != second
    ends = first[apart].numpy(), second[apart].numpy()
    links = coo_array((apart[apart].numpy(), ends), shape=(len(numbers), len(numbers)))
    _, merged = connected_components(links, directed=False)
    return torch.from_numpy(merged).long()[numbers]


def assign_folds(
    names: Sequence[str], strata: Sequence[Hashable], unit: Sequence[int], folds: int, seed: int
) -> Tensor:
    """Each photo's fold. Units, largest first, go to the fold that has the least of their strata so far."""
    members = defaultdict(list)
    for photo, number in enumerate(unit):
        members[number].append(photo)
    lots = [hashlib.sha256(f"{seed} {name}".encode(errors="surrogateescape")).digest() for name in names]

    def largest_first_then_by_lot(photos: list[int]) -> tuple[int, bytes]:
        return -len(photos), min(lots[photo] for photo in photos)

    filled = [Counter[Hashable]() for _ in range(folds)]
    assigned = torch.empty(len(names), dtype=torch.int64)
    for photos in sorted(members.values(), key=largest_first_then_by_lot):
        own_strata = [strata[photo] for photo in photos]
        crowding = [(sum(held[stratum] for stratum in own_strata), held.total()) for held in filled]
        fold = crowding.index(min(crowding))
        filled[fold].update(own_strata)
        assigned[photos] = fold
    return assigned


def fixed_split(tested: Sequence[bool], unit: Sequence[int]) -> Tensor:
    """Fold 0 for the test photos. The others are for training, except copies and group-mates of test photos."""
    is_tested, numbers = torch.tensor(tested), torch.tensor(unit)
    assigned = torch.full_like(numbers, ALWAYS_TRAINING)
    assigned[torch.isin(numbers, numbers[is_tested])] = UNUSED
    assigned[is_tested] = 0
    return assigned
