import io
import struct

import cv2
import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image, ImageCms
from rawfiles import assert_shows, exif, landscape, png_chunk, saved, tiff, wide_gamut_profile, with_png_chunk

from scenecov.photos.decoding import decode_photo
from scenecov.photos.files import PhotoFile

pytestmark = pytest.mark.filterwarnings("error")
UPRIGHT = landscape()
RGB, GREY = np.asarray(UPRIGHT), np.asarray(UPRIGHT.convert("L"))
FROM_SRGB = {  # linear light, as published for Display P3 and in ITU-R BT.2087
    12: [[0.8225, 0.1775, 0], [0.0332, 0.9668, 0], [0.0171, 0.0724, 0.9105]],
    9: [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]],
}


def as_tiff(values, **options):
    buffer = io.BytesIO()
    tifffile.imwrite(buffer, values, **options)
    return buffer.getvalue()


@pytest.mark.parametrize("suffix", [".png", ".tif", ".pnm"])
@pytest.mark.parametrize("values", [RGB, GREY], ids=["RGB", "grey"])
def test_sixteen_bits_are_scaled(suffix, values):
    stored = np.atleast_3d(values.astype(np.uint16) * 257)[..., ::-1]
    assert_shows(cv2.imencode(suffix, stored)[1].tobytes(), Image.fromarray(values), 0)


@pytest.mark.parametrize(
    ("dtype", "full"),
    [
        ("u2", 2**16 - 1),
        (">u2", 2**16 - 1),
        ("i2", 2**15 - 1),
        ("u4", 2**32 - 1),
        ("i4", 65535),
        ("i4", 255),
        ("f2", 1),
        ("f4", 1),
        (">f4", 1),
        ("f8", 1),
        ("f4", 255),
        ("f4", 65535),
    ],
)
@pytest.mark.parametrize("options", [{}, {"compression": "zlib", "tile": (32, 32)}])
@pytest.mark.parametrize("values", [RGB, GREY], ids=["RGB", "grey"])
def test_tiffs_of_any_depth(dtype, full, options, values):
    stored = (values / 255 * full + (0 if "f" in dtype else 0.5)).astype(dtype)
    kind = "rgb" if values is RGB else "minisblack"
    assert_shows(as_tiff(stored, photometric=kind, **options), Image.fromarray(values), 0)


@pytest.mark.parametrize("bits", [4, 10, 12, 14])
@pytest.mark.parametrize(("values", "kind"), [(RGB, 2), (GREY, 1), (255 - GREY, 0)], ids=["RGB", "grey", "inverse"])
def test_packed_tiffs(bits, values, kind):
    stored = (values / 255 * (2**bits - 1)).round().astype(">u2")
    packed = np.packbits(np.unpackbits(stored.view("u1")).reshape(-1, 16)[:, -bits:]).tobytes()
    content = tiff(packed, 96, 64, [bits] * (3 if kind == 2 else 1), kind)
    assert_shows(content, Image.fromarray(RGB if kind == 2 else GREY), 8 if bits == 4 else 0)


@pytest.mark.parametrize(("dtype", "full"), [("u1", 255), ("u2", 65535), ("f4", 1)])
def test_white_stored_as_zero(dtype, full):
    stored = ((255 - GREY) * (full / 255)).astype(dtype)
    assert_shows(as_tiff(stored, photometric="miniswhite"), Image.fromarray(GREY), 0)


def test_other_layouts_of_deep_pixels():
    assert_shows(as_tiff(RGB.transpose(2, 0, 1), photometric="rgb", planarconfig="separate"), UPRIGHT, 0)
    twelve_bits = (RGB / 255 * 4095).astype("<u2")
    assert_shows(tiff(twelve_bits.tobytes(), 96, 64, [16] * 3, 2, {281: (3, [4095] * 3)}), UPRIGHT, 0)
    assert_shows(imagecodecs.jpeg8_encode(twelve_bits, 95, bitspersample=12), UPRIGHT)
    assert_shows(imagecodecs.avif_encode(twelve_bits, 90, bitspersample=12, speed=10), UPRIGHT)


def test_floats_out_of_range_are_clipped():
    values = np.full((20, 20), 0.2, np.float32)
    values[0, :4] = np.nan, np.inf, -1, 300
    assert decode_photo(PhotoFile(as_tiff(values), "a")).pixels[0, 0, :5].tolist() == [0, 255, 0, 255, 51]


@pytest.mark.parametrize("level", [0, 128, 255])
def test_flat_photos(level):
    flat = Image.new("L", (20, 20), level)
    assert_shows(saved(flat, "JPEG"), flat, 0)
    assert_shows(as_tiff(np.asarray(flat, np.float32) / 255), flat, 0)


def half_hidden():
    image, shown = UPRIGHT.convert("RGBA"), UPRIGHT.copy()
    image.paste((255, 0, 0, 0), (0, 0, 96, 32))
    shown.paste("white", (0, 0, 96, 32))
    return image, shown


@pytest.mark.parametrize(
    ("form", "mode"),
    [("PNG", "LA"), ("PNG", "P"), ("GIF", "RGBA"), ("TIFF", "LA")]
    + [(form, "RGBA") for form in ("PNG", "TIFF", "WEBP", "AVIF", "HEIF", "JPEG2000")],
)
def test_hidden_pixels_become_white(form, mode):
    image, shown = half_hidden()
    content = saved(image.quantize() if mode == "P" else image.convert(mode), form)
    assert_shows(content, shown.convert("L") if mode == "LA" else shown, 4)


def test_other_kinds_of_alpha():
    image, shown = half_hidden()
    assert_shows(imagecodecs.jpegxl_encode(np.asarray(image), lossless=True), shown, 0)
    assert_shows(as_tiff(np.asarray(image, np.uint16) * 257, photometric="rgb", extrasamples=[2]), shown, 0)
    faint = np.dstack([RGB // 2, np.full_like(GREY, 128)])
    assert_shows(as_tiff(faint, photometric="rgb", extrasamples=[1]), Image.fromarray(RGB // 2 + 127), 1)
    not_alpha = np.dstack([RGB, np.zeros_like(GREY)])
    assert_shows(as_tiff(not_alpha, photometric="rgb", extrasamples=[0]), UPRIGHT, 0)


def in_adobe_rgb():
    return ImageCms.profileToProfile(UPRIGHT, ImageCms.createProfile("sRGB"), io.BytesIO(wide_gamut_profile()))


@pytest.mark.parametrize("form", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF", "HEIF"])
def test_a_profile_is_applied(form):
    assert_shows(saved(in_adobe_rgb(), form, icc_profile=wide_gamut_profile()), UPRIGHT, 4)


@pytest.mark.parametrize(
    ("details", "is_adobe"),
    [({40961: 65535, 40965: {1: "R03"}}, True), ({40961: 2}, True), ({40961: 65535}, False), ({40961: 1}, False)],
)
def test_adobe_rgb_by_exif(details, is_adobe):
    stored = Image.fromarray(np.asarray(in_adobe_rgb())) if is_adobe else UPRIGHT
    assert_shows(saved(stored, "JPEG", exif=exif(details=details), quality=100, subsampling=0), UPRIGHT, 1)


def signal_of(pixels, primaries, curve):
    """By the encoding side of each standard, with white at 203 cd/m²."""
    plain = pixels / 255
    light = (
        np.where(plain > 0.04045, ((plain + 0.055) / 1.055) ** 2.4, plain / 12.92) @ np.array(FROM_SRGB[primaries]).T
    )
    if curve == 16:
        power = (0.0203 * light) ** (1305 / 8192)
        return ((3424 + 77216 * power) / (4096 + 76544 * power)) ** (2523 / 32)
    if curve == 18:
        scene = 12 * (0.203 * light) ** (5 / 6)
        return np.where(scene > 1, 0.17883277 * np.log(scene.clip(1) - 0.28466892) + 0.55991073, scene**0.5 / 2)
    return 1.055 * light ** (1 / 2.4) - 0.055


def tagged(signal, form, primaries, curve):
    deep = (signal * 65535).round().astype("<u2")
    if form == "PNG":
        return with_png_chunk(imagecodecs.png_encode(deep), png_chunk(b"cICP", bytes([primaries, curve, 0, 1])))
    if form == "AVIF":
        return imagecodecs.avif_encode(deep >> 6, 95, bitspersample=10, primaries=primaries, transfer=curve, speed=10)
    buffer = io.BytesIO()
    codes = {"color_primaries": primaries, "transfer_characteristics": curve, "matrix_coefficients": 9}
    pillow_heif.from_bytes("RGB;16", deep.shape[1::-1], deep.tobytes()).save(buffer, quality=95, chroma=444, **codes)
    return buffer.getvalue()


@pytest.mark.parametrize("form", ["HEIF", "AVIF", "PNG"])
@pytest.mark.parametrize(("primaries", "curve"), [(12, 13), (9, 13), (9, 16), (9, 18), (12, 16)])
def test_wide_and_hdr_spaces_by_their_codes(form, primaries, curve):
    scene = RGB.copy()
    scene[:16] = 255
    assert_shows(tagged(signal_of(scene, primaries, curve), form, primaries, curve), Image.fromarray(scene), 1.5)


def test_hdr_by_a_profiles_codes():
    profile = bytearray(wide_gamut_profile())
    at = profile.index(b"wtpt")
    (offset,) = struct.unpack_from(">I", profile, at + 4)
    profile[at : at + 4], profile[offset : offset + 12] = b"cicp", b"cicp\0\0\0\0\x09\x10\0\1"
    stored = Image.fromarray((signal_of(RGB, 9, 16) * 255).round().astype(np.uint8))
    assert_shows(saved(stored, "PNG", icc_profile=bytes(profile)), UPRIGHT)
