"""The rows that a user feels: from files to pixels, features and COVs."""

import itertools
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from scenecov import ops
from scenecov.ops.images import resize
from scenecov.photos.batches import map_batches, read_batches, read_image
from scenecov.photos.small_copies import as_picture
from scenecov.predictor import Predictor
from scenecov.timing import loaders
from scenecov.timing.inputs import Inputs
from scenecov.timing.loaders import SIZE
from scenecov.timing.measure import Case, Verdict, Work, close, warmed
from scenecov.timing.op_cases import Peers, peer, similar_histograms

CAMERA_NOTE = "The 12 MP files copy up to six photos, enlarged and with a sensor's noise, since each is slow to make."
_PLAIN_FORMATS = "JPEG", "MPO", "PNG", "WEBP"  # Pillow calls many cameras' JPEGs MPO


def camera_files(inputs: Inputs, folder: Path, count: int) -> list[Path]:
    """Different 12-megapixel JPEGs of about 2 MB: enlarged photos, with a sensor's noise."""
    folder.mkdir()
    grain = torch.randint(9, (3000, 4000, 1), dtype=torch.uint8, generator=torch.Generator().manual_seed(0)).numpy()
    for number, source in enumerate(itertools.islice(itertools.cycle(inputs.files[::7]), count)):
        if number < 6:
            large = resize((read_image(source, SIZE) * 0.96).byte()[None], (3000, 4000))[0].permute(1, 2, 0).numpy()
            Image.fromarray(large + grain).save(folder / f"{number}.jpg", quality=92)
        else:  # the same work to decode, but another photo to an index
            content = (folder / f"{number % 6}.jpg").read_bytes()
            (folder / f"{number}.jpg").write_bytes(content[:2] + b"\xff\xfe\x00\x06" + number.to_bytes(4) + content[2:])
    return sorted(folder.iterdir())


def mixed_photos(inputs: Inputs, count: int) -> list[Tensor]:
    """Photos of which no two have one size, from 128 to 1,024 pixels a side."""
    sizes = torch.randint(128, 1025, (count, 2), generator=torch.Generator().manual_seed(0)).tolist()
    return [next(read_batches([file], size))[0] for file, size in zip(itertools.cycle(inputs.files), sizes)]


def mixed_files(inputs: Inputs, folder: Path, count: int) -> list[Path]:
    folder.mkdir()
    for number, photo in enumerate(mixed_photos(inputs, count)):
        as_picture(photo).save(folder / f"{number}.jpg", quality=90)
    return sorted(folder.iterdir())


def _is_plain(path: Path) -> bool:
    """Whether Pillow's few lines give its picture. They ignore transparency, clip 16 bits, and read no RAW or HEIC."""
    try:
        with Image.open(path) as image:
            image.draft("RGB", SIZE)
            image.load()
            return image.format in _PLAIN_FORMATS and image.mode in ("RGB", "L") and "transparency" not in image.info
    except (OSError, ValueError, Image.DecompressionBombError):
        return False


def _files_for_pillow(files: list[Path]) -> tuple[list[Path], str]:
    """Those on which the peers do the same work as we do, and a note if that is not all."""
    plain = [file for file in files if _is_plain(file)]
    kinds = "JPEG, PNG or WebP files in plain RGB or grey, which Pillow reads as we do"
    if not plain:
        return files, f"None of the photos are {kinds}. So a peer may fail or differ."
    if len(plain) < len(files):
        return plain, f"Only {len(plain)} of the {len(files)} photos are {kinds}. The others are left out."
    return files, ""


def _file_sets(inputs: Inputs) -> Iterator[tuple[str, list[Path], str]]:
    """A title, files and a note. A GPU goes through them several times, since they would fill only one batch."""
    rounds, some = (16, 4) if inputs.device.type == "cuda" else (1, 1)
    files, note = _files_for_pillow(inputs.files)
    yield f"{len(files) * rounds:,} files", files * rounds, note
    if inputs.full:
        with tempfile.TemporaryDirectory() as scratch:
            mixed = mixed_files(inputs, Path(scratch, "mixed"), 128) * some
            yield f"{len(mixed):,} files of mixed sizes", mixed, "The files of mixed sizes are 128 resized photos."
            large = camera_files(inputs, Path(scratch, "large"), 64) * some
            yield f"{len(large)} files of 12 MP", large, CAMERA_NOTE


def _with_pillow(files: list[Path], then: Callable[[Any], Any]) -> Work:
    return lambda: peer().each_photo(lambda path: then(loaders.pillow_resized(path)), files)


def decoding_alone(files: list[Path]) -> Work:
    pool = ThreadPoolExecutor(torch.get_num_threads())
    return lambda: [pixels.shape for pixels in pool.map(loaders.pillow_reduced, files)]


def loading_peers(files: list[Path], device: torch.device, step: Callable[[Tensor], Tensor], suffix: str) -> Peers:
    """Each of a GPU's usual loaders, with ``step`` on its batches. On a CPU there is nothing to overlap with."""

    def make(loader: Callable[..., loaders.Loader]) -> Work:
        batches = loader(files, device)
        return warmed(lambda: torch.cat([step(batch) for batch in batches()]))

    if device.type != "cuda":
        return {}
    return {name + suffix: partial(make, loader) for name, loader in loaders.LOADERS.items()}


def as_rows_of_pixels(batch: Tensor) -> Tensor:
    return batch.permute(0, 2, 3, 1)


def _from_files(step: Callable[[Tensor], Tensor], files: list[Path], device: torch.device) -> Tensor:
    return torch.cat(list(map_batches(step, files, SIZE, device)))


def _batches(files: list[Path], device: torch.device) -> list[Tensor]:
    return list(read_batches(files, SIZE, device))


def files_to_cov(inputs: Inputs) -> Iterator[Case]:
    """The peers are the loops that one would write around the same predictor."""
    predictor = Predictor("fast", inputs.device)

    def ours(files: list[Path]) -> Tensor:
        return torch.cat([batch.description.cov for batch in predictor.files(files)])

    def cov(images: Tensor) -> Tensor:
        return predictor(images).cov

    def plain(files: list[Path]) -> Work:
        decode = _with_pillow(files, lambda pixels: pixels)
        return lambda: cov(torch.from_numpy(decode()).permute(0, 3, 1, 2))

    for title, files, note in _file_sets(inputs):
        peers = loading_peers(files, inputs.device, cov, " + our model")
        peers = peers or {"Pillow + our model": partial(plain, files)}
        yield Case(title, len(files), partial(ours, files), peers, partial(close, tolerance=0.25), note=note)


def files_to_features(inputs: Inputs) -> Iterator[Case]:
    for title, files, note in _file_sets(inputs):
        ours = partial(_from_files, ops.hsi_edge_histogram, files, inputs.device)
        peers = loading_peers(files, inputs.device, ops.hsi_edge_histogram, " + our histograms")
        peers["Pillow + OpenCV"] = partial(_with_pillow, files, lambda pixels: peer().opencv_histograms(pixels))
        yield Case(title, len(files), ours, peers, similar_histograms, note=note)


def decoding(inputs: Inputs) -> Iterator[Case]:
    """What the two rows above spend before any feature."""

    def agree(ours: list[Tensor], theirs: Any) -> Verdict:
        return close(as_rows_of_pixels(torch.cat(ours)), theirs, 0.05)

    for title, files, note in _file_sets(inputs):
        peers = loading_peers(files, inputs.device, as_rows_of_pixels, "")
        peers = peers or {"Pillow": partial(_with_pillow, files, lambda pixels: pixels)}
        yield Case(title, len(files), partial(_batches, files, inputs.device), peers, agree, note=note)
