"""A light decoder from a photo's regions to a draft of its mask."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from scenecov.errors import require_positive
from scenecov.features.encoder import averaged_over
from scenecov.features.small_net import WIDTHS, Bottleneck, ConvNorm, SmallNet
from scenecov.ops.products import at_least_float32

_LEAST_SHARE = 1e-3  # so that pixels can still win a concept that their region has ruled out


class _Lookalikes(nn.Module):
    """Gives each cell of a fine map the context of those regions near it that look like it.

    That is how a region that two things share is taken apart: each of its cells looks like one of its neighbours.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.look = nn.Conv2d(width, 16, 1)
        self.sharpness = nn.Parameter(torch.tensor(2.3))  # both are logarithms
        self.nearness = nn.Parameter(torch.tensor(3.0))

    def forward(self, fine: Tensor, context: Tensor) -> Tensor:
        looks = self.look(fine)
        cells = F.normalize(looks, eps=1e-4).flatten(2).mT
        regions = F.normalize(averaged_over(looks, context.shape[2:]), eps=1e-4).flatten(2)
        distances = (_middles(fine)[:, None] - _middles(context)).square().sum(2)
        affinity = cells @ regions * self.sharpness.exp() - distances * self.nearness.exp()
        gathered = affinity.softmax(2) @ context.flatten(2).mT
        return gathered.unflatten(1, fine.shape[2:]).permute(0, 3, 1, 2)


def _middles(maps: Tensor) -> Tensor:
    """``(rows·cols, 2)``: the middle of each cell, as fractions of the photo."""
    sides = [(torch.arange(cells, device=maps.device) + 0.5) / cells for cells in maps.shape[2:]]
    return torch.cartesian_prod(*sides).to(maps.dtype)


class MaskDecoder(nn.Module):
    """Logits ``(B, C, size/4, size/4)`` from prepared pixels, their region features and their concept map.

    It looks at the photo again, at ``size`` pixels a side, with the first two stages of a :class:`SmallNet`. Untrained,
    it gives the concept map, enlarged.
    """

    def __init__(
        self, in_features: int, num_concepts: int, width: int = 32, size: int = 160, pretrained: bool = True
    ) -> None:
        super().__init__()
        require_positive(width=width, size=size)
        self.in_features, self.num_concepts, self.width = in_features, num_concepts, width
        self.size, self.pretrained = size, pretrained
        self.eyes = SmallNet(size, blocks=0, pretrained=pretrained)
        self.from_features = nn.Sequential(
            nn.BatchNorm2d(in_features), nn.Dropout2d(0.1), nn.Conv2d(in_features, 2 * width, 1)
        )
        self.from_concepts = nn.Conv2d(num_concepts, 2 * width, 1)
        self.from_second = ConvNorm(WIDTHS[1], 2 * width, 1, relu=False)
        self.coarse = nn.Sequential(Bottleneck(2 * width, 2 * width, 5, 3 * width, 0), ConvNorm(2 * width, width, 1))
        self.from_first = ConvNorm(WIDTHS[0], width, 1, relu=False)
        self.lookalikes, self.passed_on = _Lookalikes(width), nn.Conv2d(2 * width, width, 1)
        self.fine = Bottleneck(width, width, 3, 2 * width, 0)
        self.head = nn.Conv2d(width, num_concepts, 1)
        nn.init.zeros_(self.head.weight)

    def forward(self, pixels: Tensor, features: Tensor, concept_map: Tensor) -> Tensor:
        first, second, _ = (maps.to(self.head.weight.dtype) for maps in self.eyes.stages(pixels))
        features, concept_map = features.to(first.dtype), concept_map.to(first.dtype)
        context = self.from_features(features) + self.from_concepts(concept_map)
        coarse = self.coarse(self.from_second(second) + _enlarged(context, second))
        fine = self.from_first(first) + _enlarged(coarse, first)
        fine = self.fine(fine + self.lookalikes(fine, self.passed_on(context)))
        prior = at_least_float32(_enlarged(concept_map, fine)) + _LEAST_SHARE
        return prior.log() + self.head(fine)

    def saved_arguments(self) -> dict[str, bool]:
        return {"pretrained": False}


def _enlarged(maps: Tensor, like: Tensor) -> Tensor:
    return F.interpolate(maps.contiguous(memory_format=torch.channels_last), like.shape[2:], mode="bilinear")
