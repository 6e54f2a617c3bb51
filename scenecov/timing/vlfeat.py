"""VLFeat's dense SIFT with its flat window, from the system's ``libvl``. Importing this fails where there is none."""

import ctypes
import ctypes.util
import threading
import weakref
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

_STEP, _CELL = 8, 4  # pixels between descriptors, and across one of their 4×4 cells


class _Filter(ctypes.Structure):
    """The start of ``VlDsiftFilter``, as in ``vl/dsift.h``. Its setters are inline, so the library lacks them."""

    _fields_ = (
        ("size", ctypes.c_int * 2),
        ("step", ctypes.c_int * 2),
        ("bounds", ctypes.c_int * 4),  # the least x and y of a cell's centre, then the greatest
        ("geometry", ctypes.c_int * 5),
        ("flat_window", ctypes.c_int),
        ("window_size", ctypes.c_double),
        ("count", ctypes.c_int),
        ("descriptor_size", ctypes.c_int),
        ("frames", ctypes.c_void_p),
        ("descriptors", ctypes.POINTER(ctypes.c_float)),
    )


def _load() -> ctypes.CDLL:
    name = ctypes.util.find_library("vl")
    if name is None:
        raise ImportError("VLFeat is not installed. Debian and Ubuntu call it libvlfeat1.")
    library = ctypes.CDLL(name)
    library.vl_dsift_new_basic.restype = ctypes.POINTER(_Filter)
    return library


_LIBRARY = _load()


class DenseSIFT(threading.local):
    """From a ``(height, width, 3)`` photo to descriptors ``(N, 128)`` of scenecov's patches, in scenecov's order.

    Each thread has a filter of its own, and keeps its buffers from photo to photo.
    """

    def __init__(self, height: int, width: int) -> None:
        self.filter = _LIBRARY.vl_dsift_new_basic(width, height, _STEP, _CELL)
        address = ctypes.c_void_p(ctypes.addressof(self.filter.contents))
        weakref.finalize(self.filter, _LIBRARY.vl_dsift_delete, address)
        inset = _CELL // 2
        self.filter.contents.bounds[:] = inset, inset, width - inset, height - inset
        self.filter.contents.flat_window = 1
        _LIBRARY._vl_dsift_update_buffers(self.filter)

    def __call__(self, photo: NDArray[Any]) -> NDArray[Any]:
        grey = cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY).astype(np.float32)
        _LIBRARY.vl_dsift_process(self.filter, grey.ctypes.data_as(ctypes.c_void_p))
        done = self.filter.contents
        return np.ctypeslib.as_array(done.descriptors, (done.count, done.descriptor_size)).copy()
