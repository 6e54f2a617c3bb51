import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from rawfiles import assert_shows, landscape

from scenecov.photos.walking import is_placeholder, walk_photos

needs_links = pytest.mark.skipif(os.name == "nt", reason="links need privileges")


def make(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def walked(root, **options):
    return sorted(Path(found.entry.path).relative_to(root).as_posix() for found in walk_photos(root, **options))


@pytest.mark.skipif(sys.platform != "linux", reason="other systems restrict or merge such names")
def test_any_name_is_found_and_read(tmp_path):
    names = ["a b/[1], x=2.jpg", "caf\u00e9.jpg", "cafe\u0301.jpg", "山/写真.JPG", os.fsdecode(b"\xe9t\xe9.png")]
    names += ["one/same.jpg", "two/same.jpg", "n" * 251 + ".jpg"]
    make(tmp_path, *names, "other.xmp")
    assert walked(tmp_path) == sorted(names)
    for name in names:
        landscape().save(tmp_path / name)
        assert_shows(tmp_path / name, landscape())


def test_a_raw_file_beside_its_jpeg_is_one_photo(tmp_path):
    make(tmp_path, "a.CR2", "A.jpg", "b.dng", "b.HEIC", "c.nef", "c.png", "d.orf", "d.jpg/e.txt", "f/a.cr2")
    assert walked(tmp_path) == ["A.jpg", "b.HEIC", "c.nef", "c.png", "d.orf", "f/a.cr2"]


def test_what_is_no_photo_is_ignored(tmp_path):
    make(tmp_path, "._a.jpg", ".DS_Store", "Thumbs.db", "a.xmp", "a.aae", "a.json", "a.mov", "a.mp4", "a.jpg")
    for folder in ["@eaDir", "$RECYCLE.BIN", "My Previews.lrdata", ".thumbnails", "__MACOSX", "#recycle"]:
        make(tmp_path, f"{folder}/below/a.jpg")
    assert walked(tmp_path) == ["a.jpg"]


def test_formats_that_are_not_read_are_listed_so_that_they_are_named(tmp_path):
    names = ["a.exr", "a.jp2", "a.jxl", "a.jxr", "a.psd", "a.tga", "a.x3f"]
    make(tmp_path, *names)
    assert walked(tmp_path) == names


def test_only_the_originals_of_an_apple_library(tmp_path):
    library = tmp_path / "Photos Library.photoslibrary"
    make(
        library, "originals/0/a.heic", "Masters/2015/b.jpg", "resources/derivatives/masters/a.jpeg", "Thumbnails/b.jpg"
    )
    make(tmp_path, "resources/c.jpg")
    assert walked(library) == ["Masters/2015/b.jpg", "originals/0/a.heic"]
    assert len(walked(tmp_path)) == 3


@needs_links
def test_links_lead_to_each_photo_once(tmp_path):
    make(tmp_path, "root/a.jpg", "root/b.nef", "root/in/c.jpg", "out/d.jpg", "out/deep/e.jpg", "far/f.jpg")
    links = {
        "same.jpg": "a.jpg",
        "again": "in",
        "up": "..",
        "in/back": "..",
        "b.jpg": "nowhere",
        "loop.jpg": "loop.jpg",
    }
    links |= {"out": "../out", "out2": "../out", "deep": "../out/deep", "d.jpg": "../out/d.jpg"}
    links |= {"f.jpg": "../far/f.jpg", "f2.jpg": "../far/f.jpg", "../out/home": "../root"}
    for link, target in links.items():
        (tmp_path / "root" / link).symlink_to(target)
    problems = []
    found = walked(tmp_path / "root", unreadable=lambda path, error: problems.append(path))
    assert found == ["a.jpg", "b.nef", "d.jpg", "deep/e.jpg", "f.jpg", "in/c.jpg"] and not problems


@needs_links
def test_a_link_into_an_unreadable_folder_is_reported(tmp_path):
    make(tmp_path, "root/a.jpg", "locked/b.jpg")
    (tmp_path / "root/b.jpg").symlink_to("../locked/b.jpg")
    (tmp_path / "root/locked").symlink_to("../locked")
    (tmp_path / "locked").chmod(0)
    tmp_path.chmod(0o755)
    program = """
import os, sys
from pathlib import Path
from scenecov.photos.walking import walk_photos
os.chdir(sys.argv[1])
if os.getuid() == 0:  # who may read anything
    os.setuid(65534)
print(*[found.entry.name for found in walk_photos(Path("root"), unreadable=lambda path, error: print(path))])
print("torch" in sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", program, tmp_path], capture_output=True, text=True)
    (tmp_path / "locked").chmod(0o700)
    assert done.stdout.splitlines() == ["root/b.jpg", "root/locked", "a.jpg", "False"], done.stderr


def test_an_excluded_jpeg_does_not_bring_back_its_raw_file(tmp_path):
    make(tmp_path, "a.jpg", "a.nef", "b.jpg")
    assert walked(tmp_path, exclude=lambda entry: entry.name == "a.jpg") == ["b.jpg"]


def test_placeholders(tmp_path):
    assert not is_placeholder(tmp_path.stat())
    archived, pinned, offline, recalled_on_open, recalled_on_access = 0x20, 0x80000, 0x1000, 0x40000, 0x400000
    assert not is_placeholder(SimpleNamespace(st_file_attributes=archived | pinned))
    for mark in (offline, recalled_on_open, recalled_on_access):
        assert is_placeholder(SimpleNamespace(st_file_attributes=archived | mark))
    assert is_placeholder(SimpleNamespace(st_flags=0x40000020)) and not is_placeholder(SimpleNamespace(st_flags=0x20))
