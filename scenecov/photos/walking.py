"""Finding the photos in a folder. It imports no torch."""

import errno
import os
import stat
import unicodedata
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from scenecov.photos.sidecars import SIDECAR_SUFFIXES, find_sidecars, forget_folders, is_sidecar

Entry = os.DirEntry[str]

RAW_SUFFIXES = frozenset(
    """.3fr .arw .cr2 .cr3 .crw .dcr .dng .erf .fff .gpr .iiq .kdc .mef .mos .mrw .nef .nrw .orf .ori .pef .raf .raw
    .rw2 .rwl .sr2 .srf .srw .x3f""".split()
)
CAMERA_SUFFIXES = frozenset(".jpg .jpeg .jpe .jfif .heic .heif .hif".split())  # what a camera writes beside a RAW file
_OTHER_SUFFIXES = frozenset(
    """.png .apng .tif .tiff .webp .avif .bmp .gif .mpo .jps .jif .ppm .pgm .pbm .pnm .jxl .psd .jp2 .j2k .j2c .jpf
    .jpx .pjpeg .pjp .jpg_large .insp .heics .avifs .btf .tf8 .dib .pfm""".split()
)
UNREAD_FORMATS = {  # listed all the same, so that they are skipped by name
    ".afphoto": "Affinity Photo",
    ".bpg": "BPG",
    ".dds": "DirectDraw",
    ".dpx": "DPX",
    ".exr": "OpenEXR",
    ".hdp": "JPEG XR",
    ".hdr": "Radiance",
    ".jls": "JPEG-LS",
    ".jph": "High-throughput JPEG 2000",
    ".jxr": "JPEG XR",
    ".jxs": "JPEG XS",
    ".pam": "PAM",
    ".pcd": "Photo CD",
    ".pcx": "PCX",
    ".pict": "PICT",
    ".psb": "large Photoshop",
    ".qoi": "QOI",
    ".sgi": "SGI",
    ".tga": "Targa",
    ".wdp": "JPEG XR",
    ".xcf": "GIMP",
}
SUFFIXES = RAW_SUFFIXES | CAMERA_SUFFIXES | _OTHER_SUFFIXES | frozenset(UNREAD_FORMATS)
_SYSTEM_FOLDERS = frozenset(
    ["@eadir", "$recycle.bin", "recycler", "#recycle", "@recycle", "#snapshot", "@recently-snapshot"]
) | frozenset(["__macosx", "lost+found", "system volume information"])
_APPLE_LIBRARIES = (".photoslibrary", ".photolibrary", ".migratedphotolibrary", ".aplibrary")
_APPLE_ORIGINALS = ("originals", "masters")  # the rest of such a library is previews and caches
_WINDOWS_PLACEHOLDER = stat.FILE_ATTRIBUTE_OFFLINE | 0x40000 | 0x400000  # and RECALL_ON_OPEN, RECALL_ON_DATA_ACCESS
_MACOS_DATALESS = 0x40000000


class Listed(NamedTuple):
    """A photo's file, not yet opened."""

    entry: Entry
    sidecars: tuple[Entry, ...] = ()  # the files beside it that may give its time or its turn


def is_placeholder(status: os.stat_result) -> bool:
    """Whether the file's content is only in the cloud, so that opening it would download it."""
    on_windows = getattr(status, "st_file_attributes", None) or 0
    on_macos = getattr(status, "st_flags", None) or 0
    return bool(on_windows & _WINDOWS_PLACEHOLDER or on_macos & _MACOS_DATALESS)


def suffix_of(name: str) -> str:
    return os.path.splitext(name)[1].lower()  # noqa: PTH122  (a Path takes ten times as long)


def walk_photos(
    root: Path,
    exclude: Callable[[Entry], bool] = lambda entry: False,
    unreadable: Callable[[str, OSError], None] = lambda path, error: None,
) -> Iterator[Listed]:
    """The photo files under ``root``, a folder at a time, in order of name.

    Hidden and system files and dangling links are passed over, as is a RAW file with a JPEG or HEIC of the same stem.
    Links are followed when they lead out of ``root``, and no folder or file is reached twice.
    """
    forget_folders()  # so that reading finds the sidecars that this walk does
    return _Walk(root, exclude, unreadable).photos()


class _Walk:
    def __init__(
        self, root: Path, exclude: Callable[[Entry], bool], unreadable: Callable[[str, OSError], None]
    ) -> None:
        self._waiting, self._home = [str(root)], Path(os.path.realpath(root))
        self._exclude, self._unreadable = exclude, unreadable
        self._entered: set[str] = set()  # real paths
        self._outside: set[Path] = set()  # those of the photos that links have led to

    def photos(self) -> Iterator[Listed]:
        while self._waiting:
            folder = self._waiting.pop()
            real = os.path.realpath(folder)
            if real not in self._entered:
                self._entered.add(real)
                yield from self._photos_in(folder, Path(real))

    def _photos_in(self, folder: str, real: Path) -> Iterator[Listed]:
        entries = self._entries(folder, real)
        developed = {_stem(entry) for entry in entries if suffix_of(entry.name) in CAMERA_SUFFIXES and _is_file(entry)}
        beside = _Beside(folder, entries)
        is_outside, below = not real.is_relative_to(self._home), []
        for entry in entries:
            if self._exclude(entry) or (entry.is_symlink() and not self._leads_out(entry)):
                continue
            suffix = suffix_of(entry.name)
            if entry.is_dir():
                if not _is_system_folder(entry):
                    below.append(entry.path)
            elif suffix in SUFFIXES and entry.is_file():
                has_jpeg = suffix in RAW_SUFFIXES and _stem(entry) in developed
                came_by_link = is_outside or entry.is_symlink()
                if not has_jpeg and (not came_by_link or self._is_new(entry, real)):
                    yield Listed(entry, beside.sidecars_of(entry))
        self._waiting += reversed(below)

    def _entries(self, folder: str, real: Path) -> list[Entry]:
        try:
            with os.scandir(folder) as scan:
                entries = [entry for entry in scan if not entry.name.startswith(".")]
        except OSError as error:
            self._unreadable(folder, error)
            return []
        if real.name.lower().endswith(_APPLE_LIBRARIES):
            entries = [entry for entry in entries if entry.name.lower() in _APPLE_ORIGINALS]
        return sorted(entries, key=lambda entry: entry.name)

    def _leads_out(self, link: Entry) -> bool:
        try:
            link.stat()
        except OSError as error:
            if error.errno not in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP):
                self._unreadable(link.path, error)
            return False
        target = Path(os.path.realpath(link.path))
        return not target.is_relative_to(self._home) and not self._home.is_relative_to(target)

    def _is_new(self, entry: Entry, real_folder: Path) -> bool:
        target = Path(os.path.realpath(entry.path)) if entry.is_symlink() else real_folder / entry.name
        is_new = target not in self._outside
        self._outside.add(target)
        return is_new


class _Beside:
    """The possible sidecars in a folder. Some file systems find a name in any case or Unicode form, and some do not."""

    def __init__(self, folder: str, entries: list[Entry]) -> None:
        self._folder = folder
        self._by_name = {entry.name: entry for entry in entries if entry.name.lower().endswith(SIDECAR_SUFFIXES)}
        self._by_folded_name = {_folded(name): entry for name, entry in self._by_name.items()}

    def sidecars_of(self, photo: Entry) -> tuple[Entry, ...]:
        if not self._by_name:
            return ()
        names = find_sidecars(photo.name, self._exists)
        return tuple(self._by_name.get(name) or self._by_folded_name[_folded(name)] for name in names)

    def _exists(self, name: str) -> bool:
        if name in self._by_name:
            return _is_file(self._by_name[name])
        return _folded(name) in self._by_folded_name and is_sidecar(os.path.join(self._folder, name))  # noqa: PTH118


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).lower()


def _stem(entry: Entry) -> str:
    return _folded(entry.name.rpartition(".")[0])


def _is_file(entry: Entry) -> bool:
    try:
        return entry.is_file()
    except OSError:  # a link that loops, or leads into an unreadable folder
        return False


def _is_system_folder(folder: Entry) -> bool:
    name = folder.name.lower()
    if name in _SYSTEM_FOLDERS or name.endswith(".lrdata"):
        return True
    attributes = getattr(folder.stat(follow_symlinks=False), "st_file_attributes", 0) if os.name == "nt" else 0
    return bool(attributes & stat.FILE_ATTRIBUTE_HIDDEN)
