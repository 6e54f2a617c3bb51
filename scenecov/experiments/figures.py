"""The report's charts, each as a PNG data address."""

import base64
import io
import warnings
from collections.abc import Sequence
from typing import Any

import matplotlib
import torch
from matplotlib.figure import Figure
from PIL import Image
from torch import Tensor

from scenecov.concepts.picture import color_of
from scenecov.experiments.photo_set import UNKNOWN
from scenecov.experiments.results import RowResult
from scenecov.retrieval.metrics import RECALLS, precision_curve

STYLE: Any = {"text.parse_math": False, "font.size": 9, "axes.spines.top": False, "axes.spines.right": False}
_RECALL = torch.arange(1, RECALLS + 1) / RECALLS
Curves = dict[str, Tensor]


def address(picture: Figure | Image.Image) -> str:
    buffer = io.BytesIO()
    if isinstance(picture, Figure):
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # a name in a script that the font lacks
            picture.savefig(buffer, format="png", dpi=100)
    else:
        picture.save(buffer, "JPEG", quality=85)
    kind = "png" if isinstance(picture, Figure) else "jpeg"
    return f"data:image/{kind};base64,{base64.b64encode(buffer.getvalue()).decode()}"


def _panels(count: int, width: float = 2.6, height: float = 2.5, legend: int = 1) -> tuple[Figure, list[Any]]:
    cols = min(count, 4)
    rows = -(-count // cols)
    figure = Figure(
        (max(cols * width, 4) + 2.2, max(rows * height + 0.4, 0.2 * min(legend, 24) + 0.4)), layout="constrained"
    )
    axes = list(figure.subplots(rows, cols, squeeze=False, sharex=True, sharey=True).flat)
    for spare in axes[count:]:
        spare.remove()
    return figure, axes[:count]


def category_curves(result: RowResult, scorer: str) -> Curves:
    """For each category, the precision at each recall when all held-out photos are ranked by ``scorer``."""
    known = result.category != UNKNOWN
    order = result.scores[f"score:{scorer}"][known].T.argsort(1, descending=True)
    relevant = result.category[known][order] == torch.arange(len(order))[:, None]
    curves = zip(result.photos.categories, precision_curve(relevant), relevant.any(1), strict=True)
    return {name: curve for name, curve, present in curves if present}


def example_curves(result: RowResult) -> Curves:
    """For each category, the mean precision at each recall of its photos as queries."""
    members = {name: result.category == number for number, name in enumerate(result.photos.categories)}
    return {name: result.scores["curve"][chosen].mean(0) for name, chosen in members.items() if chosen.any()}


def curves_chart(panels: dict[str, Curves]) -> str:
    names = list(dict.fromkeys(name for curves in panels.values() for name in curves))
    single = len(panels) == 1
    figure, axes = _panels(len(panels), *((5.0, 3.6) if single else (2.6, 2.5)), legend=len(names))
    colors, lines = matplotlib.colormaps["tab10"], {}
    for axis, (title, curves) in zip(axes, panels.items(), strict=True):
        for name, curve in curves.items():
            place = names.index(name)
            (lines[name],) = axis.plot(
                _RECALL, curve, color=colors(place % 10), linestyle=("-", "--", ":")[place // 10 % 3]
            )
        axis.set(title=title, xlim=(0, 1), ylim=(0, 1.02))
        axis.title.set_fontsize(9)
        axis.grid(alpha=0.25)
    figure.supxlabel("recall", fontsize=9)
    figure.supylabel("precision", fontsize=9)
    figure.legend(lines.values(), lines.keys(), loc="outside right upper", frameon=False, ncols=-(-len(names) // 24))
    return address(figure)


def bars_chart(results: Sequence[RowResult], metrics: Sequence[str]) -> str:
    """Each row's value of each metric, with its standard error."""
    figure = Figure((2.2 * len(metrics) + 2.4, 0.26 * len(results) + 0.9), layout="constrained")
    for axis, metric in zip(figure.subplots(1, len(metrics), squeeze=False, sharey=True)[0], metrics, strict=True):
        values, errors = [r.metrics.get(metric, 0) for r in results], [r.error(metric) or torch.nan for r in results]
        axis.barh(
            range(len(results)), values, xerr=errors, color="#4f8fc0", tick_label=[r.name for r in results], capsize=2
        )
        axis.set(title=metric, xlim=(0, 1), ylim=(len(results) - 0.4, -0.6))
        axis.title.set_fontsize(9)
    return address(figure)


def prototypes_chart(result: RowResult) -> str:
    """Each category's mean held-out COV, an area to a bar."""
    photos, cov = result.photos, result.scores["cov"]
    means = {
        name: cov[result.category == n].mean(0)
        for n, name in enumerate(photos.categories)
        if (result.category == n).any()
    }
    shown = [number for number in range(cov.shape[2]) if any(mean[:, number].max() >= 0.01 for mean in means.values())]
    figure, axes = _panels(len(means), 2.4, 1.5, legend=len(shown))
    bars = {}
    for axis, (name, mean) in zip(axes, means.items(), strict=True):
        lefts = mean[:, shown].cumsum(1) - mean[:, shown]
        for place, number in enumerate(shown):
            concept = photos.concepts[number]
            bars[concept] = axis.barh(
                range(len(mean)),
                mean[:, number],
                0.9,
                lefts[:, place],
                color=color_of(concept),
                edgecolor="#555",
                linewidth=0.3,
            )
        axis.set(title=name, xlim=(0, 1), ylim=(len(mean) - 0.5, -0.5), yticks=[])
    figure.legend(bars.values(), bars.keys(), loc="outside right upper", frameon=False, ncols=-(-len(bars) // 24) or 1)
    return address(figure)
