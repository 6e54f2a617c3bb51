"""Short ways to call the reader, for programs that want pixels and no more. A bad file raises ``PhotoError``."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence

import torch
from torch import Tensor

from scenecov.ops.devices import batch_size
from scenecov.photos.decoding import decode_photo
from scenecov.photos.files import read_file
from scenecov.photos.reader import Reader, whole
from scenecov.workers import Result

Paths = Iterable[str | os.PathLike[str]]


def read_image(path: str | os.PathLike[str], at_least: Sequence[int] | None = None) -> Tensor:
    """A photo as ``(3, H, W)`` uint8: upright, sRGB, and laid over white where it is transparent.

    With ``at_least`` = (height, width), a large photo may come back smaller, though not below that; for a JPEG this
    is several times faster. Raises :class:`PhotoError`, which names the file and the cause.
    """
    return decode_photo(read_file(path), at_least).pixels


def read_batches(
    paths: Paths, size: Sequence[int], device: torch.device | str = "cpu", batch: int | None = None
) -> Iterator[Tensor]:
    """The photos as uint8 batches ``(B, 3, *size)`` on ``device``, in order.

    Later files are read while earlier batches are in use. A GPU decodes plain JPEGs itself, if torchcodec is installed.
    """
    reader = Reader(size, device)
    count, parts = batch or batch_size(reader.device), []
    for part in reader.batches(paths, count):  # large files reach a GPU in parts of a batch
        parts.append(whole(part))
        if sum(map(len, parts)) == count:
            yield torch.cat(parts) if len(parts) > 1 else parts[0]
            parts = []
    if parts:
        yield torch.cat(parts) if len(parts) > 1 else parts[0]


def map_batches(
    step: Callable[[Tensor], Result], paths: Paths, size: Sequence[int], device: torch.device | str = "cpu"
) -> Iterator[Result]:
    """``step``, such as a model, on batches of the photos, in order and without gradients."""
    reader, step = Reader(size, device), torch.no_grad()(step)
    return reader.map(lambda batch: step(whole(batch)), paths, batch_size(reader.device))
