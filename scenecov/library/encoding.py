"""From a photo's file to what the index stores of it."""

import hashlib
import io
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

import torch
from torch import Tensor

from scenecov.library.records import PathLike, Vectors
from scenecov.library.store.database import Database
from scenecov.model import SceneModel
from scenecov.ops.images import resize
from scenecov.photos import gpu_jpeg
from scenecov.photos.batches import batch_size, stack
from scenecov.photos.decoding import Photo, PhotoError, as_picture, decode_photo, read_bytes
from scenecov.workers import in_threads

THUMBNAIL = 384  # pixels on the longer side
_PATIENCE = 5.0  # seconds that a batch may wait to fill


class Opened(NamedTuple):
    """A file, read. It has a ``problem``, or a ``digest``; and, if its content was new, the rest."""

    digest: str | None = None
    problem: str | None = None
    pixels: Tensor | None = None  # at the model's size
    thumbnail: bytes = b""
    taken: str | None = None
    jpeg: gpu_jpeg.Jpeg | None = None  # while it waits for the GPU's decoder


def content_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def as_jpeg(pixels: Tensor, side: int, quality: int = 75) -> bytes:
    """``(3, H, W)`` pixels as a JPEG at most ``side`` long, with no metadata."""
    scale = min(1, side / max(pixels.shape[1:]))
    small = resize(pixels[None], [max(10, round(length * scale)) for length in pixels.shape[1:]])
    buffer = io.BytesIO()
    as_picture(small[0]).save(buffer, "JPEG", quality=quality)
    return buffer.getvalue()


def open_files(
    paths: Iterable[PathLike],
    size: Sequence[int],
    device: torch.device,
    known: Callable[[str], bool] = lambda digest: False,
    thumbnails: bool = True,
) -> Iterator[list[Opened]]:
    """Read files on every core, and decode at reduced size those whose content is not ``known``.

    In order, in batches.
    """

    def opened(digest: str | None, photo: Photo | PhotoError) -> Opened:
        if isinstance(photo, PhotoError):
            return Opened(problem=photo.cause)
        stamp = photo.taken.isoformat(timespec="seconds") if photo.taken else None
        return Opened(digest, None, photo.resized(size), as_jpeg(photo.pixels, THUMBNAIL) if thumbnails else b"", stamp)

    def read(path: PathLike) -> Opened:
        try:
            content = read_bytes(path)
            if known(digest := content_digest(content)):
                return Opened(digest)
            if jpeg := gpu_jpeg.waiting(content, path, device):
                return Opened(digest, jpeg=jpeg)
            return opened(digest, decode_photo(content, path, size))
        except PhotoError as error:
            return opened(None, error)

    def finish(batch: list[Opened]) -> list[Opened]:
        if not any(one.jpeg for one in batch):
            return batch
        pairs = zip(batch, gpu_jpeg.decode_waiting([one.jpeg for one in batch], size, device), strict=True)
        return list(in_threads(lambda pair: opened(pair[0].digest, pair[1]) if pair[1] else pair[0], pairs))

    batch, count, held, since = [], batch_size(device), 0, time.monotonic()
    for one in in_threads(read, paths, max(4, 32 // torch.get_num_threads())):
        batch.append(one)
        held += len(one.jpeg.content) if one.jpeg else 0
        if len(batch) == count or held > gpu_jpeg.GROUP_BYTES or time.monotonic() - since > _PATIENCE:
            yield finish(batch)
            batch, held, since = [], 0, time.monotonic()
    if batch:
        yield finish(batch)


def original(database: Database, photo: int, at_least: Sequence[int]) -> Photo | None:
    """An indexed photo, from a file that still has its content."""
    digest = database.value("SELECT digest FROM photos WHERE id = ?", photo)
    for path in database.paths(photo):
        with suppress(PhotoError):
            if content_digest(content := read_bytes(path)) == digest:
                return decode_photo(content, path, at_least)
    return None


@torch.no_grad()
def encode(model: SceneModel, images: Sequence[Tensor], painted: Sequence[Tensor | None] = ()) -> list[Vectors]:
    """Each image's vectors. A photo's ``painted`` regions ``(10, 10)``, −1 for none, overrule the model."""
    if not images:
        return []

    def in_parts(count: int) -> list[slice]:
        return [slice(len(images) * n // count, len(images) * (n + 1) // count) for n in range(count)]

    def again(part: slice) -> list[Vectors]:
        return encode(model, images[part], painted[part])

    if model.trained_on.is_cpu and 1 < (threads := torch.get_num_threads()) <= len(images):
        # A part for each core: torch's own threads wait for each other by spinning, while files are being decoded.
        return list(chain.from_iterable(in_threads(again, in_parts(threads))))
    try:
        concept_map, cov, embedding, scores = model.describe(stack(images, model.trained_on.device))
    except torch.OutOfMemoryError:
        if len(images) == 1:
            raise
        return list(chain.from_iterable(map(again, in_parts(2))))
    for number, regions in enumerate(painted):
        if regions is not None and model.pooling is not None:
            regions = regions.to(concept_map.device)
            chosen = regions == torch.arange(len(model.concepts), device=regions.device)[:, None, None]
            concept_map[number] = torch.where(regions >= 0, chosen.float(), concept_map[number])
            cov[number] = model.pooling(concept_map[number : number + 1])[0]
    floats = (
        part.float().cpu().numpy().astype("<f4") for part in (cov, embedding, cov[:, :0] if scores is None else scores)
    )
    parts = [(concept_map * 255).round().byte().cpu().numpy(), *floats]
    return [Vectors(*(part[number].tobytes() for part in parts)) for number in range(len(images))]
