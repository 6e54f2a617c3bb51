"""How paths, times and arrays are written in the index."""

import os
from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path

import numpy as np

from scenecov.library.records import Array, Arrays, PathLike

Field = tuple[str, str, Sequence[int]]  # an array's name, its NumPy type and its shape
FLOATS = "<f4"
_SHARES = "concept_map"  # kept as bytes, with 255 for a whole region


def path_key(path: PathLike) -> bytes:
    """Paths are stored as bytes, since a name need not be UTF-8."""
    return os.fsencode(path)


def key_path(key: bytes) -> Path:
    return Path(os.fsdecode(key))


def within(folder: PathLike) -> dict[str, bytes]:
    """The values for ``WITHIN``: a path's own key, and the bounds of the keys below it."""
    stem = path_key(folder).rstrip(os.sep.encode())
    return {"itself": path_key(folder), "low": stem + os.sep.encode(), "high": stem + bytes([ord(os.sep) + 1])}


WITHIN = "(path = :itself OR (path >= :low AND path < :high))"


def time_text(time: datetime | None) -> str | None:
    return None if time is None else time.isoformat(timespec="seconds")


def text_time(text: str | None) -> datetime | None:
    return None if text is None else datetime.fromisoformat(text)


def fields_of(arrays: Arrays) -> list[Field]:
    """How a model's arrays will be stored."""
    in_bytes = {_SHARES, *(name for name, array in arrays.items() if array.dtype == np.uint8)}
    return [(name, "|u1" if name in in_bytes else FLOATS, array.shape) for name, array in arrays.items()]


def record_type(fields: Iterable[Field]) -> np.dtype:
    """One photo's arrays, one after another."""
    return np.dtype([(name, kind, tuple(shape)) for name, kind, shape in fields])


def pack(arrays: Arrays, record: np.dtype) -> bytes:
    packed = np.zeros((), record)
    for name in record.names or ():
        packed[name] = np.rint(arrays[name] * 255) if name == _SHARES else arrays[name]
    return packed.tobytes()


def unpack_many(blobs: Sequence[bytes], record: np.dtype) -> Arrays:
    """Each array with a row for each blob. The concept map stays in bytes."""
    records = np.frombuffer(b"".join(blobs), record)
    return {name: records[name].copy() for name in record.names or ()}


def unpack(blob: bytes, record: np.dtype) -> Arrays:
    arrays = {name: rows[0] for name, rows in unpack_many([blob], record).items()}
    return arrays | {_SHARES: arrays[_SHARES] / 255}


def pack_vector(vector: Array) -> bytes:
    return vector.astype(FLOATS).tobytes()


def unpack_vector(blob: bytes) -> Array:
    return np.frombuffer(blob, FLOATS)
