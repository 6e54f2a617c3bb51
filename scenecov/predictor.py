"""Running a model on tensors or files. Every command does it this way, and the benchmark times it."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from scenecov.errors import InputError, require_positive
from scenecov.model import Description, Images, SceneModel, load
from scenecov.ops import devices, frozen
from scenecov.ops.dispatch import has_triton
from scenecov.ops.replaying import Outputs, Replayer
from scenecov.photos.reader import Batch, Photo, Reader, Source
from scenecov.words.stored import Segments


class Described(NamedTuple):
    """A batch of files. ``description`` has a row for each of ``paths``."""

    photos: list[Photo]  # every file of the batch, with its problem, or its size and the time that it was taken
    description: Description
    segments: Segments | None = None  # for finding any word, if they were asked for and the model makes them

    @property
    def paths(self) -> list[Path]:
        return [photo.path for photo in self.photos if photo.decoded]

    @property
    def skipped(self) -> list[tuple[Path, str]]:
        """The files that could not be read, each with the cause."""
        return [(photo.path, photo.problem.cause) for photo in self.photos if photo.problem]


class Predictor:
    """Runs ``model``, which is a ``SceneModel`` or a name that ``scenecov.load`` takes, without gradients.

    It keeps a copy of a model that it is given, so neither sees the other's later changes. A batch that runs out
    of memory is split, and later batches stay that small. Several threads may call it at once.

    ``precision`` is "float32", "bfloat16", "float16" or "auto". That is ``$SCENECOV_PRECISION`` if it is set; otherwise
    it is float32, with bfloat16 in a transformer's blocks on a CPU that has instructions for it. On CUDA, "float16" has
    fused kernels, and with ``graphs`` batches are replayed as graphs, which are captured now.

    >>> Predictor("fast")(torch.zeros(2, 3, 40, 60)).cov.shape
    torch.Size([2, 39])
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | SceneModel,
        device: str | torch.device | None = "auto",
        precision: str = "auto",
        batch_size: int | None = None,
        trust: Collection[str] = (),
        graphs: bool = False,
    ) -> None:
        precision, self.device = devices.pick_precision(precision), devices.pick_device(device)
        self.batch_size = devices.batch_size(self.device) if batch_size is None else batch_size
        require_positive(batch_size=self.batch_size)
        self.model = _own_copy(model, trust).float().to(self.device).eval().requires_grad_(False)
        self.dtype = _safe_type(self.model, self.device) if precision == "auto" else getattr(torch, precision)
        self._autocasts = precision in ("bfloat16", "float16")
        self._replayer = None
        if graphs and _can_replay(self.model, self.device):
            self._replayer = self._captured()

    def _captured(self) -> Replayer | None:
        try:
            with self._running():
                return Replayer(self.model.describe, self.model.size, self.device, self.batch_size)
        except RuntimeError as error:
            devices.notice(f"The model runs without CUDA graphs: {str(error).splitlines()[0]}")
        return None

    @contextmanager
    def _running(self) -> Iterator[None]:
        autocast = torch.autocast(self.device.type, self.dtype, enabled=self._autocasts, cache_enabled=False)
        with frozen.running_in(self.dtype), autocast:
            yield

    def __call__(self, images: Images) -> Description:
        """What ``model.describe`` gives, in float32 on the predictor's device. ``images`` may be on any device."""
        return Description(*self.run(self._describe, images))  # type: ignore[arg-type]

    def _describe(self, images: Images) -> Outputs:
        if self._replayer is None:
            return self.model.describe(images)
        return self._replayer(self.model.prepare(images))

    def files(
        self,
        paths: Iterable[Source],
        *,
        total: int = 0,
        known: Callable[[str], bool] | None = None,
        thumbnails: bool = False,
        segments: Callable[[Photo], Segments | None] | None = None,
    ) -> Iterator[Described]:
        """Describe photo files, a batch at a time and in order. A file that cannot be read is in ``skipped``.

        With ``segments``, a model that knows any word gives those too. It is asked for each photo's, and only what it
        lacks is worked out. The other arguments are the :class:`Reader`'s.
        """
        if isinstance(paths, str | os.PathLike):
            paths = [paths]

        def describe(batch: Batch) -> Described:
            if segments is None or self.model.words is None:
                return Described(batch.photos, self(batch.pixels))
            stored = [segments(photo) for photo in batch.photos if photo.decoded]
            found: Any = self.run(self._describe_with_segments, batch.pixels, *stacked_segments(stored))
            return Described(batch.photos, Description(*found[:4]), Segments(*found[4:]))

        reader = Reader(self.model.size, self.device, known, thumbnails, self.model.grid)
        return reader.map(describe, paths, self.batch_size, total)

    def _describe_with_segments(self, images: Tensor, *stored: Tensor) -> Outputs:
        pixels = self.model.prepare(images)
        regions = self.model.features(pixels)
        segments = Segments(*stored) if stored else self.model.word_segments(pixels, regions)
        return [*self.model.describe_features(regions, segments=segments), *segments]

    def run(self, step: Callable[..., Outputs], images: Images, *beside: Tensor) -> Outputs:
        """Any ``step`` of the model on ``images``, and on the rows of any tensors ``beside``, in batches that fit."""
        if not isinstance(images, list | tuple) and getattr(images, "ndim", 0) != 4:
            return step(images)  # the model says what is wrong with them
        results, done = list[Outputs](), 0
        while done < len(images) or not results:
            some = images[done : done + self.batch_size]
            rows = [tensor[done : done + self.batch_size] for tensor in beside]
            if (found := self._attempt(step, [some, *rows])) is not None:
                results.append(found)
                done += len(some)
            elif len(some) > 1:
                self.batch_size = min(self.batch_size, len(some) // 2)
            else:
                raise MemoryError(f"There is not enough memory on {self.device} to run the model on even one photo.")
        if len(results) == 1:
            return results[0]
        return [None if parts[0] is None else torch.cat(parts) for parts in zip(*results, strict=True)]

    def _attempt(self, step: Callable[..., Outputs], inputs: Sequence[Images]) -> Outputs | None:
        """None if memory runs out. By then the error is let go, and with it the tensors that its frames held."""
        try:
            with self._running():
                return [_in_float32(part) for part in step(*self._moved(inputs))]
        except (RuntimeError, MemoryError) as error:
            if not _is_out_of_memory(error):
                raise
        return None

    def _moved(self, images: Any) -> Any:
        if isinstance(images, list | tuple):
            return [self._moved(image) for image in images]
        return images.to(self.device) if isinstance(images, Tensor) else images


def _own_copy(model: object, trust: Collection[str]) -> SceneModel:
    if isinstance(model, SceneModel):
        return deepcopy(model)
    if isinstance(model, str | os.PathLike):
        return load(model, trust)
    raise InputError(f"Pass a SceneModel, a model's name or its folder, not a {type(model).__name__}.")


def _safe_type(model: SceneModel, device: torch.device) -> torch.dtype:
    """The least change can flip a region's hard vote, or move a patch to another segment. A COV of those would jump."""
    can_jump = model.needs_segments or (model.pooling is not None and model.pooling.hard)
    return torch.bfloat16 if devices.gains_from_bfloat16(device) and not can_jump else torch.float32


def _can_replay(model: SceneModel, device: torch.device) -> bool:
    """Free words are found on the host. Without Triton, the ops' torch bodies wait for it."""
    return device.type == "cuda" and has_triton() and not model.needs_segments


def _in_float32(part: Tensor | None) -> Tensor | None:
    return part.float() if part is not None and part.is_floating_point() else part


def stacked_segments(stored: Sequence[Segments | None]) -> list[Tensor]:
    """Single photos' segments as a batch's, or nothing if any photo has none."""
    if not all(stored):
        return []
    return [torch.from_numpy(np.stack(rows)) for rows in zip(*stored, strict=True)]


def _is_out_of_memory(error: Exception) -> bool:
    """CUDA's allocator and NumPy have types for it. torch on a CPU or MPS, and oneDNN, raise a plain RuntimeError."""
    phrases = "can't allocate memory", "not enough memory", "out of memory", "could not create a primitive", "bad_alloc"
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or any(phrase in str(error) for phrase in phrases)
