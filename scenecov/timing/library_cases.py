"""The rows for indexing and searching a collection."""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from scenecov.library import Library
from scenecov.library.search.ranking import Target, rank
from scenecov.library.store import made_up
from scenecov.timing.inputs import Inputs
from scenecov.timing.measure import Case, Verdict, Work
from scenecov.timing.op_cases import Peers, peer
from scenecov.timing.product_cases import CAMERA_NOTE, as_rows_of_pixels, camera_files, decoding_alone, loading_peers
from scenecov.words.stored import Segments

_AT_ONCE = 20_000  # made-up photos
_EXAMPLES, _WANTED = 16, 20
_SEARCH_NOTE = (
    "The index holds the photos, and made-up rows that blend them. Behind faiss, one SQLite query reads the paths and "
    f"times of the {_WANTED} photos found, as in a search. Beside our ranking alone, it gives only row numbers."
)


def index(inputs: Inputs) -> Iterator[Case]:
    with tempfile.TemporaryDirectory() as scratch:
        files = camera_files(inputs, Path(scratch, "photos"), 1024 if inputs.device.type == "cuda" else 128)

        def fresh() -> Any:
            shutil.rmtree(Path(scratch, "index"), ignore_errors=True)
            with Library(Path(scratch, "index"), str(inputs.device)) as library:
                return library.index(files[0].parent, "fast")

        peers: Any = {"reduced-size decoding alone": partial(decoding_alone, files)}
        peers |= loading_peers(files, inputs.device, as_rows_of_pixels, " alone")
        yield Case(f"{len(files):,} files of 12 MP, fast", len(files), fresh, peers, note=CAMERA_NOTE)


def add_made_up_rows(library: Library, count: int) -> None:
    """Grow an index by ``count`` blends of the photos that it has."""
    store, model, random = library.store, library.model_info(), np.random.default_rng(0)
    first = store.vectors.last_photo(model) + 1
    found = store.vectors.between(model, 0, first)
    assert found is not None
    real_ids, _, real = found
    for start in range(first, first + count, _AT_ONCE):
        ids = range(start, min(start + _AT_ONCE, first + count))
        one, other = random.integers(len(real_ids), size=(2, len(ids)))
        mix = random.random(len(ids), np.float32) * 0.4
        blended = real.keys() - Segments._fields
        blends = {name: (real[name][one].T * (1 - mix) + real[name][other].T * mix).T for name in blended}
        blends |= {name: real[name][one] for name in Segments._fields if name in real}  # codes do not blend
        blends["embedding"] += 0.02 * random.standard_normal(blends["embedding"].shape, np.float32)
        made_up.insert(store, model, ids, blends, library.folders[0] / "made-up")
    store.columns.write(model)


def search_cases(library: Library) -> Iterator[Case]:
    title, examples = f"{len(library):,} photos", [match.id for match in library.search(k=_EXAMPLES)]
    segments = library.store.columns.read(library.model_info())
    ids = np.concatenate([segment["ids"] for segment in segments])
    points = [library.embedding(photo) for photo in examples]
    everything = [np.ones(len(segment["ids"]), bool) for segment in segments]

    def by_example() -> list[Any]:
        return [library.search(like=photo, k=_WANTED) for photo in examples]

    def ranking_alone() -> list[Any]:
        return [rank(segments, everything, None, Target(point), _WANTED)[0] for point in points]

    @cache
    def faiss(build: str) -> Work:
        find = getattr(peer(), build)(np.concatenate([segment["vectors"] for segment in segments]), _WANTED)
        return lambda: [ids[find(point[None])[0]] for point in points]

    def faiss_and_rows(build: str) -> Work:
        find, model = faiss(build), library.model_info()
        return lambda: [library.store.photos.described(model, photos.tolist()) for photos in find()]

    def recall(number_of: Callable[[Any], int | None], ours: Any, theirs: Any) -> Verdict:
        pairs = zip(ours, theirs, strict=True)
        shared = sum(len(set(map(number_of, found)) & set(photos)) for found, photos in pairs)
        share = shared / (_WANTED * len(examples))
        return share >= 0.95, f"recall {share:.3f}"

    builds = {"faiss, flat": "faiss_search", "faiss, 8 bits": "faiss_8_bit_search"}
    peers: Peers = {f"{name} + SQLite": partial(faiss_and_rows, build) for name, build in builds.items()}
    of_matches = partial(recall, lambda match: library.store.photos.number(match.id))
    yield Case(f"by example, {title}", len(examples), by_example, peers, of_matches, "queries", note=_SEARCH_NOTE)
    peers = {name: partial(faiss, build) for name, build in builds.items()}
    of_hits = partial(recall, lambda hit: int(hit.segment["ids"][hit.place]))
    yield Case(f"its ranking alone, {title}", len(examples), ranking_alone, peers, of_hits, "queries")
    queries = {"amounts": "mountains with lots of foliage, no rocks", "places": "sky at the top, water on the left"}
    for name, words in queries.items():
        yield Case(f"by {name}, {title}", 1, partial(library.search, words), unit="queries")


def search(inputs: Inputs) -> Iterator[Case]:
    with tempfile.TemporaryDirectory() as scratch, Library(Path(scratch, "index"), str(inputs.device)) as library:
        Path(scratch, "photos").mkdir()
        for number, file in enumerate(inputs.files):
            shutil.copy(file, Path(scratch, "photos", f"{number}{file.suffix}"))
        library.index(Path(scratch, "photos"), "fast")
        add_made_up_rows(library, (1_000_000 if inputs.full else 100_000) - len(library))
        yield from search_cases(library)
