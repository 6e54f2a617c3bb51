"""Working through a batch a few images at a time, so that what lies between two steps stays small."""

import torch
from torch import Tensor


def in_blocks(batch: Tensor, rows: int) -> tuple[Tensor, ...]:
    """``batch.split(rows)``. A compiler gets it whole, since the number of parts would fix the batch's size."""
    return (batch,) if torch.compiler.is_compiling() else batch.split(max(1, rows))


def tiles(images: Tensor, pixels: int) -> tuple[Tensor, ...]:
    """Parts of about ``pixels`` each, to suit a CPU's cache; a GPU gets larger ones, and a compiler the whole batch."""
    budget = pixels if images.is_cpu else 64 * pixels
    per_image = max(1, images.shape[2] * images.shape[3])
    return in_blocks(images, budget // per_image)
