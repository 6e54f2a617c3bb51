"""Which photos of a data set are held out in which fold, with a message where it cannot be split."""

from collections import Counter
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from scenecov.data import Dataset, folds
from scenecov.errors import InputError, listing


class Splitter:
    """Photos with one number in ``units`` stay together. ``tell`` is given a notice of any that are left out."""

    def __init__(self, dataset: Dataset, units: Sequence[int], tell: Callable[[str], None]) -> None:
        self.samples, self.categories = dataset.samples, dataset.categories
        self.units, self.tell = units, tell

    def split(self, count: int, seed: int, validation: bool, seen: Tensor | None) -> Tensor:
        """See ``PhotoSet.split``. Here ``seen`` says of each photo whether it is known to the model already."""
        if isinstance(count, bool) or not isinstance(count, int) or count < 2:
            raise InputError(
                f"folds must be a whole number of at least 2, got {count!r}. For one split, use data.test_list."
            )
        if any(sample.test for sample in self.samples):
            assigned = self._by_test_list()
        else:
            assigned = self._stratified(range(len(self.samples)), count, seed)
        if validation:
            rest = training_photos(assigned, 0)
            assigned = torch.full_like(assigned, folds.UNUSED)
            assigned[rest] = self._stratified(rest.tolist(), count, seed + 1)
        if seen is not None:
            self._never_hold_out(seen, assigned)
        for fold in fold_numbers(assigned):
            self._check_training(assigned, fold)
        return assigned

    def _by_test_list(self) -> Tensor:
        assigned = folds.fixed_split([sample.test for sample in self.samples], self.units)
        unused = (assigned == folds.UNUSED).nonzero()[:, 0]
        if dropped := [self.samples[photo].name for photo in unused.tolist()]:
            self.tell(f"Left out, as copies or group-mates of test photos ({len(dropped)}): {listing(dropped)}.")
        return assigned

    def _stratified(self, photos: Sequence[int], count: int, seed: int) -> Tensor:
        names = [self.samples[photo].name for photo in photos]
        categories = [self.samples[photo].category for photo in photos]
        units = [self.units[photo] for photo in photos]
        sizes = Counter(categories)
        if small := [f"{name} ({sizes[name]})" for name in self.categories if sizes[name] < count]:
            raise InputError(
                f"These categories have fewer photos than the {count} folds: {listing(small)}. "
                "Add photos or lower folds."
            )
        if (different := len(set(units))) < count:
            raise InputError(f"There are only {different} different photos or groups for {count} folds. Lower folds.")
        return folds.assign_folds(names, categories, units, count, seed)

    def _never_hold_out(self, seen: Tensor, assigned: Tensor) -> None:
        units = torch.tensor(self.units)
        known = torch.isin(units, units[seen]) & (assigned >= 0)
        assigned[known] = folds.ALWAYS_TRAINING
        if not fold_numbers(assigned):
            raise InputError(
                "The model in init or teacher was trained on every photo that would be scored. Give it other photos."
            )
        if known.any():
            self.tell(f"{int(known.sum())} photos that the model in init or teacher was trained on are not scored.")

    def _check_training(self, assigned: Tensor, fold: int) -> None:
        trained = {self.samples[photo].category for photo in training_photos(assigned, fold).tolist()}
        lacking = [name for name in self.categories if name not in trained]
        if lacking or not trained:
            which = f" of {listing(lacking)}" if lacking else ""
            raise InputError(
                f"No photo{which} is left to train on when fold {fold} is held out: "
                "they are all in the test list, or in one group."
            )


def fold_numbers(assigned: Tensor) -> list[int]:
    """The folds that hold out any photo."""
    return assigned[assigned >= 0].unique().tolist()


def training_photos(assigned: Tensor, fold: int) -> Tensor:
    return ((assigned != fold) & (assigned != folds.UNUSED)).nonzero()[:, 0]
