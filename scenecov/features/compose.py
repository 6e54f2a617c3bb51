"""Features made of other features, and pyramids of grids."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from scenecov.errors import InputError
from scenecov.layout import Grid
from scenecov.ops import frozen
from scenecov.ops.images import as_bytes, resize
from scenecov.ops.products import at_least_float32


def over_grids(op: Callable[[Grid], Tensor], grid: Grid, pyramid: int | None) -> Tensor:
    """``op(grid)``; or, for a ``pyramid`` level, ``op`` on 1×1, 2×2, 4×4… up to that level as one ``(B, D, 1, 1)``."""
    if pyramid is None:
        return op(grid)
    levels = [op((2**level, 2**level)).flatten(1) for level in range(pyramid + 1)]
    return torch.cat(levels, 1)[:, :, None, None]


class Composite(nn.Module):
    """A step on the outputs of other features. Experiments cache or share each of those apart.

    A subclass gives ``inputs`` and ``combine``, and ``learn(*outputs, categories)`` if it has something to fit.
    """

    def inputs(self) -> Sequence[nn.Module]:
        raise NotImplementedError

    def combine(self, *outputs: Any) -> Any:
        raise NotImplementedError

    def forward(self, images: Tensor) -> Any:
        outputs = [part(images) for part in self.inputs()]
        return self.combine(*outputs)

    @torch.no_grad()
    def fit(self, images: Tensor, categories: Tensor | None = None) -> Self:
        """Fit the inputs, then this step. ``categories`` is ``(N,)`` int64, negative where there is none."""
        for part in self.inputs():
            if fit := getattr(part, "fit", None):
                fit(images, categories)
        if learn := getattr(self, "learn", None):
            chosen = photos_to_fit(self, len(images), categories).to(images.device)
            outputs = [part(images[chosen]) for part in self.inputs()]
            if categories is not None:
                categories = categories[chosen.to(categories.device)]
            learn(*outputs, categories)
        return self


def photos_to_fit(feature: nn.Module, count: int, categories: Tensor | None) -> Tensor:
    """The places of at most ``feature.fit_photos`` photos (2,000 if it does not say), the categories taking turns."""
    order = torch.randperm(count, generator=torch.Generator().manual_seed(0))
    if categories is not None:
        _, numbers = categories.cpu()[order].unique(return_inverse=True)
        member = F.one_hot(numbers)
        turn = (member.cumsum(0) * member).sum(1)  # 1 for each category's first photo, 2 for its second
        order = order[turn.argsort(stable=True)]
    most = getattr(feature, "fit_photos", 2000)
    return order[:most].sort().values


class Join(Composite):
    """Several features on one grid, side by side.

    With ``unit_length``, each is scaled to length 1 in every region, then by its weight, and the whole to length 1.
    """

    def __init__(
        self, parts: Sequence[nn.Module], unit_length: bool = False, weights: Sequence[float] | None = None
    ) -> None:
        super().__init__()
        if not parts or (weights is not None and len(weights) != len(parts)):
            raise InputError("Join needs one or more parts, and one weight for each if it has weights.")
        self.parts, self.unit_length, self.weights = nn.ModuleList(parts), unit_length, weights

    def inputs(self) -> Sequence[nn.Module]:
        return list(self.parts)

    def combine(self, *outputs: Tensor) -> Tensor:
        if any(output.shape[2:] != outputs[0].shape[2:] for output in outputs):
            raise InputError(f"Joined features need one grid; got {[tuple(output.shape[2:]) for output in outputs]}.")
        parts = list(outputs)
        if self.unit_length:
            parts = [F.normalize(at_least_float32(part)) for part in parts]
        if self.weights is not None:
            parts = [part * weight for part, weight in zip(parts, self.weights, strict=True)]
        if frozen.precision():  # channels last, as networks give them and a context net reads them
            joined = torch.cat([part.movedim(1, 3) for part in parts], 3).movedim(3, 1)
        else:
            joined = torch.cat(parts, 1)
        return F.normalize(joined) if self.unit_length else joined


class Rescaled(nn.Module):
    """``feature``, which has nothing to fit, on images smaller by a whole ``factor``, or ``size`` pixels a side."""

    def __init__(self, feature: nn.Module, factor: int = 2, size: int | None = None) -> None:
        super().__init__()
        self.feature, self.factor, self.size = feature, factor, size

    def forward(self, images: Tensor) -> Tensor:
        images = as_bytes(images)
        if self.size is not None:
            return self.feature(resize(images, (self.size, self.size)))
        return self.feature(resize(images, (images.shape[2] // self.factor, images.shape[3] // self.factor)))
