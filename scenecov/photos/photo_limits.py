"""The largest photos that are read, and the memory that large ones share between threads."""

import os
import threading
import weakref

from scenecov.photos.header import Header, Unusable

MAX_FILE_BYTES = 10**9
MAX_SIDE = 100_000
MAX_PIXELS = 250_000_000
MAX_JPEG_PIXELS = 500_000_000
MAX_MEMORY = 1_800_000_000  # for one photo: its file, the decoder's work and the result
FULL_SIZE_PIXELS = 128_000_000  # a larger JPEG is decoded at half its size
LARGE_FILE = 2**26  # bytes; such a file's header is checked before the rest is read
LARGE_DECODE = 2**27  # bytes; a 12-megapixel HEIC stays below it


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
    needed = file_size + header.memory
    if needed > MAX_MEMORY:
        raise Unusable(f"decoding it would take {needed / 1e9:.2f} GB, past the limit of {MAX_MEMORY / 1e9:g} GB")


class Allowance:
    """Bytes that threads take and give back. One who asks for more than all of them goes alone."""

    def __init__(self, total: int) -> None:
        self._total = total
        self._start_afresh()
        if hasattr(os, "register_at_fork"):  # a child has none of the threads that would give back
            os.register_at_fork(after_in_child=self._start_afresh)

    def _start_afresh(self) -> None:
        self._changed = threading.Condition()
        self._taken: dict[object, int] = {}

    @property
    def in_use(self) -> bool:
        return bool(self._taken)

    def take(self, key: object, amount: int, timeout: float | None = None) -> bool:
        """False if the time ran out."""
        with self._changed:
            if not self._changed.wait_for(lambda: self._has_room(amount), timeout):
                return False
            self._taken[key] = amount
            return True

    def give_back(self, key: object) -> None:
        with self._changed:
            self._taken.pop(key, None)
            self._changed.notify_all()

    def _has_room(self, amount: int) -> bool:
        return not self._taken or sum(self._taken.values()) + amount <= self._total


DECODES = Allowance(1_200_000_000)
FILES = Allowance(600_000_000)
_PATIENCE = 30  # seconds, for which a thread waits for large files that nobody is decoding


class FileShare:
    """A large file's part of ``FILES``, from before it is read until it is decoded or dropped.

    Without it, every core would read a large file and hold it while it waits for its turn to decode.
    """

    _latest = threading.local()

    def __init__(self, size: int) -> None:
        if earlier := getattr(self._latest, "release", None):  # a thread never waits for a file that it holds itself
            earlier()
        key = object()
        self.release = self._latest.release = weakref.finalize(self, FILES.give_back, key)
        while not FILES.take(key, size, _PATIENCE):
            if not DECODES.in_use:  # the files that hold it may be kept until this one is read
                break

    def __reduce__(self) -> tuple[type, tuple[()]]:
        """In another process it is None."""
        return type(None), ()
