"""SIFT descriptors on a regular grid."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from scenecov.errors import InputError, require_positive
from scenecov.ops.dispatch import register
from scenecov.ops.images import as_bytes, grey
from scenecov.ops.products import full_precision
from scenecov.ops.sift_rules import CLIP, DIRECTIONS, WINDOW, Lattice, tent


def sift_body(images: Tensor, step: int, patch: int, min_contrast: float, root: bool) -> Tensor:
    """The plain-torch form of the op."""
    lattice = Lattice.of(images, step, patch)
    level = F.pad(grey(images).float()[:, None], (1, 1, 1, 1), mode="replicate")
    gx, gy = level[..., 1:-1, 2:] - level[..., 1:-1, :-2], level[..., 2:, 1:-1] - level[..., :-2, 1:-1]
    shares = torch.cat([torch.minimum(a * gx + b * gy, c * gx + d * gy).relu() for a, b, c, d in DIRECTIONS], 1)
    # A column, not a vector: ONNX Runtime fuses a transpose with a product by a vector, and gets it wrong.
    weights = torch.tensor(tent(lattice.cell), device=images.device)[:, None]
    shares = F.pad(shares, (lattice.lead, 2 * lattice.cell) * 2)
    with full_precision(images):
        cells = (shares.unfold(2, len(weights), lattice.pitch) @ weights).squeeze(4)
        cells = (cells.unfold(3, len(weights), lattice.pitch) @ weights).squeeze(4)
    span = 3 * lattice.spread + 1
    patches = cells.unfold(2, span, lattice.stride).unfold(3, span, lattice.stride)
    patches = patches[:, :, : lattice.rows, : lattice.cols, :: lattice.spread, :: lattice.spread]
    patches = patches * torch.tensor(WINDOW, device=images.device).view(4, 4)
    raw = patches.permute(0, 2, 3, 4, 5, 1).flatten(3).flatten(1, 2)
    contrast = raw.sum(2, keepdim=True)
    capped = F.normalize(raw, dim=2).clamp(max=CLIP)
    return F.normalize(capped.sqrt() if root else capped, dim=2) * (contrast > min_contrast)


def _fake(images: Tensor, step: int, patch: int, min_contrast: float, root: bool) -> Tensor:
    lattice = Lattice.of(images, step, patch)
    return images.new_empty(images.shape[0], lattice.rows * lattice.cols, 128, dtype=torch.float32)


register("sift", "(Tensor images, int step, int patch, float min_contrast, bool root) -> Tensor", sift_body, _fake)


def dense_sift(
    images: Tensor, step: int = 8, patch: int = 16, min_contrast: float = 0.0, root: bool = False
) -> tuple[Tensor, Tensor]:
    """Upright SIFT descriptors of every ``patch``-pixel square at multiples of ``step``, row by row.

    Returns float32 descriptors ``(B, N, 128)`` of unit length, ordered as 4 rows, 4 columns and 8 directions, and the
    squares' centres ``(N, 2)`` as x, y. A square whose mean gradient is no more than ``min_contrast`` grey levels per
    pixel gets a descriptor of zeros. ``root`` gives RootSIFT: square roots, at unit length.

    >>> descriptors, centres = dense_sift(torch.rand(2, 3, 16, 32))
    >>> tuple(descriptors.shape), centres.tolist()
    ((2, 3, 128), [[8.0, 8.0], [16.0, 8.0], [24.0, 8.0]])
    """
    images = as_bytes(images)
    require_positive(step=step, patch=patch)
    if patch % 4:
        raise InputError(f"patch must be a multiple of 4, for SIFT's 4×4 cells; got {patch}.")
    if min(images.shape[2], images.shape[3]) < patch:
        raise InputError(
            f"An image of {images.shape[2]}×{images.shape[3]} pixels is smaller than a patch. "
            f"Pass at least {patch}×{patch} pixels."
        )
    if not 0 <= min_contrast < math.inf:
        raise InputError(f"min_contrast must be 0 or more, got {min_contrast!r}.")
    lattice = Lattice.of(images, step, patch)
    y, x = (torch.arange(count, device=images.device) * step + patch / 2 for count in (lattice.rows, lattice.cols))
    centres = torch.stack(torch.meshgrid(x, y, indexing="xy"), 2).flatten(0, 1).float()
    return torch.ops.scenecov.sift.default(images, step, patch, min_contrast, root), centres
