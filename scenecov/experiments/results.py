"""A row's held-out scores, pooled over folds, and the metrics that follow from them."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from scenecov.data.dataset import NO_CATEGORY
from scenecov.experiments.photo_set import NONE, UNKNOWN, PhotoSet
from scenecov.experiments.pixel_scoring import RIGHT, TRUE
from scenecov.experiments.scoring import Scores, joined
from scenecov.retrieval.metrics import equal_error_rate

REGION_METRICS = ("region_accuracy", "region_balanced_accuracy", "share_error", "pixel_accuracy", "miou")
LOWER_IS_BETTER = ("share_error",)
# Each metric of query by example, and its per-photo column in predictions.csv.
EXAMPLE_METRICS = {
    "map": "average_precision",
    "map_at_50": "average_precision_at_50",
    "precision_at_50": "precision_at_50",
    "map_unseen": "average_precision_unseen",
}


class RowResult:
    """``scores`` has an entry for each held-out photo, which ``scores["photo"]`` and ``scores["fold"]`` name.

    ``known`` are the model's categories, if they are not the data's. ``category`` numbers each photo's among the
    data's, and ``wanted`` among the model's, where one that the model does not know is ``UNKNOWN``.
    """

    def __init__(
        self, name: str, folds: Sequence[Scores], photos: PhotoSet, known: Sequence[str] | None = None
    ) -> None:
        self.name, self.photos, self.scores = name, photos, joined(folds)
        self.known = list(photos.categories if known is None else known)
        self.category = photos.category[self.scores["photo"]]
        self.wanted = self.category.clamp(max=UNKNOWN)
        for number, category in enumerate(photos.categories):
            if category in self.known:
                self.wanted[self.category == number] = self.known.index(category)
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

    def _pixels(self, chosen: Tensor) -> dict[str, float]:
        if "pixels" not in self.scores:
            return {}
        counts = self.scores["pixels"][chosen].sum(0)
        accuracy = counts[RIGHT].sum() / counts[TRUE].sum()
        return _finite({"pixel_accuracy": float(accuracy), "miou": float(_overlaps(counts).nanmean())})

    def _naming(self, chosen: Tensor) -> dict[str, float]:
        if "named" not in self.scores:
            return {}
        right = (self.scores["named"] == self.wanted)[chosen & (self.wanted != UNKNOWN)]
        return _finite({"category_accuracy": float(right.double().mean())})

    def _pooled(self, chosen: Tensor) -> dict[str, float]:
        return self._regions(chosen) | self._pixels(chosen) | self._naming(chosen)

    def _category_confusion(self) -> dict[str, Any]:
        """Counts of photos, true category by named. A last row and column are for none, if any photo needs them."""
        pairs = torch.stack([self.wanted, self.scores["named"]])[:, self.wanted != UNKNOWN]
        names = [*self.known, NO_CATEGORY] if (pairs == NONE).any() else self.known
        true, named = pairs.masked_fill(pairs == NONE, len(self.known))
        counts = torch.bincount(true * len(names) + named, minlength=len(names) ** 2)
        return {"categories": names, "counts": counts.view(len(names), -1).tolist()}

    def _retrieval(self, chosen: Tensor, number: int) -> dict[str, float]:
        members, judged = chosen & (self.category == number), chosen & (self.wanted != UNKNOWN)
        if not members.any():
            return {}
        values = {}
        column = int(self.wanted[members][0])
        if column != UNKNOWN and not members[judged].all():
            for name in self.scorers:
                values[f"eer_{name}"] = equal_error_rate(self.scores[f"score:{name}"][judged, column], members[judged])
        for key in EXAMPLE_METRICS:
            if key in self.scores:
                values[key] = float(self.scores[key][members].nanmean())
        return _finite(values)

    def _overall(self, chosen: Tensor) -> dict[str, float]:
        """Retrieval metrics are means over categories. The others pool all regions, pixels or photos."""
        of_categories = defaultdict(list)
        for number in range(len(self.photos.categories)):
            for key, value in self._retrieval(chosen, number).items():
                of_categories[key].append(value)
        means = {key: statistics.fmean(values) for key, values in of_categories.items()}
        return self._pooled(chosen) | means

    def _summary(self) -> dict[str, Any]:
        everyone = torch.ones_like(self.category, dtype=torch.bool)
        summary: dict[str, Any] = dict(self._overall(everyone))
        summary["dimensions"] = int(self.scores["dimensions"][0])
        summary["per_category"] = {
            name: self._pooled(self.category == number) | self._retrieval(everyone, number)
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
        if "miou" in summary:
            counts = self.scores["pixels"].sum(0)
            columns = zip(self.photos.concepts, counts[TRUE].tolist(), _overlaps(counts).tolist(), strict=True)
            summary["per_concept_pixels"] = {
                name: {"pixels": round(pixels), "iou": iou} for name, pixels, iou in columns if math.isfinite(iou)
            }
        if "category_accuracy" in summary:
            summary["category_confusion"] = self._category_confusion()
        return summary

    def error(self, metric: str) -> float | None:
        """The standard error of a metric's mean over the folds; None with a single fold."""
        values = [fold[metric] for fold in self.metrics["per_fold"] if metric in fold]
        return statistics.stdev(values) / len(values) ** 0.5 if len(values) > 1 else None

    def predictions(self) -> Iterator[dict[str, Any]]:
        """A line of ``predictions.csv`` for each photo."""
        columns = {"fold": self.scores["fold"]}
        for scorer in self.scorers:
            for number, name in enumerate(self.known):
                columns[f"{scorer}:{name}"] = self.scores[f"score:{scorer}"][:, number]
        columns |= {column: self.scores[key] for key, column in EXAMPLE_METRICS.items() if key in self.scores}
        if "truth" in self.scores:
            truth = self.scores["truth"].flatten(1)
            columns["pure_regions"] = (truth >= 0).sum(1)
            columns["right_regions"] = (truth == self.scores["predicted"].flatten(1)).sum(1)
            columns["share_error"] = self.scores["share_error"]
        if "miou" in self.metrics:
            counts = self.scores["pixels"].sum(2).round().long()
            columns |= {"labelled_pixels": counts[:, TRUE], "right_pixels": counts[:, RIGHT]}
        lists = {key: values.tolist() for key, values in columns.items()}
        for place in self.scores["photo"].argsort().tolist():
            sample = self.photos.samples[self.scores["photo"][place]]
            values = _finite({key: values[place] for key, values in lists.items()})
            line = {"row": self.name, "image": sample.name, "category": sample.category}
            if "named" in self.scores:
                line["predicted_category"] = self.named(place)
            yield line | values

    def named(self, place: int) -> str:
        """The category that the model gives the photo at that place of the scores."""
        number = int(self.scores["named"][place])
        return NO_CATEGORY if number == NONE else self.known[number]


def _overlaps(counts: Tensor) -> Tensor:
    """Each concept's intersection over union, from ``(3, C)`` counts; NaN if it is neither true nor predicted."""
    right, true, predicted = counts
    return right / (true + predicted - right)


def _finite(values: dict[str, float]) -> dict[str, float]:
    return {key: value for key, value in values.items() if math.isfinite(value)}


def metric_names(rows: Sequence[dict[str, Any]]) -> list[str]:
    """The metrics that any of ``rows`` has: of regions and pixels, then categories, then query by example."""
    found = dict.fromkeys(key for row in rows for key, value in row.items() if isinstance(value, float))
    of_regions = [key for key in REGION_METRICS if key in found]
    of_examples = [key for key in EXAMPLE_METRICS if key in found]
    of_categories = [key for key in found if key not in of_regions + of_examples]
    return of_regions + of_categories + of_examples
