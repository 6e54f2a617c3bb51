"""The maps that a lesson starts from, where the names that it teaches are words that the model knows."""

from collections.abc import Sequence

import torch
from torch import Tensor

from scenecov.library.originals import remembered
from scenecov.library.records import ModelInfo
from scenecov.library.store import Store
from scenecov.library.vectors import none_stored
from scenecov.predictor import Predictor, stacked_segments
from scenecov.words.stored import Segments

_AGREEMENT = 0.1  # the least that a word's map must have in its painted regions. A cat called Rose is no flower.


def starting_words(
    store: Store,
    untaught: ModelInfo,
    predictor: Predictor,
    names: Sequence[str],
    labelled: Sequence[str],
    painted: Tensor,
) -> dict[int, Tensor]:
    """The vectors of those new ``names`` that mean what was ``painted`` with them, by their places among the names."""
    known, words = len(untaught.concepts), predictor.model.words
    if words is None or len(names) == known:
        return {}
    vectors = words.vectors(names[known:])
    maps = word_maps(store, untaught, predictor, vectors, labelled).cpu()
    pairs = enumerate(zip(vectors, maps.unbind(1), strict=True), known)
    return {place: vector for place, (vector, shares) in pairs if shares[painted == place].mean() >= _AGREEMENT}


def word_maps(
    store: Store, untaught: ModelInfo, predictor: Predictor, vectors: Tensor, digests: Sequence[str]
) -> Tensor:
    """``(photos, words, rows, cols)`` shares."""
    if not digests:
        return torch.zeros(0, len(vectors), *untaught.grid, device=predictor.device)
    photos = [_segments(store, untaught, predictor, digest) for digest in digests]
    segments = Segments(*stacked_segments(photos))
    maps = predictor.model.word_maps(vectors, segments, untaught.grid)
    assert maps is not None
    return maps


def _segments(store: Store, untaught: ModelInfo, predictor: Predictor, digest: str) -> Segments:
    """The stored ones, unless the photo has left the index, or the index is still changing to this model."""
    in_use = store.model()
    if in_use.source == untaught.source and (arrays := store.vectors.get(in_use, store.photos.number(digest))):
        return Segments.among(arrays)
    (batch,) = predictor.files([remembered(store, digest)], segments=none_stored)
    assert batch.segments is not None
    return Segments(*(part[0].cpu().numpy() for part in batch.segments))
