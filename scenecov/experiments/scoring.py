"""What is measured of each held-out photo."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from scenecov.data import RegionLabels
from scenecov.model import Description, SceneModel
from scenecov.retrieval.metrics import average_precision, precision_curve

Scores = dict[str, Tensor]  # each with one entry per photo
CUT = 50
SHOWN = 5  # neighbours kept for the report


class Embedded(NamedTuple):
    """Some photos of a set, as a search sees them."""

    photos: Tensor
    embeddings: Tensor
    categories: Tensor  # negative where there is none

    def categorised(self) -> "Embedded":
        known = self.categories >= 0
        return Embedded(self.photos[known], self.embeddings[known], self.categories[known])


def region_scores(concept_map: Tensor, labels: RegionLabels) -> Scores:
    """Each region's true (−1 unless pure) and predicted concept, and the photo's share error (NaN without labels)."""
    certain = labels.certain()
    covered = certain.sum(1, keepdim=True)
    excess = (concept_map * covered - certain).sum((2, 3)) / covered.sum((2, 3))  # of each concept's share
    return {
        "truth": labels.pure().short(),
        "predicted": concept_map.argmax(1).short(),
        "share_error": excess.abs().mean(1),
    }


def category_scores(model: SceneModel, described: Description) -> Scores:
    vectors = model.scored_vector(described.cov, described.embedding)
    return {f"score:{name}": scorer(vectors) for name, scorer in model.scorers.items()}


def example_scores(search: nn.Module, held_out: Embedded, training: Embedded) -> Scores:
    """Query by example, against the training photos and among the held-out ones.

    Photos without a category are not searched, and their own scores are NaN.
    """
    base, uncategorised = training.categorised(), held_out.categories < 0
    _, order = search(held_out.embeddings, base.embeddings)
    relevant = base.categories[order] == held_out.categories[:, None]
    precisions = {
        "map": average_precision(relevant),
        "map_at_50": average_precision(relevant[:, :CUT]),
        "precision_at_50": relevant[:, :CUT].float().mean(1),
    }
    scores = {name: values.masked_fill(uncategorised, torch.nan) for name, values in precisions.items()}
    scores["map_unseen"] = torch.full_like(held_out.categories, torch.nan, dtype=torch.float32)
    if (~uncategorised).sum() > 1:
        scores["map_unseen"][~uncategorised] = _among_themselves(search, held_out.categorised())
    scores["curve"] = precision_curve(relevant)
    nearest = base.photos[order[:, :SHOWN]]
    scores["nearest"] = F.pad(nearest, (0, SHOWN - nearest.shape[1]), value=-1)
    return scores


def _among_themselves(search: nn.Module, some: Embedded) -> Tensor:
    """Each photo's average precision as a query for the others; NaN if it is alone in its category."""
    _, order = search(some.embeddings, some.embeddings)
    itself = torch.arange(len(order), device=order.device)[:, None]
    others = order[order != itself].view(len(order), -1)
    relevant = some.categories[others] == some.categories[:, None]
    return average_precision(relevant).masked_fill(~relevant.any(1), torch.nan)
