"""One photo's shares and reasons with the user's labels laid over them, whether or not a lesson has applied those."""

from typing import NamedTuple

import numpy as np
import torch

from scenecov.library.model_copies import ModelCopies
from scenecov.library.painting import concept_numbers, overruled
from scenecov.library.records import Array, Cells, Painting
from scenecov.library.search.filters import Filters
from scenecov.library.search.ranking import single
from scenecov.library.search.request import Request
from scenecov.library.search.snapshot import Snapshot
from scenecov.library.store.columns import Segment


class Corrected(NamedTuple):
    concepts: list[str]  # the model's, then any that are only painted so far
    areas: Array  # (areas, C)
    reasons: list[tuple[str, bool, str]]
    is_applied: bool  # whether searches see the photo like this


def corrected(
    copies: ModelCopies, snapshot: Snapshot, photo: int, labels: Cells, words: str, layout: Painting | None
) -> Corrected:
    """Call it within the snapshot's transaction."""
    store, model = copies.store, snapshot.model
    arrays, known = store.vectors.get(model, photo), len(model.concepts)
    assert arrays is not None
    concepts = list(dict.fromkeys([*model.concepts, *sorted(labels.values())]))
    stored = np.pad(arrays["concept_map"], [(0, len(concepts) - known), (0, 0), (0, 0)]).astype(np.float32)
    concept_map = overruled(stored, concept_numbers(labels, model.grid, concepts))
    is_applied = np.array_equal(concept_map, stored)

    request = Request(store, snapshot, words, layout or Painting({}, model.grid), Filters())
    areas, reasons = arrays["cov"].reshape(-1, known), request.explain(photo).reasons
    if not is_applied:
        pooling = copies.predictor(model).model.pooling
        assert pooling is not None
        areas = pooling(torch.from_numpy(concept_map)[None]).numpy().reshape(-1, len(concepts))
        cells = np.rint(255 * concept_map[:known, ..., None]).astype(np.uint8)
        segment = _segment_of(snapshot, photo) | {"cells": cells, "shares": areas.mean(0)[:known, None]}
        reasons = request.everything.reasons(segment) if request.everything else []
    return Corrected(concepts, areas, reasons, is_applied)


def _segment_of(snapshot: Snapshot, photo: int) -> Segment:
    segment = next(segment for segment in snapshot.segments if segment["ids"][-1] >= photo)
    return single(segment, int(np.searchsorted(segment["ids"], photo)))
