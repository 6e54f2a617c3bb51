import io
import struct
import zlib
from datetime import datetime

import cv2
import numpy as np
import pillow_heif
import pytest
import torch
from PIL import Image
from rawfiles import dng, wide_gamut_profile

from scenecov import read_image
from scenecov.photos.decoding import decode_photo
from scenecov.photos.files import PhotoError, PhotoFile, read_file

pillow_heif.register_heif_opener()
TURN_BACK = {2: 0, 3: 3, 4: 1, 5: 5, 6: 2, 7: 6, 8: 4}  # EXIF orientation to the Image.Transpose that a camera undoes


@pytest.fixture
def upright():
    pixels = np.zeros((240, 360, 3), np.uint8)
    pixels[:120], pixels[120:, :120], pixels[120:, 120:] = (110, 170, 230), (40, 120, 50), (200, 180, 120)
    return Image.fromarray(pixels)


def assert_shows(path, image, tolerance=3):
    found = read_image(path)
    assert found.dtype == torch.uint8 and found.shape == (3, image.height, image.width)
    assert np.abs(found.permute(1, 2, 0).numpy().astype(int) - np.asarray(image.convert("RGB"))).mean() <= tolerance


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "avif", "heic"])
@pytest.mark.parametrize("orientation", range(2, 9))
def test_orientation(upright, orientation, suffix, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = orientation
    upright.transpose(TURN_BACK[orientation]).save(tmp_path / f"a.{suffix}", exif=exif.tobytes())
    assert_shows(tmp_path / f"a.{suffix}", upright)


def test_orientation_of_real_photos(real_data):
    first, *others = (read_image(path).float() for path in sorted((real_data / "orientation").glob("*.jpg")))
    assert len(others) == 7 and all((other - first).abs().mean() < 5 for other in others)


@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        ("a.png", "L", {}),
        ("a.png", "1", {}),
        ("a.png", "P", {}),
        ("a.jpg", "CMYK", {}),
        ("a.tif", "CMYK", {}),
        ("a.bmp", "RGB", {}),
        ("a.JPG", "RGB", {"progressive": True}),
        ("a.jpeg", "L", {}),
        ("a.jpg", "RGB", {"format": "PNG"}),
        ("a.gif", "P", {"save_all": True, "append_images": [Image.new("P", (360, 240))]}),
        ("a.mpo", "RGB", {"save_all": True, "append_images": [Image.new("RGB", (360, 240))]}),
        ("a.tif", "RGB", {"save_all": True, "append_images": [Image.new("RGB", (36, 24))]}),
        ("a.jpg", "RGB", {"icc_profile": b"damaged", "exif": b"Exif\0\0damaged"}),
    ],
)
def test_modes_and_formats(upright, name, mode, options, tmp_path):
    upright.convert(mode).save(tmp_path / name, **options)
    assert_shows(tmp_path / name, upright.convert(mode))


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_sixteen_bits_are_scaled(upright, suffix, mode, tmp_path):
    pixels = np.asarray(upright.convert(mode)).astype(np.uint16) * 257
    cv2.imwrite(str(tmp_path / f"a.{suffix}"), pixels[..., ::-1] if mode == "RGB" else pixels)
    assert_shows(tmp_path / f"a.{suffix}", upright.convert(mode), 0)


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_hidden_pixels_become_white(upright, mode, tmp_path):
    image = upright.convert("RGBA")
    image.paste((255, 0, 0, 0), (0, 0, 360, 120))
    (image.quantize() if mode == "P" else image.convert(mode)).save(tmp_path / "a.png")
    upright.paste("white", (0, 0, 360, 120))
    assert_shows(tmp_path / "a.png", upright.convert("L") if mode == "LA" else upright, 1)


@pytest.mark.parametrize("suffix", ["jpg", "heic"])
def test_a_wide_gamut_is_converted(suffix, tmp_path):
    Image.new("RGB", (64, 64), (144, 255, 60)).save(
        tmp_path / f"a.{suffix}", icc_profile=wide_gamut_profile(), quality=100
    )
    assert_shows(tmp_path / f"a.{suffix}", Image.new("RGB", (64, 64), (0, 255, 0)), 6)  # sRGB's green, in Adobe RGB


def test_raw_files_give_their_preview_upright(upright, tmp_path):
    (tmp_path / "a.DNG").write_bytes(dng(upright.transpose(TURN_BACK[6]), orientation=6))
    assert_shows(tmp_path / "a.DNG", upright)
    assert decode_photo(read_file(tmp_path / "a.DNG")).taken == datetime(2019, 7, 4, 6, 30)
    (tmp_path / "b.dng").write_bytes(dng(upright.resize((160, 120))))
    with pytest.raises(PhotoError, match=r"b\.dng.*160×120, is too small"):
        read_image(tmp_path / "b.dng")


def test_a_panorama_is_decoded_at_reduced_size(tmp_path):
    Image.new("L", (44_000, 5_000), 90).save(tmp_path / "wide.jpg")
    assert read_image(tmp_path / "wide.jpg", at_least=(256, 256)).shape == (3, 625, 5500)
    assert read_image(tmp_path / "wide.jpg").shape == (3, 2500, 22_000)


def saved(image, form):
    buffer = io.BytesIO()
    image.save(buffer, form)
    return buffer.getvalue()


def huge_png():
    header = b"IHDR" + struct.pack(">IIBBBBB", 30_000, 30_000, 8, 2, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n\0\0\0\r" + header + struct.pack(">I", zlib.crc32(header)) + b"\0\0\0\0IDAT\0\0\0\0"


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "cannot be read"),
        (b"", "empty"),
        (b"<html>Not found</html>", "not an image"),
        (saved(Image.effect_noise((200, 200), 60), "JPEG")[:5000], "cut short"),
        (saved(Image.effect_noise((200, 200), 60), "PNG")[:5000], "cut short"),
        (saved(Image.new("RGB", (9, 200)), "PNG"), "smaller than the 10×10 grid"),
        (huge_png(), "limit of 500 megapixels"),
    ],
    ids=range(7),
)
def test_a_bad_file_is_named_with_its_cause(content, cause, tmp_path):
    if content is not None:
        (tmp_path / "bad.jpg").write_bytes(content)
    with pytest.raises(PhotoError, match=rf"bad\.jpg: .*{cause}"):
        read_image(tmp_path / "bad.jpg")


@pytest.mark.parametrize(
    "options", [{}, {"subsampling": 0}, {"subsampling": 1, "progressive": True}, {"keep_rgb": True}]
)
@pytest.mark.parametrize("side", [None, 10, 29, 60, 200])
@pytest.mark.parametrize("flaw", [b"", b"stray"])
def test_jpegs_give_pillows_pixels(options, side, flaw):
    buffer = io.BytesIO()
    Image.fromarray(np.random.default_rng(0).integers(256, size=(123, 257, 3), dtype=np.uint8)).save(
        buffer, "JPEG", **options
    )
    content = buffer.getvalue().replace(b"\xff\xda", flaw + b"\xff\xda", 1)
    expected = Image.open(io.BytesIO(content))
    expected.draft(None, side and (side, side))
    found = decode_photo(PhotoFile(content, "a.jpg"), side and (side, side)).pixels
    assert np.array_equal(found.permute(1, 2, 0), np.asarray(expected))
