"""The figures of docs/models.md: python benchmarks/model_card.py DATA [MODEL...]"""

import sys
from collections.abc import Callable
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import torch
from held_out import Labelled, labelled, print_markdown, public_held_out
from torch import Tensor

import scenecov
from scenecov.data.dataset import NO_CATEGORY
from scenecov.data.views import exposed
from scenecov.predictor import Predictor

Figures = dict[str, object]
THINGS = set(
    "person face body bird cat dog cow sheep horse elephant bear zebra giraffe car bus boat bicycle motorcycle "
    "aeroplane airplane train truck chair couch bed bench table desk-stuff cabinet shelf furniture-other".split()
) | {"dining table"}
AT_THEIR_WORD = {"grass": ("grass",), "field": ("field", "flowers")}  # SIFT Flow's classes, if they were our concepts
STOPS: dict[str, Callable[[Tensor], Tensor]] = {
    "one stop more": lambda images: exposed(images / 255, 1),
    "one stop less": lambda images: exposed(images / 255, -1),
}
CHANGES = STOPS | {
    "grey": lambda images: images.float().mean(1, keepdim=True) / 255,
    "made-up fog (70% pale grey)": lambda images: 0.3 * images / 255 + 0.7 * 0.8,
    "made-up night (six stops less)": lambda images: exposed(images / 255, -6),
}


class Region(NamedTuple):
    source: str
    kind: str  # the class that fills most of it
    share: float  # how much
    allowed: tuple[str, ...]
    top: str


def regions_of(photos: list[Labelled], maps: Tensor, concepts: list[str]) -> list[Region]:
    """The regions that one class fills to over a half."""
    found = []
    for photo, concept_map in zip(photos, maps, strict=True):
        shares, classes = photo.shares.flatten(1).max(0)
        tops = concept_map.argmax(0).flatten()
        for share, number, top in zip(shares.tolist(), classes.tolist(), tops.tolist(), strict=True):
            if share > 0.5 and (allowed := photo.sample.meanings[number]):
                found.append(Region(photo.source, photo.classes[number], share, allowed, concepts[top]))
    return found


def region_figures(regions: list[Region]) -> Figures:
    found: Figures = {}
    scenes = [region for region in regions if region.source == "siftflow"]
    others = [region for region in regions if region.source != "siftflow"]
    for title, some in (("TestSet1", scenes), ("MSRC and COCO", others)):
        for amount, least in (("75% or more", 0.75), ("over 50%", 0.5)):
            right = [region.top in region.allowed for region in some if region.share >= least]
            found[f"Regions right, {title}: one class fills {amount}"] = fmean(right)
    found["Regions right, TestSet1, over 50%, with the labellers' own grass and field"] = fmean(
        region.top in AT_THEIR_WORD.get(region.kind, region.allowed) for region in scenes
    )
    things = [region for region in regions if region.kind in THINGS]
    scenery = [region for region in regions if "other" not in region.allowed]
    found["People, animals, vehicles and furniture called `other`"] = fmean(one.top == "other" for one in things)
    found["Scenery called `other`"] = fmean(region.top == "other" for region in scenery)
    return found


def category_figures(photos: list[Labelled], named: list[str | None]) -> Figures:
    pairs = list(zip(photos, named, strict=True))
    right = [given == photo.sample.category for photo, given in pairs if photo.source == "siftflow"]
    unnamed = [given is None for photo, given in pairs if photo.sample.category == NO_CATEGORY]
    return {"Category right, TestSet1": fmean(right), "No category for indoor and close-up photos": fmean(unnamed)}


def share_error(photo: Labelled, concept_map: Tensor, concepts: list[str]) -> float:
    """Over the pixels whose class can only be one concept."""
    table = torch.tensor([[meaning == (name,) for meaning in photo.sample.meanings] for name in concepts]).float()
    truth = (table @ photo.shares.flatten(1)).view_as(concept_map)
    return float(((concept_map * truth.sum(0) - truth).sum((1, 2)) / truth.sum()).abs().mean())


def recall_figures(public: list[Region], own: list[Region], concepts: list[str]) -> Figures:
    found: Figures = {}
    for concept in concepts:
        if hits := [region.top == concept for region in public if region.allowed == (concept,)]:
            found[f"Public recall: {concept} ({len(hits):,} regions)"] = fmean(hits)
    for concept in concepts:
        if hits := [region.top == concept for region in own if region.allowed == (concept,)]:
            f1 = 2 * sum(hits) / (len(hits) + sum(region.top == concept for region in own))
            found[f"Model-labelled recall / F1: {concept} ({len(hits):,} regions)"] = f"{fmean(hits):.3f} / {f1:.3f}"
    return found


def drift(predictor: Predictor, images: Tensor, maps: Tensor, change: Callable[[Tensor], Tensor]) -> str:
    """The share of a photo that moves to another concept: its mean and 95th percentile, and what gains most."""
    moved = (predictor(change(images)).concept_map - maps).mean((2, 3))
    changed = moved.abs().sum(1) / 2
    gain, winner = moved.mean(0).max(0)
    return f"{changed.mean():.3f} / {changed.quantile(0.95):.3f} ({predictor.model.concepts[winner]} +{gain:.3f})"


def has_snow(photo: Labelled) -> bool:
    snowy = [number for number, meaning in enumerate(photo.sample.meanings) if "snow" in meaning]
    return bool(photo.shares[snowy].any())


def figures(name: str, public: list[Labelled], grids: list[Labelled]) -> Figures:
    predictor = Predictor(name, "cpu")
    model, concepts = predictor.model, predictor.model.concepts
    images = model.prepare([scenecov.read_image(photo.sample.path) for photo in public])
    grid_images = model.prepare([scenecov.read_image(photo.sample.path) for photo in grids])
    described = predictor(images)
    maps, grid_maps = described.concept_map, predictor(grid_images).concept_map

    regions = regions_of(public, maps, concepts)
    found = region_figures(regions) | category_figures(public, model.name_categories(described.category_scores))
    errors = [share_error(photo, concept_map, concepts) for photo, concept_map in zip(public, maps, strict=True)]
    found["`share_error`"] = float(torch.tensor(errors).nanmean())
    found |= recall_figures(regions, regions_of(grids, grid_maps, concepts), concepts)

    scenes = [place for place, photo in enumerate(public) if photo.source == "siftflow"]
    for title, change in CHANGES.items():
        found[f"Drift: {title}"] = drift(predictor, images[scenes], maps[scenes], change)
    snowy = [place for place, photo in enumerate(grids) if has_snow(photo)]
    for title, change in STOPS.items():
        found[f"Drift: {title}, {len(snowy)} photos with snow"] = drift(
            predictor, grid_images[snowy], grid_maps[snowy], change
        )
    return found


if __name__ == "__main__":
    root, names = Path(sys.argv[1]), sys.argv[2:] or ["accurate", "fast"]
    public, grids = public_held_out(root), labelled(root, "grid")
    columns = [figures(name, public, grids) for name in names]
    print_markdown(["", *names], [[key, *(column[key] for column in columns)] for key in columns[0]])
