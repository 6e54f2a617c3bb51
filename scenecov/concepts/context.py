"""A small network that classifies each region in the context of its neighbours and of the whole photo."""

from copy import deepcopy

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from scenecov.errors import InputError
from scenecov.fitted import Uncast
from scenecov.layout import DEFAULT_GRID, Grid
from scenecov.ops import frozen
from scenecov.ops.dispatch import has_triton
from scenecov.ops.products import Linear, at_least_float32, full_precision, signed_root

_MOST_IN_HALF = 2**12  # deviations from the mean. A bin that was empty in training can reach more than float16 holds.


class _Block(nn.Module):
    def __init__(self, width: int, reach: int, skip: float) -> None:
        super().__init__()
        self.skip = skip
        self.norm = nn.LayerNorm(width)
        self.near = nn.Conv2d(width, width, reach, padding=reach // 2, groups=width)
        self.whole = nn.Linear(width, 2 * width)
        self.up, self.down = Linear(width, 2 * width), Linear(2 * width, width)

    def forward(self, regions: Tensor) -> Tensor:
        seen = self.norm(regions)
        mixed = seen + self.near(seen.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        photo = seen.mean((1, 2), keepdim=True)
        change = self.down(F.relu(self.up(mixed) + self.whole(photo)))
        if self.training and self.skip:
            change = change * F.dropout(torch.ones_like(change[:, :1, :1, :1]), self.skip)
        return regions + change


class ContextNet(Uncast):
    """Standardises the features, adds a learned position, and mixes each region with its neighbours and the photo's
    mean.

    ``root`` takes signed square roots first, which suits histograms. In training, each photo loses a share ``dropout``
    of its feature channels and skips each block with the chance ``skip``. With ``depth=0`` it is a linear head.
    """

    mean: Tensor
    scale: Tensor

    def __init__(
        self,
        in_features: int,
        num_concepts: int,
        width: int = 96,
        depth: int = 3,
        root: bool = True,
        dropout: float = 0.1,
        skip: float = 0.1,
        grid: Grid = DEFAULT_GRID,
    ) -> None:
        super().__init__("mean", "scale")
        self.in_features, self.num_concepts, self.width, self.depth = in_features, num_concepts, width, depth
        self.root, self.dropout, self.skip, self.grid = root, dropout, skip, grid
        self.register_buffer("mean", torch.zeros(in_features))
        self.register_buffer("scale", torch.ones(in_features))
        self.embed = Linear(in_features, width)
        self.position = nn.Parameter(torch.zeros(grid[0], 1, width))  # by row: left and right are alike
        self.blocks = nn.Sequential()
        for number in range(depth):
            self.blocks.append(_Block(width, reach=5 if number % 2 else 3, skip=skip))
        self.norm = nn.LayerNorm(width) if depth else nn.Identity()
        self.head = nn.Linear(width, num_concepts)

    def _check(self, features: Tensor) -> None:
        if features.ndim != 4 or features.shape[1] != self.in_features or features.shape[2] != self.grid[0]:
            raise InputError(
                f"Expected features (B, {self.in_features}, {self.grid[0]}, cols); got {tuple(features.shape)}."
            )

    def _regions(self, features: Tensor) -> Tensor:
        self._check(features)
        regions = at_least_float32(features.permute(0, 2, 3, 1).contiguous())
        return signed_root(regions) if self.root else regions

    @torch.no_grad()
    def calibrate(self, features: Tensor) -> None:
        """Take the standardisation from a sample of training features."""
        spread, mean = torch.std_mean(self._regions(features).flatten(0, 2), 0)
        self.mean.copy_(mean)
        self.scale.copy_(1 / (spread + 0.1 * spread.median() + 1e-4))  # a bin that is nearly always empty stays quiet

    def hidden_matrices(self) -> list[Tensor]:
        """The weights that suit Muon: those of every linear layer but the last."""
        return [layer.weight for layer in self.modules() if isinstance(layer, nn.Linear) and layer is not self.head]

    def forward(self, features: Tensor) -> Tensor:
        if frozen.precision() == torch.float16 and features.is_cuda and has_triton():
            return frozen.kept(self, ContextNet.half_copy).logits_in_half(features)
        return self.hidden_and_logits(features)[1]

    def half_copy(self) -> "ContextNet":
        """For a ``Predictor`` on a GPU, where the time goes on moving the maps."""
        from scenecov.ops.kernels.residual_cuda import HalfNorm

        net = deepcopy(self).half()
        for layer in net.modules():
            if type(layer) is nn.LayerNorm:
                layer.__class__ = HalfNorm
        return net

    def logits_in_half(self, features: Tensor) -> Tensor:
        """``forward`` for a ``half_copy``. One pass standardises the features in float32, and rounds them."""
        self._check(features)
        regions = self._regions(features) if self.root else features.permute(0, 2, 3, 1)
        standard = regions.new_empty(regions.shape, dtype=torch.float16)
        with full_precision(features):
            torch.addcmul(-self.mean * self.scale, regions, self.scale, out=standard)
            return self._from_standard(standard.clamp_(-_MOST_IN_HALF, _MOST_IN_HALF))[1].float()

    def hidden_and_logits(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """What the last layer sees, ``(B, width, rows, cols)``, and what it makes of that."""
        regions, scale = self._regions(features), self.scale
        if self.training and self.dropout:
            scale = F.dropout(scale.expand(regions.shape[0], 1, 1, -1), self.dropout)
        standard, dtype = (regions - self.mean) * scale, self.position.dtype
        if dtype == torch.float16:
            standard = standard.clamp(-_MOST_IN_HALF, _MOST_IN_HALF)
        return self._from_standard(standard.to(dtype))

    def _from_standard(self, standard: Tensor) -> tuple[Tensor, Tensor]:
        hidden = self.norm(self.blocks(self.embed(standard) + self.position))
        return hidden.permute(0, 3, 1, 2), self.head(hidden).permute(0, 3, 1, 2)
