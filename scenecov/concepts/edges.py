"""Enlarging coarse concept shares so that their edges follow the photo's, by He and Sun's fast guided filter."""

import torch
import torch.nn.functional as F
from torch import Tensor

from scenecov.ops.images import resize
from scenecov.ops.products import full_precision

DRAFT_SIDE = 64  # cells along a draft of a mask
_FLATNESS = 1e-3  # a variance of colour, in [0, 1], below which a window counts as flat


def follow_edges(shares: Tensor, photos: Tensor, radius: int = 1) -> Tensor:
    """Shares ``(B, C, h, w)`` at the size of uint8 ``photos`` ``(B, 3, H, W)``, in float32. They sum to 1.

    Within ``radius`` cells, each share is fitted as a linear function of colour, which every pixel then evaluates.
    """
    size = photos.shape[2:]
    with full_precision(shares):
        slopes, offsets = _fit_to_colors(shares.float(), resize(photos, shares.shape[2:]) / 255, radius)
    fine = _stretch(offsets, size)
    for concept in range(shares.shape[1]):  # one at a time, since a large photo's result alone takes gigabytes
        fine[:, concept] += (_stretch(slopes[:, concept] / 255, size) * photos).sum(1)
    fine = fine.clamp_(min=0)
    return fine.div_(fine.sum(1, keepdim=True))


def draft_of(shares: Tensor, photos: Tensor) -> Tensor:
    """Region shares ``(B, C, rows, cols)`` spread over a finer grid by colour alone, with nothing trained."""
    rows, cols = shares.shape[2:]
    size = max(DRAFT_SIDE, rows), max(DRAFT_SIDE, cols)
    half_a_region = max(1, round(DRAFT_SIDE / min(rows, cols) / 2))
    return follow_edges(_stretch(shares.float(), size), resize(photos, size), half_a_region)


def _fit_to_colors(shares: Tensor, colors: Tensor, radius: int) -> tuple[Tensor, Tensor]:
    """Slopes ``(B, C, 3, h, w)`` and offsets ``(B, C, h, w)``, each a mean over the windows that hold its cell."""

    def around(values: Tensor) -> Tensor:
        means = F.avg_pool2d(values.flatten(1, -3), 2 * radius + 1, 1, radius, count_include_pad=False)
        return means.view(values.shape)

    mean_color, mean_share = around(colors), around(shares)
    spread = around(colors[:, :, None] * colors[:, None]) - mean_color[:, :, None] * mean_color[:, None]
    together = around(shares[:, :, None] * colors[:, None]) - mean_share[:, :, None] * mean_color[:, None]
    inverse = torch.linalg.inv(spread.permute(0, 3, 4, 1, 2) + _FLATNESS * torch.eye(3, device=colors.device))
    slopes = torch.einsum("bciyx,byxij->bcjyx", together, inverse)
    offsets = mean_share - (slopes * mean_color[:, None]).sum(2)
    return around(slopes), around(offsets)


def _stretch(values: Tensor, size: torch.Size | tuple[int, int]) -> Tensor:
    return F.interpolate(values.contiguous(), size, mode="bilinear")
