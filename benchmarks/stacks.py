"""How often an edit joins its original's stack, and how often different photos stack.

    python benchmarks/stacks.py DATA [tuning]

DATA holds siftflow/, msrc21/ and cocostuff/. The bars were chosen on the tuning half, and the other is reported.
"""

import math
import shutil
import sys
import tempfile
import time
import zlib
from collections.abc import Callable
from itertools import combinations
from pathlib import Path

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageEnhance, ImageFilter

import scenecov
from scenecov.library.search.likeness import SAME_BURST, SAME_SHOT, likeness, look_of
from scenecov.photos.small_copies import as_jpeg

Picture = Image.Image
EDITED = 100  # photos that get every edit; with their edits, they are within reach of each other


def resized(photo: Picture, random: Generator) -> Picture:
    scale = random.uniform(0.4, 0.8)
    return photo.resize((round(photo.width * scale), round(photo.height * scale)))


def exposed(photo: Picture, random: Generator) -> Picture:
    """By half a stop to one and a half, either way, with more contrast."""
    stops = random.uniform(0.5, 1.5) * random.choice([-1, 1])
    return ImageEnhance.Contrast(ImageEnhance.Brightness(photo).enhance(2 ** (stops / 2.2))).enhance(1.2)


def black_and_white(photo: Picture, random: Generator) -> Picture:
    """As through a yellow or a red filter."""
    red = random.uniform(0.3, 0.7)
    return photo.convert("L", (red, 0.9 - red, 0.1, 0)).convert("RGB")


def cropped(least: float, most: float) -> Callable[[Picture, Generator], Picture]:
    """Each side keeps a share between those, anywhere."""

    def crop(photo: Picture, random: Generator) -> Picture:
        kept = random.uniform(least, most, 2) * photo.size
        corner = random.uniform(0, photo.size - kept)
        return photo.crop((*corner.round(), *(corner + kept).round()))

    return crop


def next_frame(photo: Picture, random: Generator) -> Picture:
    """A stand-in for a burst: a ninth of the scene moves, and the camera turns, shifts and shakes."""
    frame, third = photo.copy(), np.array(photo.size) // 3
    corner = random.integers(third // 2, 3 * third // 2)
    frame.paste(photo.crop(np.append(corner, corner + third).tolist()), (corner + third // 5).tolist())
    shift = tuple(random.uniform(-0.04, 0.04, 2) * photo.size)
    frame = frame.rotate(random.uniform(-2, 2), Image.Resampling.BICUBIC, translate=shift)
    inner = np.outer([0.06, 0.94], photo.size).ravel().tolist()  # the rest may be outside the first frame
    return frame.crop(inner).filter(ImageFilter.GaussianBlur(0.6))


def all_at_once(photo: Picture, random: Generator) -> Picture:
    for edit in (cropped(0.7, 1), exposed, black_and_white, resized):
        photo = edit(photo, random)
    return photo


EDITS = {
    "resized": resized,
    "exposure": exposed,
    "black and white": black_and_white,
    "crop to 85-100% a side": cropped(0.85, 1),
    "crop to 65-85% a side": cropped(0.65, 0.85),
    "crop to 50-65% a side": cropped(0.5, 0.65),
    "next frame": next_frame,
    "crop, exposure, black and white, resized": all_at_once,
}


def photos_of(data: Path, half: str) -> list[Path]:
    patterns = ("siftflow/Images/*/*.jpg", "msrc21/images/*.jpg", "cocostuff/*2017/*.jpg")
    photos = sorted(photo for pattern in patterns for photo in data.glob(pattern))
    return [photo for photo in photos if zlib.crc32(photo.name.encode()) % 2 == (half == "tuning")]


def edit_recall(photos: list[Path], folder: Path) -> None:
    """Through ``Library.search``, with all the originals and their edits of one kind in each ranking."""
    random, library = np.random.default_rng(0), scenecov.Library(folder / "index")
    chosen = [photos[number] for number in random.choice(len(photos), EDITED, replace=False)]
    for number, (name, edit) in enumerate(EDITS.items()):
        (place := folder / "photos" / str(number)).mkdir(parents=True)
        for photo in chosen:
            shutil.copy(photo, place / f"{photo.stem}.original.jpg")
            edit(Image.open(photo).convert("RGB"), random).save(place / f"{photo.stem}.edit.jpg", quality=85)
        library.index(place, "fast")
        start = time.perf_counter()
        tops = library.search(folder=place, k=2 * EDITED, stack=True)
        seconds = time.perf_counter() - start
        stacks = [[Path(match.path.stem).stem for match in (top, *top.stacked)] for top in tops]
        joined = sum(len(stack) - len(set(stack)) for stack in stacks)
        mixed = [stack for stack in stacks if len(set(stack)) > 1]
        print(f"{name}: {joined / EDITED:.0%} stacked, in {seconds:.1f} s. Stacks of different files: {mixed}")


def different_pairs(photos: list[Path]) -> None:
    """Every pair, however far apart a ranking would put them. The sets do hold repeats, so look at what is listed."""
    looks = {photo.name: look_of(as_jpeg(scenecov.read_image(photo))) for photo in photos}
    print(f"Of {math.comb(len(looks), 2):,} pairs of {len(looks):,} files, these would stack within a burst:")
    for one, other in combinations(looks, 2):
        if (alike := likeness(looks[one], looks[other])) >= SAME_BURST:
            print(f"{alike:.2f} {one} {other}{' (and at any time)' * (alike >= SAME_SHOT)}")


if __name__ == "__main__":
    half = photos_of(Path(sys.argv[1]), sys.argv[2] if len(sys.argv) > 2 else "reported")
    with tempfile.TemporaryDirectory() as scratch:
        edit_recall(half, Path(scratch))
    different_pairs(half)
