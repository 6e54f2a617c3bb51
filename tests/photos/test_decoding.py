import io
import struct
import zlib
from datetime import datetime

import imagecodecs
import numpy as np
import pytest
import tifffile
import torch
from PIL import Image, ImageOps
from rawfiles import (
    TURN_BACK,
    assert_shows,
    box,
    cropped_avif,
    dng,
    exif,
    landscape,
    png_chunk,
    psd,
    saved,
    tiff,
    wide_gamut_profile,
    with_png_chunk,
    xmp,
)

from scenecov import read_image
from scenecov.photos import finishing, gpu_jpeg
from scenecov.photos.decoding import decode_photo
from scenecov.photos.files import PhotoError, PhotoFile, read_file

pytestmark = pytest.mark.filterwarnings("error")
UPRIGHT, LARGER = landscape(), landscape(360, 240)
NOISE = Image.fromarray(np.random.default_rng(0).integers(256, size=(123, 257, 3), dtype=np.uint8))
FORMS = ["JPEG", "PNG", "TIFF", "WEBP", "AVIF", "HEIF"]


def decoded(content, at_least=None):
    return decode_photo(PhotoFile(content, "photo"), at_least).pixels.permute(1, 2, 0).numpy()


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("orientation", range(2, 9))
def test_orientation(orientation, form):
    assert_shows(saved(UPRIGHT.transpose(TURN_BACK[orientation]), form, exif=exif(orientation)), UPRIGHT, 4)


def test_orientation_of_real_photos(real_data):
    first, *others = (read_image(path).float() for path in sorted((real_data / "orientation").glob("*.jpg")))
    assert len(others) == 7 and all((other - first).abs().mean() < 5 for other in others)


def test_a_turn_in_embedded_xmp_counts_where_exif_has_none():
    packet = xmp('tiff:Orientation="6"')
    assert_shows(saved(UPRIGHT.transpose(TURN_BACK[6]), "JPEG", xmp=packet), UPRIGHT)
    assert_shows(saved(UPRIGHT, "JPEG", xmp=packet, exif=exif(1)), UPRIGHT)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize(("side", "factor"), [(None, 1), (20, 3)])
def test_bands_join_up(orientation, side, factor, monkeypatch):
    monkeypatch.setattr(finishing, "_BAND_PIXELS", 2000)
    content = saved(NOISE, "PNG", exif=exif(orientation))
    expected = ImageOps.exif_transpose(Image.open(io.BytesIO(content)).reduce(factor))
    assert np.array_equal(decoded(content, side and (side, side)), expected)


@pytest.mark.parametrize("orientation", [1, 6])
def test_a_crop_box_is_applied_before_the_turn(orientation):
    content = cropped_avif(UPRIGHT, left=10, top=20, width=40, height=30, exif=exif(orientation))
    expected = UPRIGHT.crop((10, 20, 50, 50))
    assert_shows(content, expected.rotate(-90, expand=True) if orientation == 6 else expected, 4)


@pytest.mark.parametrize("options", [{}, {"tile_size": 64, "thumbnails": [32]}])
@pytest.mark.parametrize("orientation", [3, 6, 7])
def test_a_heic_of_an_odd_size_or_in_tiles(orientation, options):
    upright, tags = landscape(151, 103), exif(orientation, "2020:01:02 03:04:05")
    content = saved(upright.transpose(TURN_BACK[orientation]), "HEIF", exif=tags, **options)
    assert_shows(content, upright, 4)
    assert decode_photo(PhotoFile(content, "a")).taken == datetime(2020, 1, 2, 3, 4, 5)


def test_a_heic_is_cropped_to_its_box():
    content = saved(landscape(75, 51), "HEIF")  # the encoder pads it, and crops it back
    at = content.index(b"clap") + 4
    numbers = list(struct.unpack_from(">8i", content, at))
    numbers[0] -= 20 * numbers[1]
    assert_shows(
        content[:at] + struct.pack(">8i", *numbers) + content[at + 32 :], landscape(75, 51).crop((10, 0, 65, 51)), 4
    )


@pytest.mark.parametrize(
    ("form", "mode", "options"),
    [
        ("PNG", "L", {}),
        ("PNG", "1", {}),
        ("PNG", "P", {}),
        ("JPEG", "CMYK", {}),
        ("JPEG", "RGB", {"progressive": True}),
        ("JPEG", "L", {}),
        ("TIFF", "CMYK", {}),
        ("TIFF", "P", {"compression": "tiff_lzw"}),
        ("TIFF", "1", {"compression": "group4"}),
        ("TIFF", "RGB", {"compression": "jpeg"}),
        ("TIFF", "YCbCr", {"compression": "jpeg"}),
        ("TIFF", "YCbCr", {"compression": "tiff_lzw"}),
        ("TIFF", "LAB", {}),
        ("TIFF", "RGB", {"big_tiff": True}),
        ("BMP", "RGB", {}),
        ("PPM", "RGB", {}),
        ("JPEG2000", "RGB", {}),
        ("JPEG2000", "L", {"no_jp2": True}),
        ("WEBP", "RGB", {}),
        ("WEBP", "RGB", {"lossless": True}),
        ("AVIF", "L", {}),
        ("HEIF", "L", {}),
    ],
)
def test_modes_and_formats(form, mode, options):
    assert_shows(saved(UPRIGHT.convert(mode), form, **options), UPRIGHT.convert(mode), 4)


@pytest.mark.parametrize("form", ["GIF", "MPO", "TIFF", "PNG", "WEBP", "AVIF", "HEIF"])
def test_the_first_of_several_frames(form):
    assert_shows(saved(UPRIGHT, form, save_all=True, append_images=[Image.new("RGB", UPRIGHT.size)]), UPRIGHT, 4)


def test_the_first_frame_of_a_jpeg_xl():
    frames = np.stack([np.asarray(UPRIGHT), 255 - np.asarray(UPRIGHT), np.asarray(UPRIGHT) // 2])
    assert_shows(imagecodecs.jpegxl_encode(frames, lossless=True, effort=1), UPRIGHT, 0)


def test_photoshop_files():
    assert_shows(psd(UPRIGHT), UPRIGHT, 0)


@pytest.mark.parametrize("options", [{"lossless": True}, {"distance": 1}, {"lossless": True, "usecontainer": True}])
@pytest.mark.parametrize("size", [(96, 64), (101, 37), (600, 20)])
@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_jpeg_xl(options, size, mode):
    image = landscape(*size).convert(mode)
    assert_shows(imagecodecs.jpegxl_encode(np.asarray(image), effort=2, **options), image)


@pytest.mark.parametrize(("dtype", "full", "bits"), [("u2", 65535, None), ("u2", 4095, 12), ("f4", 1, None)])
def test_deep_jpeg_xl(dtype, full, bits):
    light = ((np.asarray(UPRIGHT) / 255 + 0.055) / 1.055) ** 2.4  # this encoder marks deep pixels as linear
    values = (light * full).astype(dtype)
    assert_shows(imagecodecs.jpegxl_encode(values, lossless=True, bitspersample=bits), UPRIGHT, 1)


def test_a_jpeg_packed_as_jpeg_xl_keeps_its_turn_time_and_profile():
    tags = exif(6, "2020:01:02 03:04:05")
    jpeg = saved(UPRIGHT.transpose(TURN_BACK[6]), "JPEG", exif=tags, icc_profile=wide_gamut_profile())
    packed = bytes(imagecodecs.jpegxl_encode_jpeg(jpeg))
    assert np.array_equal(decoded(packed), decoded(jpeg))
    assert decode_photo(PhotoFile(packed, "a.jxl")).taken == datetime(2020, 1, 2, 3, 4, 5)


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif", "a.nef", "a.DNG", "a.exr", "a"])
@pytest.mark.parametrize("form", ["JPEG", "PNG", "TIFF", "RAW"])
def test_the_content_counts_and_not_the_suffix(name, form):
    if form == "RAW":
        assert_shows(dng(LARGER), LARGER, name=name)
    else:
        assert_shows(saved(UPRIGHT, form), UPRIGHT, name=name)


@pytest.mark.parametrize("as_jpeg", [False, True])
@pytest.mark.parametrize("magic", [b"II*\0", b"IIRO", b"IIRS", b"IIU\0"])
def test_raw_files_give_their_preview_upright(magic, as_jpeg):
    assert_shows(dng(LARGER.transpose(TURN_BACK[6]), 6, magic, as_jpeg=as_jpeg), LARGER)


@pytest.mark.parametrize("name", ["b.dng", "b.tif"])
def test_a_raw_files_thumbnail_is_not_the_photo(name):
    with pytest.raises(PhotoError, match=rf"{name}.*160×120, is too small"):
        decode_photo(PhotoFile(dng(landscape(160, 120)), name))


@pytest.mark.parametrize(
    "options", [{}, {"subsampling": 0}, {"subsampling": 1, "progressive": True}, {"keep_rgb": True}]
)
@pytest.mark.parametrize("side", [None, 10, 29, 60, 200])
@pytest.mark.parametrize("flaw", [b"", b"stray"])
def test_jpegs_give_pillows_pixels(options, side, flaw):
    content = saved(NOISE, "JPEG", **options).replace(b"\xff\xda", flaw + b"\xff\xda", 1)
    expected = Image.open(io.BytesIO(content))
    expected.draft(None, side and (side, side))
    assert np.array_equal(decoded(content, side and (side, side)), np.asarray(expected))


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
@pytest.mark.parametrize(("missing", "trailer"), [(1, 0), (2, 0), (12, 0), (2, 5000)])
def test_a_jpeg_without_its_end_is_read(options, mode, missing, trailer):
    whole = saved(NOISE.convert(mode), "JPEG", **options)
    found = decoded(whole[:-missing] + np.random.default_rng(1).bytes(trailer))
    rows = -24 if missing > 2 else None
    assert np.array_equal(found[:rows], decoded(whole)[:rows])


def test_a_grey_jpeg_without_its_end_is_not_taken_for_a_missing_one():
    assert (decoded(saved(Image.new("RGB", (200, 200), (128, 128, 128)), "JPEG")[:-2]) == 128).all()


@pytest.mark.parametrize("options", [{}, {"progressive": True}])
@pytest.mark.parametrize("share", [0.02, 0.1, 0.5])
@pytest.mark.parametrize("end", [b"", b"\xff\xd9"])
def test_a_jpeg_that_is_largely_missing_is_refused(options, share, end):
    whole = saved(NOISE, "JPEG", **options)
    with pytest.raises(PhotoError, match="cut short"):
        decoded(whole[: int(share * len(whole))] + end)


def with_segment(marker, body):
    content = saved(UPRIGHT, "JPEG")
    return content[:2] + struct.pack(">BBH", 0xFF, marker, len(body) + 2) + body + content[2:]


FAR_TAG = b"Exif\0\0II*\0\x08\0\0\0\x09\0" + struct.pack("<HHII", 0x8769, 4, 10**6, 10**9)
ODD_METADATA = {
    "damaged": saved(UPRIGHT, "JPEG", icc_profile=b"damaged", exif=b"Exif\0\0damaged", xmp=b"<Orientation Date"),
    "far tag": with_segment(0xE1, FAR_TAG),
    "far tag and no end": with_segment(0xE1, FAR_TAG)[:-2],
    "turn 0": saved(UPRIGHT, "JPEG", exif=exif(9)),
    "bad MPO": with_segment(0xE2, b"MPF\0nonsense"),
    "long PNG text": with_png_chunk(saved(UPRIGHT, "PNG"), png_chunk(b"zTXt", b"a\0\0" + zlib.compress(bytes(2**22)))),
    "long PNG profile": saved(UPRIGHT, "PNG", icc_profile=bytes(2**21)),
    "PNG checksum": with_png_chunk(saved(UPRIGHT, "PNG"), png_chunk(b"tEXt", b"a\0b")[:-4] + bytes(4)),
    "PNG of no frames": with_png_chunk(saved(UPRIGHT, "PNG"), png_chunk(b"acTL", bytes(8))),
    "WebP": saved(UPRIGHT, "WEBP", exif=FAR_TAG),
    "AVIF": saved(UPRIGHT, "AVIF", exif=exif(taken="2020")).replace(b"MM\0*", b"????"),
    "HEIC": saved(UPRIGHT, "HEIF", exif=exif(taken="2020")).replace(b"MM\0*", b"????"),
    "TIFF": tiff(UPRIGHT.tobytes(), 96, 64, [8] * 3, 2, {296: (3, [2, 2, 2]), 0x8769: (4, [10**9])}),
    "JPEG XL": imagecodecs.jpegxl_encode(np.asarray(UPRIGHT), usecontainer=True) + box(b"brob", b"Exif??"),
}


@pytest.mark.parametrize("kind", ODD_METADATA)
def test_odd_metadata_spoils_nothing(kind, capfd):
    assert_shows(ODD_METADATA[kind], UPRIGHT, 4)
    assert not capfd.readouterr().err


def half_of(form):
    whole = saved(NOISE, form)
    return whole[: len(whole) // 2]


def tiff_of_half_its_pixels():
    buffer = io.BytesIO()
    tifffile.imwrite(buffer, np.asarray(NOISE), compression="zlib", rowsperstrip=8)
    return buffer.getvalue()[:40_000]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("bad.jpg", b"", "empty"),
        ("bad.jpg", b"<html>Not found</html>", "not an image"),
        ("bad.nef", b"<html>Not found</html>", "damaged RAW"),
        ("bad.exr", b"v/1\1" + bytes(99), "OpenEXR format is not read"),
        ("bad.jxl", b"\xff\x0a" + bytes(64), "damaged|smaller"),
        ("bad.png", saved(Image.new("RGB", (9, 200)), "PNG"), "smaller than the 10×10 grid"),
        ("bad.tif", tiff_of_half_its_pixels(), "cut short"),
        *[(f"bad.{form}", half_of(form), "cut short|damaged") for form in [*FORMS, "GIF", "BMP"]],
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_with_its_cause(name, content, cause, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(PhotoError, match=rf"{name}: .*({cause})") as raised:
        read_image(tmp_path / name)
    assert not raised.value.passing


@pytest.mark.parametrize("orientation", range(1, 9))
def test_the_gpu_path_gives_the_same_turn_and_time(orientation, tmp_path, device, monkeypatch):
    pytest.importorskip("torchcodec.decoders")
    monkeypatch.setattr(gpu_jpeg, "decodes_on", lambda device: True)
    LARGER.save(tmp_path / "own.jpg", exif=exif(orientation, "2020:01:02 03:04:05"))
    LARGER.save(tmp_path / "sidecar.jpg", exif=exif(6))
    (tmp_path / "sidecar.xmp").write_bytes(xmp(f'tiff:Orientation="{orientation}" xmp:CreateDate="2011-02-03"'))
    LARGER.save(tmp_path / "IMG_20210630_120005.jpg")
    files = [read_file(path) for path in tmp_path.glob("*.jpg")]
    jpegs = [gpu_jpeg.waiting(file, device) for file in files]
    for file, found in zip(files, gpu_jpeg.decode_jpegs(jpegs, (100, 100), device), strict=True):
        expected = decode_photo(file, (100, 100))
        assert expected.taken and (found.taken, found.size) == (expected.taken, expected.size)
        assert (found.pixels.cpu().float() - expected.pixels).abs().mean() < 3


def test_the_gpu_leaves_conversions_and_flaws_to_the_cpu(monkeypatch):
    monkeypatch.setattr(gpu_jpeg, "decodes_on", lambda device: True)
    for content in [
        saved(UPRIGHT, "JPEG", icc_profile=wide_gamut_profile()),
        saved(UPRIGHT, "JPEG", exif=exif(details={40961: 2})),
        saved(UPRIGHT, "JPEG", progressive=True),
        saved(UPRIGHT, "JPEG")[:-2],
        saved(landscape(9, 40), "JPEG"),
    ]:
        assert gpu_jpeg.waiting(PhotoFile(content, "a.jpg"), torch.device("cpu")) is None
