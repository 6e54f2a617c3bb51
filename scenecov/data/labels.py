"""Region labels: shares of a data set's classes, and the concepts that each class may be."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from scenecov.data.mask_regions import region_shares
from scenecov.data.text_files import fold_name
from scenecov.errors import InputError, choices, listing
from scenecov.layout import DEFAULT_GRID, Grid

GRID = DEFAULT_GRID
PURE = 0.75
UNLABELLED = frozenset(["void", "unlabelled", "unlabeled", "ignore", "background", "_background_", "__ignore__"])

Meaning = tuple[str, ...]  # the concepts that a class may be; none for unlabelled
ClassMapping = Mapping[str, str | Sequence[str] | None]


@dataclass(frozen=True)
class RegionLabels:
    """``shares`` (N, K, rows, cols) of K kinds of label, and ``allowed`` (K, C): the concepts that each kind may be.

    What is left of a region after its shares is unlabelled.
    """

    shares: Tensor
    allowed: Tensor

    def __getitem__(self, index: Tensor | slice) -> "RegionLabels":
        return RegionLabels(self.shares[index], self.allowed)

    def to(self, device: torch.device | str) -> "RegionLabels":
        return RegionLabels(self.shares.to(device), self.allowed.to(device))

    def beside(self, other: "RegionLabels") -> "RegionLabels":
        """These and ``other`` labels of the same regions. A loss counts both."""
        return RegionLabels(torch.cat([self.shares, other.shares], 1), torch.cat([self.allowed, other.allowed]))

    def certain(self) -> Tensor:
        """``(N, C, rows, cols)``: the share of each region that can only be each concept."""
        return self._spread(self.allowed & (self.allowed.sum(1, keepdim=True) == 1))

    def even(self) -> Tensor:
        """``(N, C, rows, cols)``: concept shares, with an ambiguous class split evenly between its concepts."""
        return self._spread(self.allowed / self.allowed.sum(1, keepdim=True))

    def pure(self) -> Tensor:
        """``(N, rows, cols)`` int64: the concept of each region that is at least 75% that alone, and −1 elsewhere."""
        share, concept = self.certain().max(1)
        return concept.masked_fill(share < PURE - 1e-6, -1)

    def _spread(self, table: Tensor) -> Tensor:
        return torch.einsum("nkyx,kc->ncyx", self.shares, table.float())

    @staticmethod
    def of_concepts(concepts: Tensor, num_concepts: int) -> "RegionLabels":
        """Labels from one concept number per region, ``(N, rows, cols)``, with −1 for unlabelled."""
        numbers = torch.arange(num_concepts, device=concepts.device)
        return RegionLabels((concepts[:, None] == numbers[:, None, None]).float(), numbers == numbers[:, None])


def mask_shares(masks: Tensor, kinds: int, grid: Grid = DEFAULT_GRID) -> Tensor:
    """``(N, H, W)`` masks of kind numbers from 1, with 0 for unlabelled, as shares ``(N, kinds, rows, cols)``."""
    return region_shares(masks, kinds + 1, grid)[:, 1:]


def meanings_of(
    classes: Sequence[str], concepts: Sequence[str] | None, mapping: ClassMapping | None, rest: str | None
) -> tuple[list[str], list[Meaning]]:
    """The concepts, and those that each of ``classes`` may be.

    A class means what ``mapping`` says, else the concept of its own name, else ``rest``; None is unlabelled. With
    neither ``concepts`` nor ``mapping``, every class is a concept.
    """
    mapped = _checked_mapping(mapping or {}, classes)
    if concepts is None:
        concepts = _implied_concepts(classes, mapped, rest)
    concepts = [str(name) for name in concepts]
    spelled = {fold_name(name): name for name in concepts}
    if len(spelled) < len(concepts) or not concepts:
        raise InputError(f"The concepts must be one or more different names; got {listing(concepts) or 'none'}.")

    meanings = []
    for name in classes:
        if fold_name(name) in mapped:
            targets = mapped[fold_name(name)]
        elif fold_name(name) in spelled:
            targets = [name]
        elif rest and not is_unlabelled(name):
            targets = [rest]
        else:
            targets = []
        for target in targets:
            if fold_name(target) not in spelled:
                raise InputError(
                    f"The class {name!r} maps to {target!r}, which is not a concept. {choices(str(target), concepts)}"
                )
        meanings.append(tuple(sorted({spelled[fold_name(target)] for target in targets})))
    return concepts, meanings


def is_unlabelled(name: str) -> bool:
    """Whether a class has one of the usual names for pixels that carry no label."""
    return fold_name(name).strip("_") in UNLABELLED


def _checked_mapping(mapping: ClassMapping, classes: Sequence[str]) -> dict[str, list[str]]:
    """The list of concepts for each class that ``mapping`` names, by the class's folded name."""
    known = {fold_name(name) for name in classes}
    mapped = {}
    for name, targets in mapping.items():
        if fold_name(name) not in known:
            raise InputError(f"The mapping names {name!r}, which is not a class. {choices(str(name), classes)}")
        mapped[fold_name(name)] = [targets] if isinstance(targets, str) else list(targets or [])
    return mapped


def _implied_concepts(classes: Sequence[str], mapped: dict[str, list[str]], rest: str | None) -> list[str]:
    if mapped:
        names = [name for targets in mapped.values() for name in targets]
    else:
        names = [name for name in classes if not is_unlabelled(name)]
    if rest:
        names.append(rest)
    return list({fold_name(name): name for name in names}.values())
