"""The user's work is never lost: to an export, a damaged file, a rating or a long line of lessons."""

import csv
import os
import shutil

import pytest
from helpers import assert_same_index, blots, command, fill, rate
from PIL import Image, ImageDraw

from scenecov import InputError, Library
from scenecov.library.model_copies import UNDO_DEPTH

TENT = {(0, 0): "tent", (0, 1): "tent", (9, 2): "up"}


@pytest.fixture
def album(fresh, tiny, tmp_path):
    """Five photos in ``fresh``. The first is labelled, and a lesson is applied."""
    photos = fill(tmp_path / "album", range(5))
    fresh.index(tmp_path / "album", tiny)
    fresh.teacher.label(photos[0], TENT)
    fresh.teacher.define_category("camp", photos[:3])
    fresh.teacher.apply(fresh.teacher.train())
    return photos


@pytest.mark.parametrize("name", ["table.csv", "table.parquet", "labels.csv", "backup"])
def test_only_force_overwrites(fresh, album, tmp_path, name):
    write = {"labels.csv": fresh.teacher.export_labels, "backup": fresh.backup}.get(name, fresh.export)
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match="--force"):
        write(tmp_path / name)
    assert (tmp_path / name).read_text() == "mine"
    write(tmp_path / name, force=True)
    assert (tmp_path / name).stat().st_size > 50 and not list(tmp_path.glob(".*"))


def test_a_backup_of_an_open_index_is_whole(fresh, album, tmp_path):
    assert (fresh.folder / "index.sqlite-wal").stat().st_size  # which a copy of the main file would lack
    assert command("backup", tmp_path / "backup", "--index", fresh.folder).returncode == 0
    assert "5 photos" in command("restore", tmp_path / "backup", "--index", tmp_path / "restored").stdout
    Library(tmp_path / "restored").backup(tmp_path / "second")
    again = Library(tmp_path / "again", "cpu")
    again.restore(tmp_path / "second")
    assert len(list(again.folder.glob("models/*/model.safetensors"))) == 2  # it could be made read-only now
    assert_same_index(again, fresh, 0)
    assert again.teacher.labels(album[0]) == TENT and again.search("camp") == fresh.search("camp")
    fill(tmp_path / "album", [7])
    assert again.index().encoded == 1
    again.teacher.undo()
    assert again.concepts == ["up", "down"] and len(again) == 6
    with pytest.raises(InputError, match="holds an index already"):
        fresh.restore(tmp_path / "backup")
    (tmp_path / "cut").write_bytes((tmp_path / "backup").read_bytes()[:200_000])
    for wrong in (tmp_path / "cut", album[0]):
        with pytest.raises(InputError, match="not a whole backup"):
            Library(tmp_path / "none").restore(wrong)


def test_a_models_files_are_on_the_disk_before_its_row(fresh, tiny, tmp_path, monkeypatch):
    fill(tmp_path / "album", [0])
    synced, sync, add = set(), os.fsync, fresh.store.models.add

    def add_if_synced(info):
        folder = fresh.folder / "models" / info.folder
        assert {path.stat().st_ino for path in [*folder.iterdir(), folder, folder.parent]} <= synced
        return add(info)

    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.add(os.fstat(descriptor).st_ino) or sync(descriptor))
    monkeypatch.setattr(fresh.store.models, "add", add_if_synced)
    assert fresh.index(tmp_path / "album", tiny).added == 1


@pytest.mark.parametrize("damage", ["lost", "cut", "config"])
@pytest.mark.parametrize("taught", [False, True])
def test_a_damaged_copy_of_the_model_is_repaired(fresh, album, tiny, tmp_path, damage, taught):
    if not taught:
        fresh.teacher.undo()
    for folder in (fresh.folder / "models").iterdir():
        if damage == "lost":
            shutil.rmtree(folder)
        else:
            (folder / ("config.json" if damage == "config" else "model.safetensors")).write_text("{")
    library = Library(fresh.folder, "cpu")
    fill(tmp_path / "album", [7])
    with pytest.raises(InputError, match=f"lost or damaged.*--model {tiny}"):
        library.index()
    assert library.index(model=tiny).added == 1 and ("tent" in library.concepts) == taught
    assert library.teacher.labels(album[0]) == TENT


def test_a_copy_whose_config_does_not_build_is_repaired(fresh, album, tiny):
    for config in fresh.folder.glob("models/*/config.json"):
        config.write_text(config.read_text().replace("ContextNet", "ContextNes"))
    fill(album[0].parent, [7])
    assert Library(fresh.folder, "cpu").index(model=tiny).added == 1


@pytest.mark.parametrize("size", [(96, 64), (6000, 120)])
def test_labels_stay_on_a_photo_that_is_rated_and_renamed_at_once(fresh, album, size):
    blots(8, size).save(photo := album[0].with_name("IMG_8.jpg"))
    fresh.index()
    fresh.teacher.label(photo, TENT)
    rate(renamed := photo.rename(photo.with_name("camp.jpg")))
    fresh.index()
    assert fresh.teacher.labels(renamed) == TENT and len(fresh.teacher.labelled()) == 2


def test_labels_stay_when_only_metadata_changes(fresh, album):
    for stars in (1, 2):
        rate(album[0], stars)
        assert fresh.index().changed == 1
        assert fresh.teacher.labels(album[0]) == TENT and len(fresh.teacher.labelled()) == 1
    assert fresh.photo(album[0]).painted == 0.03 and fresh.store.labels.categories_of(fresh.photo(album[0]).id) == [
        "camp"
    ]
    (album[0].parent / "best").mkdir()
    rate(moved := album[0].rename(album[0].parent / "best" / album[0].name))
    fresh.index()
    assert fresh.teacher.labels(moved) == TENT and len(fresh.store.labels.kept_paths()) == 3


def test_labels_turn_with_their_photo(fresh, album):
    exif = Image.Exif()
    exif[0x0112] = 6  # a quarter turn clockwise
    blots(0).save(album[0], exif=exif)
    fresh.index()
    assert fresh.teacher.labels(album[0]) == {(0, 9): "tent", (1, 9): "tent", (2, 0): "up"}


def test_labels_do_not_pass_to_another_picture(fresh, album):
    ImageDraw.Draw(picture := blots(0)).ellipse((40, 30, 46, 36), "black", "white")
    picture.save(album[0])
    fresh.index()
    assert fresh.teacher.labels(album[0]) == {} and len(fresh.teacher.labelled()) == 1


def test_painted_regions_return_with_their_photo_and_are_marked_in_the_export(fresh, album, tmp_path):
    album[0].rename(tmp_path / "out")
    fresh.index()
    (tmp_path / "out").rename(album[0])
    fresh.index()
    assert fresh.concept_map(album[0])[0][fresh.concepts.index("tent"), 0, :2].tolist() == [1, 1]
    fresh.export(tmp_path / "all.csv")
    with (tmp_path / "all.csv").open(encoding="utf-8-sig") as file:
        assert [float(row["painted"]) for row in csv.DictReader(file)] == [0.03, 0, 0, 0, 0]


def test_old_lessons_are_pruned_and_the_rest_can_be_undone(fresh, album):
    names = [f"thing{letter}" for letter in "abcdef"[: UNDO_DEPTH + 1]]
    for name in names:
        fresh.teacher.label(album[1], {(5, 5): name})
        fresh.teacher.apply(fresh.teacher.train())
    lineage = fresh.store.models.lineage(fresh.model_info())
    assert len(lineage) == len(list((fresh.folder / "models").iterdir())) == UNDO_DEPTH + 1
    assert [fresh.store.vectors.count_lacking(model) for model in lineage] == [0, 0] + [5] * (UNDO_DEPTH - 1)
    for name in reversed(names[1:]):
        assert name in fresh.concepts and len(fresh) == 5 and fresh.search("camp")
        fresh.teacher.undo()
    assert fresh.concepts == ["up", "down"] and len(list((fresh.folder / "models").iterdir())) == 1
