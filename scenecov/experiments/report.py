"""``report.html``: one self-contained page."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import matplotlib
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from scenecov.concepts.picture import distinct_colors, paint
from scenecov.experiments import figures
from scenecov.experiments.photo_set import UNKNOWN, PhotoSet
from scenecov.experiments.pixel_scoring import example_image, example_photos, has_pixel_labels
from scenecov.experiments.results import RowResult, metric_names
from scenecov.photos.small_copies import as_picture

_NEIGHBOR_SIDE = 160  # pixels
_MOST_CONCEPTS = 24  # in a confusion matrix: the commonest
_HEADLINES = ("region_accuracy", "region_balanced_accuracy", "eer_svm", "eer_prototype", "map", "map_at_50")


class _Tile(NamedTuple):
    picture: str
    caption: str
    right: bool = True
    large: bool = True


class _Example(NamedTuple):
    name: str
    tiles: list[_Tile]
    concepts: set[int]  # those that are drawn


def render(metrics: dict[str, Any], results: Sequence[RowResult], settings: dict[str, Any]) -> str:
    names = metric_names([result.metrics for result in results])
    classified = [result for result in results if "truth" in result.scores]
    featured = _featured(results, classified, settings["name"])
    ranked = bool((featured.category >= 0).any())
    headlines = [name for name in _HEADLINES if name in names][-4:]
    examples = [_example(featured, photo) for photo in example_photos(featured.photos, featured.scores["photo"])]
    drawn = {number for example in examples for number in example.concepts}
    colors = distinct_colors(featured.photos.concepts)
    legend = {name: colors[name] for number, name in enumerate(featured.photos.concepts) if number in drawn}
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    template = environment.from_string(Path(__file__).with_name("report.html").read_text(encoding="utf-8"))
    with matplotlib.rc_context(figures.STYLE):
        return template.render(
            run=metrics,
            captions=settings.get("captions", {}),
            results=results,
            metrics=names,
            categories=featured.photos.categories,
            bars=figures.bars_chart(results, headlines) if len(results) > 1 and headlines else None,
            curves=_curves(results) if ranked else [],
            confusions=[_confusion(result) for result in classified],
            overlaps=_overlaps(results),
            namings=[_category_confusion(result) for result in results if "category_confusion" in result.metrics],
            featured=featured.name,
            prototypes=figures.prototypes_chart(featured) if ranked and "cov" in featured.scores else None,
            examples=examples,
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
        panels = {title: curves for title, curves in panels.items() if curves}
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
    return {"name": result.name, "columns": list(shown), "rows": rows}


def _category_confusion(result: RowResult) -> dict[str, Any]:
    confusion = result.metrics["category_confusion"]
    rows = {}
    for name, counts in zip(confusion["categories"], confusion["counts"], strict=True):
        if photos := sum(counts):
            rows[name] = [count / photos for count in counts], photos
    return {"name": result.name, "columns": confusion["categories"], "rows": rows}


def _overlaps(results: Sequence[RowResult]) -> dict[str, Any] | None:
    """The rows that were scored on pixels, and the concepts that any of them has."""
    scored = [result for result in results if "miou" in result.metrics]
    if not scored:
        return None
    found = {concept for result in scored for concept in result.metrics["per_concept_pixels"]}
    return {"results": scored, "concepts": [concept for concept in scored[0].photos.concepts if concept in found]}


def _example(result: RowResult, photo: int) -> _Example:
    photos, scores = result.photos, result.scores
    place, sample = scores["photo"].tolist().index(photo), photos.samples[photo]
    picture = as_picture(example_image(photos, photo))

    caption, right = sample.category or "photo", True
    if "named" in scores and sample.category not in (None, result.named(place)):
        caption, right = f"{caption}, taken for {result.named(place)}", bool(result.wanted[place] == UNKNOWN)
    tiles = [_Tile(figures.address(picture), caption, right)]
    maps = _concept_maps(result, photo, place)
    for caption, top in maps.items():
        tiles.append(_Tile(figures.address(paint(picture, top, photos.concepts)), caption))
    if "nearest" in scores:
        nearest = [near for near in scores["nearest"][place].tolist() if near >= 0]
        tiles += [_neighbor(photos, near, rank, sample.category) for rank, near in enumerate(nearest, 1)]
    return _Example(sample.name, tiles, {number for top in maps.values() for number in top.unique().tolist()})


def _concept_maps(result: RowResult, photo: int, place: int) -> dict[str, Tensor]:
    """A photo's true and predicted concepts, by their captions: of each pixel where there are any, else of regions."""
    photos, scores, maps = result.photos, result.scores, {}
    if "truth" in scores:
        maps = {"pure labels": scores["truth"][place], "predicted": scores["predicted"][place]}
    if "example_masks" in scores:
        maps["predicted"] = scores["example_masks"][scores["example_photos"].tolist().index(photo)]
        if has_pixel_labels(photos.samples[photo]):
            maps = {"labels": _labels_as_scored(photos, photo, maps["predicted"]), "predicted": maps["predicted"]}
    return maps


def _labels_as_scored(photos: PhotoSet, photo: int, predicted: Tensor) -> Tensor:
    """Where a class allows several concepts, the predicted one if it is among them, and else the first."""
    kinds = F.interpolate(photos.mask(photo)[None, None].float(), predicted.shape, mode="nearest-exact")[0, 0].long()
    allowed = F.pad(photos.labels().allowed, (0, 0, 1, 0))  # the first kind is unlabelled
    first = allowed.byte().argmax(1)
    return torch.where(allowed[kinds, predicted.long()], predicted, first[kinds]).masked_fill(kinds == 0, -1)


def _neighbor(photos: PhotoSet, near: int, rank: int, wanted: str | None) -> _Tile:
    picture, category = as_picture(photos.pixels([near], [0])[0]), photos.samples[near].category
    picture.thumbnail((_NEIGHBOR_SIDE, _NEIGHBOR_SIDE), Image.Resampling.LANCZOS)
    return _Tile(figures.address(picture), f"{rank}. {category}", category == wanted, large=False)


def _papers_first(scorer: str) -> tuple[bool, str]:
    return scorer not in ("prototype", "svm"), scorer
