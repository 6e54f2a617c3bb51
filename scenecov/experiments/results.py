"""A row's held-out scores, pooled over folds, and the metrics that follow from them."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from scenecov.experiments.photo_set import UNKNOWN, PhotoSet
from scenecov.experiments.scoring import Scores
from scenecov.retrieval.metrics import equal_error_rate

REGION_METRICS = ("region_accuracy", "region_balanced_accuracy", "share_error")
# Each metric of query by example, and its per-photo column in predictions.csv.
EXAMPLE_METRICS = {
    "map": "average_precision",
    "map_at_50": "average_precision_at_50",
    "precision_at_50": "precision_at_50",
    "map_unseen": "average_precision_unseen",
}


class RowResult:
    """``scores`` has an entry for each held-out photo, which ``scores["photo"]`` and ``scores["fold"]`` name."""

    def __init__(self, name: str, folds: Sequence[Scores], photos: PhotoSet) -> None:
        self.name, self.photos = name, photos
        self.scores = {key: torch.cat([fold[key] for fold in folds]) for key in folds[0]}
        self.category = photos.category[self.scores["photo"]]
        scorers = [key.removeprefix("score:") for key in self.scores if key.startswith("score:")]
        self.scorers = sorted(scorers, reverse=True)
        self.metrics = self._summary()

    def confusion(self, chosen: Tensor | slice = slice(None)) -> Tensor:
        """``(C, C)`` counts of pure regions, true concept by predicted."""
        truth, predicted = self.scores["truth"][chosen].long(), self.scores["predicted"][chosen].long()
        count = len(self.photos.concepts)
        pairs = (truth * count + predicted)[truth >= 0]
        return torch.bincount(pairs, minlength=count**2).view(count, count)

    def _regions(self, chosen: Tensor) -> dict[str, float]:
        if "truth" not in self.scores:
            return {}
        confusion = self.confusion(chosen).double()
        recalls = confusion.diagonal() / confusion.sum(1)
        values = {
            "region_accuracy": float(confusion.trace() / confusion.sum()),
            "region_balanced_accuracy": float(recalls.nanmean()),
            "share_error": float(self.scores["share_error"][chosen].nanmean()),
        }
        return _finite(values)

    def _retrieval(self, chosen: Tensor, number: int) -> dict[str, float]:
        members, known = chosen & (self.category == number), chosen & (self.category != UNKNOWN)
        if not members.any():
            return {}
        values = {}
        for name in self.scorers:
            values[f"eer_{name}"] = equal_error_rate(self.scores[f"score:{name}"][known, number], members[known])
        for key in EXAMPLE_METRICS:
            if key in self.scores:
                values[key] = float(self.scores[key][members].nanmean())
        return _finite(values)

    def _overall(self, chosen: Tensor) -> dict[str, float]:
        """Region metrics pool all regions; retrieval metrics are means over categories."""
        of_categories = defaultdict(list)
        for number in range(len(self.photos.categories)):
            for key, value in self._retrieval(chosen, number).items():
                of_categories[key].append(value)
        means = {key: statistics.fmean(values) for key, values in of_categories.items()}
        return self._regions(chosen) | means

    def _summary(self) -> dict[str, Any]:
        everyone = torch.ones_like(self.category, dtype=torch.bool)
        summary: dict[str, Any] = dict(self._overall(everyone))
        summary["dimensions"] = int(self.scores["dimensions"][0])
        summary["per_category"] = {
            name: self._regions(self.category == number) | self._retrieval(everyone, number)
            for number, name in enumerate(self.photos.categories)
        }
        summary["per_fold"] = [self._overall(self.scores["fold"] == fold) for fold in self.scores["fold"].unique()]
        if "truth" in self.scores:
            confusion = self.confusion()
            summary["per_concept"] = {
                name: {"regions": int(row.sum()), "recall": float(row[number] / row.sum()), "confusion": row.tolist()}
                for number, (name, row) in enumerate(zip(self.photos.concepts, confusion, strict=True))
                if row.any()
            }
        return summary

    def error(self, metric: str) -> float | None:
        """The standard error of a metric's mean over the folds; None with a single fold."""
        values = [fold[metric] for fold in self.metrics["per_fold"] if metric in fold]
        return statistics.stdev(values) / len(values) ** 0.5 if len(values) > 1 else None

    def predictions(self) -> Iterator[dict[str, Any]]:
        """A line of ``predictions.csv`` for each photo."""
        columns = {"fold": self.scores["fold"]}
        for scorer in self.scorers:
            for number, name in enumerate(self.photos.categories):
                columns[f"{scorer}:{name}"] = self.scores[f"score:{scorer}"][:, number]
        columns |= {column: self.scores[key] for key, column in EXAMPLE_METRICS.items() if key in self.scores}
        if "truth" in self.scores:
            truth = self.scores["truth"].flatten(1)
            columns["pure_regions"] = (truth >= 0).sum(1)
            columns["right_regions"] = (truth == self.scores["predicted"].flatten(1)).sum(1)
            columns["share_error"] = self.scores["share_error"]
        lists = {key: values.tolist() for key, values in columns.items()}
        for place in self.scores["photo"].argsort().tolist():
            sample = self.photos.samples[self.scores["photo"][place]]
            values = _finite({key: values[place] for key, values in lists.items()})
            yield {"row": self.name, "image": sample.name, "category": sample.category} | values


def _finite(values: dict[str, float]) -> dict[str, float]:
    return {key: value for key, value in values.items() if math.isfinite(value)}


def metric_names(rows: Sequence[dict[str, Any]]) -> list[str]:
    """The metrics that any of ``rows`` has: those of regions, then of categories, then of query by example."""
    found = dict.fromkeys(key for row in rows for key, value in row.items() if isinstance(value, float))
    of_regions = [key for key in found if key in REGION_METRICS]
    of_examples = [key for key in found if key in EXAMPLE_METRICS]
    of_categories = [key for key in found if key not in of_regions + of_examples]
    return of_regions + of_categories + of_examples
