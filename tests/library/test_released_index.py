"""The index that commit fbf44c2 made, in tests/released."""

import json
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest
import torch
from helpers import python, without_privileges

from scenecov import Library
from scenecov.features.siglip import ImageTower
from scenecov.library.store import columns, migrations

RELEASED = Path(__file__).parents[1] / "released"
EXPECTED = json.loads((RELEASED / "expected.json").read_text())
# When the answers were recorded, a bare word meant what "some" does.
SOME = {
    "foliage on the left or water at the bottom": "some foliage on the left or some water at the bottom",
    "sky in the top half": "some sky in the top half",
    "lava": "some lava",
}
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the index holds Linux paths")


@pytest.fixture
def old(tmp_path):
    return shutil.copytree(RELEASED / "index", tmp_path / "index")


def assert_answers(library, answers):
    for answer in answers:
        search = {name: SOME.get(value, value) for name, value in answer["search"].items()}
        found = library.search(**search, k=99)
        assert len(found) == len(answer["matches"])
        for match, (digest, paths, score, category, concepts, taken) in zip(found, answer["matches"], strict=True):
            facts = match.id, list(map(str, match.paths)), match.category, str(match.taken)
            assert facts == (digest, paths, category, taken), answer["search"]
            assert (match.score, match.concepts) == (pytest.approx(score, abs=1e-5), pytest.approx(concepts, abs=1e-6))


def test_it_opens_whole(old, monkeypatch):
    monkeypatch.setattr(columns, "LOOSE", 1)
    library = Library(old, "cpu")
    assert all(answer["matches"] for answer in EXPECTED["taught"])
    assert_answers(library, EXPECTED["taught"])
    assert [file.parent.name for file in old.glob("models/*/columns-*/*")] == ["columns-2"]
    labels = {photo: {tuple(cell): name for cell, name in cells} for photo, cells in EXPECTED["labels"].items()}
    assert {photo: library.teacher.labels(photo) for photo in library.teacher.labelled()} == labels
    assert {match.path.name: match.painted for match in library.search() if match.painted} == {
        "00.jpg": 0.12,
        "06.jpg": 0.12,
    }
    assert old.stat().st_mode & 0o077 == 0
    library.teacher.undo()
    assert_answers(library, EXPECTED["undone"])


def test_it_goes_on_where_its_drive_comes_back(old, tmp_path):
    library, album = Library(old, "cpu"), shutil.copytree(RELEASED / "album", tmp_path / "album")
    assert library.index().offline == [Path("/album")]
    summary = library.index(album)
    assert (summary.moved, summary.added, summary.encoded, summary.skipped_count) == (18, 0, 0, 1)
    assert library.folders == [album] and library.index().offline == []
    before = {match.id: match.concepts for match in library.search(k=99)}
    assert library.index(reread=True).encoded == 17
    for match in library.search(k=99):
        assert match.concepts == pytest.approx(before[match.id], abs=1e-3) and match.size == (90, 120)
    library.teacher.apply(library.teacher.train())
    assert library.search("lava") and library.search("our woods")


def test_the_model_open_keeps_its_labels_lessons_and_categories(old, monkeypatch):
    monkeypatch.setattr(ImageTower, "forward", lambda _, images: torch.randn(len(images), 196, 768))  # to save time
    library = Library(old, "cpu")
    labels = {photo: library.teacher.labels(photo) for photo in library.teacher.labelled()}
    assert library.index(model="open").encoded == 17 and library.model_info().free_words
    assert {photo: library.teacher.labels(photo) for photo in library.teacher.labelled()} == labels
    assert {"00.jpg", "06.jpg"} <= {match.path.name for match in library.search("lava")}
    assert len(library.search("our woods")) >= 3 and library.search("no dog").reading == 'no "dog"'


# The child is killed at the n-th step of SQLite's machine, for ever later steps, until it gets through.
KILLS = """
import os, shutil, signal, sys
import scenecov
from scenecov.library.store import opening
source, folder = sys.argv[1:]
connect, steps, kills = opening.connect, 1, 0

def doomed(*arguments):
    connection = connect(*arguments)
    connection.set_progress_handler(count, 10)
    connection.execute("PRAGMA cache_size = 1")  # so that unfinished pages reach the disk
    return connection

def count():
    global steps
    if (steps := steps - 1) == 0:
        os.kill(os.getpid(), signal.SIGKILL)

while True:
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(source, folder)
    if (child := os.fork()) == 0:
        opening.connect = doomed
        scenecov.Library(folder).search("lava")
        os._exit(0)
    if os.waitpid(child, 0)[1] != signal.SIGKILL:
        break
    with scenecov.Library(folder) as library:
        print([match.id for match in library.search("our woods")], len(library.store.labels.labelled()), len(library))
    steps += 1 + steps // 12
"""


def test_a_migration_killed_at_any_moment_leaves_an_index_that_opens(tmp_path):
    result = python("-c", KILLS, RELEASED / "index", tmp_path / "index")
    (woods,) = (answer["matches"] for answer in EXPECTED["taught"] if answer["search"] == {"words": "our woods"})
    lines = result.stdout.splitlines()
    assert result.returncode == 0 and len(lines) > 30, result.stderr
    assert set(lines) == {f"{[match[0] for match in woods]} 3 17"}


def test_a_step_that_fails_changes_nothing(old, monkeypatch):
    def dump():
        with closing(sqlite3.connect(old / "index.sqlite")) as connection:
            return list(connection.iterdump()), migrations.format_of(connection)

    before = dump()
    monkeypatch.setattr(migrations, "_mark_painted", lambda *arguments: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        Library(old).search()
    assert dump() == before and before[1] == 1
    assert old.stat().st_mode & 0o077 == 0  # before the upgrade, after which no one would see to it


@pytest.mark.parametrize("upgraded", [False, True])
@pytest.mark.parametrize("folder_mode", [0o500, 0o700])
def test_a_read_only_index_can_be_searched_and_not_changed(old, upgraded, folder_mode):
    if upgraded:
        with Library(old) as library:
            library.search()
    (old / "index.sqlite").chmod(0o400)
    old.chmod(folder_mode)
    before = (old / "index.sqlite").read_bytes()
    found = without_privileges("search", "lava", "--index", old)
    assert found.returncode == 0 and "/album/00.jpg" in found.stdout, found.stderr
    if upgraded and folder_mode == 0o500:
        refused = without_privileges("index", "--index", old)
        assert refused.returncode == 1 and "cannot be changed" in refused.stderr
    assert (old / "index.sqlite").read_bytes() == before
    old.chmod(0o700)
