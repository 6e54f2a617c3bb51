"""The routes for one photo."""

from concurrent.futures import Executor
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response

from scenecov.errors import InputError
from scenecov.library import Library
from scenecov.library.corrections import Corrected
from scenecov.library.painting import on_grid
from scenecov.library.records import Array
from scenecov.terminal import printable
from scenecov.web.address import PhotoId, Search
from scenecov.web.overlays import Overlays
from scenecov.web.wording import titled

_IMMUTABLE = {"Cache-Control": "private, max-age=31536000, immutable"}


def top_names(concept_map: Array, concepts: list[str]) -> list[str]:
    return [concepts[number] for number in concept_map.argmax(0).flatten()]


def label_facts(library: Library, photo: str) -> dict[str, Any]:
    """The page counts regions row by row, and by the version tells the later of two answers."""
    with library.store.transaction(writes=False):
        grid, version = library.grid, library.store.version()
        cells = on_grid(library.store.labels.painting(photo), grid)
    labels = {grid[1] * row + col: name for (row, col), name in cells.items()}
    return {"id": photo, "version": version, "grid": grid, "labels": labels}


def _has_left(library: Library, photo: str) -> bool:
    """Whether the index holds only the small copy that goes with the user's work on it. Raises if not even that."""
    library.model_info()
    if library.store.photos.number(photo) is not None:
        return False
    if library.store.labels.kept_path(photo) is None:
        raise InputError("This photo is no longer in the index.")
    return True


def _kept_details(library: Library, photo: str) -> dict[str, Any]:
    path = library.store.labels.kept_path(photo)
    assert path is not None
    facts = ["Its file has left the index. This is the small copy that is kept with your work on it."]
    return {"name": printable(path.name), "paths": [printable(path)], "facts": facts, "hasLeft": True}


def _corrected(library: Library, photo: str, asked: Search) -> Corrected:
    try:
        return library.teacher.corrected(photo, asked.q, asked.layout())
    except InputError:  # the results say what is wrong with the search
        return library.teacher.corrected(photo)


def _indexed_details(library: Library, photo: str, asked: Search) -> dict[str, Any]:
    match, language = library.photo(photo), library.language()
    concepts, areas, reasons, is_applied = _corrected(library, photo, asked)
    facts = [language.names.titles.get(match.category or "", "no category")]
    if match.taken:
        facts.append(match.taken.isoformat(" "))
    if not match.path.exists():
        facts.append("Its file is not there now, so this is the thumbnail. Plug its drive in to see it in full.")
    if match.from_thumbnail:
        facts.append("Its regions were named from its thumbnail.")
    return {
        "name": printable(match.path.name),
        "paths": list(map(printable, match.paths)),
        "facts": facts,
        "reasons": [(titled(text, language), met, value) for text, met, value in reasons],
        "regions": top_names(library.concept_map(photo)[0], concepts),
        "shares": list(zip(concepts, areas.mean(0).tolist(), strict=True)),
        "areas": [list(zip(concepts, area.tolist(), strict=True)) for area in areas],
        "isApplied": is_applied,
    }


def router(library: Library, workers: Executor) -> APIRouter:
    routes, overlays = APIRouter(prefix="/photos/{photo}"), Overlays(library)

    @routes.get("")
    def details(photo: PhotoId, asked: Annotated[Search, Query()]) -> dict[str, Any]:
        found = _kept_details(library, photo) if _has_left(library, photo) else _indexed_details(library, photo, asked)
        return found | label_facts(library, photo)

    @routes.get("/thumbnail")
    def thumbnail(photo: PhotoId) -> Response:
        return Response(library.thumbnail(photo), media_type="image/jpeg", headers=_IMMUTABLE)

    @routes.get("/picture")
    def picture(photo: PhotoId) -> Response:
        read = library.thumbnail if _has_left(library, photo) else library.picture
        return Response(workers.submit(read, photo).result(), media_type="image/jpeg")

    @routes.get("/overlay")
    def overlay(
        photo: PhotoId, word: Annotated[list[str], Query(default_factory=list, max_length=20)]
    ) -> dict[str, Any]:
        if word:
            return workers.submit(overlays.of_words, photo, word).result()
        return workers.submit(overlays.of_concepts, photo).result()

    return routes
