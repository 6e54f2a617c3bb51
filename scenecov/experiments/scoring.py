"""What is measured of each held-out photo."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from scenecov.data import RegionLabels
from scenecov.experiments.photo_set import NONE, PhotoSet
from scenecov.model import Description, SceneModel
from scenecov.retrieval.categories import best_categories
from scenecov.retrieval.metrics import average_precision, precision_curve

Scores = dict[str, Tensor]  # each with an entry for each photo, but for the report's example masks
CUT = 50
SHOWN = 5  # neighbours kept for the report
_RANKED = 2**24  # places in all of the rankings that are held at once


class Embedded(NamedTuple):
    """Some photos of a set, as a search sees them."""

    photos: Tensor
    embeddings: Tensor
    categories: Tensor  # negative where there is none

    @staticmethod
    def among(photos: PhotoSet, chosen: Tensor, embeddings: Tensor) -> "Embedded":
        return Embedded(chosen.to(embeddings.device), embeddings, photos.category[chosen].to(embeddings.device))

    def categorised(self) -> "Embedded":
        known = self.categories >= 0
        return Embedded(self.photos[known], self.embeddings[known], self.categories[known])


def joined(parts: Iterable[Scores]) -> Scores:
    """The scores of several batches or folds as one."""
    pieces = defaultdict(list)
    for part in parts:
        for key, values in part.items():
            pieces[key].append(values)
    return {key: torch.cat(values) for key, values in pieces.items()}


def description_scores(model: SceneModel, described: Description, labels: RegionLabels) -> Scores:
    """All that follows from some photos' description alone."""
    count, dimensions = described.embedding.shape
    found = {"dimensions": torch.full((count,), dimensions)}
    if model.classifier is not None and len(labels.allowed):
        found |= region_scores(described.concept_map, labels.to(described.concept_map.device))
    if described.cov is not None:
        found["cov"] = described.cov.unflatten(1, (-1, len(model.concepts)))
    found |= category_scores(model, described)
    return {key: values.cpu() for key, values in found.items()}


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
    """Each scorer's scores, and the category that the model names: its number, or ``NONE``."""
    if not model.scorers:
        return {}
    found = {f"score:{model.method}": described.category_scores}
    if model.lesson is None:  # the scorers were fitted on the COV from before a lesson
        vectors = model.scored_vector(described.cov, described.embedding)
        found |= {f"score:{name}": scorer(vectors) for name, scorer in model.scorers.items() if name != model.method}
    named = torch.from_numpy(best_categories(described.category_scores.cpu().numpy(), model.floor))
    return found | {"named": named.masked_fill(named < 0, NONE)}


def example_scores(search: nn.Module, held_out: Embedded, training: Embedded) -> Scores:
    """Query by example among the held-out photos, and against the training photos if there are any.

    Photos without a category are not searched, and their own scores are NaN.
    """
    base, categorised = training.categorised(), held_out.categories >= 0
    scores = _against(search, held_out, base) if len(base.photos) else {}
    scores["map_unseen"] = torch.full_like(held_out.categories, torch.nan, dtype=torch.float32)
    if categorised.sum() > 1:
        scores["map_unseen"][categorised] = _among_themselves(search, held_out.categorised())
    return {key: values.cpu() for key, values in scores.items()}


def _rankings(search: nn.Module, queries: Embedded, base: Embedded) -> Iterator[tuple[Tensor, Tensor]]:
    """Places among the queries, and their whole rankings, a block at a time."""
    block = max(1, _RANKED // len(base.photos))
    for places in torch.arange(len(queries.photos), device=queries.photos.device).split(block):
        _, order = search(queries.embeddings[places], base.embeddings)
        yield places, order


def _against(search: nn.Module, queries: Embedded, base: Embedded) -> Scores:
    blocks = []
    for places, order in _rankings(search, queries, base):
        categories = queries.categories[places]
        relevant = base.categories[order] == categories[:, None]
        precisions = {
            "map": average_precision(relevant),
            "map_at_50": average_precision(relevant[:, :CUT]),
            "precision_at_50": relevant[:, :CUT].float().mean(1),
        }
        scores = {name: values.masked_fill(categories < 0, torch.nan) for name, values in precisions.items()}
        scores["curve"] = precision_curve(relevant)
        nearest = base.photos[order[:, :SHOWN]]
        scores["nearest"] = F.pad(nearest, (0, SHOWN - nearest.shape[1]), value=-1)
        blocks.append(scores)
    return joined(blocks)


def _among_themselves(search: nn.Module, some: Embedded) -> Tensor:
    """Each photo's average precision as a query for the others; NaN if it is alone in its category."""
    precisions = []
    for places, order in _rankings(search, some, some):
        others = order[order != places[:, None]].view(len(order), -1)
        relevant = some.categories[others] == some.categories[places, None]
        precisions.append(average_precision(relevant).masked_fill(~relevant.any(1), torch.nan))
    return torch.cat(precisions)
