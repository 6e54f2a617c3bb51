import csv
import json
import os
import shutil
import sys
from datetime import date, datetime
from pathlib import Path

import numpy as np
import pytest
import torch
from fake_words import FakeWords
from helpers import command, python
from PIL import Image
from pyarrow import parquet

from scenecov import InputError, Library
from scenecov.library.search import expansion, preferences, ranking, snapshot
from scenecov.library.store import columns
from scenecov.retrieval import ExampleSearch
from scenecov.timing.library_cases import add_made_up_rows


def test_words_find_exactly_the_photos_that_meet_them(library):
    everything, found = library.search(k=99), library.search("lots of sky, no building", k=99)
    assert (
        {m.id for m in found}
        == {m.id for m in everything if m.concepts["sky"] >= 0.3 and m.concepts["building"] < 0.02}
        != set()
    )
    assert found.total == len(found) < 36 and [m.score for m in found] == sorted((m.score for m in found), reverse=True)
    assert found.reading == "lots of sky (30% or more) and no building (under 2%)" and all(
        met for _, met, _ in found[0].reasons
    )
    assert library.search("lots of sky, no building", k=3, offset=2) == found[2:5]


def test_a_layout_counts_only_painted_regions(library):
    found = library.search(layout={(0, 0): "sky", (0, 1): "sky"}, k=99)
    shares = [library.concept_map(match)[0][0, 0, :2].mean() for match in found]
    assert shares == pytest.approx(sorted(shares, reverse=True)) and min(shares) >= 0.25


@pytest.fixture
def words(library, monkeypatch):
    """The library, made to know "sea" as another word for water."""
    source = FakeWords({"sea": library.model_info().concepts.index("water")})
    monkeypatch.setattr(snapshot.Snapshot, "words", source)
    return source


def test_free_words_are_searched_painted_and_explained(library, words):
    found = library.search("lots of sea, no dog", k=99)
    assert words.prepared == [(["sea", "dog"], "")] and found.reading == 'lots of "sea" (30% or more) and no "dog"'
    assert {m.id for m in found} >= {m.id for m in library.search("lots of water", k=99)} != set()
    assert [(reading, met, value.partition(";")[0]) for reading, met, value in found[0].reasons] == [
        ('lots of "sea" (30% or more)', True, f"{found[0].concepts['water']:.1%}"),
        ('no "dog"', True, "82% sure"),
    ]
    painted = library.search(layout={(9, 0): "Sea", (9, 1): "sea"})
    assert painted[0].reasons[0][:2] == ('"sea" 25% or more in its painted regions', True)
    assert library.concept_map(painted[0])[0][library.concepts.index("water"), 9, :2].mean() > 0.25


def test_the_sentence_ranks_and_does_not_choose(library, words):
    plain, tied = library.search("sky, sea", k=99), library.search("sky over the sea", k=99)
    assert words.prepared[-1] == (["sea"], "sky over the sea")
    assert {m.id for m in plain} == {m.id for m in tied} and [m.id for m in plain] != [m.id for m in tied]
    assert library.search(tied.reading, k=99) == tied
    assert library.photo(tied[0], "sky over the sea").score == pytest.approx(tied[0].score)
    library.search("no dog")
    assert words.prepared[-1] == (["dog"], preferences.ORDINARY)


def test_without_the_text_tower_the_sentence_does_not_rank(library, words, monkeypatch):
    def prepare(phrases, sentence=""):
        if sentence or "quokka" in phrases:
            raise InputError("No network.")

    monkeypatch.setattr(words, "prepare", prepare)
    found = library.search("sky over the sea", k=99)
    assert found == library.search("sky, sea", k=99) != [] and "did not rank" in found.notices[0]
    for query in ("quokka by the sea", 'ranked by "the sea"'):
        with pytest.raises(InputError, match="No network"):
            library.search(query)


def test_a_query_that_can_never_match_says_why(library):
    found = library.search("sky, no sky")
    assert (found, found.total) == ([], 0) and "no photo has both sky (2% or more) and no sky" in found.notices[0]


def test_no_alone_ranks_views_before_blanks(library, tmp_path):
    (tmp_path / "blanks").mkdir()
    for colour in ("white", "black", "skyblue"):
        Image.new("RGB", (64, 64), colour).save(tmp_path / "blanks" / f"{colour}.png")
    library.index(tmp_path / "blanks")
    is_blank = [match.path.parent.name == "blanks" for match in library.search("no road", k=99)]
    assert any(is_blank) and not any(is_blank[: len(is_blank) // 2])


def test_shapes_filter(fresh, tiny, tmp_path):
    (tmp_path / "shapes").mkdir()
    for name, size in {"tall": (40, 60), "square": (50, 50), "wide": (60, 40), "panorama": (120, 40)}.items():
        Image.new("RGB", size, "blue").save(tmp_path / "shapes" / f"{name}.png")
    fresh.index(tmp_path / "shapes", tiny)
    found = {
        query: sorted(match.path.stem for match in fresh.search(query))
        for query in ("vertical", "landscape orientation, not panorama", "square or panorama")
    }
    assert list(found.values()) == [["tall"], ["wide"], ["panorama", "square"]]
    assert fresh.search("vertical")[0].reasons == [("portrait orientation", True, "0.67 times as wide as high")]
    with fresh.store.transaction():
        fresh.store.database.run("UPDATE photos SET width = NULL, height = NULL WHERE width = 120")
    found = fresh.search("not vertical")
    assert found.total == 2 and found.notices == ["1 photo has no known shape until `index --reread`."]


def test_examples_in_and_outside_the_index(library, scenes, tmp_path):
    photo = scenes / "images/forests/forests_001.jpg"
    Image.open(photo).save(tmp_path / "outside.png")
    inside = library.search(like=photo)
    assert (inside[0].path, inside[0].score) == (photo, 1)
    assert [m.id for m in library.search(like=tmp_path / "outside.png")] == [m.id for m in inside]
    assert inside[1] not in library.search(like=photo, unlike=inside[1], k=99)
    assert library.search(unlike=photo)[0].id == library.search(like=photo, k=99)[-1].id
    assert all(m.concepts["sky"] >= 0.3 for m in library.search("lots of sky", like=photo))
    with pytest.raises(InputError, match=r"missing\.jpg: cannot be read"):
        library.search(like=tmp_path / "missing.jpg")


def test_segments_and_codes_change_no_result(library, monkeypatch):
    add_made_up_rows(library, 2000)
    examples = [match.id for match in library.search(k=5)]
    asked = [
        {"words": "sky at the top, no road"},
        {"words": "no sand", "after": "2010", "before": date(2012, 1, 1)},
        *({"like": e} for e in examples),
    ]
    plain = [library.search(**query) for query in asked]
    monkeypatch.setattr(columns, "SEGMENT", 300)
    monkeypatch.setattr(ranking, "CODED_FROM", 0)
    monkeypatch.setattr(columns, "LOOSE", 1)
    library.store.columns.write(library.model_info())
    files = sorted(library.folder.glob("models/*/columns-*/*"))
    assert len(files) == 7 and [Library(library.folder).search(**query) for query in asked] == plain
    files[2].write_bytes(b"damaged")
    assert [Library(library.folder).search(**query) for query in asked] == plain


@pytest.fixture
def dated(scenes, tmp_path):
    """Photos with EXIF times, awkward names and a copy."""
    names = {
        "=2+2.jpg": "2020:06:01 08:00:00",
        "sub/[b]é.jpg": "2021:12:31 23:59:59",
        "new\nline\x1b.jpg": None,
        os.fsdecode(b"\xff.jpg"): "0000:00:00 00:00:00",
    }
    (tmp_path / "album/sub").mkdir(parents=True)
    for (name, taken), source in zip(names.items(), sorted(scenes.glob("images/coasts/*")), strict=False):
        exif = Image.Exif()
        exif[0x0132] = "2026:01:01 00:00:00"  # when an editor saved it
        exif.get_ifd(0x8769).update({0x9003: taken} if taken else {})
        Image.open(source).save(tmp_path / "album" / name, exif=exif)
    shutil.copy(tmp_path / "album/=2+2.jpg", tmp_path / "album/sub/copy.jpg")
    library = Library(tmp_path / "index", "cpu")
    library.index(tmp_path / "album", "fast")
    return library


linux = pytest.mark.skipif(sys.platform != "linux", reason="needs names that other systems refuse")


@linux
def test_folders_and_dates_narrow_a_search(dated):
    album = dated.folders[0]
    assert [match.taken for match in dated.search()] == [
        datetime(2021, 12, 31, 23, 59, 59),
        datetime(2020, 6, 1, 8),
        None,
        None,
    ]
    assert [match.path.name for match in dated.search(folder=album / "sub")] == ["[b]é.jpg", "copy.jpg"]
    assert [
        dated.search(**dates).total
        for dates in ({"after": "2020-06-01"}, {"after": "2021"}, {"before": "2021/12"}, {"before": "2022"})
    ] == [2, 1, 1, 2]
    assert dated.search(after="2020").notices == ["2 photos have no date, and cannot match."]
    assert dated.search(after="2020", folder=album / "sub").notices == dated.search().notices == []
    typed = ("2020", "December 2021", "2019-2021", "before 2021", "not 2020", "in June", "31 December", "2020 or 2021")
    assert [dated.search(words).total for words in typed] == [1, 1, 2, 1, 1, 1, 1, 2]
    assert dated.search("since 2020").notices == dated.search(after="2020").notices
    both = dated.search("sky or water 2020-2021", after="2020-06-01T08:00", before="2021-12")
    assert len(both) == 1 and dated.search(both.reading) == both and dated.search(both.reading).reading == both.reading
    for mistake, message in (
        ({"after": "01/02/2024"}, "year first"),
        ({"before": "2024-13"}, "not a date"),
        ({"folder": "/elsewhere"}, "not in the index"),
    ):
        with pytest.raises(InputError, match=message):
            dated.search(**mistake)


@linux
def test_export(dated, tmp_path):
    assert dated.export(tmp_path / "a.csv") == dated.export(tmp_path / "a.parquet") == 5
    with (tmp_path / "a.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = {row["name"]: row for row in csv.DictReader(file)}
    assert set(rows) == {"'=2+2.jpg", "[b]é.jpg", "copy.jpg", "new\nline\x1b.jpg", "\\xff.jpg"}
    row, match = rows["copy.jpg"], dated.photo(dated.folders[0] / "=2+2.jpg")
    assert (row["taken"], rows["\\xff.jpg"]["taken"], row["category"] or None) == (
        "2020-06-01 08:00:00",
        "",
        match.category,
    )
    assert (
        float(row["sky"])
        == pytest.approx(match.concepts["sky"], abs=1e-4)
        == np.mean([float(row[f"sky_{area}"]) for area in ("top", "middle", "bottom")])
    )
    table = parquet.read_table(tmp_path / "a.parquet")
    assert table.column_names == list(row) and table["taken"][0].as_py() == datetime(2020, 6, 1, 8)


@linux
def test_the_search_command(dated):
    index = "--index", dated.folder
    plain = command("search", "sky", "or", "water", *index)
    assert len(plain.stdout.splitlines()) == 4 and "\x1b" not in plain.stdout and "[b]é.jpg" in plain.stdout
    assert "Read as: sky (2% or more) or water" in plain.stderr
    lines = [json.loads(line) for line in command("search", "--json", "-k", 9, *index).stdout.splitlines()]
    assert (
        all(Path(line["path"]).exists() and {"score", "category", "concepts"} < set(line) for line in lines)
        and len(lines) == 4
    )
    nothing, wrong = command("search", "mostly road", *index), command("search", "zeppelin", *index)
    assert (nothing.returncode, nothing.stdout) == (0, "") and "No photo meets" in nothing.stderr
    assert wrong.returncode == 1 and "scenecov index --model open" in wrong.stderr


def test_help_and_searching_import_no_torch(library, scenes):
    script = "import sys; from scenecov.cli import app; app(sys.argv[1:], standalone_mode=False)"
    script += "; assert 'torch' not in sys.modules"
    for arguments in (
        ["--help"],
        ["search", "sky", "--like", scenes / "images/coasts/coasts_000.jpg", "--index", library.folder],
    ):
        result = python("-c", script, *arguments)
        assert result.returncode == 0 and result.stdout, result.stderr


def test_searching_where_there_is_no_index(tmp_path):
    result = command("search", "sky", "--index", tmp_path / "none")
    assert "scenecov index FOLDER" in result.stderr and not (tmp_path / "none").exists()


def test_the_commands_without_triton_or_faiss_and_with_spawn(scenes, tmp_path):
    (tmp_path / "bad.jpg").write_text("no")
    photo = scenes / "images/coasts/coasts_000.jpg"
    script = f"""
import multiprocessing, sys
sys.modules.update(triton=None, faiss=None, torchcodec=None)
multiprocessing.set_start_method("spawn")
from scenecov.cli import app
photo, index = {str(photo)!r}, ["--index", "index"]
for arguments in (
    ["describe", photo, "bad.jpg", photo, "--model", "fast", "--json", "--overlay", "drawn"],
    ["index", {str(photo.parent)!r}, "--model", "fast", *index],
    ["search", "--like", "drawn/coasts_000.overlay.png", "-k", "1", *index],
    ["export", "all.csv", *index],
):
    print(app(arguments, standalone_mode=False))
"""
    result = python("-c", script, cwd=tmp_path)
    lines = result.stdout.splitlines()
    assert result.returncode == 0 and "bad.jpg: not an image" in result.stderr, result.stderr
    described = json.loads(lines[0])
    assert np.shape(described["grid"]) == (10, 10) and sum(described["concepts"].values()) == pytest.approx(1, abs=0.01)
    assert lines[2] == "1" and lines[3].startswith("Added 6") and len(list((tmp_path / "drawn").iterdir())) == 2
    assert len((tmp_path / "all.csv").read_text().splitlines()) == 7


def test_expansion_ranks_as_experiments_do_and_pages_alike(library, monkeypatch):
    photos = library.search(k=99)
    vectors = torch.from_numpy(np.stack([library.embedding(photo) for photo in photos]))
    order = ExampleSearch(expand=60)(vectors[:1], vectors)[0][0]
    found = library.search(like=photos[0], k=99, expand=True)
    assert [match.score for match in found] == pytest.approx((1 / (1 + order.square())).tolist(), abs=1e-5)
    assert [match.id for match in found] != [match.id for match in library.search(like=photos[0], k=99)]
    monkeypatch.setattr(expansion, "NEAREST", 20)
    pages = [match for at in (0, 12, 24) for match in library.search(like=photos[0], k=12, offset=at, expand=True)]
    assert len({match.id for match in pages}) == 36 and sorted(pages, key=lambda match: -match.score) == pages
    with pytest.raises(InputError, match="--like"):
        library.search("sky", expand=True)
