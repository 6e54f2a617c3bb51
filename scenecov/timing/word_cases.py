"""The rows for the model `open`: indexing with it, and searching by free words."""

import itertools
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import torch

from scenecov.features.siglip import image_tower
from scenecov.library import Library
from scenecov.ops.devices import batch_size
from scenecov.photos.reader import Reader, whole
from scenecov.predictor import Predictor
from scenecov.saving import encoders
from scenecov.timing.inputs import Inputs
from scenecov.timing.library_cases import add_made_up_rows
from scenecov.timing.measure import Case, Work

_PHOTOS = 32
_NOTE = f"It indexes at most {_PHOTOS} of the photos, since a CPU's core takes about half a second for each."
_LOOKS = "red", "blue", "old", "wooden", "broken", "tiny", "striped", "shiny", "wet", "rusty", "green", "painted"
_THINGS = "gondola", "accordion", "pagoda", "unicycle", "teapot", "wheelbarrow", "totem", "scarecrow", "anvil", "harp"


def _album(inputs: Inputs, folder: Path) -> list[Path]:
    folder.mkdir()
    some = inputs.files[:: max(1, len(inputs.files) // _PHOTOS)][:_PHOTOS]
    return [Path(shutil.copy(file, folder / f"{number}{file.suffix}")) for number, file in enumerate(some)]


def _bare_encoders(files: list[Path], device: torch.device) -> Work:
    """DINOv2-S and SigLIP 2's image tower, on pixels that are decoded already."""
    model, tower = Predictor("open", device).model, image_tower(device)
    (dino,) = encoders(model).values()
    batches = [whole(batch) for batch in Reader(model.size, device).batches(files, batch_size(device))]
    return torch.no_grad()(lambda: [(dino(batch), tower.whole(tower(batch))) for batch in batches])


def index(inputs: Inputs) -> Iterator[Case]:
    with tempfile.TemporaryDirectory() as scratch, Library(Path(scratch, "index"), str(inputs.device)) as library:
        files = _album(inputs, Path(scratch, "photos"))
        ours = partial(library.index, files[0].parent, reread=True)
        peers: Any = {"its bare encoders": partial(_bare_encoders, files, inputs.device)}
        yield Case(f"index, {len(files)} files", len(files), ours, peers, note=_NOTE)


def search(inputs: Inputs) -> Iterator[Case]:
    """Every call has a phrase that the index has not scanned for lately."""
    with tempfile.TemporaryDirectory() as scratch, Library(Path(scratch, "index"), str(inputs.device)) as library:
        library.index(_album(inputs, Path(scratch, "photos"))[0].parent)
        new = _new_phrases()
        for count in (100_000, 1_000_000) if inputs.full else (100_000,):
            add_made_up_rows(library, count - len(library))
            yield from _search_cases(library, new)


def _new_phrases() -> Iterator[str]:
    for count in itertools.count(1):
        for words in itertools.product(*[_LOOKS] * count, _THINGS):
            yield " ".join(words)


def _search_cases(library: Library, new: Iterator[str]) -> Iterator[Case]:
    title, names = f"{len(library):,} photos", library.language().vocabulary()
    common = itertools.cycle(f'"{word}"' for word in library.common_words() if word not in names)
    queries: dict[str, Callable[[], str]] = {
        "a common word": lambda: next(common),
        "a new word": lambda: next(new),
        "an amount, a place and a no": lambda: f"lots of {next(common)} on the left, no {next(common)}",
    }

    def find(query: Callable[[], str]) -> Any:
        return library.search(query())

    for name, query in queries.items():
        yield Case(f"{name}, {title}", 1, partial(find, query), unit="queries", note=_NOTE)
    command = [sys.executable, "-m", "scenecov.cli", "search", "dog", "--index", str(library.folder)]
    run = partial(subprocess.run, command, check=True, capture_output=True)
    yield Case(f"the command, {title}", 1, run, unit="queries")
