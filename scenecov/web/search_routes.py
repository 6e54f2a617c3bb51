"""The routes for searching."""

import base64
from concurrent.futures import Executor
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Query, Request
from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool

from scenecov.errors import InputError
from scenecov.library import Library, Match, QueryError
from scenecov.library.records import Array, Matches, counted
from scenecov.library.search.typed import split
from scenecov.terminal import printable
from scenecov.web import rewriting
from scenecov.web.address import Search, folder_of
from scenecov.web.wording import part_facts, titled

_MOST_PHOTOS = 100_000  # in one answer


class Page(Search):
    offset: int = Field(0, ge=0, le=10**6)
    k: int = Field(60, ge=1, le=_MOST_PHOTOS)


class Amount(BaseModel):
    concept: str
    low: int = Field(ge=0, le=100)  # percent
    high: int = Field(ge=0, le=100)


class Change(BaseModel):
    """What one control does to the words ``q``."""

    q: str
    drop: str | None = None  # a part's text
    amount: Amount | None = None
    category: str | None = None  # which is switched on or off


def tile(match: Match) -> dict[str, Any]:
    largest = sorted(match.concepts.items(), key=lambda item: -item[1])[:3]
    about = ", ".join(f"{name} {share:.0%}" for name, share in largest)
    names = {"id": match.id, "name": printable(match.path.name), "path": printable(match.path)}
    return names | {"about": about, "stacked": list(map(tile, match.stacked))}


def _gone_examples(library: Library, asked: Search) -> list[str]:
    """Those of a bookmark that have since left the index."""
    ids = [name for name in (*asked.like, *asked.unlike) if "." not in name]
    return [name for name in ids if library.store.photos.number(name) is None]


def _example(library: Library, name: str) -> str | Array:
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


def _matches(library: Library, asked: Search, k: int, offset: int, stack: bool) -> Matches:
    gone, layout = _gone_examples(library, asked), asked.layout()
    matches = library.search(
        asked.q,
        like=[_example(library, name) for name in asked.like if name not in gone],
        unlike=[_example(library, name) for name in asked.unlike if name not in gone],
        k=k,
        folder=folder_of(asked.folder) or None,
        after=asked.after,
        before=asked.before,
        layout=layout.cells,
        layout_grid=layout.grid,
        offset=offset,
        stack=stack,
    )
    if asked.q.strip() and not split(asked.q):
        matches.notices.append(f'"{asked.q.strip()}" has no words, so it is left out.')
    if gone:
        matches.notices.append(f"This search leaves out {counted(len(gone), 'example')} that the index no longer has.")
    return matches


def _find(library: Library, asked: Page) -> dict[str, Any]:
    """A query that cannot be read is routine here, so it is an answer and not a failure."""
    library.model_info()
    language = library.language()
    answer: dict[str, Any] = {
        "version": library.store.version(),
        "parts": [part_facts(part, language) for part in rewriting.readable_parts(language, asked.q)],
        "gone": _gone_examples(library, asked),
        "folder": printable(folder_of(asked.folder)),
    }
    try:
        matches = _matches(library, asked, asked.k, asked.offset, stack=True)
    except InputError as error:
        fixes = rewriting.fixes(asked.q, error) if isinstance(error, QueryError) else []
        reason = titled(printable(error), language)
        return answer | {"error": reason, "fixes": fixes, "total": 0, "notices": [], "photos": []}
    notices = [titled(printable(notice), language) for notice in matches.notices]
    return answer | {"total": matches.total, "notices": notices, "photos": list(map(tile, matches))}


def router(library: Library, workers: Executor) -> APIRouter:
    routes = APIRouter()

    @routes.get("/search")
    def search(asked: Annotated[Page, Query()]) -> dict[str, Any]:
        return workers.submit(_find, library, asked).result()

    @routes.get("/paths")
    def paths(asked: Annotated[Search, Query()]) -> dict[str, Any]:
        """Every photo of a search, for selecting them all."""
        library.model_info()
        matches = workers.submit(_matches, library, asked, _MOST_PHOTOS, 0, False).result()
        return {"total": matches.total, "photos": [(match.id, printable(match.path)) for match in matches]}

    @routes.post("/rewrite")
    def rewrite(change: Change) -> dict[str, str]:
        language, words = library.language(), change.q
        if change.drop is not None:
            words = rewriting.without(language, words, change.drop)
        if amount := change.amount:
            words = rewriting.with_amount(language, words, amount.concept, amount.low, amount.high)
        if change.category is not None:
            words = rewriting.with_category_switched(language, words, change.category)
        return {"q": words}

    @routes.post("/example")
    async def upload(request: Request, name: str = "photo") -> dict[str, str]:
        """A dropped photo becomes a vector short enough for the address. Nothing is kept of it."""
        content = await request.body()
        vector = await run_in_threadpool(lambda: workers.submit(library.embedding, content, name).result())
        code = base64.urlsafe_b64encode(vector.astype("<f2").tobytes()).decode()
        return {"example": f"{library.model_info().source[:8]}.{code}"}

    return routes
