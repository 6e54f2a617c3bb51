"""The page's address, as the server reads it. A photo is named by its id alone, never by a path."""

import os
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field

from scenecov.layout import DEFAULT_GRID
from scenecov.library.records import Painting

PhotoId = Annotated[str, Field(pattern="^[0-9a-f]{32}$")]
Example = Annotated[str, Field(pattern=r"^([0-9a-f]{32}|[0-9a-f]{8}\.[\w=-]+)$")]  # an id, or a dropped photo's vector
Paint = Annotated[str, Field(pattern="^.+:[0-9a-f]+$")]  # CONCEPT:BITS, with region 0 the lowest
MOST_EXAMPLES = 100
_IN_BYTES = "bytes:"


def folder_code(folder: Path) -> str:
    """A folder as an address holds it: its path, or its bytes if they are not text."""
    return str(folder) if str(folder).isprintable() else _IN_BYTES + os.fsencode(folder).hex()


def folder_of(code: str) -> str:
    digits = code.removeprefix(_IN_BYTES)
    try:
        return code if digits == code else os.fsdecode(bytes.fromhex(digits).replace(b"\0", b""))
    except ValueError:
        return code


class Search(BaseModel):
    """The part of the address that decides the results, field for field."""

    q: str = ""
    paint: list[Paint] = Field([], max_length=200)
    grid: str = Field("", pattern=r"^([1-9]\d{0,2}x[1-9]\d{0,2})?$")  # ROWSxCOLS of the paint, unless it is the default
    like: list[Example] = Field([], max_length=2 * MOST_EXAMPLES)
    unlike: list[Example] = Field([], max_length=2 * MOST_EXAMPLES)
    folder: str = Field("", pattern=r"^[^\x00]*$", max_length=8192)
    after: str = ""
    before: str = ""

    def layout(self) -> Painting:
        height, _, width = self.grid.partition("x")
        rows, cols = (int(height), int(width)) if self.grid else DEFAULT_GRID
        cells: dict[tuple[int, int], str] = {}
        for entry in self.paint:
            name, _, digits = entry.rpartition(":")
            bits = f"{int(digits, 16):b}"[::-1][: rows * cols]
            cells |= {divmod(region, cols): name for region, bit in enumerate(bits) if bit == "1"}
        return Painting(cells, (rows, cols))
