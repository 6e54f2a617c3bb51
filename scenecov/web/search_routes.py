"""The routes for looking: the index's state, searches, and photos.

A photo is named by its id alone, never by a path.
"""

import base64
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool

from scenecov.concepts.picture import color_of
from scenecov.errors import InputError
from scenecov.layout import DEFAULT_GRID
from scenecov.library import Library, Match, QueryError
from scenecov.library.records import Array
from scenecov.library.search.conditions import Category, Condition, Group, Share
from scenecov.library.search.own_categories import OwnCategory
from scenecov.library.search.parser import spell
from scenecov.terminal import printable
from scenecov.web.guard import MAX_UPLOAD

PhotoId = Annotated[str, Field(pattern="^[0-9a-f]{32}$")]
Example = Annotated[
    str, Field(pattern=r"^([0-9a-f]{32}|[0-9a-f]{8}\.[\w=-]+)$")
]  # an id, or an uploaded photo's vector
_IMMUTABLE = {"Cache-Control": "private, max-age=31536000, immutable"}
_MOST_FOLDERS = 300


class Search(BaseModel):
    """The page's address, field for field."""

    q: str = ""
    paint: list[Annotated[str, Field(pattern="^.+:[0-9a-f]+$")]] = Field(
        [], max_length=200
    )  # CONCEPT:BITS, region 0 the lowest
    grid: str = Field("", pattern=r"^([1-9]\d{0,2}x[1-9]\d{0,2})?$")  # ROWSxCOLS of the paint, unless it is the default
    like: list[Example] = Field([], max_length=200)
    unlike: list[Example] = Field([], max_length=200)
    folder: str = Field("", pattern=r"^[^\x00]*$", max_length=4096)
    after: str = ""
    before: str = ""
    offset: int = Field(0, ge=0, le=10**6)
    k: int = Field(60, ge=1, le=200)

    def layout_grid(self) -> tuple[int, int]:
        rows, _, cols = self.grid.partition("x")
        return (int(rows), int(cols)) if self.grid else DEFAULT_GRID

    def layout(self) -> dict[tuple[int, int], str]:
        (rows, cols), painted = self.layout_grid(), dict[tuple[int, int], str]()
        for entry in self.paint:
            name, _, digits = entry.rpartition(":")
            bits = f"{int(digits, 16):b}"[::-1][: rows * cols]
            painted |= {divmod(region, cols): name for region, bit in enumerate(bits) if bit == "1"}
        return painted


def top_names(concept_map: Array, concepts: list[str]) -> list[str]:
    return [concepts[number] for number in concept_map.argmax(0).flatten()]


def _tile(match: Match) -> dict[str, Any]:
    names = {"name": printable(match.path.name), "path": printable(match.path)}
    return names | {"id": match.id, "score": match.score, "category": match.category, "concepts": match.concepts}


def _part(condition: Condition) -> dict[str, Any]:
    """A condition, and which of the page's controls stands for it."""
    part: dict[str, Any] = {"text": spell(condition), "reading": str(condition)}
    choices = condition.parts if isinstance(condition, Group) else (condition,)
    if isinstance(condition, Share) and condition.place is None:
        part |= {"concept": condition.concept, "low": 100 * condition.low, "high": min(100, 100 * condition.high)}
    elif len(names := [c.name for c in choices if isinstance(c, Category | OwnCategory) and c.wanted]) == len(choices):
        part["categories"] = names
    return part


def _parts(condition: Condition | None) -> list[dict[str, Any]]:
    """The conditions that must all be met."""
    if isinstance(condition, Group) and not condition.either:
        return [_part(part) for part in condition.parts]
    return [_part(condition)] if condition else []


def _subfolders(folder: Path) -> list[str] | None:
    """None if the folder is missing or empty."""
    try:
        with os.scandir(folder) as scan:
            entries = [entry for entry in scan if not entry.name.startswith(".")]
        return sorted(entry.path for entry in entries if entry.is_dir()) if entries else None
    except OSError:
        return None


def router(library: Library) -> APIRouter:
    routes = APIRouter()
    # Decoding and scanning take memory in each thread that does them, so a few threads do all of it.
    workers = ThreadPoolExecutor(min(4, os.cpu_count() or 1))

    def example(name: str) -> str | Array:
        source, dot, code = name.partition(".")
        if not dot:
            return name
        try:
            vector = np.frombuffer(base64.urlsafe_b64decode(code), "<f2").astype(np.float32)
        except ValueError:
            source = ""
        if source != library.model_info().source[:8]:
            raise InputError("The dropped photo was read by another model. Remove it, and drop it again.")
        return vector

    @routes.get("/state")
    def state() -> dict[str, Any]:
        found = {folder: _subfolders(folder) for folder in library.folders}
        folders = [name for folder, below in found.items() for name in (str(folder), *(below or []))]
        facts = {
            "count": len(library),
            "index": printable(library.folder),
            "folders": [name for name in folders if name.isprintable()][:_MOST_FOLDERS],
            "offline": [printable(folder) for folder, below in found.items() if below is None],
            "maxUpload": MAX_UPLOAD,
            "defaultGrid": DEFAULT_GRID,
        }
        if library.store.models.current() is None:
            return facts | {"grid": DEFAULT_GRID, "concepts": {}, "categories": [], "words": {}}
        language = library.language()
        colors = {name: color_of(name) for name in language.concepts}
        names = {"concepts": colors, "categories": language.categories, "words": language.vocabulary()}
        return facts | names | {"grid": library.grid}

    def find(asked: Search) -> dict[str, Any]:
        parts = _parts(library.language().parse(asked.q))
        matches = library.search(
            asked.q,
            like=[example(name) for name in asked.like],
            unlike=[example(name) for name in asked.unlike],
            k=asked.k,
            folder=asked.folder or None,
            after=asked.after,
            before=asked.before,
            layout=asked.layout(),
            layout_grid=asked.layout_grid(),
            offset=asked.offset,
        )
        notices = list(map(printable, matches.notices))
        return {"parts": parts, "total": matches.total, "notices": notices, "photos": list(map(_tile, matches))}

    @routes.get("/search")
    def search(asked: Annotated[Search, Query()]) -> dict[str, Any]:
        try:
            return workers.submit(find, asked).result()
        except QueryError as error:  # half-typed words are routine here, so they are an answer and not a failure
            return {"error": printable(error), "word": error.word, "suggestions": error.suggestions}
        except InputError as error:
            return {"error": printable(error), "word": "", "suggestions": []}

    @routes.post("/example")
    async def upload(request: Request, name: str = "photo") -> dict[str, str]:
        """A dropped photo becomes a vector short enough for the address. Nothing is kept of it."""
        content = await request.body()
        vector = await run_in_threadpool(lambda: workers.submit(library.embedding, content, name).result())
        code = base64.urlsafe_b64encode(vector.astype("<f2").tobytes()).decode()
        return {"example": f"{library.model_info().source[:8]}.{code}"}

    @routes.get("/photos/{photo}")
    def details(photo: PhotoId, asked: Annotated[Search, Query()]) -> dict[str, Any]:
        try:
            match = library.photo(photo, asked.q, asked.layout(), asked.layout_grid())
        except QueryError:
            match = library.photo(photo)
        (concept_map, cov), concepts = library.concept_map(photo), list(match.concepts)
        rows, cols = concept_map.shape[1:]
        return _tile(match) | {
            "paths": list(map(printable, match.paths)),
            "present": match.path.exists(),
            "taken": match.taken and match.taken.isoformat(" "),
            "reasons": match.reasons,
            "fromThumbnail": match.from_thumbnail,
            "grid": (rows, cols),
            "regions": top_names(concept_map, concepts),
            "areas": [dict(zip(concepts, area.tolist(), strict=False)) for area in cov],
            "labels": {cols * row + col: name for (row, col), name in library.teacher.labels(photo).items()},
        }

    @routes.get("/photos/{photo}/thumbnail")
    def thumbnail(photo: PhotoId) -> Response:
        return Response(library.thumbnail(photo), media_type="image/jpeg", headers=_IMMUTABLE)

    @routes.get("/photos/{photo}/picture")
    def picture(photo: PhotoId) -> Response:
        return Response(workers.submit(library.picture, photo).result(), media_type="image/jpeg")

    return routes
