"""Search by any word, on held-out photos: python benchmarks/word_queries.py DATA QUERIES.json

The file has, for each set, its `photos` (paths under DATA) and `queries`, each with its `kind`, its `text`, and the
places of the photos that it is `true` of or `unclear` for. Each set is indexed alone, with the defaults.
"""

import json
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import torch
from held_out import print_markdown
from word_classes import is_kept_out

import scenecov
from scenecov.features.siglip import image_tower
from scenecov.photos.reader import Reader, whole
from scenecov.words.text_tower import text_tower

KINDS = {"word": "A word", "amount": "Amount", "place": "Place", "without": "Without"}
ABSENT = "volcano, penguin, violin, tractor, fireworks, igloo, camel, sushi, submarine, hot air balloon".split(", ")


class Result(NamedTuple):
    method: str
    kind: str
    kept_out: bool  # none of its classes was calibrated on
    average_precision: float
    listed: int  # of the judged photos
    right: int


def classes_of(text: str) -> list[str]:
    """The wanted one, and any that is not."""
    return re.sub(r"^lots of | (on|at) the \w+$", "", text).split(" without ")


def judged(method: str, query: dict[str, Any], ranking: list[int]) -> Result:
    """A true photo that is not in the ranking is a miss."""
    hits = torch.tensor(
        [photo in query["true"] for photo in ranking if photo not in query["unclear"]], dtype=torch.bool
    )
    precisions = hits.cumsum(0) / torch.arange(1, len(hits) + 1)
    average = float(precisions[hits].sum() / len(query["true"]))
    kept_out = all(map(is_kept_out, classes_of(query["text"])))
    return Result(method, query["kind"], kept_out, average, len(hits), int(hits.sum()))


@torch.no_grad()
def whole_photo_searches(paths: list[Path], queries: list[dict[str, Any]]) -> Iterator[Result]:
    tower = image_tower(torch.device("cpu"))
    photos = torch.cat([tower.whole(tower(whole(batch))) for batch in Reader((256, 256)).batches(paths, 16)])
    for query in queries:
        texts = torch.from_numpy(text_tower()([query["text"], *classes_of(query["text"])]))
        vectors = {"SigLIP 2, the sentence": texts[0], "SigLIP 2, plus and minus": texts[1] - texts[2:].sum(0) / 2}
        for method, vector in vectors.items():
            yield judged(method, query, (photos @ vector).argsort(descending=True).tolist())


def our_searches(library: scenecov.Library, queries: list[dict[str, Any]]) -> Iterator[Result]:
    for query in queries:
        matches = library.search(query["text"], k=len(library))
        yield judged("`open`", query, [int(path.stem) for match in matches for path in match.paths])


def row(title: str, results: list[Result]) -> list[Any]:
    by_kind = [[one.average_precision for one in results if one.kind == kind] for kind in KINDS]
    precision = sum(one.right for one in results) / sum(one.listed for one in results)
    means = [fmean(some) if some else "" for some in by_kind]
    return [title, len(results), *means, fmean(one.average_precision for one in results), precision]


def main(root: Path, file: Path) -> None:
    results, false_alarms = list[Result](), []
    for photo_set in json.loads(file.read_bytes()).values():
        paths = [root / photo for photo in photo_set["photos"]]
        with tempfile.TemporaryDirectory() as scratch, scenecov.Library(Path(scratch, "index")) as library:
            Path(scratch, "photos").mkdir()
            for place, path in enumerate(paths):
                shutil.copy(path, Path(scratch, "photos", f"{place}{path.suffix}"))
            library.index(Path(scratch, "photos"))
            results += our_searches(library, photo_set["queries"])
            false_alarms += [library.search(word).total / len(library) for word in ABSENT]
        results += whole_photo_searches(paths, photo_set["queries"])
    rows = []
    for suffix, kept in (("", (False, True)), (", kept-out classes", (True,))):
        for method in dict.fromkeys(one.method for one in results):
            rows.append(row(method + suffix, [r for r in results if r.method == method and r.kept_out in kept]))
    print_markdown(["Search", "Queries", *KINDS.values(), "All", "Listed photos that are true"], rows)
    print(f"Words for what these sets do not show list {fmean(false_alarms):.1%} of the photos.")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
