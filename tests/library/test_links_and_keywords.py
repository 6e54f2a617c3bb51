import csv
import errno
import json
import os
import re
import shutil
import stat
import subprocess
from pathlib import Path

import numpy as np
import pytest
from helpers import blots, fill, paths_in
from typer.testing import CliRunner

from scenecov.atomic import whole_file
from scenecov.cli import app
from scenecov.errors import InputError
from scenecov.library.keywords import keywords_of
from scenecov.library.links import RECORD
from scenecov.library.records import ModelInfo

ODD = ['a, "b".jpg', "é 雪.jpg", "100%d $x.jpg", "-dash.jpg", "two.dots.jpg", "line\nbreak.jpg", "latin\udce9.jpg"]


@pytest.fixture
def album(fresh, tiny, tmp_path):
    fill(tmp_path / "photos", range(3))
    (tmp_path / "photos/more").mkdir()
    blots(3).save(tmp_path / "photos/more/0.jpg")
    blots(4).save(tmp_path / "photos/more" / f"{'雪' * 83}.jpg")
    fresh.index(tmp_path / "photos", tiny)
    return fresh


def listed(folder):
    return sorted(path for path in folder.iterdir() if path.name != RECORD)


def refuse(*arguments):
    raise OSError(errno.EPERM, "Operation not permitted")


def test_links_follow_the_latest_ranking(album, tmp_path):
    found, folder = album.search(like=tmp_path / "photos/1.jpg"), tmp_path / "new/links"
    assert album.link(found, folder) == []
    assert [link.readlink() for link in listed(folder)] == [match.path for match in found]
    arguments = ["search", "-k1", "--like", tmp_path / "photos/2.jpg", "--link", folder, "--index", album.folder]
    assert CliRunner().invoke(app, list(map(str, arguments))).exit_code == 0
    assert listed(folder) == [folder / "01 2.jpg"]
    album.link([], folder)
    assert listed(folder) == []


def test_linking_leaves_the_users_files(album, tmp_path):
    found, folder = album.search(like=tmp_path / "photos/1.jpg", k=2), tmp_path / "links"
    album.link(found, folder)
    edited, repointed = listed(folder)
    edited.unlink(), edited.write_text("an edit")
    repointed.unlink(), repointed.symlink_to(edited)
    (notice,) = album.link(found, folder)
    assert edited.name in notice and (folder / "01 1 (2).jpg").samefile(found[0].path)
    album.link([], folder)
    assert listed(folder) == [edited, repointed] and repointed.read_text() == "an edit"
    (folder / RECORD).write_text("[")
    for bad, cause in ((folder, "damaged"), (edited, "not a folder"), ("", "empty")):
        with pytest.raises(InputError, match=cause):
            album.link(found, bad)


@pytest.mark.parametrize("hard", [False, True])
def test_indexing_passes_over_the_links(album, tmp_path, monkeypatch, hard):
    if hard:
        monkeypatch.setattr(Path, "symlink_to", refuse)
    before, (own,) = paths_in(album), fill(tmp_path / "other/links", [9])
    album.link(album.search(), own.parent)
    summary = album.index([tmp_path / "photos", tmp_path / "other"])
    assert (summary.added, summary.moved, summary.encoded) == (1, 0, 1)
    assert paths_in(album) == sorted([*before, own])


def test_a_photo_that_is_away_is_named(album, tmp_path):
    (tmp_path / "photos/1.jpg").unlink()
    (notice,) = album.link(album.search(), tmp_path / "links")
    assert "1 photo" in notice and "1.jpg" in notice and len(listed(tmp_path / "links")) == 4


def test_without_symbolic_links(album, tmp_path, monkeypatch):
    monkeypatch.setattr(Path, "symlink_to", refuse)
    found, folder = album.search(like=tmp_path / "photos/1.jpg"), tmp_path / "links"
    assert "hard links" in album.link(found, folder)[0]
    assert all(link.samefile(match.path) for link, match in zip(listed(folder), found, strict=True))
    found[0].path.unlink()
    album.link([], folder)
    assert listed(folder) == [folder / "01 1.jpg"]  # the photo's last file
    monkeypatch.setattr(Path, "hardlink_to", refuse)
    with pytest.raises(InputError, match="Developer Mode"):
        album.link(found, folder)


def test_what_becomes_a_keyword():
    model = ModelInfo(1, "", "", "", None, ["sky", "sand", "road", "other"], ["coast", "opencountry"], [], 0.0, (1, 1))
    arrays = {"cov": np.array([0.3, 0.2, 0.0, 0.5, 0.0, 0.6, 0.1, 0.3]), "category_scores": np.array([-1.0, 1.0])}
    assert keywords_of(model, arrays, ["my walks", "sky"]) == ["sand", "sky", "open country", "my walks"]
    assert keywords_of(model, arrays | {"category_scores": np.array([-1.0, -1.0])}, []) == ["sand", "sky"]


def test_keywords_agree_with_searches(library, tmp_path):
    library.teacher.define_category("favourites", library.search("coast", k=3))
    count = library.export(table := tmp_path / "keywords.csv", keywords=True)
    rows = {Path(row["SourceFile"]): row["XMP-dc:Subject"].split("//") for row in csv.DictReader(table.open())}
    assert count == len(rows.keys() & paths_in(library)) > 30
    for word, query in (("water", "water >= 10%"), ("coast", "coast"), ("favourites", "favourites")):
        with_word = {path for path in paths_in(library) if word in rows.get(path, [])}
        assert with_word == {match.path for match in library.search(query, k=99)} != set()
    with pytest.raises(InputError, match="exists already"):
        library.export(table, keywords=True)


@pytest.mark.skipif(not shutil.which("exiftool"), reason="ExifTool is not installed")
def test_the_manuals_line_writes_sidecars(fresh, tiny, tmp_path):
    def exiftool(*arguments):
        return subprocess.run(["exiftool", *arguments], cwd=folder, check=True, capture_output=True).stdout

    (folder := tmp_path / "Pictures/a 50% trip").mkdir(parents=True)
    sidecars = {name: name.removesuffix("jpg") + "xmp" for name in [*ODD, "pair.jpg", "kept.jpg"]}
    sidecars |= {"upper.jpg": "upper.XMP", "dark.jpg": "dark.jpg.xmp", "dark.dng": "dark.dng.xmp"}
    for seed, name in enumerate([*sidecars, "pair.dng", "left out.jpg"]):
        blots(seed).save(folder / name, "JPEG")
    kept = ["kept.xmp", "upper.XMP", "dark.jpg.xmp", "dark.dng.xmp"]
    exiftool("-Subject=Paris, France", "-Subject=up", "-Rating=4", *kept)
    fresh.index(folder, tiny, exclude="left out.jpg")
    originals = {path: path.read_bytes() for path in folder.iterdir() if path.name not in kept}
    fresh.export(tmp_path / "keywords.csv", keywords=True)
    (line,) = re.findall("^exiftool .*", (Path(__file__).parents[2] / "docs/export.md").read_text(), re.MULTILINE)
    for _ in range(2):
        subprocess.run(line, shell=True, cwd=tmp_path, env=os.environ | {"HOME": str(tmp_path)}, check=True)
    assert all(path.read_bytes() == content for path, content in originals.items())
    assert set(folder.iterdir()) - originals.keys() == {folder / name for name in sidecars.values()}
    found = json.loads(exiftool("-json", "-Subject", "-Rating", *(f"./{name}" for name in sidecars.values())))
    for (name, sidecar), tags in zip(sidecars.items(), found, strict=True):
        shares = fresh.photo(folder / name.replace(".dng", ".jpg")).concepts
        wanted = {word for word, share in shares.items() if share >= 0.1}
        wanted |= {"Paris, France", "up"} if sidecar in kept else set()
        assert sorted(np.atleast_1d(tags["Subject"])) == sorted(wanted), name
        assert tags.get("Rating") == (4 if sidecar in kept else None)
    assert fresh.index().encoded == 0


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o664])
def test_a_replaced_file_keeps_its_permissions(tmp_path, mode):
    (file := tmp_path / "file").touch()
    file.chmod(mode)
    with whole_file(file) as scratch:
        scratch.write_text("new")
        assert not scratch.stat().st_mode & ~mode & 0o777
    assert stat.S_IMODE(file.stat().st_mode) == mode


def test_a_backup_is_private_even_in_place_of_a_public_file(library, tmp_path):
    (file := tmp_path / "backup").touch()
    file.chmod(0o644)
    library.backup(file, force=True)
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
