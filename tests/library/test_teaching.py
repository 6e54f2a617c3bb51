import sys

import numpy as np
import pytest
from helpers import python
from PIL import Image

import scenecov
from scenecov import InputError, Library
from scenecov.experiments.photo_set import PhotoSet


def patch_of(number):
    top, left = number % 6, number * 3 % 7
    return {(row, col): "Lava" for row in range(top, top + 4) for col in range(left, left + 3)}


@pytest.fixture
def volcanic(scenes, tmp_path):
    """The drawn scenes, every third with a patch of a new look. Six of those twelve are labelled."""
    album = tmp_path / "album"
    album.mkdir()
    for number, path in enumerate(sorted(scenes.glob("images/*/*"))):
        pixels = np.array(Image.open(path).resize((200, 200)))
        for row, col in patch_of(number) if number % 3 == 0 else []:
            pixels[20 * row : 20 * row + 20, 20 * col : 20 * col + 20] = np.random.default_rng(number).integers(
                (200, 0, 0), (256, 140, 30), (20, 20, 3)
            )
        Image.fromarray(pixels).save(album / f"{number:02}.jpg", quality=95)
    library = Library(tmp_path / "index", "cpu")
    library.index(album, "fast")
    for number in range(0, 36, 6):
        library.teacher.label(album / f"{number:02}.jpg", patch_of(number))
    return library


def test_a_taught_concept_is_found_in_other_photos_and_can_be_undone(volcanic, scenes):
    before, draft = volcanic.search(k=99), volcanic.teacher.train()
    assert draft.taught == ["lava"] and draft.preview and draft.seconds > 0 and "lava" not in volcanic.concepts
    volcanic.teacher.apply(draft)
    assert {int(match.path.stem) for match in volcanic.search("lava")} == set(range(0, 36, 3))
    assert [match.category for match in volcanic.search(k=99)] == [match.category for match in before]
    assert volcanic.concept_map(volcanic.folders[0] / "00.jpg")[0][-1, :4, :3].min() == 1  # what was painted stays
    later = Library(volcanic.folder, "cpu")
    later.index(scenes / "images/coasts")
    assert "lava" in later.search(folder=scenes)[0].concepts
    later.teacher.undo()
    assert volcanic.search(folder=before[0].path.parent, k=99) == before and len(volcanic) == 42
    assert len(volcanic.teacher.labelled()) == 6
    with pytest.raises(InputError, match="no lesson to undo"):
        volcanic.teacher.undo()


def test_labels_outlive_moves_deletions_and_models(volcanic, tmp_path):
    album = volcanic.folders[0]
    volcanic.teacher.apply(volcanic.teacher.train())
    (album / "00.jpg").rename(album / "moved.jpg")
    (album / "06.jpg").unlink()
    other = scenecov.load("fast")
    other.floor = 0.0
    other.save(tmp_path / "other")
    volcanic.index(model=tmp_path / "other")
    assert volcanic.teacher.labels(album / "moved.jpg") == dict.fromkeys(patch_of(0), "lava")
    assert volcanic.model_info().floor == 0 and volcanic.search("lava").total >= 10
    assert volcanic.teacher.export_labels(tmp_path / "labels.csv") == 72
    photos = PhotoSet(scenecov.data.grid(tmp_path), (40, 40), scenecov.data.Views(), tmp_path / "cache")
    assert (photos.concepts, len(photos), int((photos.labels().pure() == 0).sum())) == (["lava"], 6, 72)


def test_a_category_from_examples(library, scenes):
    forests = sorted(scenes.glob("images/forests/*"))
    assert library.teacher.define_category("Deep <i>Woods", forests[:4]) == "deep <i>woods"
    found = library.search("deep <i>woods", k=99)
    assert len({match.path for match in found} & set(forests)) >= 4 and found.total < 12
    assert library.search("not deep <i>woods").total == 36 - found.total
    library.index(exclude="forests")
    assert library.categories[-1] == "deep <i>woods"
    library.teacher.forget_category("deep <i>woods")
    assert len(library.categories) == 8 and not library.store.labels.kept_paths()


@pytest.mark.parametrize("name", ["", "42", "no", "top", "mountains", "a/b", "x" * 99, "bell\a"])
def test_a_name_that_a_query_could_not_find_is_refused(library, name):
    with pytest.raises(InputError):
        library.teacher.label(library.search()[0], {(0, 0): name})
    assert library.teacher.concept_name(" Rock ") == "rocks" and not library.teacher.labelled()


KILLS = """
import os, random, signal, sys, time
import torch
torch.set_num_threads(1)
import scenecov
with scenecov.Library(sys.argv[1], "cpu") as library:
    draft, photos = library.teacher.train(), [match.id for match in library.search(k=99)]
draw = random.Random(0)
for attempt in range(12):
    heard, told = os.pipe()
    if (child := os.fork()) == 0:
        teacher = scenecov.Library(sys.argv[1], "cpu").teacher
        for number, photo in enumerate(photos[:8]):
            teacher.label(photo, {(0, col): f"try{attempt}" for col in range(10)})
            os.write(told, bytes([number]))
        teacher.apply(draft)
        os._exit(0)
    time.sleep(draw.uniform(0.01, 0.04 * (attempt + 1)))
    os.kill(child, signal.SIGKILL)
    assert os.waitpid(child, 0)[1] in (0, signal.SIGKILL)
    os.close(told)
    with scenecov.Library(sys.argv[1], "cpu") as library:
        for number in os.read(heard, 99):
            assert list(library.teacher.labels(photos[number]).values()) == [f"try{attempt}"] * 10
        assert len(library.search(k=99)) == 36
"""


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_killed_while_labelling_or_applying(volcanic):
    result = python("-c", KILLS, volcanic.folder)
    assert result.returncode == 0, result.stderr
    volcanic.teacher.apply(volcanic.teacher.train())
    assert volcanic.search("lava") and len(volcanic) == 36
