"""From a photo's file to what the index stores of it."""

import hashlib
import io
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

import torch
from PIL import Image
from torch import Tensor

from scenecov.data import gpu_jpeg
from scenecov.data.batches import batch_size, in_threads, stack
from scenecov.data.photos import Photo, PhotoError, decode_photo, read_bytes
from scenecov.library.database import Database
from scenecov.library.records import PathLike, Vectors
from scenecov.model import SceneModel
from scenecov.ops.images import resize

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
    Image.fromarray(small[0].permute(1, 2, 0).cpu().numpy()).save(buffer, "JPEG", quality=quality)
    return buffer.getvalue()


def _opened(digest: str | None, pixels: Tensor, taken: datetime | None, size: Sequence[int]) -> Opened:
    stamp = taken.isoformat(timespec="seconds") if taken else None
    return Opened(digest, None, resize(pixels[None], size)[0], as_jpeg(pixels, THUMBNAIL), stamp)


def open_files(
    paths: Iterable[PathLike],
    size: Sequence[int],
    device: torch.device,
    known: Callable[[str], bool] = lambda digest: False,
) -> Iterator[list[Opened]]:
    """Read files on every core, and decode at reduced size those whose content is not ``known``.

    In order, in batches.
    """
    on_device, count = gpu_jpeg.decodes_on(device), batch_size(device)

    def read(path: PathLike) -> Opened:
        try:
            content = read_bytes(path)
            if known(digest := content_digest(content)):
                return Opened(digest)
            if on_device and (jpeg := gpu_jpeg.plain_jpeg(content, path)):
                return Opened(digest, jpeg=jpeg)
            photo = decode_photo(content, path, size)
        except PhotoError as error:
            return Opened(problem=error.cause)
        return _opened(digest, photo.pixels, photo.taken, size)

    def finish(batch: list[Opened]) -> list[Opened]:
        if not (waiting := {place: one.jpeg for place, one in enumerate(batch) if one.jpeg}):
            return batch

        def complete(decoded: tuple[int, Tensor | PhotoError]) -> Opened:
            place, image = decoded
            if isinstance(image, PhotoError):
                return Opened(problem=image.cause)
            return _opened(batch[place].digest, image, waiting[place].taken, size)

        images = gpu_jpeg.decode_jpegs(list(waiting.values()), size, device)
        done = dict(zip(waiting, in_threads(complete, zip(waiting, images, strict=True)), strict=True))
        return [done.get(place, one) for place, one in enumerate(batch)]

    batch, since = [], time.monotonic()
    for opened in in_threads(read, paths, max(2, count // torch.get_num_threads())):
        batch.append(opened)
        if len(batch) == count or time.monotonic() - since > _PATIENCE:
            yield finish(batch)
            batch, since = [], time.monotonic()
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
    try:
        concept_map, cov, embedding, scores = model.describe(stack(images, model.trained_on.device))
    except torch.OutOfMemoryError:
        if len(images) == 1:
            raise
        half = len(images) // 2
        return encode(model, images[:half], painted[:half]) + encode(model, images[half:], painted[half:])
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
