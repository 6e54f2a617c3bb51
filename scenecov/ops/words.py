"""From descriptors to visual words, and from words to their counts in each region."""

from collections.abc import Sequence

import torch
from torch import Tensor

from scenecov.errors import InputError, require_positive
from scenecov.layout import DEFAULT_GRID, Grid
from scenecov.ops.dispatch import register
from scenecov.ops.grid import cell_of, check_grid
from scenecov.ops.products import products
from scenecov.ops.tiles import in_blocks


def quantize_body(descriptors: Tensor, vocabulary: Tensor) -> Tensor:
    """The plain-torch form of the op, for float32 ``(N, D)`` and ``(words, D)``."""
    scaled, lengths = -2 * vocabulary, vocabulary.square().sum(1)
    tiles = in_blocks(descriptors, 2**24 // len(vocabulary))
    return torch.cat([products(tile, scaled, lengths).argmin(1) for tile in tiles])


def _fake(descriptors: Tensor, vocabulary: Tensor) -> Tensor:
    return descriptors.new_empty(descriptors.shape[0], dtype=torch.int64)


register("quantize", "(Tensor descriptors, Tensor vocabulary) -> Tensor", quantize_body, _fake)


def quantize(descriptors: Tensor, vocabulary: Tensor) -> Tensor:
    """The nearest word of each descriptor: ``(..., N, D)`` and ``(words, D)`` give ``(..., N)`` int64.

    Distances are compared in float32, a tile at a time.

    >>> quantize(torch.tensor([[0.9, 0.0], [0.2, 0.7]]), torch.tensor([[0.0, 1.0], [1.0, 0.0]])).tolist()
    [1, 0]
    """
    if vocabulary.ndim != 2 or 0 in vocabulary.shape or descriptors.shape[-1:] != vocabulary.shape[1:]:
        raise InputError(
            "Pass descriptors (..., N, D) and a vocabulary (words, D) with at least one word; "
            f"got {tuple(descriptors.shape)} and {tuple(vocabulary.shape)}."
        )
    if descriptors.device != vocabulary.device:
        raise InputError(f"The descriptors are on {descriptors.device} and the vocabulary on {vocabulary.device}.")
    flat = descriptors.detach().reshape(-1, vocabulary.shape[1]).float()
    return torch.ops.scenecov.quantize.default(flat, vocabulary.detach().float()).view(descriptors.shape[:-1])


def word_histogram_body(
    words: Tensor, centres: Tensor, num_words: int, height: int, width: int, rows: int, cols: int
) -> Tensor:
    """The plain-torch form of the op."""
    whole = centres.floor() if centres.is_floating_point() else centres  # ONNX has no floor of integers
    x, y = whole.int().unbind(-1)
    within_x, within_y, known = x.clamp(0, width - 1), y.clamp(0, height - 1), words.clamp(0, num_words - 1)
    counted = (known == words) & ((within_x == x) & (within_y == y))
    regions = cell_of(within_y, height, rows) * cols + cell_of(within_x, width, cols)
    slots = torch.add(regions.long(), known, alpha=rows * cols)
    counts = torch.zeros(words.shape[0], num_words * rows * cols, dtype=torch.float32, device=words.device)
    return counts.scatter_add_(1, slots, counted.float()).view(-1, num_words, rows, cols)


def _fake_counts(
    words: Tensor, centres: Tensor, num_words: int, height: int, width: int, rows: int, cols: int
) -> Tensor:
    return words.new_empty(words.shape[0], num_words, rows, cols, dtype=torch.float32)


_SCHEMA = "(Tensor words, Tensor centres, int num_words, int height, int width, int rows, int cols) -> Tensor"
register("word_histogram", _SCHEMA, word_histogram_body, _fake_counts)


def word_histogram(
    words: Tensor, centres: Tensor, num_words: int, size: Sequence[int], grid: Grid = DEFAULT_GRID
) -> Tensor:
    """How often each word occurs in each region: ``(B, num_words, rows, cols)`` float32 counts.

    ``words`` is ``(B, N)``. ``centres`` holds x, y in pixels of an image of ``size`` = (height, width): ``(N, 2)`` for
    a dense grid, ``(B, N, 2)`` for detected points. A word outside ``range(num_words)``, such as the −1 that pads a
    short list, and a point outside the image are not counted.

    >>> words, centres = torch.tensor([[1, 1, -1]]), torch.tensor([[2.0, 2.0], [8.0, 2.0], [0.0, 0.0]])
    >>> word_histogram(words, centres, num_words=2, size=(10, 10), grid=(1, 2))[0, :, 0].tolist()
    [[0.0, 0.0], [1.0, 1.0]]
    """
    require_positive(num_words=num_words)
    points = words.shape[1:] if centres.ndim == 2 else words.shape  # comparing B with N would tie an export to B ≠ N
    if words.ndim != 2 or words.is_floating_point() or centres.shape != (*points, 2):
        raise InputError(
            "Pass whole-number words (B, N) and centres (N, 2) or (B, N, 2); "
            f"got {words.dtype} {tuple(words.shape)} and {tuple(centres.shape)}."
        )
    if words.device != centres.device:
        raise InputError(f"The words are on {words.device} and the centres on {centres.device}.")
    height, width = size
    rows, cols = check_grid(grid, height, width)
    centres = centres.detach() if centres.requires_grad else centres
    return torch.ops.scenecov.word_histogram.default(words, centres, num_words, height, width, rows, cols)
