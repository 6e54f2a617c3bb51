"""What is measured of each held-out photo."""

import torch
from torch import Tensor, nn

from scenecov.data import RegionLabels
from scenecov.model import Description, SceneModel
from scenecov.retrieval.metrics import average_precision, precision_curve

Scores = dict[str, Tensor]  # each with one entry per photo
CUT = 50
SHOWN = 5  # neighbours kept for the report


def region_scores(concept_map: Tensor, labels: RegionLabels) -> Scores:
    """Each region's true (−1 unless pure) and predicted concept, and the photo's share error (NaN without labels)."""
    certain = labels.certain()
    covered = certain.sum(1, keepdim=True)
    error = ((concept_map * covered - certain).sum((2, 3)) / covered.sum((2, 3))).abs().mean(1)
    return {"truth": labels.pure().short(), "predicted": concept_map.argmax(1).short(), "share_error": error}


def category_scores(model: SceneModel, described: Description) -> Scores:
    vectors = model.scored_vector(described.cov, described.embedding)
    return {f"score:{name}": scorer(vectors) for name, scorer in model.scorers.items()}


def example_scores(
    search: nn.Module, queries: Tensor, asked: Tensor, base: Tensor, held: Tensor, base_photos: Tensor
) -> Scores:
    """Query by example, against the training photos and among the held-out ones.

    ``asked`` and ``held`` are the categories of ``queries`` and ``base``. Photos without one are not searched.
    """
    known = held >= 0
    order = search(queries, base[known])[1]
    relevant = held[known][order] == asked[:, None]
    nearest = base_photos[known][order[:, :SHOWN]]
    scores = {
        "map": average_precision(relevant),
        "map_at_50": average_precision(relevant[:, :CUT]),
        "precision_at_50": relevant[:, :CUT].float().mean(1),
        "map_unseen": torch.full_like(asked, torch.nan, dtype=torch.float32),
        "curve": precision_curve(relevant),
        "nearest": torch.cat([nearest, nearest.new_full((len(nearest), SHOWN - nearest.shape[1]), -1)], 1),
    }
    places = (asked >= 0).nonzero()[:, 0]
    if len(places) > 1:
        order = search(queries[places], queries[places])[1]
        order = order[order != torch.arange(len(places), device=order.device)[:, None]].view(len(places), -1)
        relevant = asked[places][order] == asked[places, None]
        scores["map_unseen"][places] = average_precision(relevant).masked_fill(~relevant.any(1), torch.nan)
    for name in ("map", "map_at_50", "precision_at_50"):
        scores[name][asked < 0] = torch.nan
    return scores
