"""The figures of docs/models.md: python benchmarks/model_card.py DATA [MODEL...]"""

import sys
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import torch
from held_out import Labelled, labelled, print_markdown, public_held_out
from torch import Tensor

import scenecov
from scenecov.data.dataset import NO_CATEGORY

THINGS = set(
    "person face body bird cat dog cow sheep horse elephant bear zebra giraffe car bus boat bicycle motorcycle "
    "aeroplane airplane train truck chair couch bed bench table desk-stuff cabinet shelf furniture-other".split()
) | {"dining table"}


def exposed(images: Tensor, stops: float) -> Tensor:
    return ((images / 255) ** 2.2 * 2**stops).clamp(max=1) ** (1 / 2.2)


CHANGES: dict[str, Callable[[Tensor], Tensor]] = {
    "one stop more": lambda images: exposed(images, 1),
    "one stop less": lambda images: exposed(images, -1),
    "grey": lambda images: images.float().mean(1, keepdim=True) / 255,
    "made-up fog (70% pale grey)": lambda images: 0.3 * images / 255 + 0.7 * 0.8,
    "made-up night (six stops less)": lambda images: exposed(images, -6),
}


def mean(values: list[bool] | list[float]) -> float:
    return sum(values) / len(values)


def regions(
    photos: list[Labelled], maps: Tensor, concepts: list[str], least: float = 0.5
) -> list[tuple[str, str, tuple[str, ...], str]]:
    """For each region that one class mostly fills: its set, that class, what it allows, and the top concept."""
    found = []
    for photo, concept_map in zip(photos, maps, strict=True):
        shares, classes = photo.shares.flatten(1).max(0)
        for share, number, top in zip(
            shares.tolist(), classes.tolist(), concept_map.argmax(0).flatten().tolist(), strict=True
        ):
            if share > least and (allowed := photo.sample.meanings[number]):
                found.append((photo.source, photo.classes[number], allowed, concepts[top]))
    return found


def share_error(photo: Labelled, concept_map: Tensor, concepts: list[str]) -> float:
    """Over the pixels whose class can only be one concept."""
    table = torch.tensor([[meaning == (name,) for meaning in photo.sample.meanings] for name in concepts]).float()
    truth = (table @ photo.shares.flatten(1)).view_as(concept_map)
    return float(((concept_map * truth.sum(0) - truth).sum((1, 2)) / truth.sum()).abs().mean())


@torch.no_grad()
def figures(name: str, public: list[Labelled], grids: list[Labelled]) -> dict[str, object]:
    model = scenecov.load(name)

    def pixels(photos: list[Labelled]) -> Tensor:
        return model.prepare([scenecov.read_image(photo.sample.path) for photo in photos])

    def maps_of(images: Tensor) -> Tensor:
        return torch.cat([model.forward_features(batch) for batch in images.split(32)])

    images = pixels(public)
    described = [model.describe(batch) for batch in images.split(32)]
    maps = torch.cat([part.concept_map for part in described])
    named = model.name_categories(torch.cat([part.category_scores for part in described]))
    seen, pure, found = regions(public, maps, model.concepts), regions(public, maps, model.concepts, 0.7499), {}
    for title, sources in (("TestSet1", ["siftflow"]), ("MSRC and COCO", ["msrc21", "cocostuff"])):
        for least, chosen in (("75% or more", pure), ("over 50%", seen)):
            right = [top in allowed for source, _, allowed, top in chosen if source in sources]
            found[f"Regions right, {title}: one class fills {least}"] = mean(right)
    found["People, animals, vehicles and furniture called `other`"] = mean(
        [top == "other" for _, kind, _, top in seen if kind in THINGS]
    )
    found["Scenery called `other`"] = mean([top == "other" for _, _, allowed, top in seen if "other" not in allowed])
    pairs = list(zip(public, named, strict=True))
    found["Category right, TestSet1"] = mean(
        [given == p.sample.category for p, given in pairs if p.source == "siftflow"]
    )
    found["No category for indoor and close-up photos"] = mean(
        [given is None for p, given in pairs if p.sample.category == NO_CATEGORY]
    )
    errors = [share_error(photo, concept_map, model.concepts) for photo, concept_map in zip(public, maps, strict=True)]
    found["`share_error`"] = float(torch.tensor(errors).nanmean())

    own = regions(grids, maps_of(pixels(grids)), model.concepts, 0.75)
    for concept in model.concepts:
        if hits := [top == concept for _, _, allowed, top in seen if allowed == (concept,)]:
            found[f"Public recall: {concept} ({len(hits):,} regions)"] = mean(hits)
    for concept in model.concepts:
        if hits := [top == concept for _, _, allowed, top in own if allowed == (concept,)]:
            f1 = 2 * sum(hits) / (len(hits) + sum(top == concept for *_, top in own))
            found[f"Model-labelled recall / F1: {concept} ({len(hits):,} regions)"] = f"{mean(hits):.3f} / {f1:.3f}"

    scenes = [place for place, photo in enumerate(public) if photo.source == "siftflow"]
    before = maps[scenes].mean((2, 3))
    for title, change in CHANGES.items():
        after = maps_of(change(images[scenes])).mean((2, 3))
        gained = Counter(dict(zip(model.concepts, (after - before).mean(0).tolist(), strict=True))).most_common(1)[0]
        found[f"Share of a photo that changes concept: {title}"] = (
            f"{float((after - before).abs().sum(1).mean()) / 2:.3f} ({gained[0]} +{gained[1]:.3f})"
        )
    return found


if __name__ == "__main__":
    root, names = Path(sys.argv[1]), sys.argv[2:] or ["accurate", "fast"]
    columns = [figures(name, public_held_out(root), labelled(root, "grid")) for name in names]
    print_markdown(["", *names], [[key, *(column[key] for column in columns)] for key in columns[0]])
