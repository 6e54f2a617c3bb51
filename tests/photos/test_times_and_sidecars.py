import hashlib
import json
import os
from datetime import datetime

import pytest
from PIL import Image, PngImagePlugin
from rawfiles import TURN_BACK, assert_shows, cr3_metadata, dng, exif, landscape, png_chunk, saved, xmp

from scenecov.photos import raw_format
from scenecov.photos.decoding import decode_photo, time_taken
from scenecov.photos.files import PhotoFile, read_file
from scenecov.photos.header import Header
from scenecov.photos.walking import walk_photos

pytestmark = pytest.mark.filterwarnings("error")
UPRIGHT = landscape()
PLAIN = saved(UPRIGHT, "JPEG")
TAKEOUT = json.dumps({"creationTime": {"timestamp": "1600000000"}, "photoTakenTime": {"timestamp": "1000000000"}})
TAKEOUT_TIME = datetime(2001, 9, 9, 1, 46, 40)


def taken(file):
    assert time_taken(file) == decode_photo(file).taken
    return time_taken(file)


def test_the_order_of_sources(tmp_path):
    photo = tmp_path / "IMG_20050101_000000.jpg"
    embedded = xmp('exif:DateTimeOriginal="2003-01-01T00:00:00"')
    UPRIGHT.save(photo, exif=exif(taken="2002:01:01 00:00:00"), xmp=embedded)
    photo.with_suffix(".xmp").write_bytes(xmp('exif:DateTimeOriginal="1999-01-01T00:00:00"'))
    photo.with_suffix(".jpg.json").write_text(TAKEOUT)
    removals = [
        photo.with_suffix(".xmp").unlink,
        lambda: UPRIGHT.save(photo, xmp=embedded),
        lambda: UPRIGHT.save(photo),
        photo.with_suffix(".jpg.json").unlink,
    ]
    years = [taken(read_file(photo)).year]
    for remove in removals:
        remove()
        years.append(taken(read_file(photo)).year)
    assert years == [1999, 2002, 2003, 2001, 2005]


def test_no_time_of_saving_counts(tmp_path):
    tags = Image.Exif()
    tags[306] = "2020:01:01 00:00:00"
    (tmp_path / "20200101").mkdir()
    UPRIGHT.save(tmp_path / "20200101/a.jpg", exif=tags, xmp=xmp('xmp:ModifyDate="2020-01-01"'))
    assert taken(read_file(tmp_path / "20200101/a.jpg")) is None


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2018:05:06 24:10:11", "2018-05-06 00:10:11"),
        ("2018:05:06 10:11", "2018-05-06 10:11"),
        ("2018:05:06 10:11:12+09:00", "2018-05-06 10:11:12"),
        ("2018:05:06 10:11-05:00", "2018-05-06 10:11"),
        ("2018-05-06T10:11:12.345Z", "2018-05-06 10:11:12"),
        ("2018:05:06   :  :  ", "2018-05-06"),
        ("2018:05:06 99:99:99", "2018-05-06"),
        ("2018: 5: 6  9: 1: 2", "2018-05-06 09:01:02"),
        ("2018/05/06 10:11:60", "2018-05-06 10:11:59"),
        ("2018:05:06:10:11:12", "2018-05-06 10:11:12"),
        ("1974-08", "1974-08-01"),
        ("0000:00:00 00:00:00", None),
        ("    :  :     :  :  ", None),
        ("2018:13:45 10:11:12", None),
    ],
)
def test_odd_clocks(text, expected):
    found = taken(PhotoFile(saved(UPRIGHT, "JPEG", exif=exif(taken=text)), "a.jpg"))
    assert found == (expected and datetime.fromisoformat(expected))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("IMG_20210630_120005", "2021-06-30 12:00:05"),
        ("site_2021_06_30_120005", "2021-06-30 12:00:05"),
        ("IMG20210630120005", "2021-06-30 12:00:05"),
        ("PXL_20210630_120005123.MP", "2021-06-30 12:00:05"),
        ("2021-06-30 12.00.05-1", "2021-06-30 12:00:05"),
        ("Screenshot_2021-06-30-12-00-05-123", "2021-06-30 12:00:05"),
        ("Screenshot 2021-06-30 at 1.00.05\u202fPM", "2021-06-30 13:00:05"),
        ("20210630T120005Z", "2021-06-30 12:00:05"),
        ("IMG-20210630-WA0012", "2021-06-30"),
        ("20210630_0012", "2021-06-30"),
        ("2021-06-30 beach", "2021-06-30"),
        ("DSC_2021", None),
        ("IMG_20211399_120005", None),
        ("1920x1080", None),
        ("420210630123_9f3a", None),
        ("19850412_10154432198765432_n", None),
        ("9f20210630ab", None),
    ],
)
def test_times_in_names(name, expected):
    assert taken(PhotoFile(PLAIN, name + ".jpg")) == (expected and datetime.fromisoformat(expected))


@pytest.mark.parametrize("form", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF", "HEIF"])
def test_exif_and_xmp_in_each_format(form):
    assert taken(PhotoFile(saved(UPRIGHT, form, exif=exif(taken="2002:03:04 05:06:07")), "a")).year == 2002
    packet = xmp(elements="<photoshop:DateCreated>2003-04-05T06:07</photoshop:DateCreated>")
    text = PngImagePlugin.PngInfo()
    text.add_itxt("XML:com.adobe.xmp", packet.decode(), zip=True)
    options = {"PNG": {"pnginfo": text}, "TIFF": {"tiffinfo": {700: packet}}}.get(form, {"xmp": packet + b"\0\0"})
    assert taken(PhotoFile(saved(UPRIGHT, form, **options), "a")) == datetime(2003, 4, 5, 6, 7)


def test_exif_elsewhere_in_a_png():
    block, png = exif(taken="2002:03:04 05:06:07"), saved(UPRIGHT, "PNG")
    as_text = f"Raw profile type exif\0\nexif\n{len(block):8}\n{block.hex()}\n".encode()
    for chunk in (png_chunk(b"eXIf", block[6:]), png_chunk(b"tEXt", as_text)):
        assert taken(PhotoFile(png[:-12] + chunk + png[-12:], "a.png")).year == 2002


def test_the_time_of_an_ingredient_is_not_the_photos():
    nested = '<xmp:Pantry><rdf:Description exif:DateTimeOriginal="1990-01-01"/></xmp:Pantry>'
    assert taken(PhotoFile(saved(UPRIGHT, "JPEG", xmp=xmp('xmp:CreateDate="2003-04-05"', nested)), "a")).year == 2003


@pytest.mark.parametrize("magic", [b"II*\0", b"IIRO", b"IIU\0"])
@pytest.mark.parametrize("tag", [36867, 306])
def test_raw_files_times(magic, tag):
    assert taken(PhotoFile(dng(landscape(360, 240), 1, magic, tag), "a")) == datetime(2019, 7, 4, 6, 30)


def test_a_cr3s_time(monkeypatch):
    preview = Header(240, 360, load=None, memory=0)
    monkeypatch.setattr(raw_format, "_preview", lambda stream: (preview, 1))
    assert time_taken(PhotoFile(cr3_metadata(b"2022:02:03 04:05:06"), "a")) == datetime(2022, 2, 3, 4, 5, 6)


def test_the_time_needs_no_pixels():
    content = saved(UPRIGHT, "PNG", exif=exif(taken="2002:03:04 05:06:07"))
    assert time_taken(PhotoFile(content[: content.index(b"IDAT")], "a.png")).year == 2002
    assert time_taken(PhotoFile(b"no photo", "IMG_20210630_120005.jpg")).year == 2021


LONG = "a_name_that_goes_on_for_more_than_forty_six_characters"


@pytest.mark.parametrize(
    ("photo", "sidecar"),
    [
        ("a.b.jpg", "a.b.jpg.xmp"),
        ("a.JPG", "a.JPG.XMP"),
        ("a.jpg", "a.xmp"),
        ("a.jpg", "a.XMP"),
        ("a.jpg", "a.jpg.json"),
        ("a.jpg", "a.json"),
        ("a.jpg", "a.jpg.supplemental-metadata.json"),
        ("a(2).jpg", "a.jpg(2).json"),
        ("a(2).jpg", "a(2).jpg.json"),
        ("a(2).jpg", "a.jpg.supplemental-metadata(2).json"),
        ("a-edited.jpg", "a.jpg.supplemental-metadata.json"),
        ("a-bearbeitet(1).jpg", "a.jpg(1).json"),
        ("holiday_by_the_sea_with_friends_01.jpg", "holiday_by_the_sea_with_friends_01.jpg.supplem.json"),
        (f"{LONG}.jpg", f"{LONG[:46]}.json"),
        (f"{LONG}.jpg", f"{LONG}.jpg.json"),
        (f"{LONG[:47]}(1).jpg", f"{LONG[:46]}(1).json"),
    ],
)
def test_the_walk_lists_the_sidecar_that_is_read(photo, sidecar, tmp_path):
    (tmp_path / photo).write_bytes(PLAIN)
    (tmp_path / "b.jpg.json").write_text(TAKEOUT)
    is_json = sidecar.endswith("json")
    (tmp_path / sidecar).write_bytes(TAKEOUT.encode() if is_json else xmp('xmp:CreateDate="2001-09-09T01:46:40"'))
    (listed,) = walk_photos(tmp_path)
    assert [entry.name for entry in listed.sidecars] == [sidecar]
    assert taken(read_file(tmp_path / photo)) == TAKEOUT_TIME


def test_only_the_first_sidecar_of_each_kind_is_used(tmp_path):
    (tmp_path / "a.jpg").write_bytes(PLAIN)
    (tmp_path / "a(1).jpg").write_bytes(PLAIN)
    (tmp_path / "a(1).xmp").mkdir()
    for name, year in {"a.jpg.xmp": 2001, "a.xmp": 2002, "a.jpg.json": 0, "a.json": 0}.items():
        (tmp_path / name).write_bytes(xmp(f'xmp:CreateDate="{year}"'))
    listed = {found.entry.name: [entry.name for entry in found.sidecars] for found in walk_photos(tmp_path)}
    assert listed == {"a.jpg": ["a.jpg.xmp", "a.jpg.json"], "a(1).jpg": []}
    assert taken(read_file(tmp_path / "a.jpg")).year == 2001


@pytest.mark.parametrize(
    "content",
    [b"", b"\xff\xfe<", b'<?xml version="1.0" encoding="what"?>', b'["photoTakenTime"]', b'{"photoTakenTime": 3}']
    + [b'{"photoTakenTime": {"timestamp": "%s"}}' % seconds for seconds in (b"0", b"9" * 30, b"soon")],
)
def test_a_damaged_sidecar_says_nothing(content, tmp_path):
    (tmp_path / "a.jpg").write_bytes(PLAIN)
    (tmp_path / "a.xmp").write_bytes(content)
    (tmp_path / "a.json").write_bytes(content)
    assert taken(read_file(tmp_path / "a.jpg")) is None


@pytest.mark.parametrize("form", ["JPEG", "TIFF", "AVIF", "HEIF", "RAW"])
@pytest.mark.parametrize(("own", "turn"), [(1, 6), (6, 1), (6, 6), (8, 2), (5, 3), (2, 7)])
def test_a_sidecars_turn_replaces_the_files_own(form, own, turn, tmp_path):
    upright = landscape(360, 240) if form == "RAW" else UPRIGHT
    stored = upright.transpose(TURN_BACK[turn]) if turn > 1 else upright
    content = dng(stored, own) if form == "RAW" else saved(stored, form, exif=exif(own))
    (tmp_path / "a.jpg").write_bytes(content)
    (tmp_path / "a.xmp").write_bytes(xmp(elements=f"<tiff:Orientation>{turn}</tiff:Orientation>"))
    assert_shows(tmp_path / "a.jpg", upright, 4)
    is_unchanged = read_file(tmp_path / "a.jpg").digest() == hashlib.sha256(content).hexdigest()[:32]
    assert is_unchanged == (own == turn)


def test_each_turn_has_a_digest_of_its_own(tmp_path):
    (tmp_path / "a.jpg").write_bytes(PLAIN)
    digests = {read_file(tmp_path / "a.jpg").digest()}
    for turn in range(10):
        (tmp_path / "a.xmp").write_bytes(xmp(f'tiff:Orientation="{turn}" xmp:Rating="{turn}"'))
        digests.add(read_file(tmp_path / "a.jpg").digest())
    assert len(digests) == 8


def test_a_raw_files_sidecar_does_not_turn_the_jpeg_beside_it(tmp_path):
    (tmp_path / "a.jpg").write_bytes(PLAIN)
    said = 'tiff:Orientation="6" photoshop:SidecarForExtension="CR2" xmp:CreateDate="2003"'
    (tmp_path / "a.xmp").write_bytes(xmp(said))
    assert_shows(tmp_path / "a.jpg", UPRIGHT)
    assert taken(read_file(tmp_path / "a.jpg")).year == 2003


@pytest.mark.parametrize("keeps_its_time", [False, True])
def test_a_new_sidecar_is_found_in_a_folder_that_had_none(keeps_its_time, tmp_path, monkeypatch):
    (tmp_path / "a.jpg").write_bytes(PLAIN)
    os.utime(tmp_path, (0, 0))
    assert not any(time_taken(read_file(tmp_path / "a.jpg")) for _ in range(40))
    if keeps_its_time:
        stat, before = os.stat, tmp_path.stat()
        monkeypatch.setattr(
            os, "stat", lambda path, **more: before if path == f"{tmp_path}{os.sep}" else stat(path, **more)
        )
    (tmp_path / "a.json").write_text(TAKEOUT)
    if keeps_its_time:
        assert len(list(walk_photos(tmp_path))) == 1
    assert all(time_taken(read_file(tmp_path / "a.jpg")) == TAKEOUT_TIME for _ in range(40))
