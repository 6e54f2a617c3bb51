"""A photo's time and turn in XMP, embedded or in a sidecar."""

from contextlib import suppress
from datetime import datetime
from typing import NamedTuple
from xml.etree import ElementTree

from scenecov.photos.clock import time_in_tag
from scenecov.photos.turns import TURNS

_MOST_BYTES = 2**22  # a parsed tree takes many times its text
_RDF = "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}"
_ADOBE = "{http://ns.adobe.com/"
_TURN = _ADOBE + "tiff/1.0/}Orientation"
_TIMES = (
    _ADOBE + "exif/1.0/}DateTimeOriginal",
    _ADOBE + "photoshop/1.0/}DateCreated",
    _ADOBE + "exif/1.0/}DateTimeDigitized",
    _ADOBE + "xap/1.0/}CreateDate",
)
_OWNERS = (_ADOBE + "photoshop/1.0/}SidecarForExtension", _ADOBE + "camera-raw-settings/1.0/}RawFileName")
_TURN_OF_TEXT = {str(turn): turn for turn in TURNS}


class Xmp(NamedTuple):
    turn: int | None = None
    taken: datetime | None = None
    written_for: str = ""  # the suffix of the file that it describes, if it says: "cr2"


def read_xmp(packet: bytes) -> Xmp:
    values = _properties(packet)
    times = (time_in_tag(values.get(name, "")) for name in _TIMES)
    owners = (values.get(name, "") for name in _OWNERS)
    owner = next(filter(None, owners), "")
    return Xmp(
        turn=_TURN_OF_TEXT.get(values.get(_TURN, "")),
        taken=next(filter(None, times), None),
        written_for=owner.rpartition(".")[2].lower(),
    )


def _properties(packet: bytes) -> dict[str, str]:
    """Those of the photo itself, as attributes or as elements. Nested ones are about its history and ingredients."""
    root = _sound_part(packet)
    rdf = None if root is None else next(root.iter(_RDF + "RDF"), None)
    if rdf is None:
        return {}
    values = {}
    for description in rdf:
        values.update(description.attrib)
        for element in description:
            values[element.tag] = "".join(element.itertext()).strip()
    return values


def _sound_part(packet: bytes) -> ElementTree.Element | None:
    """The tree up to the first error, since packets are often padded or cut."""
    parser: ElementTree.XMLPullParser = ElementTree.XMLPullParser(["start"])
    with suppress(ElementTree.ParseError, ValueError, LookupError):  # the last two for an encoding that expat lacks
        parser.feed(packet[:_MOST_BYTES].lstrip())
        for event in parser.read_events():
            if isinstance(root := event[-1], ElementTree.Element):
                return root
    return None
