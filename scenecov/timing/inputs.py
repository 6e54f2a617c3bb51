"""What is timed: photos at several sizes and in several batches."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from scenecov.data import demo, read_batches, read_image
from scenecov.data.locations import existing_folder, photos_by_name
from scenecov.errors import InputError, choices, require_positive
from scenecov.ops.devices import pick_device
from scenecov.photos.files import PhotoError

_PIXELS = 2**23  # in a usual batch
_MOST_PIXELS = 2**27
_MOST_FILES = 256
_KINDS, _LAYOUTS = ("photos", "flat", "noise"), ("interleaved", "planar")


class Shape(NamedTuple):
    batch: int
    height: int
    width: int
    layout: str = "interleaved"
    kind: str = "photos"

    def __str__(self) -> str:
        return f"{self.batch} × {self.width}×{self.height}" + "".join(
            f", {word}" for word in self[3:] if word not in ("interleaved", "photos")
        )


@dataclass
class Inputs:
    """The benchmark's settings, and the inputs that they ask for."""

    settings: dict[str, Any]

    @cached_property
    def device(self) -> torch.device:
        return pick_device(self.settings["device"])

    @property
    def full(self) -> bool:
        return bool(self.settings["full"])

    @property
    def compiling(self) -> bool:
        """Whether the peers' networks are tried under ``torch.compile`` too."""
        return self.full if self.settings["compile"] is None else bool(self.settings["compile"])

    @property
    def siftflow(self) -> Path | None:
        folder = self.settings["siftflow"]
        return None if folder is None else existing_folder(folder, "siftflow")

    @cached_property
    def given(self) -> list[Path]:
        """The user's photos, or the demo's."""
        if self.settings["photos"] is None:
            return [sample.path for sample in demo().samples]
        return list(photos_by_name(existing_folder(self.settings["photos"], "photos")).values())

    @property
    def _tried(self) -> list[Path]:
        return self.given[:: math.ceil(len(self.given) / _MOST_FILES)]

    @cached_property
    def files(self) -> list[Path]:
        """Up to 256 of the given photos that can be read, spread over their folder."""
        if self.settings["photos"] is None:
            return self.given
        readable = [path for path in self._tried if _opens(path)]
        if not readable:
            raise InputError(f"No photo in {self.settings['photos']} can be read.")
        return readable

    def why_fewer_files(self) -> str:
        """Empty if all of the given photos are used."""
        if len(self.files) == len(self.given):
            return ""
        reasons = []
        if len(self._tried) < len(self.given):
            reasons.append(f"at most {_MOST_FILES} are taken, evenly from the folder, to keep a repeat short")
        if unread := len(self._tried) - len(self.files):
            reasons.append(f"{unread} could not be read")
        return f"The rows use {len(self.files):,} of the {len(self.given):,} photos given: {', and '.join(reasons)}."

    def check(self) -> None:
        """Read each setting, which refuses a mistake in it."""
        self.asked(1)
        _ = self.device, self.siftflow, self.files

    def _usual(self, cost: int, height: int, width: int) -> int:
        return max(1, _PIXELS * (8 if self.device.type == "cuda" else 1) // (cost * height * width))

    def asked(self, cost: int) -> list[Shape]:
        """The batches that the settings name, if any."""
        sizes, batches = _sizes(self.settings["sizes"]), as_list(self.settings["batches"])
        layouts, kinds = self._words("layouts", _LAYOUTS), self._words("kinds", _KINDS)
        for batch in batches:
            require_positive(batches=batch)
        if not (sizes or batches or layouts or kinds):
            return []
        return [
            Shape(batch, size[0], size[1], layout, kind)
            for size, layout, kind in itertools.product(
                sizes or [[256, 256]], layouts or _LAYOUTS[:1], kinds or _KINDS[:1]
            )
            for batch in batches or [self._usual(cost, *size)]
        ]

    def shapes(self, cost: int = 1, sides: Sequence[int] = (256,)) -> Iterator[Shape]:
        """The batches to time, squares of ``sides`` first. Work that is ``cost`` times as slow gets smaller ones."""
        if asked := self.asked(cost):
            yield from asked
            return
        usual = partial(self._usual, cost)
        shapes = [Shape(usual(side, side), side, side) for side in sides] + [Shape(usual(480, 720), 480, 720)]
        if self.full:
            shapes += [shapes[0]._replace(layout="planar"), shapes[-1]._replace(layout="planar")]
            shapes += [shapes[0]._replace(kind="flat"), shapes[0]._replace(kind="noise"), Shape(1, 256, 256)]
            shapes += [Shape(1024, 128, 128), Shape(usual(333, 517), 333, 517), Shape(1, 3000, 4000)]
        yield from (shape for shape in shapes if shape.batch * shape.height * shape.width * cost <= _MOST_PIXELS)

    def _words(self, key: str, known: Sequence[str]) -> list[str]:
        words = as_list(self.settings[key])
        for word in words:
            if word not in known:
                raise InputError(f"{key}: {word!r} is unknown. {choices(str(word), known)}")
        return words

    def images(self, shape: Shape) -> Tensor:
        """A uint8 batch on the CPU."""
        size, generator = (shape.height, shape.width), torch.Generator().manual_seed(0)
        if shape.kind == "photos":
            files = self.files[:: max(1, len(self.files) // shape.batch)][: shape.batch]
            distinct = torch.cat(list(read_batches(files, size)))
            images = distinct[torch.arange(shape.batch) % len(distinct)]
        else:
            drawn = size if shape.kind == "noise" else (1, 1)
            images = torch.randint(256, (shape.batch, 3, *drawn), dtype=torch.uint8, generator=generator).expand(
                -1, -1, *size
            )
        return images.contiguous(
            memory_format=torch.contiguous_format if shape.layout == "planar" else torch.channels_last
        )


def as_list(setting: Any) -> list[Any]:
    """A setting that takes a list may be one item, or null."""
    if setting is None:
        return []
    return setting if isinstance(setting, list) else [setting]


def _sizes(setting: Any) -> list[list[int]]:
    sizes = as_list(setting)
    if sizes and not isinstance(sizes[0], list):  # one size alone
        sizes = [sizes]
    for size in sizes:
        if not isinstance(size, list) or len(size) != 2:
            raise InputError(f"sizes: expected [height, width], got {size!r}.")
        require_positive(height=size[0], width=size[1])
    return sizes


def _opens(path: Path) -> bool:
    try:
        read_image(path, (16, 16))
    except PhotoError:
        return False
    return True
