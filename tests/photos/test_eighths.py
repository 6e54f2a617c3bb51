"""JPEGs at an eighth of their size, against Pillow's libjpeg."""

import io
from contextlib import suppress

import numpy as np
import pytest
from PIL import Image

from scenecov import read_image
from scenecov.photos import jpeg_eighths, jpeg_format, jpeg_segments


def jpeg(size=(203, 117), mode="RGB", **options):
    """Smooth on the left, and noise of every colour on the right."""
    random = np.random.default_rng(0)
    smooth = Image.fromarray(random.integers(256, size=(6, 6, 3), dtype=np.uint8)).resize(size)
    noise = Image.fromarray(255 * random.integers(2, size=(size[1], size[0] // 2, 3), dtype=np.uint8))
    smooth.paste(noise, (size[0] // 2, 0))
    smooth.convert(mode).save(file := io.BytesIO(), "JPEG", **options)
    return file.getvalue()


def by_pillow(content):
    image = Image.open(io.BytesIO(content))
    image.draft(None, (image.width // 8, image.height // 8))
    return np.asarray(image)


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize("subsampling", ["4:4:4", "4:2:2", "4:2:0"])
def test_the_pixels_are_libjpegs(subsampling, progressive):
    for size in [(203, 117), (64, 48), (9, 25)]:
        for options in [{"quality": 5}, {"quality": 100}, {"optimize": True}, {"restart_marker_blocks": 5}]:
            content = jpeg(size, subsampling=subsampling, progressive=progressive, **options)
            np.testing.assert_array_equal(jpeg_eighths.decode(content + b"a video"), by_pillow(content))


def test_colour_that_is_halved_only_downwards():
    """As a 4:2:2 file is after a lossless turn. A square one has the same number of blocks either way."""
    content = jpeg((64, 64), subsampling="4:2:2").replace(b"\x03\x01\x21", b"\x03\x01\x12", 1)
    assert Image.open(io.BytesIO(content)).layer[0][1:3] == (1, 2)
    np.testing.assert_array_equal(jpeg_eighths.decode(content), by_pillow(content))


def test_other_kinds_and_cut_files_are_left_to_libjpeg():
    others = [jpeg(mode="L"), jpeg(mode="CMYK"), jpeg(keep_rgb=True), jpeg(qtables=[[300] * 64])]
    for whole in (jpeg(), jpeg(progressive=True), jpeg(restart_marker_rows=1)):
        others += [whole[:-2], whole[:-900]]
    others += [jpeg()[:-900] + b"\xff\xd9", jpeg(restart_marker_rows=1).replace(b"\xff\xd1", b"\xff\xd2")]
    assert [jpeg_eighths.decode(content) for content in others] == [None] * len(others)


def test_colour_that_would_overflow_in_libjpeg_is_left_to_it():
    content = jpeg(quality=100, subsampling="4:2:0")
    ones = b"\xff\xdb\x00\x43\x01" + b"\x01" * 64
    assert jpeg_eighths.decode(content.replace(ones, ones[:6] + b"\xff" * 63)) is None


def test_a_file_that_lacks_a_channels_detail_is_left_to_libjpeg_which_smooths_it():
    content = jpeg(progressive=True, subsampling="4:4:4")
    for scan in reversed(list(jpeg_segments.scans(content, content.index(b"\xff\xda")))):
        if scan.channel == 2:
            content = content[: scan.start] + content[scan.end :]
    assert jpeg_eighths.decode(content) is None


@pytest.mark.parametrize("options", [{}, {"restart_marker_blocks": 3, "subsampling": "4:2:2"}])
def test_a_damaged_file_is_left_to_libjpeg_or_comes_out_as_there(options):
    whole, random, decoded = jpeg((48, 32), **options), np.random.default_rng(0), 0
    for _ in range(400):
        content = bytearray(whole)
        content[random.integers(2, len(whole))] = random.integers(256)
        if (found := jpeg_eighths.decode(bytes(content))) is not None:
            with suppress(OSError):  # Pillow refuses some damaged metadata
                np.testing.assert_array_equal(found, by_pillow(content))
                decoded += 1
    assert 50 < decoded < 350


@pytest.mark.parametrize("progressive", [False, True])
def test_the_reader_takes_it_for_large_files(progressive, tmp_path, monkeypatch):
    content = jpeg((1500, 1100), progressive=progressive)  # over one run of an empty scan
    (tmp_path / "a.jpg").write_bytes(content)
    monkeypatch.setattr(jpeg_format, "simplejpeg", None)
    np.testing.assert_array_equal(read_image(tmp_path / "a.jpg", (100, 100)).permute(1, 2, 0), by_pillow(content))
