"""Spreading decoding and the model over a Ray cluster's workers. Only the first process writes to the index.

Workers must see the photos under the same paths. They get the model from Ray's object store.
"""

import logging
import pickle
import tempfile
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from scenecov.errors import InputError
from scenecov.library.encoding import Opened, content_digest, encode, open_files
from scenecov.library.indexing import Encoder, File, Found, Indexer
from scenecov.library.store.database import key_path
from scenecov.model import load
from scenecov.ops.devices import pick_device
from scenecov.photos.decoding import PhotoError, read_bytes
from scenecov.workers import chunks

_ROUND = 100_000  # files that the first process keeps track of at once
_BLOCK = 64  # files in one task, which is what a lost worker costs
Batch = dict[str, Any]


def _column(values: list[Any]) -> Batch:
    """Results as one column of bytes, since Ray Data stores Arrow tables."""
    column = np.empty(len(values), object)
    for place, value in enumerate(values):
        column[place] = pickle.dumps(value)
    return {"result": column}


def _identify(batch: Batch) -> Batch:
    def identify(key: bytes) -> Opened:
        try:
            return Opened(content_digest(read_bytes(key_path(key))))
        except PhotoError as error:
            return Opened(problem=error.cause)

    return _column([(key, identify(key)) for key in batch["key"]])


class _Worker:
    def __init__(self, model: Any, trust: Collection[str], threads: int) -> None:
        import ray
        import torch

        torch.set_num_threads(threads)
        self.device = pick_device("cuda" if ray.get_gpu_ids() else "cpu")
        with tempfile.TemporaryDirectory() as folder:
            for name, content in ray.get(model[0]).items():
                Path(folder, name).write_bytes(content)
            self.model = load(folder, trust).to(self.device)

    def __call__(self, batch: Batch) -> Batch:
        found = []
        for opened in open_files(map(key_path, batch["key"]), self.model.size, self.device):
            vectors = iter(encode(self.model, [one.pixels for one in opened if one.pixels is not None]))
            found += [(one._replace(pixels=None), None if one.problem else next(vectors)) for one in opened]
        return _column(list(zip(batch["key"], found, strict=True)))


def _results(keys: list[bytes], work: Any, **options: Any) -> Iterator[Any]:
    import ray

    if keys:
        blocks = ray.data.from_items([{"key": key} for key in keys], override_num_blocks=-(-len(keys) // _BLOCK))
        for batch in blocks.map_batches(work, batch_size=None, **options).iter_batches(batch_size=None):
            yield from map(pickle.loads, batch["result"])


def _encode_there(indexer: Indexer) -> Iterator[list[Found]]:
    """First the workers only hash the files, so that copies and moved photos are not encoded again."""
    import ray

    cpus, gpus = (int(ray.cluster_resources().get(kind, 0)) for kind in ("CPU", "GPU"))
    threads = (
        max(
            1,
            min(
                int(node["Resources"]["CPU"] // node["Resources"]["GPU"])
                for node in ray.nodes()
                if node["Resources"].get("GPU")
            ),
        )
        if gpus
        else 1
    )
    folder = indexer.models.home / indexer.info.folder
    model = ray.put({name: (folder / name).read_bytes() for name in ("config.json", "model.safetensors")})
    workers = {
        "num_cpus": threads,
        "num_gpus": min(gpus, 1),
        "fn_constructor_args": ([model], list(indexer.models.trust), threads),
    }
    for some in chunks(indexer.waiting(), _ROUND):
        files = {file.key: file for file in some}
        identities: dict[bytes, Opened] = dict(sorted(_results(list(files), _identify)))
        new = {
            one.digest: key for key, one in reversed(identities.items()) if one.digest and not indexer.knows(one.digest)
        }
        problems: dict[str | None, str | None] = {}
        count = max(1, min(gpus or cpus, -(-len(new) // _BLOCK)))
        pool = ray.data.ActorPoolStrategy(min_size=1, max_size=count, initial_size=count)
        for batch in chunks(_results(sorted(new.values()), _Worker, compute=pool, **workers), _BLOCK):
            problems |= {identities[key].digest: opened.problem for key, (opened, _) in batch}
            yield [(files.pop(key), opened, vectors) for key, (opened, vectors) in batch]
        rest = (_copy(indexer, file, identities[key], problems) for key, file in files.items())
        yield from chunks(filter(None, rest), 1024)


def _copy(indexer: Indexer, file: File, identity: Opened, problems: dict[str | None, str | None]) -> Found | None:
    """A file whose content another has too. None if that other changed meanwhile: the next run takes this one."""
    if problem := identity.problem or problems.get(identity.digest):
        return file, Opened(problem=problem), None
    return (file, identity, None) if indexer.knows(identity.digest) else None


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
