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
from scenecov.experiments.photo_set import PhotoSet
from scenecov.experiments.results import RowResult, metric_names
from scenecov.layout import Grid

_EXAMPLES = 8
_PICTURE_SIDE, _REGION_SIDE = 160, 16  # the least pixels across an example, and along each of its regions
_MOST_CONCEPTS = 24  # in a confusion matrix: the commonest
_HEADLINES = ("region_accuracy", "region_balanced_accuracy", "eer_svm", "eer_prototype", "map", "map_at_50")


def render(metrics: dict[str, Any], results: Sequence[RowResult], settings: dict[str, Any]) -> str:
    names = metric_names([result.metrics for result in results])
    classified = [result for result in results if "truth" in result.scores]
    featured = _featured(results, classified, settings["name"])
    ranked = bool((featured.category >= 0).any())
    headlines = [name for name in _HEADLINES if name in names][-4:]
    legend = {}
    if "truth" in featured.scores:
        legend = {concept: color_of(concept) for concept in _commonest(featured)}
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    template = environment.from_string(Path(__file__).with_name("report.html").read_text(encoding="utf-8"))
    with matplotlib.rc_context(figures.STYLE):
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
            examples=[_example(featured, place) for place in _example_places(featured)],
            legend=legend,
        )


def _featured(results: Sequence[RowResult], classified: Sequence[RowResult], experiment: str) -> RowResult:
    """The row named after the experiment, or else the one that retrieves best, with a classifier if any has one."""
    for result in results:
        if result.name == experiment:
            return result
    return max(classified or results, key=lambda result: result.metrics.get("map", 0))


def _curves(results: Sequence[RowResult]) -> list[tuple[str, str, str]]:
    """Each chart's key among the captions, its title and its picture."""
    if len(results) == 1:
        only = results[0]
        panels = {f"categories by {name}": figures.category_curves(only, name) for name in only.scorers}
        if "curve" in only.scores:
            panels["query by example"] = figures.example_curves(only)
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
    """The names and numbers of the concepts with the most regions, less any that is neither true nor predicted."""
    confusion = result.confusion()
    true, predicted = confusion.sum(1), confusion.sum(0)
    numbers = true.argsort(descending=True, stable=True)[:_MOST_CONCEPTS].tolist()
    return {result.photos.concepts[number]: number for number in sorted(numbers) if true[number] or predicted[number]}


def _confusion(result: RowResult) -> dict[str, Any]:
    confusion, shown = result.confusion(), _commonest(result)
    rows = {}
    for name, number in shown.items():
        if regions := int(confusion[number].sum()):
            shares = confusion[number, list(shown.values())] / regions
            rows[name] = shares.tolist(), regions
    return {"name": result.name, "concepts": list(shown), "rows": rows}


def _example_places(result: RowResult) -> list[int]:
    """Held-out photos spread over the categories, chosen without a look at their scores."""
    categories = result.category.unique()[:_EXAMPLES]
    each, places = _EXAMPLES // len(categories), []
    for number in categories:
        members = (result.category == number).nonzero()[:, 0].tolist()
        stride = max(1, len(members) // each)
        places += members[::stride][:each]
    return places


def _example(result: RowResult, place: int) -> dict[str, Any]:
    """A photo's name and tiles. A tile is a picture, its caption, and whether it is right."""
    photos, scores = result.photos, result.scores
    photo = int(scores["photo"][place])
    sample = photos.samples[photo]
    tiles = [(_picture(photos, photo), sample.category or "photo", True)]
    if "truth" in scores:
        large = _picture(photos, photo, scores["truth"].shape[1:])
        for key, caption in (("truth", "pure labels"), ("predicted", "predicted")):
            tiles.append((tint(large, scores[key][place], photos.concepts), caption, True))
    if "nearest" in scores:
        nearest = [near for near in scores["nearest"][place].tolist() if near >= 0]
        for rank, near in enumerate(nearest, 1):
            category = photos.samples[near].category
            tiles.append((_picture(photos, near), f"{rank}. {category}", category == sample.category))
    addressed = [(figures.address(picture), caption, right) for picture, caption, right in tiles]
    return {"name": sample.name, "tiles": addressed}


def _picture(photos: PhotoSet, photo: int, grid: Grid = (1, 1)) -> Image.Image:
    """A photo in the shape that the model sees, and large enough that the lines of ``grid`` do not hide it."""
    (height, width), (rows, cols) = photos.size, grid
    scale = max(_PICTURE_SIDE / width, _REGION_SIDE * rows / height, _REGION_SIDE * cols / width)
    image = Image.fromarray(photos.pixels([photo], [0])[0].permute(1, 2, 0).numpy())
    return image.resize((round(width * scale), round(height * scale)), Image.Resampling.LANCZOS)


def _papers_first(scorer: str) -> tuple[bool, str]:
    return scorer not in ("prototype", "svm"), scorer
