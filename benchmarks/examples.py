"""Query by example as ``search --like`` does it, beside DINOv2 and query expansion: python benchmarks/examples.py DATA

The 200 photos of SIFT Flow's test list, which the shipped models never saw, query each other. A photo is relevant if it
has the query's category.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import torch
import torch.nn.functional as F
from held_out import labelled, print_markdown
from torch import Tensor

import scenecov
from scenecov.features import Encoder
from scenecov.retrieval import ExampleSearch
from scenecov.retrieval.metrics import average_precision


def figures(rankings: Tensor, categories: Tensor) -> list[float]:
    """``map``, and precision in the top 5 and 10, as means over categories; and how often the example leads."""
    itself = rankings == torch.arange(len(rankings))[:, None]
    relevant = categories[rankings[~itself].view(len(rankings), -1)] == categories[:, None]
    each = torch.stack(
        [average_precision(relevant), relevant[:, :5].float().mean(1), relevant[:, :10].float().mean(1)], 1
    )
    means = torch.stack([each[categories == number].mean(0) for number in categories.unique()]).mean(0)
    return [*means.tolist(), float(itself[:, 0].float().mean())]


def main(root: Path) -> None:
    samples = [photo.sample for photo in labelled(root, "siftflow")]
    names = sorted({str(sample.category) for sample in samples})
    categories, rows = torch.tensor([names.index(str(sample.category)) for sample in samples]), []
    with tempfile.TemporaryDirectory() as scratch:
        (album := Path(scratch, "album")).mkdir()
        paths = [Path(shutil.copy(sample.path, album)).resolve() for sample in samples]
        for model in ("accurate", "fast"):
            library = scenecov.Library(Path(scratch, model))
            library.index(album, model)
            for expand, option in ((False, ""), (True, " --expand")):
                searches = [library.search(like=path, k=len(paths), expand=expand) for path in paths]
                found = torch.tensor([[paths.index(match.path) for match in matches] for matches in searches])
                rows.append([f"`search --like{option}`, `{model}`", *figures(found, categories)])
        encoder = Encoder()
        means = scenecov.data.map_batches(lambda batch: F.normalize(encoder(batch).mean((2, 3))), paths, (256, 256))
        vectors = torch.cat(list(means))
    rows.append(["DINOv2-S's mean patch embedding", *figures(ExampleSearch()(vectors, vectors)[1], categories)])
    rows.append(["The same, with query expansion", *figures(ExampleSearch(expand=60)(vectors, vectors)[1], categories)])
    print_markdown(["", "`map`", "Precision in the top 5", "In the top 10", "The example comes first"], rows)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
