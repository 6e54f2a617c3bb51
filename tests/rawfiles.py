"""Files that Pillow cannot write: a DNG with a preview, and an Adobe RGB profile."""

import struct

_FORMS = {1: "B", 2: "B", 3: "H", 4: "I"}


def _directory(tags, at):
    """A TIFF directory at offset ``at``, followed by its longer values."""
    entries, extra = b"", b""
    for tag, (kind, values) in sorted(tags.items()):
        data = struct.pack(f"<{len(values)}{_FORMS[kind]}", *values)
        if len(data) > 4:
            data, extra = struct.pack("<I", at + 6 + 12 * len(tags) + len(extra)), extra + data
        entries += struct.pack("<HHI", tag, kind, len(values)) + data.ljust(4, b"\0")
    return (struct.pack("<H", len(tags)) + entries + bytes(4) + extra).ljust(1016, b"\0")


def dng(preview, orientation=1):
    """A black sensor image behind ``preview``, which sits in the first directory as in cameras' files."""
    pixels, sensor = preview.tobytes(), bytes(2 * 640 * 480)

    def image(width, height, bits, kind, start, length):
        sizes = {256: (4, [width]), 257: (4, [height]), 258: (3, bits), 277: (3, [len(bits)]), 278: (4, [height])}
        return sizes | {259: (3, [1]), 262: (3, [kind]), 273: (4, [start]), 279: (4, [length])}

    first = image(*preview.size, [8, 8, 8], 2, 2040, len(pixels)) | {
        254: (4, [1]),
        271: (2, b"Maker\0"),
        272: (2, b"Model\0"),
        274: (3, [orientation]),
        330: (4, [1024]),
        36867: (2, b"2019:07:04 06:30:00\0"),
        50706: (1, [1, 4, 0, 0]),
    }
    raw = image(640, 480, [16], 32803, 2040 + len(pixels), len(sensor))
    raw |= {254: (4, [0]), 33421: (3, [2, 2]), 33422: (1, [0, 1, 1, 2])}
    return b"II*\0\x08\0\0\0" + _directory(first, 8) + _directory(raw, 1024) + pixels + sensor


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
