import io
import json

import numpy as np
import pytest
from helpers import command
from PIL import Image, ImageEnhance

from scenecov import Library
from scenecov.library.search import stacks
from scenecov.library.search.likeness import SAME_BURST, SAME_SHOT, likeness, look_of

EDITS = {
    "small": lambda photo: photo.resize((150, 100)),
    "dark": lambda photo: ImageEnhance.Brightness(photo).enhance(0.6),
    "grey": lambda photo: photo.convert("L"),
    "square": lambda photo: photo.crop((60, 0, 220, 160)),
    "turned": lambda photo: photo.rotate(2, Image.Resampling.BICUBIC).crop((12, 8, 235, 155)),
}


def textured(seed, fine_seed=None):
    """Shapes of every size. Two with one ``seed`` look alike from afar."""
    coarse, fine = np.random.default_rng(seed), np.random.default_rng([seed if fine_seed is None else fine_seed, 1])
    layers = [(coarse, 3), (coarse, 6), (fine, 20), (fine, 50)]
    noises = [random.integers(256, size=(rows, rows * 3 // 2, 3), dtype=np.uint8) for random, rows in layers]
    return Image.fromarray(np.uint8(np.mean([Image.fromarray(noise).resize((240, 160)) for noise in noises], 0)))


def look(picture):
    picture.save(buffer := io.BytesIO(), "JPEG")
    return look_of(buffer.getvalue())


@pytest.fixture(scope="module")
def album(tiny, tmp_path_factory):
    """Twelve photos, of which the first three have every edit. A name starts with its shot's number."""
    folder = tmp_path_factory.mktemp("album")
    for seed in range(12):
        textured(seed).save(folder / f"{seed} shot.jpg")
        for name, edit in EDITS.items() if seed < 3 else ():
            edit(textured(seed)).save(folder / f"{seed} {name}.jpg")
    with Library(tmp_path_factory.mktemp("index"), "cpu") as library:
        library.index(folder, tiny)
    return folder, library.folder


def names(tops):
    return [[match.path.name for match in (top, *top.stacked)] for top in tops]


def test_edits_stack_under_the_best_ranked(album):
    folder, library = album[0], Library(album[1])
    like, by_shot = folder / "1 dark.jpg", {}
    for match in library.search(like=like, k=99):
        assert match.stacked == []
        by_shot.setdefault(match.path.name.split()[0], []).append(match.path.name)
    found = library.search(like=like, k=99, stack=True)
    assert names(found) == list(by_shot.values()) and len(found) == 12
    assert (found.total, found.reading) == (27, "like 1 photo")
    assert library.search(after="2020", stack=True).notices == library.search(after="2020").notices != []


@pytest.mark.parametrize("reach", [2, 200])
def test_pages_hold_each_photo_once(album, monkeypatch, reach):
    monkeypatch.setattr(stacks, "REACH", reach)
    monkeypatch.setattr(stacks, "_FIRST_READ", 4)
    whole = names(Library(album[1]).search(k=99, stack=True))
    assert sorted(name for stack in whole for name in stack) == sorted(path.name for path in album[0].iterdir())
    one = Library(album[1])
    for library in (lambda: one, lambda: Library(album[1])):  # with and without what it remembers
        assert [s for n in range(0, 30, 5) for s in names(library().search(k=5, offset=n, stack=True))] == whole


def test_like_scenes_and_blanks_stay_apart():
    assert likeness(look(textured(0)), look(textured(0, fine_seed=1))) < SAME_BURST
    random, sky = np.random.default_rng(0), np.linspace(120, 220, 160)[:, None]
    for bare in (sky, np.where(sky < 180, sky, 60)):  # and with a calm sea
        for tilt in (0, 3):
            shots = [Image.fromarray(np.uint8(bare + random.normal(0, 2, (160, 240)))) for _ in range(2)]
            assert likeness(*(look(shot.rotate(tilt).crop((9, 9, 230, 150))) for shot in shots)) < SAME_BURST
    assert likeness(look(Image.new("L", (90, 60))), look(Image.new("L", (90, 60), 3))) == 0
    assert likeness(look_of(b"damaged"), look_of(None)) == 0


def test_more_may_move_within_a_burst(fresh, tiny, tmp_path):
    moved = textured(0)
    moved.paste(textured(0, fine_seed=1).crop((0, 0, 175, 160)))
    assert SAME_BURST < likeness(look(textured(0)), look(moved)) < SAME_SHOT
    (folder := tmp_path / "photos").mkdir()
    textured(0).save(folder / "IMG_20210630_120005.jpg")
    moved.save(folder / "IMG_20210630_120006.jpg")
    fresh.index(folder, tiny)
    assert len(fresh.search(stack=True)) == 1
    (folder / "IMG_20210630_120006.jpg").rename(folder / "IMG_20210630_130000.jpg")
    fresh.index()
    assert len(fresh.search(stack=True)) == 2


def test_real_repeats_stack_and_their_neighbours_do_not(real_data):
    def real(name):
        return look(Image.open(next(real_data.glob(f"siftflow/Images/*/{name}.jpg"))))

    assert likeness(real("mountain_sclos4"), real("mountain_sharp59")) > SAME_SHOT
    coasts = [real(path.stem) for path in sorted(real_data.glob("siftflow/Images/*/coast_bea*"))[:20]]
    assert max(likeness(one, other) for n, one in enumerate(coasts) for other in coasts[:n]) < SAME_BURST


def test_the_command_lists_stacks_without_torch(album):
    like = album[0] / "0 shot.jpg"
    done = command("search", "--stack", "--json", "-k1", "--like", like, "--index", album[1], PYTHONPROFILEIMPORTTIME=1)
    (top,) = map(json.loads, done.stdout.splitlines())
    assert top["path"] == str(like) and len(top["stacked"]) == 5
    assert "1 stack, with 6 of 27 photos." in done.stderr and "cv2" in done.stderr and " torch\n" not in done.stderr
