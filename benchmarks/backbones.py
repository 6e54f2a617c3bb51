"""Accuracy beside speed, as one chart: python benchmarks/backbones.py DATA OUT fast accurate [NAME=FOLDER...]

Each model is scored as in model_card.py, and all are timed in turns through Predictor. A model of MobileNetV4-small
gets what the benchmark's peer gets: folded batch norms, and its fastest precision, compiled or graphed. DINOv2-S alone
has no head, so it has a speed and no accuracy. OUT gets backbones.json and backbones.png.
"""

import argparse
import json
import math
from functools import partial
from pathlib import Path
from typing import Any

import torch
from held_out import Labelled, print_markdown, public_held_out
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter
from model_card import Figures, region_figures, regions_of
from torch import Tensor

import scenecov
from scenecov.data.locations import existing_folder
from scenecov.errors import InputError
from scenecov.model import SceneModel
from scenecov.ops.devices import batch_size, pick_device
from scenecov.predictor import Predictor
from scenecov.terminal import fail
from scenecov.timing import backbone_peers, suite, tables
from scenecov.timing.backbone_peers import Describe
from scenecov.timing.inputs import Inputs
from scenecov.timing.measure import Case, measure, warmed

SETS = "TestSet1", "MSRC and COCO"
DINOV2 = "DINOv2-S with no head"
Point = dict[str, Any]  # a name, how it ran, its rate with the lowest and highest, and an accuracy on each of SETS


def ways_to_run(model: SceneModel, batch: Tensor, compiling: bool) -> dict[str, Describe]:
    """Ours run as they come."""
    if not backbone_peers.has_mobilenet(model):
        return {"default": Predictor(model, batch.device)}
    ways = backbone_peers.ways(batch.device, compiling)
    return {str(way): backbone_peers.mobilenet_predictor(model, batch.device, way, len(batch)) for way in ways}


def fastest_ways(predictors: dict[str, dict[str, Describe]], batch: Tensor, compiling: bool) -> list[Point]:
    works = {
        (name, way): partial(warmed, partial(predictor, batch))
        for name, ways in predictors.items()
        for way, predictor in ways.items()
    }
    for way in backbone_peers.ways(batch.device, compiling):
        works[DINOV2, str(way)] = partial(backbone_peers.dinov2, len(batch), batch.device, way)
    keys = {f"{name} ({way})": (name, way) for name, way in works}
    contenders = {title: works[key] for title, key in keys.items()}
    timed = measure(Case("", len(batch), batch.clone, contenders), batch.device, repeats=5, seconds=0.3)
    for title, cause in timed["failed"].items():
        print(f"{title} failed ({cause}).")
    best = {}
    for title, rates in sorted(timed["peers"].items(), key=lambda item: item[1]["rate"]):
        name, way = keys[title]
        best[name] = {"name": name, "way": way} | rates
    return list(best.values())[::-1]


def concept_maps(describe: Describe, images: Tensor, like: Tensor) -> Tensor:
    """In whole batches ``like`` the timed one, since a graph or a compiled network is for that shape alone."""
    count = len(like)
    padded = images[torch.arange(math.ceil(len(images) / count) * count) % len(images)]
    batches = (torch.empty_like(like).copy_(batch) for batch in padded.split(count))
    return torch.cat([describe(batch).concept_map.cpu() for batch in batches])[: len(images)]


def regions_right(photos: list[Labelled], maps: Tensor, concepts: list[str]) -> Figures:
    figures = region_figures(regions_of(photos, maps, concepts))
    return {title: figures[f"Regions right, {title}: one class fills over 50%"] for title in SETS}


def chart(points: list[Point], machine: str, path: Path) -> None:
    figure = Figure((10, 4.2), layout="constrained")
    rates = [point["rate"] for point in points]
    for axis, title in zip(figure.subplots(1, 2, sharey=True), SETS, strict=True):
        for number, point in enumerate(points):
            style = {"color": f"C{number}", "label": f"{point['name']}: {point['rate']:,.0f} a second"}
            if title not in point:
                axis.axvline(point["rate"], linestyle=":", **style)
                continue
            spread = [[point["rate"] - point["low"]], [point["high"] - point["rate"]]]
            axis.errorbar(point["rate"], point[title], xerr=spread, fmt="o", markersize=8, **style)
            place = point["rate"], point[title]
            axis.annotate(f"{point[title]:.1%}", place, (0, 9), textcoords="offset points", ha="center", fontsize=9)
        axis.set(title=title, xscale="log", xlim=(min(rates) / 1.6, max(rates) * 1.6), xlabel="photos a second")
        axis.margins(y=0.15)
        axis.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), minor_formatter=NullFormatter())
        axis.xaxis.set_major_formatter("{x:,g}")
        axis.yaxis.set_major_formatter("{x:.1%}")
        axis.grid(alpha=0.25)
        axis.spines[["top", "right"]].set_visible(False)
    figure.axes[0].set_ylabel("regions right, where one class fills over half")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False)
    figure.suptitle(machine, fontsize=9)
    figure.savefig(path, dpi=110)


def study(data: str, out: Path, sources: list[str], device_name: str, compiling: bool) -> None:
    device = pick_device(device_name)
    models = {source.split("=", 1)[0]: scenecov.load(source.split("=", 1)[-1]) for source in sources}
    for name, model in models.items():
        if model.classifier is None:
            raise InputError(f"{name} has no concepts, so its regions cannot be scored.")
    photos = public_held_out(existing_folder(data, "DATA"))
    images = torch.cat(list(scenecov.data.read_batches([photo.sample.path for photo in photos], (256, 256))))
    batch = images[: batch_size(device)].to(device)

    predictors = {name: ways_to_run(model, batch, compiling) for name, model in models.items()}
    points = fastest_ways(predictors, batch, compiling)
    for point in points:
        if (name := point["name"]) in models:
            maps = concept_maps(predictors[name][point["way"]], images, batch)
            point |= regions_right(photos, maps, models[name].concepts)

    facts = {"machine": suite.machine(Inputs({"device": device, "threads": None})), "photos": "own"}
    machine = f"Batches of {len(batch)} at 256×256. {tables.describe_machine(facts)}"
    lines = [[p["name"], p["way"], f"{p['rate']:,.0f}", *(p.get(title, "") for title in SETS)] for p in points]
    print_markdown(["", "Run as", "Photos a second", *(f"Regions right, {title}" for title in SETS)], lines)
    out.mkdir(parents=True, exist_ok=True)
    (out / "backbones.json").write_text(json.dumps(facts | {"points": points}, indent=1) + "\n")
    chart(points, machine, out / "backbones.png")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="the folder that holds siftflow/, msrc21/ and cocostuff/")
    parser.add_argument("out", type=Path)
    parser.add_argument("models", nargs="+", help="a shipped model's name, a model's folder, or NAME=FOLDER")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--compile", action=argparse.BooleanOptionalAction, default=True, help="the peers")
    given = parser.parse_args()
    try:
        study(given.data, given.out, given.models, given.device, given.compile)
    except InputError as error:
        fail(str(error))
