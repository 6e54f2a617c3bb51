"""``report.html``: one self-contained page."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
import torch
from PIL import Image

from scenecov.concepts.picture import color_of, tint
from scenecov.experiments import figures
from scenecov.experiments.results import RowResult, metric_names

_EXAMPLES = 8
_MOST_CONCEPTS = 24  # in a confusion matrix: the commonest
_HEADLINES = ("region_accuracy", "region_balanced_accuracy", "eer_svm", "eer_prototype", "map", "map_at_50")


def render(metrics: dict[str, Any], results: Sequence[RowResult], settings: dict[str, Any]) -> str:
    names = metric_names([result.metrics for result in results])
    classified = [result for result in results if "truth" in result.scores]
    own = [result for result in results if result.name == settings["name"]]
    featured = (own or sorted(classified or results, key=lambda result: -result.metrics.get("map", 0)))[0]
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    template = environment.from_string(Path(__file__).with_name("report.html").read_text(encoding="utf-8"))
    ranked = bool((featured.category >= 0).any())
    with matplotlib.rc_context(figures.STYLE):
        headlines = [name for name in _HEADLINES if name in names][-4:]
        return template.render(
            run=metrics,
            captions=settings["captions"],
            results=results,
            metrics=names,
            categories=featured.photos.categories,
            bars=figures.bars_chart(results, headlines) if len(results) > 1 and headlines else None,
            curves=_curves(results) if ranked else [],
            confusions=[_confusion(result) for result in classified],
            featured=featured.name,
            prototypes=figures.prototypes_chart(featured) if ranked and "cov" in featured.scores else None,
            examples=_examples(featured),
            legend={concept: color_of(concept) for concept in _commonest(featured)}
            if "truth" in featured.scores
            else {},
        )


def _curves(results: Sequence[RowResult]) -> list[tuple[str, str, str]]:
    """Each chart's key among the captions, its title and its picture."""
    if len(results) == 1:
        panels = {f"categories by {name}": figures.category_curves(results[0], name) for name in results[0].scorers}
        panels |= {"query by example": figures.example_curves(results[0])} if "curve" in results[0].scores else {}
        return [("curves", "Each way of ranking", figures.curves_chart(panels))] if panels else []
    charts = []
    for scorer in sorted({scorer for result in results for scorer in result.scorers}, key=_papers_first):
        panels = {r.name: figures.category_curves(r, scorer) for r in results if scorer in r.scorers}
        charts.append((f"curves_{scorer}", f"Categories ranked by {scorer}", figures.curves_chart(panels)))
    panels = {result.name: figures.example_curves(result) for result in results if "curve" in result.scores}
    if panels:
        charts.append(("curves_example", "Query by example", figures.curves_chart(panels)))
    if len(panels) > 1:
        means = {name: torch.stack(list(curves.values())).mean(0) for name, curves in panels.items()}
        charts.append(("curves_mean", "Query by example, mean over categories", figures.curves_chart({"": means})))
    return charts


def _commonest(result: RowResult) -> dict[str, int]:
    confusion = result.confusion()
    counts = confusion.sum(1)
    numbers = sorted(counts.argsort(descending=True, stable=True)[:_MOST_CONCEPTS].tolist())
    return {
        result.photos.concepts[number]: number for number in numbers if counts[number] or confusion[:, number].any()
    }


def _confusion(result: RowResult) -> dict[str, Any]:
    confusion, shown = result.confusion(), _commonest(result)
    rows = {
        name: ((confusion[n] / confusion[n].sum())[list(shown.values())].tolist(), int(confusion[n].sum()))
        for name, n in shown.items()
    }
    return {"name": result.name, "concepts": list(shown), "rows": {name: row for name, row in rows.items() if row[1]}}


def _examples(result: RowResult) -> list[dict[str, Any]]:
    """Held-out photos spread over the categories, chosen without a look at their scores."""
    photos, scores = result.photos, result.scores

    def picture(photo: int) -> Image.Image:
        return Image.fromarray(photos.pixels([photo], [0])[0].permute(1, 2, 0).numpy()).resize(
            (160, 160), Image.Resampling.LANCZOS
        )

    groups = [(result.category == number).nonzero()[:, 0] for number in result.category.unique()][:_EXAMPLES]
    each = _EXAMPLES // len(groups)
    examples = []
    for place in (int(place) for group in groups for place in group[:: max(1, len(group) // each)][:each]):
        photo = int(scores["photo"][place])
        sample, image = photos.samples[photo], picture(photo)
        tiles = [(image, sample.category or "photo", True)]
        if "truth" in scores:
            tiles += [
                (tint(image, scores[key][place], photos.concepts), label, True)
                for key, label in (("truth", "pure labels"), ("predicted", "predicted"))
            ]
        for rank, near in enumerate(scores["nearest"][place].tolist() if "nearest" in scores else [], 1):
            if near >= 0:
                category = photos.samples[near].category
                tiles.append((picture(near), f"{rank}. {category}", category == sample.category))
        examples.append(
            {"name": sample.name, "tiles": [(figures.address(tile), label, right) for tile, label, right in tiles]}
        )
    return examples


def _papers_first(scorer: str) -> tuple[bool, str]:
    return scorer not in ("prototype", "svm"), scorer
