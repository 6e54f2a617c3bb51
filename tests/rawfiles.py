"""Photo files for tests, above all those that Pillow cannot write."""

import io
import struct
import zlib

import numpy as np
import pillow_heif
from PIL import Image

pillow_heif.register_heif_opener()
TURN_BACK = {2: 0, 3: 3, 4: 1, 5: 5, 6: 2, 7: 6, 8: 4}  # EXIF orientation to the Image.Transpose that a camera undoes
_FORMS = {1: "B", 2: "B", 3: "H", 4: "I"}


def landscape(width=96, height=64):
    """Three flat colours, which no turn or mirror leaves in place."""
    pixels = np.full((height, width, 3), (110, 170, 230), np.uint8)
    pixels[height // 2 :, : width // 3], pixels[height // 2 :, width // 3 :] = (40, 120, 50), (200, 180, 120)
    return Image.fromarray(pixels)


def saved(image, form, **options):
    buffer = io.BytesIO()
    image.save(buffer, form, **options)
    return buffer.getvalue()


def exif(orientation=None, taken=None, details=None):
    tags = Image.Exif()
    if orientation:
        tags[274] = orientation
    tags[0x8769] = ({36867: taken} if taken else {36864: b"0232"}) | (details or {})
    return tags.tobytes()


def assert_shows(content, image, tolerance=3, name="photo"):
    """The file, or the one at a path, decodes to ``image`` within a mean error."""
    from scenecov.photos.decoding import decode_photo
    from scenecov.photos.files import PhotoFile, read_file

    found = decode_photo(PhotoFile(content, name) if isinstance(content, bytes) else read_file(content))
    assert found.size == found.pixels.shape[1:] == (image.height, image.width)
    error = found.pixels.permute(1, 2, 0).numpy().astype(int) - np.asarray(image.convert("RGB"))
    assert np.abs(error).mean() <= tolerance


def _directory(tags, at):
    """A TIFF directory at offset ``at``, followed by its longer values."""
    entries, extra = b"", b""
    for tag, (kind, values) in sorted(tags.items()):
        data = struct.pack(f"<{len(values)}{_FORMS[kind]}", *values)
        if len(data) > 4:
            data, extra = struct.pack("<I", at + 6 + 12 * len(tags) + len(extra)), extra + data
        entries += struct.pack("<HHI", tag, kind, len(values)) + data.ljust(4, b"\0")
    return (struct.pack("<H", len(tags)) + entries + bytes(4) + extra).ljust(1016, b"\0")


def _image(width, height, bits, kind, start, length):
    sizes = {256: (4, [width]), 257: (4, [height]), 258: (3, bits), 277: (3, [len(bits)]), 278: (4, [height])}
    return sizes | {259: (3, [1]), 262: (3, [kind]), 273: (4, [start]), 279: (4, [length])}


def tiff(data, width, height, bits, kind, more=None):
    """One strip, with ``more`` tags as {number: (type, values)}."""
    return b"II*\0\x08\0\0\0" + _directory(_image(width, height, bits, kind, 1024, len(data)) | (more or {}), 8) + data


def dng(preview, orientation=1, magic=b"II*\0", time_tag=36867, as_jpeg=False):
    """A black sensor image behind ``preview``, which sits in the first directory as in cameras' files."""
    pixels, sensor = saved(preview, "JPEG") if as_jpeg else preview.tobytes(), bytes(2 * 640 * 480)
    first = _image(*preview.size, [8, 8, 8], 6 if as_jpeg else 2, 2040, len(pixels)) | {
        254: (4, [1]),
        259: (3, [7 if as_jpeg else 1]),
        271: (2, b"Maker\0"),
        272: (2, b"Model\0"),
        274: (3, [orientation]),
        330: (4, [1024]),
        time_tag: (2, b"2019:07:04 06:30:00\0"),
        50706: (1, [1, 4, 0, 0]),
    }
    raw = _image(640, 480, [16], 32803, 2040 + len(pixels), len(sensor))
    raw |= {254: (4, [0]), 33421: (3, [2, 2]), 33422: (1, [0, 1, 1, 2])}
    return magic + b"\x08\0\0\0" + _directory(first, 8) + _directory(raw, 1024) + pixels + sensor


def box(kind, body):
    return struct.pack(">I4s", 8 + len(body), kind) + body


def cr3_metadata(time):
    """The boxes in which a CR3 keeps its EXIF. LibRaw would need a coded sensor image too."""
    details = b"II*\0\x08\0\0\0" + _directory({36867: (2, time + b"\0")}, 8)
    canons = box(b"uuid", bytes(16) + box(b"CNCV", b"CanonCR3") + box(b"CMT2", details))
    return box(b"ftyp", b"crx \0\0\0\1crx isom") + box(b"moov", canons)


def png_chunk(kind, body):
    return struct.pack(">I4s", len(body), kind) + body + struct.pack(">I", zlib.crc32(kind + body))


def with_png_chunk(content, chunk):
    """Straight after the header."""
    return content[:33] + chunk + content[33:]


def cropped_avif(image, left, top, width, height, **options):
    """Pillow writes no clap box. A profile of the same length keeps its place, and it is then listed first."""
    content = bytearray(saved(image, "AVIF", icc_profile=bytes(28), **options))
    right, down = 2 * left + width - image.width, 2 * top + height - image.height
    at = content.index(b"colrprof") - 4
    content[at : at + 40] = box(b"clap", struct.pack(">8i", width, 1, height, 1, right, 2, down, 2))
    number, start = 1, content.index(b"ipco") + 4
    while start < at:
        number, start = number + 1, start + int.from_bytes(content[start : start + 4])
    first = content.index(b"ipma") + 15
    listed = content[first : first + content[first - 1]]
    plain = [entry for entry in listed if entry != number and not entry & 128]
    essential = [entry for entry in listed if entry & 128]
    content[first : first + len(listed)] = bytes([*plain, 128 | number, *essential])
    return bytes(content)


def psd(image):
    planes = b"".join(band.tobytes() for band in image.split())
    return struct.pack(">4sH6xHIIHH14x", b"8BPS", 1, 3, image.height, image.width, 8, 3) + planes


def xmp(attributes="", elements=""):
    spaces = {"exif": "exif/1.0/", "tiff": "tiff/1.0/", "photoshop": "photoshop/1.0/", "xmp": "xap/1.0/"}
    declared = " ".join(f'xmlns:{prefix}="http://ns.adobe.com/{path}"' for prefix, path in spaces.items())
    description = f"<rdf:Description {declared} {attributes}>{elements}</rdf:Description>"
    rdf = f'<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">{description}</rdf:RDF>'
    return f'<x:xmpmeta xmlns:x="adobe:ns:meta/">{rdf}</x:xmpmeta>'.encode()


def wide_gamut_profile():
    """A matrix profile with Adobe RGB's primaries and gamma."""

    def xyz(*values):
        return b"XYZ \0\0\0\0" + struct.pack(">3i", *(round(value * 65536) for value in values))

    gamma = b"curv\0\0\0\0" + struct.pack(">IH2x", 1, 563)
    tags = {b"wtpt": xyz(0.9642, 1, 0.8249), b"rTRC": gamma, b"gTRC": gamma, b"bTRC": gamma}
    tags |= {
        b"rXYZ": xyz(0.60974, 0.31111, 0.01947),
        b"gXYZ": xyz(0.20528, 0.62567, 0.06087),
        b"bXYZ": xyz(0.14919, 0.06322, 0.74457),
    }
    table, body, start = struct.pack(">I", len(tags)), b"", 132 + 12 * len(tags)
    for name, data in tags.items():
        table, body = table + name + struct.pack(">II", start + len(body), len(data)), body + data
    header = struct.pack(">I4xI", start + len(body), 0x02100000) + b"mntrRGB XYZ " + bytes(12) + b"acsp"
    return (header.ljust(68, b"\0") + tags[b"wtpt"][8:]).ljust(128, b"\0") + table + body
