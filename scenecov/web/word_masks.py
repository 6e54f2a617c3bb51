"""From a word's coarse map to a mask with real edges.

The map knows roughly where a thing is, and the model's masks and the photo's colours know where things end. So each
point takes the mean share of the points that are near it and alike in both, as in a joint bilateral filter.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from scenecov.concepts.edges import DRAFT_SIDE, follow_edges

_PLACE, _COLOR, _CONCEPTS = 0.15, 0.2, 0.3  # differences at which two points are still alike; each runs from 0 to 1
_SIZE = DRAFT_SIDE, DRAFT_SIDE


def word_mask(shares: Tensor, pixels: Tensor, masks: Tensor) -> Tensor:
    """Bool ``(H, W)``, from ``shares`` ``(rows, cols)``, uint8 ``pixels`` ``(3, H, W)`` and ``masks`` ``(C, H, W)``.

    It is where the word has half or more. A small thing that the mean has thinned out needs less, in proportion.
    """
    coarse = F.interpolate(shares[None, None].float(), _SIZE, mode="bilinear")
    spread = (_likeness(pixels, masks) @ coarse.flatten()).view_as(coarse)
    restored = (spread * coarse.max() / spread.max().clamp(min=1e-6)).clamp(0, 1)
    return follow_edges(torch.cat([restored, 1 - restored], 1), pixels[None])[0, 0] >= 0.5


def _likeness(pixels: Tensor, masks: Tensor) -> Tensor:
    """``(points, points)`` weights, whose rows sum to 1."""
    steps = torch.linspace(0, 1, DRAFT_SIDE)
    places = torch.stack(torch.meshgrid(steps, steps, indexing="ij"))
    colors, concepts = F.adaptive_avg_pool2d(pixels / 255, _SIZE), F.adaptive_avg_pool2d(masks, _SIZE)
    points = torch.cat([places / _PLACE, colors / _COLOR, concepts / _CONCEPTS]).flatten(1).T
    return torch.cdist(points, points).square_().div_(-2).softmax(1)
