"""Search on photos that the shipped models never saw: python benchmarks/queries.py DATA

Queries are judged by the public masks. The list was fixed before any result was seen.
"""

import shutil
import sys
import tempfile
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch
from held_out import Labelled, print_markdown, public_held_out

import scenecov
from scenecov.retrieval.metrics import average_precision

QUERIES = {
    "no": [
        "water, no building",
        "lots of building, no sky",
        "lots of grass, no sky",
        "lots of foliage, no sky",
        "lots of sky, no foliage",
        "road, no sky",
    ],
    "place": [
        "lots of water at the bottom",
        "lots of foliage on the left",
        "mostly road at the bottom",
        "mostly building on the right",
        "mostly grass at the bottom",
        "lots of sand at the bottom",
    ],
    "two concepts": [
        "sky and water",
        "lots of building and some road",
        "lots of sky and some road",
        "building and foliage",
        "grass and sky",
        "sky > 40% and foliage",
    ],
}


def one_concept(meaning: tuple[str, ...]) -> str:
    """Trees and plants are foliage; a mountain, which may be any of four, is none."""
    if "foliage" in meaning and "rocks" not in meaning:
        return "foliage"
    if meaning == ("field", "grass"):
        return "grass"
    return meaning[0] if len(meaning) == 1 else ""


def concept_shares(photo: Labelled, counts_for: list[list[bool]]) -> torch.Tensor:
    """``(C, rows, cols)``, given which classes count for each concept."""
    return torch.einsum("ck,kyx->cyx", torch.tensor(counts_for).float(), photo.shares)


def as_columns(maps: list[torch.Tensor]) -> dict[str, np.ndarray]:
    cells = torch.stack(maps, 3)
    return {"shares": cells.mean((1, 2)).numpy(), "cells": (255 * cells).round().byte().numpy()}


def true_columns(photos: list[Labelled], concepts: list[str]) -> dict[str, np.ndarray]:
    """The masks as the library's own columns."""
    maps = []
    for photo in photos:
        names = [one_concept(meaning) for meaning in photo.sample.meanings]
        maps.append(concept_shares(photo, [[name == concept for name in names] for concept in concepts]))
    return as_columns(maps)


def may_be_true(photo: Labelled, condition: Any, truth: dict[str, np.ndarray], concepts: list[str]) -> bool:
    """Whether a miss might be the mask's: the query holds if its ambiguous and unlabelled pixels go its way."""
    allowed = [[not meaning or concept in meaning for meaning in photo.sample.meanings] for concept in concepts]
    generous = as_columns([concept_shares(photo, allowed)])
    return all(
        part.scores(generous if part.high > 1 else truth)[0] >= 0 for part in getattr(condition, "parts", [condition])
    )


def feedback(library: scenecov.Library, photos: dict[str, Labelled]) -> list[float]:
    """MAP over the photos not yet judged, before and after one round on the top 20.

    Relevant means the same category.
    """
    scenes, results = {name: p.sample.category for name, p in photos.items() if p.source == "siftflow"}, {}
    home = library.folders[0] / "siftflow"
    for name, category in scenes.items():
        first = [
            match for match in library.search(like=home / name, k=len(scenes), folder=home) if match.path.name != name
        ]
        liked, unliked = (
            [m for m in first[:20] if (scenes[m.path.name] == category) == right] for right in (True, False)
        )
        second = library.search(like=[home / name, *liked], unlike=unliked, k=len(scenes), folder=home)
        left = {match.id for match in first[20:]}
        rankings = torch.tensor(
            [[scenes[m.path.name] == category for m in ranking if m.id in left] for ranking in (first, second)]
        )
        if rankings.any():
            results.setdefault(category, []).append(average_precision(rankings))
    return torch.stack([torch.stack(each).mean(0) for each in results.values()]).mean(0).tolist()


def main(root: Path) -> None:
    photos, queries = public_held_out(root), [query for some in QUERIES.values() for query in some]
    places = {photo.sample.path.name: place for place, photo in enumerate(photos)}
    columns, gains = {}, []
    with tempfile.TemporaryDirectory() as scratch:
        for photo in photos:
            Path(scratch, "photos", photo.source).mkdir(parents=True, exist_ok=True)
            shutil.copy(photo.sample.path, Path(scratch, "photos", photo.source))
        for model in ("open", "accurate", "fast"):
            library = scenecov.Library(Path(scratch, model))
            library.index(Path(scratch, "photos"), model)
            truth = true_columns(photos, library.concepts)
            true = [library.language().parse(query).scores(truth) >= 0 for query in queries]
            tops = [[places[match.path.name] for match in library.search(query, k=10)] for query in queries]
            columns[model] = [float(right[top].sum() / 10) for right, top in zip(true, tops, strict=True)]
            misses = [
                (query, photos[n])
                for query, right, top in zip(queries, true, tops, strict=True)
                for n in top
                if not right[n]
            ]
            parse, concepts = library.language().parse, library.concepts
            open_cases = sum(
                may_be_true(photo, parse(query), true_columns([photo], concepts), concepts) for query, photo in misses
            )
            print(f"{model}: {len(misses)} wrong photos, of which the masks leave {open_cases} open.")
            gains.append([model, *feedback(library, {photo.sample.path.name: photo for photo in photos})])
    rows = [
        [query, int(true[n].sum()), *(f"{column[n]:.1f}" for column in columns.values())]
        for n, query in enumerate(queries)
    ]
    print_markdown(
        ["Query", f"True of ({len(photos)})", *columns], [*rows, ["Mean", "", *map(fmean, columns.values())]]
    )
    print_markdown(["Model", "map before feedback", "after"], gains)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
