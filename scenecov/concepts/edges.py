"""Enlarging coarse concept shares so that their edges follow the photo's, by He and Sun's fast guided filter.

Means over windows and bilinear stretching are both linear along each side, so they are products with small matrices.
On a CPU that is many times quicker than pooling, and it costs the same for any window.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from scenecov.ops.images import resize
from scenecov.ops.products import exact_product_dtype, full_precision

DRAFT_SIDE = 64  # cells along a draft of a mask
_FLATNESS = 1e-3  # a variance of colour, in [0, 1], below which a window counts as flat
_CPU_STRIP, _GPU_STRIP = 2**17, 2**24  # shares worked on at once: for a core's cache, and for few launches
_MOST_RECORDED = 2**24  # shares. A gradient needs four times their memory, so for more it does the work again


def follow_edges(shares: Tensor, photos: Tensor, radius: int = 1) -> Tensor:
    """Shares ``(B, C, h, w)`` at the size of uint8 ``photos`` ``(B, 3, H, W)``, in float32. They sum to 1.

    Within ``radius`` cells, each share is fitted as a linear function of colour, which every pixel then evaluates.
    """
    is_large = math.prod([*shares.shape[:2], *photos.shape[2:]]) > _MOST_RECORDED
    if shares.requires_grad and is_large:
        return checkpoint(_guided, shares, photos, (radius, radius), use_reentrant=False, preserve_rng_state=False)
    return _guided(shares, photos, (radius, radius))


def draft_of(shares: Tensor, photos: Tensor) -> Tensor:
    """Region shares ``(B, C, rows, cols)`` spread over a finer grid by colour alone, with nothing trained."""
    rows, cols = shares.shape[2:]
    size = max(DRAFT_SIDE, rows), max(DRAFT_SIDE, cols)
    half_a_region = max(1, round(DRAFT_SIDE / rows / 2)), max(1, round(DRAFT_SIDE / cols / 2))
    stretched = F.interpolate(shares.float().contiguous(), size, mode="bilinear")
    return _guided(stretched, resize(photos, size), half_a_region)


def spread_apart(shares: Tensor, pixels: Tensor, photos: Tensor) -> Tensor:
    """Coarse ``shares`` that need not sum to 1, each by itself, at the size of ``photos``, of which ``pixels`` are a
    small copy.
    """
    pairs = [torch.stack([share, 1 - share], 1) for share in shares.unbind(1)]
    return torch.stack([follow_edges(draft_of(pair, pixels), photos)[:, 0] for pair in pairs], 1)


def top_concepts(shares: Tensor) -> Tensor:
    """The top concept of each pixel of ``(C, H, W)``. On a CPU, ``argmax`` takes ten times as long."""
    return shares.max(0).indices


def _guided(shares: Tensor, photos: Tensor, radii: tuple[int, int]) -> Tensor:
    fine = shares.new_empty(*shares.shape[:2], *photos.shape[2:], dtype=torch.float32)
    shares = shares.to(exact_product_dtype(fine))
    (rows, cols), (height, width) = shares.shape[2:], photos.shape[2:]
    together = max(1, _strip(shares) // (shares.shape[1] * rows * cols))
    with full_precision(shares):
        down, across = _window_means(rows, radii[0], shares), _window_means(cols, radii[1], shares)
        widen = _stretching(cols, width, shares) @ across
        heighten = _stretching(rows, height, shares)
        for start in range(0, len(shares), together):
            some = slice(start, start + together)
            colors = resize(photos[some], (rows, cols)).contiguous().to(shares.dtype) / 255
            fits = down @ _fit_to_colors(shares[some], colors, down, across)
            _evaluate(fits, photos[some], heighten, widen, fine[some])
    return fine


def _strip(shares: Tensor) -> int:
    return _CPU_STRIP if shares.is_cpu else _GPU_STRIP


def _window_means(cells: int, radius: int, like: Tensor) -> Tensor:
    """``(cells, cells)``: row n takes the mean of the cells within ``radius`` of cell n."""
    near = like.new_ones(cells, cells).triu(-radius).tril(radius)
    return near / near.sum(1, keepdim=True)


def _stretching(cells: int, pixels: int, like: Tensor) -> Tensor:
    """``(pixels, cells)``: bilinear weights."""
    identity = torch.eye(cells, dtype=like.dtype, device=like.device)
    return F.interpolate(identity[None], pixels, mode="linear")[0].T


def _fit_to_colors(shares: Tensor, colors: Tensor, down: Tensor, across: Tensor) -> Tensor:
    """``(B, 4, C, h, w)``: in the window around each cell, a share's slopes in red, green and blue, and its offset."""

    def around(values: Tensor) -> Tensor:
        return down @ (values @ across.T)

    mean_color, mean_share = around(colors), around(shares)
    spread = around(colors[:, :, None] * colors[:, None]) - mean_color[:, :, None] * mean_color[:, None]
    together = around(colors[:, :, None] * shares[:, None]) - mean_color[:, :, None] * mean_share[:, None]
    inverse = _inverse(spread + _FLATNESS * torch.eye(3, device=colors.device)[:, :, None, None])
    slopes = inverse[:, :, 0, None] * together[:, None, 0]
    for channel in (1, 2):
        slopes = slopes.addcmul(inverse[:, :, channel, None], together[:, None, channel])
    offsets = mean_share - (slopes * mean_color[:, :, None]).sum(1)
    return torch.cat([slopes, offsets[:, None]], 1)


def _inverse(matrices: Tensor) -> Tensor:
    """Of symmetric ``(B, 3, 3, h, w)``, by cofactors."""
    cofactors = matrices.roll((-1, -1), (1, 2)) * matrices.roll((1, 1), (1, 2))
    cofactors = cofactors - matrices.roll((-1, 1), (1, 2)) * matrices.roll((1, -1), (1, 2))
    determinants = (matrices[:, 0] * cofactors[:, 0]).sum(1)
    return cofactors / determinants[:, None, None]


def _evaluate(fits: Tensor, photos: Tensor, heighten: Tensor, widen: Tensor, fine: Tensor) -> None:
    """Fill ``fine`` a strip of rows at a time, so that a large photo needs little memory besides its result."""
    count, concepts, height, width = fine.shape
    rows = fits.shape[3]
    wide = (fits.movedim(3, 1).contiguous() @ widen.T).flatten(2)  # (B, rows, 4·C·W)
    step = max(1, _strip(fine) // (count * concepts * width))
    for top in range(0, height, step):
        strip = slice(top, top + step)
        near = slice(max(0, top * rows // height - 1), math.ceil((top + step) * rows / height) + 1)
        terms = (heighten[strip, near] @ wide[:, near]).view(count, -1, 4, concepts, width)
        colors = photos[:, :, strip, None].to(terms.dtype, memory_format=torch.contiguous_format)
        shares = terms[:, :, 3]
        for channel in range(3):
            shares = shares.addcmul(terms[:, :, channel], colors[:, channel], value=1 / 255)
        shares = shares.relu()
        fine[:, :, strip] = (shares / shares.sum(2, keepdim=True)).transpose(1, 2)
