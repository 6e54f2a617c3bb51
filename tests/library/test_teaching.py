import csv
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import fill, python, stored_bytes, tiny_model
from PIL import Image

import scenecov
from scenecov import InputError, Library
from scenecov.experiments.photo_set import PhotoSet
from scenecov.library.exports import labels_to_download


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
    assert {int(match.path.stem) for match in volcanic.search("some lava")} == set(range(0, 36, 3))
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


def test_a_category_holds_its_examples_however_odd(library, scenes):
    examples = [*scenes.glob("images/forests/*"), scenes / "images/coasts/coasts_000.jpg"]
    library.teacher.define_category("mine", examples)
    assert {match.path for match in library.search("category mine", k=99)} >= set(examples)
    assert not {match.path for match in library.search("not category mine", k=99)} & set(examples)


@pytest.fixture
def album(fresh, tiny, tmp_path):
    photos = fill(tmp_path / "album", range(8))
    fresh.index(tmp_path / "album", tiny)
    return photos


def test_examples_are_added_removed_and_restored(fresh, album):
    teacher, ids = fresh.teacher, [fresh.photo(photo).id for photo in album]
    teacher.define_category("camp", album[:3])
    teacher.define_category("Camps", album[3:4])
    teacher.define_category("lodge", album[4:7])
    one = teacher.remove_examples("camp", album[:1])
    with pytest.raises(InputError, match="at least three"):
        teacher.remove_examples("camp", album[1:2])
    with pytest.raises(InputError, match="already"):
        teacher.rename_category("camp", "lodge")
    assert teacher.rename_category("camp", "Base  Camp") == "base camp"
    rest = teacher.remove_examples("base camp")
    assert fresh.categories == ["lodge"]
    album[1].unlink()
    fresh.index()
    for removal in (rest, one):
        teacher.restore(removal)
    assert teacher.categories()["base camp"] == [*ids[1:4], ids[0]] and not teacher.removals()
    assert {match.id for match in fresh.search("category base camp")} >= {ids[0], *ids[2:4]}


@pytest.mark.parametrize("how", ["age", "forget"])
def test_what_was_removed_goes_in_the_end(fresh, album, how):
    photo = fresh.photo(album[0]).id
    fresh.teacher.repaint(photo, {(0, 0): "tent"})
    album[0].unlink()
    fresh.index()
    assert fresh.teacher.repaint(photo, {(0, 0): None}) == {} and len(fresh.teacher.removals()) == 1
    if how == "age":
        fresh.store.database.run("UPDATE removals SET time = datetime('now', '-31 days')")
    fresh.index(forget=album[0] if how == "forget" else (), force=True)
    assert not fresh.teacher.removals() and photo.encode() not in stored_bytes(fresh)


def test_restoring_keeps_the_labels_that_it_replaces(fresh, album):
    teacher = fresh.teacher
    teacher.repaint(album[0], {(0, 0): "up", (0, 1): "up"})
    teacher.repaint(album[0], {(0, 0): None, (0, 1): None})
    teacher.repaint(album[0], later := {(0, 0): "awning", (5, 5): "awning"})
    replaced = teacher.restore(teacher.removals()[0].id)
    assert teacher.labels(album[0]) == {(0, 0): "up", (0, 1): "up", (5, 5): "awning"}
    assert [(one.id, one.painting.cells) for one in teacher.removals()] == [(replaced, {(0, 0): "awning"})]
    teacher.restore(replaced)
    assert teacher.labels(album[0]) == later | {(0, 1): "up"}


def test_a_stroke_keeps_the_labels_that_its_painter_had_not_seen(fresh, album):
    teacher = fresh.teacher
    teacher.label(album[0], {(0, 0): "up", (0, 1): "awning", (0, 2): "tent", (5, 5): "up"})
    teacher.repaint(album[0], {(0, 0): None, (0, 1): None, (0, 2): "tent"}, seen={(0, 0): "up", (0, 1): "up"})
    assert [removal.painting.cells for removal in teacher.removals()] == [{(0, 1): "awning"}]


def test_a_stroke_on_another_grid_changes_its_own_place(fresh, album):
    fresh.teacher.label(album[0], {(0, 0): "tent", (9, 9): "tent"})
    labels = fresh.teacher.repaint(album[0], {(0, 0): None, (0, 1): "up"}, (5, 5))
    assert labels == {(9, 9): "tent"} | {(row, col): "up" for row in (0, 1) for col in (2, 3)}


def test_a_second_lesson_previews_its_own_photos(volcanic, scenes):
    teacher = volcanic.teacher
    teacher.apply(teacher.train())
    for match in [match for match in volcanic.search("lots of sky", k=99) if int(match.path.stem) % 3][:4]:
        sky = np.argwhere(volcanic.concept_map(match)[0][0] > 0.5).tolist()
        teacher.label(match, dict.fromkeys(map(tuple, sky), "haze"))
    draft = teacher.train()
    assert (draft.taught, draft.fresh, len(teacher.unapplied())) == (["haze", "lava"], ["haze"], 4)
    assert draft.preview and all(draft.model.concepts.index("haze") in shares.argmax(0) for _, shares in draft.preview)


def test_lessons_are_listed_and_an_undone_one_stays_undone(fresh, album, tmp_path):
    teacher = fresh.teacher
    teacher.label(album[0], {(0, 0): "tent"})
    teacher.apply(teacher.train())
    teacher.label(album[1], {(1, 1): "tent", (2, 2): "hut"})
    teacher.label(album[2], {(2, 2): "hut"})
    teacher.apply(teacher.train())
    first, second = (["tent"], {"tent": 1}), (["hut"], {"hut": 2, "tent": 1})
    assert [lesson[1:] for lesson in teacher.lessons()] == [first, second] and not teacher.unapplied()
    teacher.undo()
    for seed in (1, 2):
        tiny_model(seed=seed).save(tmp_path / f"model{seed}")
        fresh.index(model=tmp_path / f"model{seed}")
        assert [lesson[1:] for lesson in teacher.lessons()] == [first] and "hut" not in fresh.concepts
        assert fresh.photo(album[0]).painted > 0 and fresh.photo(album[1]).painted == 0
    assert len(teacher.unapplied()) == 2 and len(teacher.labelled()) == 3


def test_exported_labels_name_photos_whose_drive_is_away(fresh, album, tmp_path):
    fresh.teacher.label(album[5], {(0, 0): "tent"})
    shutil.rmtree(tmp_path / "album")
    (line,) = csv.DictReader(labels_to_download(fresh.store).decode("utf-8-sig").splitlines())
    picture = Path(line["image"])
    assert line["original"] == str(album[5]) and picture.name.startswith("5.") and picture.exists()
    fresh.index(forget=tmp_path / "album", force=True)
    assert not picture.exists()


@pytest.mark.parametrize("name", ["", "42", "no", "top", "mountains", "tree", "beach", "a/b", "x" * 99, "bell\a"])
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
