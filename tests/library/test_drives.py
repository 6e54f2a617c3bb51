"""Drives that go away, and come back here or elsewhere."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import assert_same_index, fill, paths_in, tiny_model, without_privileges

from scenecov import Library
from scenecov.library import listing
from scenecov.photos import reader
from scenecov.photos.files import PhotoError

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs links and mounts")

MOUNTS = """
import shutil, subprocess, sys
from pathlib import Path
from helpers import fill
import scenecov
home, model = map(Path, sys.argv[1:])
library, drive = scenecov.Library(home / "index", "cpu"), home / "P/drive"

def sh(*line):
    subprocess.run(list(map(str, line)), check=True)

def plug(name):
    drive.mkdir(exist_ok=True)
    sh("mount", "--bind", home / name, drive)

def step(name, **choices):
    offline = library.index(home / "P", model, **choices).offline
    print(name, len(library), len(offline) > 0)

for name in ("a", "b"):
    (home / name).mkdir()
    sh("mount", "-t", "tmpfs", "none", home / name)
fill(home / "P", range(2)), fill(home / "a/DCIM", range(10, 14)), fill(home / "b/DCIM", range(20, 23))
plug("a"); step("plugged")
sh("umount", drive); step("empty mount point")
(drive / "readme.txt").write_text("x"); step("stray file")
shutil.rmtree(drive); step("mount point removed")
plug("b"); step("another card"); step("and again")
sh("umount", drive); (home / "a/DCIM/10.jpg").unlink(); plug("a"); step("back, less one")
(drive / "DCIM").rename(drive / "trip"); (drive / "trip/11.jpg").unlink(); step("tidied")
step("pruned", prune=True)
sh("umount", drive); fill(home / "local", range(30, 32)); plug("local"); step("a folder of the same disk")
sh("umount", drive); step("unbound")
fill(drive, [40]); step("a stray photo"); step("and again")
"""


def can_mount():
    return (
        shutil.which("unshare") and subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode == 0
    )


def in_own_mounts(script, *arguments):
    if not can_mount():
        pytest.skip("mounting needs root")
    line = ["unshare", "--mount", sys.executable, "-c", script, *map(str, arguments)]
    result = subprocess.run(line, capture_output=True, text=True, cwd=Path(__file__).parents[1])
    assert result.returncode == 0, result.stderr
    return result.stdout.splitlines()


def test_drives_mounted_below_a_folder(tiny, tmp_path):
    assert in_own_mounts(MOUNTS, tmp_path, tiny) == [
        "plugged 6 False",
        "empty mount point 6 True",
        "stray file 6 True",
        "mount point removed 6 True",
        "another card 9 True",
        "and again 9 True",
        "back, less one 8 True",
        "tidied 7 True",
        "pruned 4 False",
        "a folder of the same disk 6 True",
        "unbound 6 True",
        "a stray photo 7 True",
        "and again 7 True",
    ]


FULL = """
import shutil, subprocess, sys
from pathlib import Path
import scenecov
disk = Path(sys.argv[1])
subprocess.run(["mount", "-t", "tmpfs", "-o", "size=12m", "none", disk], check=True)
for source in sys.argv[2:]:
    library = scenecov.Library(shutil.copytree(source, disk / "index"))
    subprocess.run(["dd", "if=/dev/zero", f"of={disk}/filler"], capture_output=True)
    print(len(library), bool(library.search("sky")))
    (disk / "filler").unlink()
    with library, library.store.transaction():  # with room again, it can be written
        pass
    shutil.rmtree(disk / "index")
"""


def test_an_index_on_a_full_disk_can_be_searched(indexed, tmp_path):
    assert in_own_mounts(FULL, tmp_path, indexed, "released/index") == ["36 True", "17 True"]


def test_a_folder_that_is_missing_at_an_upgrade_may_be_a_drive(fresh, tiny, tmp_path):
    _, deleted = fill(tmp_path / "P", [0, 1])
    fill(tmp_path / "P/usb/DCIM", [2, 3])
    fresh.index(tmp_path / "P", tiny)
    fresh.store.database.run("DELETE FROM devices")  # format 1 kept none
    (tmp_path / "P/usb").rename(tmp_path / "away")
    deleted.unlink()
    for _ in range(2):
        assert (fresh.index().offline, len(fresh)) == ([tmp_path / "P/usb"], 3)
    (tmp_path / "away").rename(tmp_path / "P/usb")
    (tmp_path / "P/usb/DCIM/2.jpg").unlink()
    assert (fresh.index().offline, len(fresh)) == ([], 2)


def test_a_linked_drive_and_a_deleted_folder(fresh, tiny, tmp_path):
    for name, seeds in (("P", [0]), ("P/deleted", [1]), ("P/emptied", [2]), ("drive/a", [3, 4]), ("drive/b", [5])):
        fill(tmp_path / name, seeds)
    (tmp_path / "P/link").symlink_to(tmp_path / "drive/a")
    (tmp_path / "P/one.jpg").symlink_to(tmp_path / "drive/b/5.jpg")
    fresh.index(tmp_path / "P", tiny)
    (tmp_path / "drive").rename(tmp_path / "away")
    shutil.rmtree(tmp_path / "P/deleted")
    (tmp_path / "P/emptied/2.jpg").unlink()
    summary = fresh.index()
    assert (summary.removed, summary.offline, len(fresh)) == (2, [tmp_path / "P/link", tmp_path / "P/one.jpg"], 4)
    (tmp_path / "away").rename(tmp_path / "drive")
    (tmp_path / "drive/a/3.jpg").unlink()
    summary = fresh.index()
    assert (summary.removed, summary.offline, summary.encoded, len(fresh)) == (1, [], 0, 3)


@pytest.mark.parametrize("copies", ["P/import", "newly named"])
def test_a_backup_drive_stays_followed_when_its_photos_are_copied_meanwhile(fresh, tiny, tmp_path, copies):
    backup = fill(tmp_path / "backup", range(4))
    fill(tmp_path / "P", [9])
    fresh.index([tmp_path / "backup", tmp_path / "P"], tiny)
    (tmp_path / "backup").rename(tmp_path / "away")
    shutil.copytree(tmp_path / "away", tmp_path / copies)
    fresh.index(tmp_path / copies.partition("/")[0])
    shutil.rmtree(tmp_path / copies)
    fresh.index()
    assert len(fresh) == 5
    (tmp_path / "away").rename(tmp_path / "backup")
    assert fresh.index().encoded == 0 and set(backup) < set(paths_in(fresh))


@pytest.mark.parametrize("how", ["renamed", "copied"])
def test_a_folder_that_returns_elsewhere_keeps_its_exclusions(fresh, tiny, tmp_path, how):
    for name, seeds in (("E/2020", [0, 1]), ("E/2020/private", [2]), ("E/2021/drafts1", [3]), ("E/forgotten", [4])):
        fill(tmp_path / name, seeds)
    fresh.index(tmp_path / "E", tiny, exclude=[tmp_path / "E/2020/private", tmp_path / "E/2021/drafts*"])
    fresh.index(forget=tmp_path / "E/forgotten")
    shutil.move(tmp_path / "E", tmp_path / "F") if how == "renamed" else shutil.copytree(tmp_path / "E", tmp_path / "F")
    shutil.rmtree(tmp_path / "E", ignore_errors=True)
    summary = fresh.index(tmp_path / "F")
    assert (summary.moved, summary.encoded, len(summary.notices)) == (2, 0, 3)
    assert paths_in(fresh) == [tmp_path / "F/2020/0.jpg", tmp_path / "F/2020/1.jpg"]
    assert fresh.index(include=tmp_path / "F/2020/private").added == 1 and fresh.index().notices == []


def test_a_forgotten_folder_stays_out_when_its_otherwise_empty_parent_moves(fresh, tiny, tmp_path):
    kept = fill(tmp_path / "P", [0])
    fill(tmp_path / "P/trip/private", [1])
    fresh.index(tmp_path / "P", tiny)
    fresh.index(forget=tmp_path / "P/trip/private")
    for old, new in (("trip", "Rome"), ("Rome", "2020 Rome")):
        (tmp_path / "P" / old).rename(tmp_path / "P" / new)
        assert fresh.index().added == 0 and paths_in(fresh) == kept


def test_vectors_from_thumbnails_are_named_and_made_again(fresh, tiny, tmp_path):
    fill(tmp_path / "drive", range(3))
    fresh.index(tmp_path / "drive", tiny)
    (tmp_path / "drive").rename(tmp_path / "away")
    tiny_model(seed=1).save(tmp_path / "other")
    assert "For 3 photos, the model saw only the thumbnail" in fresh.index(model=tmp_path / "other").notices[0]
    rough = fresh.search()
    assert all(match.from_thumbnail for match in rough) and "thumbnail" in rough.notices[0]
    (tmp_path / "away").rename(tmp_path / "drive")
    summary = fresh.index()
    assert (summary.encoded, summary.unchanged, summary.notices, fresh.search().notices) == (3, 3, [], [])
    direct = Library(tmp_path / "direct", "cpu")
    direct.index(tmp_path / "drive", tmp_path / "other")
    assert_same_index(fresh, direct, 1e-6)
    assert not np.allclose([m.concepts["up"] for m in rough], [m.concepts["up"] for m in fresh.search()], atol=1e-6)


def test_a_passing_failure_is_tried_again(fresh, tiny, tmp_path, monkeypatch):
    fill(tmp_path / "P", range(2))

    def no_memory(file, at_least):
        raise PhotoError(file.name, "not enough memory", passing=True)

    with monkeypatch.context() as patch:
        patch.setattr(reader, "decode_photo", no_memory)
        assert fresh.index(tmp_path / "P", tiny).skipped_count == 2
    assert fresh.index().added == 2


def test_a_folder_without_permission_keeps_its_photos(fresh, tiny, tmp_path):
    fill(tmp_path / "P", [0]), fill(tmp_path / "P/locked/inner", [1]), fill(tmp_path / "P/locked/other", [2])
    (tmp_path / "Q").mkdir()
    (tmp_path / "Q/link").symlink_to(tmp_path / "P/locked/inner")
    fill(tmp_path / "Q", [3])
    fresh.index([tmp_path / "P", tmp_path / "Q"], tiny)
    (tmp_path / "P/locked").chmod(0)
    result = without_privileges("index", "--index", fresh.folder)
    (tmp_path / "P/locked").chmod(0o700)
    assert result.returncode == 0 and "Permission denied" in result.stderr, result.stderr
    assert len(paths_in(fresh)) == 5


def test_a_cloud_placeholder_is_counted_and_not_opened(fresh, tiny, tmp_path, monkeypatch):
    (indexed,) = fill(tmp_path / "P", [0])
    fresh.index(tmp_path / "P", tiny)
    fill(tmp_path / "P", [1])
    indexed.touch()
    monkeypatch.setattr(listing, "is_placeholder", lambda status: True)
    monkeypatch.setattr(reader, "read_file", pytest.fail)
    summary = fresh.index()
    assert "only in the cloud: 2 files" in summary.notices[0] and paths_in(fresh) == [indexed]


def test_copies_are_decoded_once(fresh, tiny, tmp_path, monkeypatch):
    for folder in range(40):
        fill(tmp_path / "P" / str(folder), range(3))
        (tmp_path / "P" / str(folder) / "bad.jpg").write_text("no")
    decode, names = reader.decode_photo, []
    monkeypatch.setattr(reader, "decode_photo", lambda file, size: names.append(file.name) or decode(file, size))
    summary = fresh.index(tmp_path / "P", tiny)
    assert (summary.added, summary.skipped_count, sum("bad" not in name for name in names)) == (120, 40, 3)
