"""Spreading decoding and the model over a Ray cluster's workers. Only the first process writes to the index.

Workers must see the photos under the same paths. They get the model from Ray's object store.
"""

import logging
import math
import pickle
import tempfile
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch

from scenecov.errors import InputError
from scenecov.library.indexing import Encoder, Found, Indexer
from scenecov.library.store.backups import MODEL_FILES
from scenecov.library.vectors import encoded, none_stored
from scenecov.photos.reader import Photo, Reader
from scenecov.predictor import Predictor
from scenecov.workers import chunks

_ROUND = 100_000  # files that the first process keeps track of at once
_BLOCK = 64  # files in one task, which is what a lost worker costs
Block = dict[str, Any]


def _packed(values: Iterable[Any]) -> Block:
    """As one column of bytes, since Ray Data stores Arrow tables."""
    return {"value": np.array([pickle.dumps(value) for value in values], object)}


def _unpacked(block: Block) -> list[Any]:
    return [pickle.loads(value) for value in block["value"]]


def _identify(block: Block) -> Block:
    """Each file's digest and time, without its pixels."""
    return _packed(Reader((1, 1), known=lambda digest: True).read(_unpacked(block)).photos)


class _Worker:
    def __init__(self, model: list[Any], trust: Collection[str], threads: int) -> None:
        """``model`` holds a reference to the files. In a list, Ray leaves fetching them to us."""
        import ray

        torch.set_num_threads(threads)
        with tempfile.TemporaryDirectory() as folder:
            for name, content in ray.get(model[0]).items():
                Path(folder, name).write_bytes(content)
            self.predictor = Predictor(folder, "cuda" if ray.get_gpu_ids() else "cpu", trust=trust)

    def __call__(self, block: Block) -> Block:
        batches = self.predictor.files(_unpacked(block), known=lambda _: False, thumbnails=True, segments=none_stored)
        return _packed(photo for batch in batches for photo in encoded(batch))


def _results(paths: list[Path], work: Any, **options: Any) -> Iterator[Any]:
    import ray

    if paths:
        rows = [{"value": pickle.dumps(path)} for path in paths]
        blocks = ray.data.from_items(rows, override_num_blocks=math.ceil(len(paths) / _BLOCK))
        for block in blocks.map_batches(work, batch_size=None, **options).iter_batches(batch_size=None):
            yield from _unpacked(block)


def _worker_options(indexer: Indexer) -> tuple[int, dict[str, Any]]:
    """How many workers the cluster has room for: one to a GPU with its share of the cores, or else one to a core."""
    import ray

    cpus, gpus = (int(ray.cluster_resources().get(kind, 0)) for kind in ("CPU", "GPU"))
    with_gpus = [node["Resources"] for node in ray.nodes() if node["Resources"].get("GPU")]
    threads = max(1, min((int(node["CPU"] // node["GPU"]) for node in with_gpus), default=1))
    folder = indexer.copies.folder(indexer.model)
    model = ray.put({name: (folder / name).read_bytes() for name in MODEL_FILES})
    arguments = [model], list(indexer.copies.trust), threads
    return gpus or cpus, {"num_cpus": threads, "num_gpus": min(gpus, 1), "fn_constructor_args": arguments}


def _encode_there(indexer: Indexer) -> Iterator[list[Found]]:
    """First the workers only hash the files, so that copies and moved photos are not encoded again."""
    import ray

    most_workers, options = _worker_options(indexer)
    for some in chunks(indexer.store.run.waiting(), _ROUND):
        files = {file.path: file for file in some}
        identified: dict[Path, Photo] = {photo.path: photo for photo in _results(list(files), _identify)}
        first_paths: dict[str, Path] = {}
        for path, photo in sorted(identified.items()):
            if not photo.problem and not indexer.knows(photo.digest):
                first_paths.setdefault(photo.digest, path)
        count = max(1, min(most_workers, math.ceil(len(first_paths) / _BLOCK)))
        pool = ray.data.ActorPoolStrategy(min_size=1, max_size=count, initial_size=count)
        for batch in chunks(_results(list(first_paths.values()), _Worker, compute=pool, **options), _BLOCK):
            yield [(files.pop(photo.path), photo, arrays) for photo, arrays in batch]
        undecoded: list[Found] = [(file, identified[path], None) for path, file in files.items()]
        yield from chunks(undecoded, 1024)


def connect(address: str) -> Encoder:
    """Join a running cluster. None is ever started here, since Ray's defaults open ports to the network."""
    try:
        import ray
        import ray.data
    except ImportError as error:
        raise InputError('--ray needs Ray. In the checkout, run: pip install ".[ray]"') from error
    if address in ("", "local") or "://" in address:
        raise InputError(
            '--ray takes a running cluster: "auto" on one of its machines, or HOST:PORT. See docs/scale.md.'
        )
    if not ray.is_initialized():
        try:
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
        except (ConnectionError, ValueError, RuntimeError) as error:
            raise InputError(f"Cannot join the Ray cluster at {address}: {error}") from error
    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = context.print_on_execution_start = False
    logging.getLogger("ray.data").setLevel(logging.ERROR)
    return _encode_there
