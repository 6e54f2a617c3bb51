import errno
import os
import pickle
import struct
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
import simplejpeg
from rawfiles import landscape, png_chunk, psd, saved, tiff

from scenecov import read_image
from scenecov.photos import decoding, files, memory_shares, photo_limits, pillow_formats, png_format
from scenecov.photos.decoding import decode_photo
from scenecov.photos.files import PhotoError, PhotoFile, read_file
from scenecov.photos.header import Header

SMALL = landscape()


def patched(content, mark, skip, form, *numbers):
    at = content.index(mark) + skip
    new = struct.pack(form, *numbers)
    return content[:at] + new + content[at + len(new) :]


def claiming(form, width, height):
    """A small file whose header gives another size."""
    if form == "PNG":
        header = png_chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0))
        return b"\x89PNG\r\n\x1a\n" + header + png_chunk(b"IDAT", b"")
    if form == "TIFF":
        return tiff(bytes(99), width, height, [16] * 3, 2, {259: (3, [8])})
    if form == "PPM":
        return b"P6 %d %d 255 " % (width, height)
    if form == "JXL":
        fields = 0b110 | (height - 1) << 3 | 0b11 << 36 | (width - 1) << 38 | 1 << 68
        return b"\xff\x0a" + fields.to_bytes(9, "little")
    if form == "PSD":
        return patched(psd(SMALL), b"8BPS", 14, ">II", height, width)
    if form == "WEBP":
        sides = (width - 1 | height - 1 << 24).to_bytes(6, "little")
        return patched(saved(SMALL, form, xmp=b"x"), b"VP8X", 12, "6s", sides)
    places = {
        "JPEG": (b"\xff\xc0", 5, ">HH", height, width),
        "GIF": (b"GIF", 6, "<HH", width, height),
        "BMP": (b"BM", 18, "<ii", width, height),
        "AVIF": (b"ispe", 8, ">II", width, height),
        "HEIF": (b"ispe", 8, ">II", width, height),
        "JPEG2000": (b"ihdr", 4, ">II", height, width),
    }
    return patched(saved(SMALL, form), *places[form])


WIDE_HEADERS = ["PNG", "TIFF", "PPM", "JXL", "PSD", "WEBP", "BMP", "AVIF", "HEIF", "JPEG2000"]


@pytest.mark.parametrize(
    ("form", "width", "height", "cause"),
    [
        *[(form, 20_000, 20_000, "250 megapixels") for form in [*WIDE_HEADERS, "GIF"]],
        *[(form, 10, 10_000_000, "100,000 pixels a side") for form in WIDE_HEADERS],
        *[(form, 15_800, 15_800, "1.8 GB") for form in ["TIFF", "JXL", "WEBP", "JPEG2000"]],
        ("JPEG", 30_000, 30_000, "500 megapixels"),
        ("BMP", 90_000, 90_000, "250 megapixels"),
    ],
)
def test_a_photo_past_a_limit_is_refused_from_its_header(form, width, height, cause):
    with pytest.raises(PhotoError, match=f"big: .*past the limit of {cause}") as raised:
        decode_photo(PhotoFile(claiming(form, width, height), "big"), (256, 256))
    assert not raised.value.passing


@pytest.mark.parametrize("form", ["JPEG", "WEBP", "AVIF", "JPEG2000"])
def test_a_decoders_copies_of_the_file_are_charged(form, monkeypatch):
    content = saved(SMALL, form)[:-2] + bytes(10**7)  # as a download that was given its full length at the start
    monkeypatch.setattr(photo_limits, "MAX_MEMORY", 19 * 10**6)
    with pytest.raises(PhotoError, match="decoding it would take"):
        decode_photo(PhotoFile(content, "big"), (256, 256))


def test_a_jpeg_2000_is_charged_for_its_code_blocks():
    def memory(**options):
        content = patched(saved(SMALL, "JPEG2000", **options), b"ihdr", 4, ">II", 8000, 8000)
        return PhotoFile(content, "big").header().memory

    assert memory() < photo_limits.MAX_MEMORY < min(memory(codeblock_size=(4, 4)), memory(precinct_size=(32, 32)))


def test_endless_structure_is_refused_quickly(monkeypatch):
    monkeypatch.setattr(png_format, "_MOST_CHUNKS", 1000)
    with pytest.raises(PhotoError, match="chunks"):
        decode_photo(PhotoFile(claiming("PNG", 20, 20) + 1000 * png_chunk(b"IDAT", b""), "big"))
    monkeypatch.setattr(pillow_formats, "_MOST_HEADER_BYTES", 1000)
    with pytest.raises(PhotoError, match="header is damaged"):
        decode_photo(PhotoFile(b"GIF89a" + struct.pack("<HH", 20, 20) + bytes(10**8), "big"))


@pytest.mark.parametrize("full", [15, 255, 4095, 65535])
@pytest.mark.parametrize("channels", [1, 3])
def test_a_binary_ppm_of_any_depth(full, channels):
    values = np.random.default_rng(0).integers(full + 1, size=(20, 30, channels))
    header = b"P%d\n# by dcraw\n30 20\n%d\n" % (6 if channels == 3 else 5, full)
    content = header + values.astype(">u2" if full > 255 else "u1").tobytes()
    pixels = decode_photo(PhotoFile(content, "a.ppm")).pixels.permute(1, 2, 0).numpy()
    assert np.abs(pixels - values * 255 / full).max() <= 0.501
    with pytest.raises(PhotoError, match="cut short"):
        decode_photo(PhotoFile(content[:-1], "a.ppm"))


def test_a_progressive_jpeg_is_charged_for_its_coefficients():
    content = patched(saved(SMALL, "JPEG", progressive=True, subsampling=0), b"\xff\xc2", 5, ">HH", 20_000, 20_000)
    with pytest.raises(PhotoError, match=r"limit of 1\.8 GB"):
        decode_photo(PhotoFile(content, "big"), (256, 256))


@pytest.mark.skipif(os.name == "nt", reason="the files would not be sparse")
@pytest.mark.parametrize(
    ("start", "size", "cause"),
    [
        (b"", 6 * 10**9, "limit of 1 GB"),
        (b"", 9 * 10**8, "not an image"),
        (b"\xff\xd8\xff", 9 * 10**8, "damaged"),
        (b"\x89PNG\r\n\x1a\n", 9 * 10**8, "damaged"),
        (claiming("PNG", 20_000, 20_000), 9 * 10**8, "megapixels"),
        (claiming("TIFF", 14_000, 14_000), 9 * 10**8, "1.8 GB"),
    ],
    ids=range(6),
)
def test_a_large_file_is_refused_before_it_is_read(start, size, cause, tmp_path):
    with (tmp_path / "big.png").open("wb") as file:
        file.write(start)
        file.truncate(size)
    with pytest.raises(PhotoError, match=rf"big\.png: .*{cause}"):
        read_file(tmp_path / "big.png")


def test_a_panorama_is_decoded_at_reduced_size():
    content = simplejpeg.encode_jpeg(np.zeros((5_000, 44_000, 1), np.uint8), colorspace="GRAY")
    found = decode_photo(PhotoFile(content, "wide.jpg"), (256, 256))
    assert (found.pixels.shape, found.size) == ((3, 625, 5500), (5_000, 44_000))
    assert decode_photo(PhotoFile(content, "wide.jpg")).pixels.shape == (3, 2500, 22_000)


@pytest.mark.parametrize(
    "error",
    [MemoryError(), OSError(errno.EIO, "Input/output error"), ValueError("Insufficient memory (case 4)")],
    ids=["memory", "drive", "libjpeg"],
)
def test_a_failure_of_the_machine_passes(error, monkeypatch):
    def fail(*arguments, **options):
        raise error

    monkeypatch.setattr(simplejpeg, "decode_jpeg", fail)
    with pytest.raises(PhotoError) as raised:
        decode_photo(PhotoFile(saved(SMALL, "JPEG"), "a.jpg"))
    assert raised.value.passing and "damaged" not in raised.value.cause


def test_a_decoder_that_hides_its_lack_of_memory_is_seen_through(monkeypatch):
    file = PhotoFile(saved(SMALL, "WEBP")[:40], "a.webp")
    monkeypatch.setattr(Header, "memory_for", lambda header, side: 2**60)
    with pytest.raises(PhotoError, match="not enough memory") as raised:
        decode_photo(file)
    assert raised.value.passing


def test_a_file_or_sidecar_that_cannot_be_read_passes(tmp_path, monkeypatch):
    with pytest.raises(PhotoError, match="cannot be read") as raised:
        read_file(tmp_path / "a.jpg")
    assert raised.value.passing

    def deny(path, mode):
        raise PermissionError(errno.EACCES, "Permission denied")

    SMALL.save(tmp_path / "a.jpg")
    (tmp_path / "a.xmp").touch()
    monkeypatch.setattr(type(tmp_path), "open", deny)
    with pytest.raises(PhotoError, match="sidecar cannot be read") as raised:
        read_file(tmp_path / "a.jpg")
    assert raised.value.passing


@pytest.mark.parametrize("marks", [{"st_file_attributes": 0x400020}, {"st_flags": 0x40000000}])
def test_a_placeholder_is_not_opened(marks, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(PhotoError, match="placeholder") as raised:
        patch.setattr(os, "stat", lambda path: SimpleNamespace(**marks))
        read_file("a file that could not be opened.jpg")
    assert raised.value.passing


@pytest.fixture
def all_count_as_large(monkeypatch, tmp_path):
    monkeypatch.setattr(files, "LARGE_FILE", 0)
    monkeypatch.setattr(memory_shares, "_TOTAL", 1)
    SMALL.save(tmp_path / "a.png")
    return tmp_path / "a.png"


def test_large_decodes_take_turns(monkeypatch):
    finish, together, met = decoding.finish, threading.Barrier(2), []

    def finish_with_another(*arguments):
        try:
            together.wait(0.2)
            met.append(True)
        except threading.BrokenBarrierError:
            met.append(False)
        return finish(*arguments)

    monkeypatch.setattr(decoding, "finish", finish_with_another)
    monkeypatch.setattr(decoding, "LARGE_DECODE", 0)
    monkeypatch.setattr(memory_shares, "_TOTAL", 1)
    with ThreadPoolExecutor(2) as pool:
        assert len(list(pool.map(decode_photo, [PhotoFile(saved(SMALL, "PNG"), "a")] * 2))) == 2
    assert met == [False, False]


@pytest.mark.parametrize("is_decoded", [True, False])
def test_a_large_file_waits_until_another_is_decoded_or_dropped(all_count_as_large, is_decoded):
    held = [read_file(all_count_as_large)]
    with ThreadPoolExecutor(1) as pool:
        second = pool.submit(read_image, all_count_as_large)
        with pytest.raises(TimeoutError):
            second.result(0.1)
        decode_photo(held[0]) if is_decoded else held.clear()
        assert second.result(20).shape == (3, 64, 96)


def test_large_files_can_be_kept_and_sent(all_count_as_large, monkeypatch):
    kept = [read_file(all_count_as_large) for _ in range(3)]
    monkeypatch.setattr(memory_shares, "_PATIENCE", 0.01)
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(read_file, all_count_as_large).result(20).content == kept[0].content
    assert pickle.loads(pickle.dumps(kept[0])) == kept[0]._replace(share=None)
