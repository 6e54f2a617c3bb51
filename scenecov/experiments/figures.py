"""The report's charts, each as a PNG data address."""

import base64
import io
import math
import warnings
from collections.abc import Sequence
from typing import Any

import matplotlib
import torch
from matplotlib.figure import Figure
from PIL import Image
from torch import Tensor

from scenecov.concepts.picture import distinct_colors
from scenecov.experiments.photo_set import UNKNOWN
from scenecov.experiments.results import RowResult
from scenecov.retrieval.metrics import RECALLS, precision_curve

STYLE: Any = {"text.parse_math": False, "font.size": 9, "axes.spines.top": False, "axes.spines.right": False}
_RECALL = torch.arange(1, RECALLS + 1) / RECALLS
_LEGEND_LINES = 24  # in each of its columns
_DASHES = ("-", "--", ":")
Curves = dict[str, Tensor]


def address(picture: Figure | Image.Image) -> str:
    buffer = io.BytesIO()
    if isinstance(picture, Figure):
        kind = "png"
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # a name in a script that the font lacks
            picture.savefig(buffer, format=kind, dpi=100)
    else:
        kind = "jpeg"
        picture.save(buffer, kind, quality=85)
    return f"data:image/{kind};base64,{base64.b64encode(buffer.getvalue()).decode()}"


def _panels(count: int, width: float, height: float, legend: int) -> tuple[Figure, list[Any]]:
    """``count`` axes of that many inches each, with room beside them for ``legend`` entries."""
    cols = min(count, 4)
    rows = math.ceil(count / cols)
    whole_width = max(cols * width, 4) + 2.2
    whole_height = max(rows * height, 0.2 * min(legend, _LEGEND_LINES)) + 0.4
    figure = Figure((whole_width, whole_height), layout="constrained")
    axes = list(figure.subplots(rows, cols, squeeze=False, sharex=True, sharey=True).flat)
    for spare in axes[count:]:
        spare.remove()
    return figure, axes[:count]


def _add_legend(figure: Figure, entries: dict[str, Any]) -> None:
    columns = max(1, math.ceil(len(entries) / _LEGEND_LINES))
    figure.legend(entries.values(), entries.keys(), loc="outside right upper", frameon=False, ncols=columns)


def category_curves(result: RowResult, scorer: str) -> Curves:
    """For each category, the precision at each recall when all held-out photos are ranked by ``scorer``."""
    known = result.wanted != UNKNOWN
    if f"eer_{scorer}" not in result.metrics:
        return {}
    order = result.scores[f"score:{scorer}"][known].T.argsort(1, descending=True)
    relevant = result.wanted[known][order] == torch.arange(len(order))[:, None]
    curves = zip(result.known, precision_curve(relevant), relevant.any(1), strict=True)
    return {name: curve for name, curve, present in curves if present}


def example_curves(result: RowResult) -> Curves:
    """For each category, the mean precision at each recall of its photos as queries."""
    return _category_means(result, "curve")


def _category_means(result: RowResult, score: str) -> dict[str, Tensor]:
    members = {name: result.category == number for number, name in enumerate(result.photos.categories)}
    return {name: result.scores[score][chosen].mean(0) for name, chosen in members.items() if chosen.any()}


def curves_chart(panels: dict[str, Curves]) -> str:
    names = list(dict.fromkeys(name for curves in panels.values() for name in curves))
    width, height = (5.0, 3.6) if len(panels) == 1 else (2.6, 2.5)
    figure, axes = _panels(len(panels), width, height, legend=len(names))
    colors, lines = matplotlib.colormaps["tab10"], {}
    for axis, (title, curves) in zip(axes, panels.items(), strict=True):
        for name, curve in curves.items():
            lap, color = divmod(names.index(name), colors.N)  # when the colours run out, the dashes change
            lines[name] = axis.plot(_RECALL, curve, color=colors(color), linestyle=_DASHES[lap % len(_DASHES)])[0]
        axis.set(title=title, xlim=(0, 1), ylim=(0, 1.02))
        axis.title.set_fontsize(9)
        axis.grid(alpha=0.25)
    figure.supxlabel("recall", fontsize=9)
    figure.supylabel("precision", fontsize=9)
    _add_legend(figure, lines)
    return address(figure)


def bars_chart(results: Sequence[RowResult], metrics: Sequence[str]) -> str:
    """Each row's value of each metric, with its standard error."""
    figure = Figure((2.2 * len(metrics) + 2.4, 0.26 * len(results) + 0.9), layout="constrained")
    axes = figure.subplots(1, len(metrics), squeeze=False, sharey=True)[0]
    names = [result.name for result in results]
    for axis, metric in zip(axes, metrics, strict=True):
        values = [result.metrics.get(metric, 0) for result in results]
        errors = [result.error(metric) or torch.nan for result in results]
        axis.barh(range(len(results)), values, xerr=errors, color="#4f8fc0", tick_label=names, capsize=2)
        axis.set(title=metric, xlim=(0, 1), ylim=(len(results) - 0.4, -0.6))
        axis.title.set_fontsize(9)
    return address(figure)


def prototypes_chart(result: RowResult) -> str:
    """Each category's mean held-out COV, an area to a bar."""
    photos, means = result.photos, _category_means(result, "cov")
    largest_shares = torch.cat(list(means.values())).amax(0)
    shown = (largest_shares >= 0.01).nonzero()[:, 0].tolist()
    figure, axes = _panels(len(means), 2.4, 1.5, legend=len(shown))
    bars, colors = {}, distinct_colors(photos.concepts)
    for axis, (name, mean) in zip(axes, means.items(), strict=True):
        lefts = mean[:, shown].cumsum(1) - mean[:, shown]
        for place, number in enumerate(shown):
            concept = photos.concepts[number]
            bars[concept] = axis.barh(
                range(len(mean)),
                mean[:, number],
                0.9,
                lefts[:, place],
                color=colors[concept],
                edgecolor="#555",
                linewidth=0.3,
            )
        axis.set(title=name, xlim=(0, 1), ylim=(len(mean) - 0.5, -0.5), yticks=[])
    _add_legend(figure, bars)
    return address(figure)
