"""The routes for teaching, and the background job that applies a lesson."""

import threading
import time
from collections.abc import Callable
from typing import Annotated, Any

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field

from scenecov.concepts.picture import color_of
from scenecov.errors import InputError
from scenecov.library import Library
from scenecov.library.drafts import Draft
from scenecov.library.exports import labels_to_download
from scenecov.library.records import Progress
from scenecov.terminal import printable
from scenecov.web.search_routes import PhotoId, top_names


class Painted(BaseModel):
    labels: dict[Annotated[int, Field(ge=0)], str]  # by region, counted row by row
    grid: tuple[int, int] | None = None  # the one that the page shows


class NewCategory(BaseModel):
    name: str
    examples: list[PhotoId] = Field(max_length=1000)


class Job:
    """One piece of background work at a time, and how far it is."""

    def __init__(self) -> None:
        self.state: dict[str, Any] = {"running": False}
        self._busy = threading.Lock()

    def start(self, work: Callable[[Progress], None]) -> None:
        if not self._busy.acquire(blocking=False):
            raise InputError("A lesson is being applied. Wait until it is done.")
        self.state = {"running": True, "done": 0, "total": 0}
        threading.Thread(target=self._run, args=(work,), daemon=True).start()

    def _run(self, work: Callable[[Progress], None]) -> None:
        started, ending = time.monotonic(), {"error": "It failed; the server's terminal says why."}

        def tell(stage: str, done: int, total: int) -> None:
            self.state = {
                "running": True,
                "done": done,
                "total": total,
                "left": (time.monotonic() - started) * (total - done) / done,
            }

        try:
            work(tell)
            ending = {}
        except (InputError, OSError, MemoryError) as error:
            ending = {"error": printable(error)}
        finally:
            self.state = {"running": False, **ending}
            self._busy.release()


def router(library: Library) -> APIRouter:
    routes, job, training = APIRouter(), Job(), threading.Lock()
    drafts: dict[int, Draft] = {}  # the latest, under its number

    @routes.put("/photos/{photo}/labels")
    def label(photo: PhotoId, painted: Painted) -> dict[str, Any]:
        if painted.grid not in (None, library.grid):
            raise InputError("The index has changed to a model with another grid. Reload the page.")
        library.teacher.label(photo, {divmod(cell, library.grid[1]): name for cell, name in painted.labels.items()})
        return {}

    @routes.get("/name")
    def concept_name(name: str) -> dict[str, str]:
        try:
            spelled = library.teacher.concept_name(name)
        except InputError as error:
            return {"error": printable(error)}
        return {"name": spelled, "color": color_of(spelled)}

    @routes.get("/teaching")
    def teaching() -> dict[str, Any]:
        labelled, info = library.teacher.labelled(), library.store.models.current()
        return {
            "labelled": labelled,
            "colors": {name: color_of(name) for names in labelled.values() for name in names},
            "categories": library.categories[len(info.categories) :] if info else [],
            "undoable": bool(info and info.parent),
            "job": job.state,
        }

    @routes.post("/train")
    def train() -> dict[str, Any]:
        with training:
            draft, number = library.teacher.train(), time.time_ns() // 1000
            drafts.clear()
            drafts[number] = draft
        shown = {"preview": draft.preview, "unsure": draft.unsure}
        grids = {
            key: [{"id": photo, "regions": top_names(shares, draft.model.concepts)} for photo, shares in some]
            for key, some in shown.items()
        }
        return grids | {"draft": number, "grid": draft.model.grid, "taught": draft.taught, "seconds": draft.seconds}

    @routes.post("/apply/{number}")
    def apply(number: int) -> dict[str, Any]:
        if (draft := drafts.get(number)) is None:
            raise InputError("That preview is out of date. Train again.")
        job.start(lambda progress: library.teacher.apply(draft, progress))
        return job.state

    @routes.post("/undo")
    def undo() -> dict[str, Any]:
        job.start(library.teacher.undo)
        return job.state

    @routes.post("/categories")
    def define(category: NewCategory) -> dict[str, str]:
        return {"name": library.teacher.define_category(category.name, category.examples)}

    @routes.delete("/categories")
    def forget(name: str) -> dict[str, Any]:
        library.teacher.forget_category(name)
        return {}

    @routes.get("/labels.csv")
    def labels() -> Response:
        headers = {"Content-Disposition": "attachment; filename=labels.csv"}
        return Response(labels_to_download(library.store), media_type="text/csv", headers=headers)

    return routes
