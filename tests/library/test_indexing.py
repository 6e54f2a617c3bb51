import os
import random
import shutil
import signal
import sqlite3
import subprocess
import sys
import time

import pytest
from helpers import assert_same_index, command, contents, python
from PIL import Image
from rawfiles import dng

import scenecov
from scenecov import InputError, Library
from scenecov.data.demo import write_demo
from scenecov.photos import gpu_jpeg, reader

posix = pytest.mark.skipif(sys.platform != "linux", reason="needs links, signals and names that are not UTF-8")


@pytest.fixture
def album(scenes, tmp_path):
    return shutil.copytree(scenes / "images" / "coasts", tmp_path / "album")


def names(library):
    return sorted(path.name for match in library.search(k=999) for path in match.paths)


def counts(summary):
    return {
        key: value
        for key in ("added", "changed", "moved", "removed", "encoded", "skipped_count")
        if (value := getattr(summary, key))
    }


@posix
def test_what_people_keep_in_their_folders(album, scenes, tmp_path):
    others = iter(sorted(scenes.glob("images/[fmp]*/*")))
    wanted = ["a b [red],=é.JPG", "森/x.jpeg", "other/x.jpeg", os.fsdecode(b"caf\xe9.jpg"), "pair.jpg"]
    ignored = [
        "._a.jpg",
        ".hidden/a.jpg",
        "@eaDir/a.jpg",
        "$RECYCLE.BIN/a.jpg",
        "Previews.lrdata/a.jpg",
        "Thumbs.db",
        "a.xmp",
        "a.mp4",
        "pair.CR2",
    ]
    for name in wanted + ignored:
        (album / name).parent.mkdir(exist_ok=True)
        shutil.copy(next(others), album / name)
    (album / "lone.dng").write_bytes(dng(Image.open(next(others)).resize((400, 300))))
    for link, target in (
        ("loop", album),
        ("up", tmp_path),
        ("dangling.jpg", "nowhere"),
        ("self.jpg", "self.jpg"),
        ("again", album / "other"),
        ("out", scenes / "images/sky_clouds"),
    ):
        (album / link).symlink_to(target)
    bad = {"empty.jpg": b"", "cut.jpg": (album / "pair.jpg").read_bytes()[:3000], "text.png": b"hello"}
    for name, content in bad.items():
        (album / name).write_bytes(content)
    before = {path: path.stat().st_mtime_ns for path in album.iterdir() if not path.is_symlink()}

    library = Library(album / "index", "cpu")
    summary = library.index(album, "fast")
    assert counts(summary) == {"added": 18, "encoded": 18, "skipped_count": 3}
    assert {path.name: cause.split()[0] for path, cause in summary.skipped} == {
        "empty.jpg": "the",
        "cut.jpg": "cut",
        "text.png": "not",
    }
    assert {name.rpartition("/")[2] for name in wanted} < set(names(library))
    assert all(path.stat().st_mtime_ns == stamp for path, stamp in before.items())
    alone = scenecov.load("fast").forward_features([scenecov.read_image(album / "pair.jpg")]).mean((0, 2, 3))
    assert list(library.photo(album / "pair.jpg").concepts.values()) == pytest.approx(alone.tolist(), abs=1e-4)


def test_edits_moves_copies_and_deletions(album, fresh, scenes, monkeypatch):
    (album / "bad.jpg").write_text("no")
    fresh.index(album, "fast")
    with monkeypatch.context() as patch:
        patch.setattr(reader, "read_file", lambda path: pytest.fail(f"opened {path}"))
        assert counts(fresh.index()) == {"skipped_count": 1}
    kept = (album / "coasts_000.jpg").stat()
    shutil.copy(scenes / "images/forests/forests_000.jpg", album / "coasts_000.jpg")
    os.utime(album / "coasts_000.jpg", ns=(kept.st_atime_ns, kept.st_mtime_ns))
    (album / "coasts_001.jpg").rename(album / "moved.jpg")
    shutil.copy(album / "coasts_002.jpg", album / "copy.jpg")
    (album / "coasts_003.jpg").unlink()
    (album / "bad.jpg").unlink()
    assert counts(fresh.index()) == {"added": 1, "changed": 1, "moved": 1, "removed": 1, "encoded": 1}
    assert len(fresh) == len(fresh.search()) == 5 and len(names(fresh)) == 6
    again = Library(album.parent / "again", "cpu")
    again.index(album, "fast")
    assert_same_index(fresh, again)


@pytest.mark.parametrize("mount_point_stays", [False, True])
def test_an_unplugged_drive_that_returns_elsewhere(album, fresh, mount_point_stays):
    fresh.index(album, "fast")
    returned = album.rename(album.with_name("E"))
    if mount_point_stays:
        album.mkdir()
    summary = fresh.index()
    assert (counts(summary), summary.offline, len(fresh)) == ({}, [album], 6)
    assert fresh.picture(fresh.search()[0]) == fresh.thumbnail(fresh.search()[0])
    assert counts(fresh.index(returned)) == {"moved": 6}
    assert [match.paths[0].parent for match in fresh.search() if len(match.paths) == 1] == [returned] * 6


def test_an_unplugged_drive_inside_another_folder(album, fresh, scenes):
    drive = shutil.copytree(scenes / "images/plains", album / "drive")
    fresh.index([album, drive], "fast")
    shutil.rmtree(drive)
    assert counts(fresh.index(album)) == counts(fresh.index()) == {} and len(fresh) == 12


def test_exclude_include_and_forget(library, scenes):
    root = scenes / "images"
    assert counts(library.index(exclude=["Forests", "*_000.jpg"])) == {"removed": 11}
    assert counts(library.index(forget=root / "plains")) == {"removed": 5}
    assert counts(library.index()) == {} and len(library) == 20
    assert counts(library.index(root / "plains", include="*_000.jpg"))["added"] == 6
    assert counts(library.index(forget=root)) == {"removed": 26} and len(library) == 0 and library.search("sky") == []
    for mistake, message in (
        ({"folders": root / "nowhere"}, "not a folder"),
        ({"forget": "/elsewhere"}, "not in the index"),
        ({}, "no folders yet"),
    ):
        with pytest.raises(InputError, match=message):
            library.index(**mistake)


def test_the_index_keeps_its_model_and_switches_in_one_step(album, fresh, tmp_path, scenes):
    model = scenecov.SceneModel(
        scenecov.features.HSIHistogram(), scenecov.concepts.ContextNet(84, 2), concepts=["up", "down"]
    )
    model.save(tmp_path / "mine")
    fresh.index(album, tmp_path / "mine")
    shutil.rmtree(tmp_path / "mine")
    assert counts(Library(fresh.folder).index(scenes / "images")) == {"added": 36, "encoded": 30}

    def stop(stage, done, total):
        assert Library(fresh.folder).concepts == ["up", "down"]
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fresh.index(model="fast", progress=stop)
    assert len(fresh.search("up or down", k=99)) == 36
    assert 0 < fresh.index(model="fast").encoded < 36
    assert fresh.search("sky") and len(list((fresh.folder / "models").iterdir())) == 1


def test_a_second_writer_says_why_not(library):
    with library.store.locked():
        result = command("index", "--index", library.folder)
    assert result.returncode == 1 and "already indexing" in result.stderr


def test_a_newer_or_damaged_index_is_refused(library):
    with sqlite3.connect(library.store.database.file) as connection:
        connection.execute("PRAGMA user_version = 9")
    connection.close()
    with pytest.raises(InputError, match=r"format 9.*Upgrade"):
        library.search("sky")
    library.store.database.file.write_bytes(b"x" * 9000)
    with pytest.raises(InputError, match="cannot be used"):
        Library(library.folder).search("sky")


# One warm process forks the runs, so that each kill lands in the work and not in the imports.
KILLS = """
import os, random, signal, sys, time
import torch
torch.set_num_threads(1)
import scenecov
from helpers import contents
from scenecov.library.store import columns
from scenecov.ops import devices
devices.batch_size, columns.LOOSE, columns.SEGMENT = (lambda device: 3), 2, 16
photos, index = sys.argv[1:]
scenecov.load("fast")(torch.rand(1, 3, 32, 32))
draw, stored, stages, killed, longest = random.Random(0), set(), set(), 0, 0.015
while len(stored) < 180 and (killed < 20 or len(stages) < 3):
    if (child := os.fork()) == 0:
        scenecov.Library(index, "cpu").index(photos, "fast")
        os._exit(0)
    time.sleep(draw.uniform(0, longest))
    os.kill(child, signal.SIGKILL)
    assert os.waitpid(child, 0)[1] in (0, signal.SIGKILL)
    killed += 1
    with scenecov.Library(index) as library:
        now = set(contents(library))
        assert now >= stored and len(library) == len(now)
    longest *= 1.25 if now == stored else 1  # so that it keeps up with a busy machine
    stored = now
    stages.add(len(stored))
    print(len(stored))
"""


@posix
def test_killed_at_random_moments_it_loses_nothing(tmp_path):
    write_demo(tmp_path / "many", 30)
    tests = os.fspath(__file__).rsplit("library", 1)[0]
    result = python("-c", KILLS, tmp_path / "many/images", tmp_path / "killed", cwd=tests)
    assert result.returncode == 0, result.stderr
    assert len(set(result.stdout.split())) > 2  # the kills fell at different stages
    killed, whole = Library(tmp_path / "killed", "cpu"), Library(tmp_path / "whole", "cpu")
    for library in (killed, whole):
        library.index(tmp_path / "many/images", "fast")
    assert_same_index(killed, whole)
    assert [match.id for match in killed.search("sky", k=200)] == [match.id for match in whole.search("sky", k=200)]


def test_out_of_disk_it_loses_nothing(album, fresh, scenes, library):
    fresh.index(scenes / "images/coasts", "fast")
    fresh.store.database.run(f"PRAGMA max_page_count = {fresh.store.database.value('PRAGMA page_count') + 3}")
    with pytest.raises(InputError, match="Free some disk space"):
        fresh.index(scenes / "images")
    again = Library(fresh.folder, "cpu")
    assert len(again.search()) == 6
    again.index()
    assert_same_index(again, library)


@posix
def test_searching_during_indexing_and_ctrl_c(scenes, fresh, tmp_path):
    (tmp_path / "many").mkdir()
    content = (scenes / "images/coasts/coasts_000.jpg").read_bytes()
    for number in range(3000):
        (tmp_path / "many" / f"{number}.jpg").write_bytes(content + random.randbytes(8))
    arguments = [
        sys.executable,
        "-m",
        "scenecov.cli",
        "index",
        tmp_path / "many",
        "--index",
        fresh.folder,
        "--model",
        "fast",
    ]
    with subprocess.Popen(
        arguments,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as indexing:
        while len(fresh) == 0 and indexing.poll() is None:
            time.sleep(0.01)
        seen = fresh.search("sky").total
        indexing.send_signal(signal.SIGINT)
        errors = indexing.stderr.read()
    assert indexing.returncode == 130 and "Stopped" in errors and "Traceback" not in errors
    assert 0 < seen <= len(contents(fresh)) < 3000


def test_the_gpus_way_of_decoding_gives_the_same_index(album, tmp_path, monkeypatch, device):
    """On a CPU, torchcodec's CPU decoder stands in for nvJPEG, and all else is the GPU's path."""
    pytest.importorskip("torchcodec.decoders")
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[0x0112] = orientation
        Image.open(album / f"coasts_00{orientation % 6}.jpg").resize((1100, 700)).save(
            album / f"turned{orientation}.jpg", exif=exif
        )
    Image.open(album / "coasts_001.jpg").convert("CMYK").save(album / "cmyk.jpg")
    Image.open(album / "coasts_002.jpg").save(album / "rgb.jpg", keep_rgb=True)  # nvJPEG would take it for YCbCr
    Image.open(album / "coasts_003.jpg").save(album / "progressive.jpg", progressive=True)
    Image.new("RGB", (9, 90)).save(album / "thin.jpg")
    (album / "cut.jpg").write_bytes((album / "turned1.jpg").read_bytes()[:9000])
    plain, batched, decode, sizes = (
        Library(tmp_path / "a", "cpu"),
        Library(tmp_path / "b", str(device)),
        gpu_jpeg.decode_jpegs,
        [],
    )
    skipped = plain.index(album, "fast").skipped
    monkeypatch.setattr(gpu_jpeg, "decodes_on", lambda device: True)
    monkeypatch.setattr(
        gpu_jpeg, "decode_jpegs", lambda jpegs, *others: (sizes.append(len(jpegs)), decode(jpegs, *others))[1]
    )
    assert batched.index(album, "fast").skipped == skipped and sum(sizes) == 14
    for path in set(album.iterdir()) - {album / "cut.jpg", album / "thin.jpg"}:
        assert batched.concept_map(path)[1] == pytest.approx(plain.concept_map(path)[1], abs=0.1)
    files = sorted(album.glob("turned*"))
    found = next(scenecov.data.read_batches(files, (256, 256), device)).cpu()
    assert (
        found.float() - scenecov.load("fast").prepare([scenecov.read_image(file) for file in files])
    ).abs().mean() < 2
