"""Query expansion, as experiments score it. It imports torch, so it loads only when it is asked for."""

from collections.abc import Sequence

import numpy as np
import torch

from scenecov.library.records import Array
from scenecov.library.search.ranking import Hit
from scenecov.retrieval import ExampleSearch

NEAREST = 1000  # photos that are ranked again
_NEIGHBORS = 60


def expanded(hits: Sequence[Hit], point: Array) -> list[Hit]:
    """The photos nearest to ``point``, ranked by their neighbourhoods. Any beyond ``NEAREST`` follow as they were."""
    near, far = hits[:NEAREST], hits[NEAREST:]
    if not near:
        return []
    vectors = torch.from_numpy(np.stack([hit.segment["vectors"][hit.place] for hit in near]))
    (distances,), (order,) = ExampleSearch(expand=_NEIGHBORS)(torch.tensor(point[None], dtype=torch.float32), vectors)
    scores = 1 / (1 + distances.square())
    ranked = [near[place]._replace(score=score) for place, score in zip(order.tolist(), scores.tolist(), strict=True)]
    return ranked + [hit._replace(score=min(hit.score, ranked[-1].score)) for hit in far]
