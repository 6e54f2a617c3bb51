"""What the user leaves out or forgets is gone, and what stays is theirs alone."""

import os
import pty
import subprocess
import sys
import unicodedata

import pytest
from helpers import fill, paths_in, stored_bytes

from scenecov import InputError, Library
from scenecov.library.exports import labels_to_download
from scenecov.library.store import columns

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs links, modes and a terminal")


@pytest.fixture
def home(tmp_path, monkeypatch):
    """The home and working folder. P holds two photos, and private ones by itself and through a link."""
    home = tmp_path / "me [1]"
    fill(home / "P", [0, 1]), fill(home / "P/private", [2, 3]), fill(home / "drive/secret", [4])
    (home / "P/ext").symlink_to(home / "drive")
    (home / "shortcut").symlink_to(home / "P")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.chdir(home)
    return home


def numbers(library):
    return sorted(int(path.stem) for path in paths_in(library))


PRIVATE = [
    "~/P/private",
    "~/P/priv*",
    "~/P/private/*.jpg",
    "./P/private/*",
    "P/private/",
    "P/priv*",
    "shortcut/private",
]
PRIVATE += ["~/shortcut/priv*", "./drive/../P/private"]
SECRET = ["P/ext/secret", "~/P/ext/sec*", "~/drive/secret", "drive/secret/4.jpg", "P/ext", "shortcut/ext/secret/4.jpg"]


@pytest.mark.parametrize("form", [*PRIVATE, "PRIVATE", "priv*", "~/P/**/private", "private/.", *SECRET, "~/drive"])
def test_every_way_to_exclude(fresh, tiny, home, form):
    left = [0, 1, 2, 3] if form in (*SECRET, "~/drive") else [0, 1, 4]
    fresh.index(["~/P", "~/P/private"], tiny)
    assert fresh.index(exclude=form).notices == [] and numbers(fresh) == left
    assert fresh.index().added == 0
    fresh.index(include=form)
    assert numbers(fresh) == [0, 1, 2, 3, 4]
    first_time = Library(home / "other", "cpu")
    assert first_time.index("~/P", tiny, exclude=form).notices == [] and numbers(first_time) == left


@pytest.mark.parametrize("form", [*PRIVATE, *(form for form in SECRET if form != "drive/secret/4.jpg"), "~/dri*"])
def test_every_way_to_narrow_and_to_forget(fresh, tiny, home, form):
    named = [2, 3] if form in PRIVATE else [4]
    fresh.index("~/P", tiny)
    assert sorted(int(match.path.stem) for match in fresh.search(folder=form)) == named
    assert fresh.index(forget=form).removed == len(named) and fresh.index().added == 0
    assert numbers(fresh) == sorted({0, 1, 2, 3, 4} - set(named))


def test_a_folder_is_forgotten_under_every_name(fresh, tiny, home):
    (home / "P/favourite.jpg").symlink_to(*fill(home / "Q", [5]))
    fresh.index(["~/P", "~/drive", "~/Q"], tiny)
    assert fresh.index(forget=["~/drive/secret", "~/Q"]).removed == 4 and fresh.index().added == 0
    assert numbers(fresh) == [0, 1, 2, 3]


@pytest.mark.parametrize("form", ["~/P/private", "~/P/priv*", "shortcut/p*/*.jpg"])
@pytest.mark.parametrize("gone", ["deleted", "unplugged"])
def test_what_only_the_index_remembers_can_be_forgotten(fresh, tiny, home, form, gone):
    fresh.index("~/P", tiny)
    fresh.teacher.label("P/private/2.jpg", {(0, 0): "tent"})
    (home / ("P/private" if gone == "deleted" else "P")).rename(home / "away")
    fresh.index()
    fresh.index(forget=form, force=True)
    assert numbers(fresh) == [0, 1, 4] and not fresh.store.labels.kept_paths()


def test_an_empty_path_names_nothing(fresh, tiny, home):
    fresh.index("~/P", tiny)
    for choice in ("exclude", "include", "forget"):
        with pytest.raises(InputError, match="empty"):
            fresh.index(**{choice: [""]})
    assert numbers(fresh) == [0, 1, 2, 3, 4]


def test_the_users_own_files_beside_an_index_are_left_alone(tiny, home):
    library, (picture,) = Library(home, "cpu"), fill(home / "labels-photos", [9])
    library.index("~/P", tiny)
    library.teacher.label("P/0.jpg", {(0, 0): "tent"})
    (home / "labels.csv").write_text("mine")
    assert b"tent" in labels_to_download(library.store)
    library.index(forget="P/private")
    assert (home / "labels.csv").read_text() == "mine" and picture.exists()
    (home / "labels.csv").chmod(0o600)
    library.teacher.export_labels(home / "labels.csv", force=True)
    assert (home / "labels.csv").stat().st_mode & 0o077 == 0


def test_what_matches_nothing_says_so(fresh, tiny, home):
    (home / "P/bare").mkdir()
    assert "matches nothing" in fresh.index("~/P", tiny, exclude="~/P/privat").notices[0]
    assert "no photos in" in fresh.search(folder="P/bare").notices[0]
    for form in ("~/P/privat", "~/P/x*", "~/elsewhere"):
        with pytest.raises(InputError, match="not in the index"):
            fresh.index(forget=form)
        with pytest.raises(InputError, match="not in the index"):
            fresh.search(folder=form)


@pytest.mark.parametrize(
    "name", ["a [b], c=d", unicodedata.normalize("NFD", "été"), "森", os.fsdecode(b"caf\xe9"), "[01]"]
)
def test_awkward_names_are_excluded_and_no_others(fresh, tiny, home, name):
    fill(home / "P" / name, [5]), fill(home / "P/0", [6])
    fresh.index("~/P", tiny)
    assert fresh.search(folder=home / "P" / name).total == 1
    fresh.index(exclude=home / "P" / unicodedata.normalize("NFC", name))
    assert numbers(fresh) == [0, 1, 2, 3, 4, 6]


def traces(library, photo):
    """A photo's name, digest, thumbnail and vector, as the index holds them."""
    return [
        photo.name.encode(),
        library.photo(photo).id.encode(),
        library.thumbnail(photo)[-200:],
        library.embedding(photo).tobytes(),
    ]


@pytest.mark.parametrize("how", ["forget", "exclude", "delete", "overwrite"])
def test_nothing_is_left_of_a_photo_that_goes(fresh, tiny, home, monkeypatch, how):
    monkeypatch.setattr(columns, "LOOSE", 1)
    photo = (home / "P/private/2.jpg").rename(home / "P/private/birthday.jpg")
    fresh.index("~/P", tiny)
    fresh.teacher.label(photo if how == "forget" else home / "P/0.jpg", {(0, 0): "tent"})
    fresh.teacher.apply(fresh.teacher.train())
    wanted = traces(fresh, photo)
    if how == "forget":
        fresh.teacher.define_category("camp", [photo, "P/0.jpg", "P/1.jpg"])
        fresh.teacher.export_labels(fresh.folder / "labels.csv")
        wanted.append(fresh.store.labels.kept_jpeg(fresh.photo(photo).id)[-200:])
    assert all(trace in stored_bytes(fresh) for trace in wanted)
    if how == "delete":
        photo.unlink()
    elif how == "overwrite":
        photo.write_bytes(bytes(99))
        wanted.remove(photo.name.encode())
    fresh.index(**{how: photo.parent} if how in ("forget", "exclude") else {}, force=True)
    assert [trace for trace in wanted if trace in stored_bytes(fresh)] == []
    assert len(list(fresh.folder.glob("models/*/columns-*/*"))) == 1


def test_forgetting_asks_before_labels_go(fresh, tiny, home):
    (home / "P/copy.jpg").write_bytes((home / "P/private/3.jpg").read_bytes())
    fresh.index("~/P", tiny)
    for name in ("2.jpg", "3.jpg"):
        fresh.teacher.label(home / "P/private" / name, {(0, 0): "tent"})
    with pytest.raises(InputError, match=r"labels.* 1 photo: .*2\.jpg.*--force"):
        fresh.index(forget="P/private")
    for answer, labelled in ((b"n\n", 2), (b"y\n", 1)):
        keyboard, terminal = pty.openpty()
        os.write(keyboard, answer)
        line = [sys.executable, "-m", "scenecov.cli", "index", "--forget", "P/private", "--index", fresh.folder]
        result = subprocess.run(line, stdin=terminal, capture_output=True, text=True)
        os.close(keyboard), os.close(terminal)
        assert "Forget them too?" in result.stderr and len(fresh.teacher.labelled()) == labelled
    assert fresh.teacher.labels("P/copy.jpg") and b"private/3.jpg" not in stored_bytes(fresh)


@pytest.mark.parametrize("holds_other_files", [False, True])
def test_an_index_is_its_owners_alone(tiny, home, holds_other_files):
    folder = home / "index"
    folder.mkdir(0o755)
    if holds_other_files:
        (folder / "notes.txt").write_text("mine")
    library = Library(folder, "cpu")
    library.index("~/P", tiny)
    library.backup(home / "backup")
    open_to_others = {path.name for path in [folder, *folder.iterdir(), home / "backup"] if path.stat().st_mode & 0o077}
    assert open_to_others == ({"index", "notes.txt"} if holds_other_files else set())
