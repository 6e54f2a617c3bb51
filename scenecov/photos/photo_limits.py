"""The largest photos that are read."""

from scenecov.photos.header import Header, Unusable

MAX_FILE_BYTES = 10**9
MAX_SIDE = 100_000
MAX_PIXELS = 250_000_000
MAX_JPEG_PIXELS = 500_000_000
MAX_MEMORY = 1_800_000_000  # for one photo: its file, the decoder's work and the result
FULL_SIZE_PIXELS = 128_000_000  # a larger JPEG is decoded at half its size


def check_file_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise Unusable(f"{size / 1e9:.2f} GB is past the limit of {MAX_FILE_BYTES / 1e9:g} GB for a file")


def check_size(height: int, width: int, most_pixels: int = MAX_PIXELS) -> None:
    if max(height, width) > MAX_SIDE:
        raise Unusable(f"{width}×{height} pixels is past the limit of {MAX_SIDE:,} pixels a side")
    if height * width > most_pixels:
        raise Unusable(f"{width}×{height} pixels is past the limit of {most_pixels // 10**6} megapixels")


def check_header(header: Header, file_size: int) -> None:
    """The same photos are refused at whatever size they are asked for."""
    check_size(header.height, header.width, MAX_JPEG_PIXELS if header.is_jpeg else MAX_PIXELS)
    check_memory(file_size + header.memory)


def check_memory(needed: int) -> None:
    if needed > MAX_MEMORY:
        raise Unusable(f"decoding it would take {needed / 1e9:.2f} GB, past the limit of {MAX_MEMORY / 1e9:g} GB")
