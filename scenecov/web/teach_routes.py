"""The routes for teaching: labels, lessons, the user's own categories, and what was removed."""

import secrets
import threading
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field

from scenecov.errors import InputError
from scenecov.library import Library
from scenecov.library.drafts import Draft
from scenecov.library.exports import labels_to_download
from scenecov.library.originals import count_away
from scenecov.library.records import Progress, counted
from scenecov.library.store.removal_table import DAYS_KEPT, Removal
from scenecov.terminal import printable
from scenecov.web.address import PhotoId
from scenecov.web.jobs import Jobs
from scenecov.web.photo_routes import label_facts, top_names
from scenecov.web.rewriting import with_category_renamed

Side = Annotated[int, Field(ge=1, le=999)]
Regions = dict[Annotated[int, Field(ge=0)], str | None]  # counted row by row; None for no label


class Stroke(BaseModel):
    """Only what changes, so that two tabs on one photo add to each other's work."""

    regions: Regions
    grid: tuple[Side, Side]  # the one that the page showed
    over: Regions = {}  # what the page showed in those regions; for an undo, what the undone stroke painted
    undoes: bool = False

    def by_cell(self, regions: Regions) -> dict[tuple[int, int], str | None]:
        return {divmod(region, self.grid[1]): name for region, name in regions.items()}


class Examples(BaseModel):
    name: str
    examples: list[PhotoId] | None = Field(None, max_length=1000)


class Renaming(BaseModel):
    name: str
    to: str
    queries: list[str] = []  # those on the page, which follow the new name


def _photo_name(library: Library, photo: str) -> str:
    path = library.store.labels.kept_path(photo)
    return printable(path.name) if path else ""


def _removal_facts(library: Library, removal: Removal) -> dict[str, Any]:
    if removal.painting:
        what = f"{counted(len(removal.painting.cells), 'label')} on {_photo_name(library, removal.photos[0])}"
    else:
        what = f"{counted(len(removal.photos), 'example')} of “{removal.category}”"
    return {"id": removal.id, "what": what, "photo": removal.photos[0]}


def _is_current(library: Library, draft: Draft) -> bool:
    return draft.source == library.model_info().source and draft.paintings == library.store.labels.paintings()


def _refuse_nothing_new(library: Library) -> None:
    if library.teacher.lessons() and not library.teacher.unapplied():
        raise InputError("There is nothing new to teach: searches use all of your labels already.")


def _draft_facts(library: Library, draft_id: str, draft: Draft) -> dict[str, Any]:
    def cards(photos: list[tuple[str, Any]]) -> list[dict[str, Any]]:
        tops = {photo: top_names(shares, draft.model.concepts) for photo, shares in photos}
        return [
            {"id": photo, "regions": [name if name in draft.fresh else None for name in names]}
            for photo, names in tops.items()
            if library.store.photos.number(photo)
        ]

    shown = {"preview": cards(draft.preview), "unsure": cards(draft.unsure), "grid": draft.model.grid}
    return shown | {
        "id": draft_id,
        "fresh": draft.fresh,
        "seconds": draft.seconds,
        "isCurrent": _is_current(library, draft),
    }


def _teaching(library: Library) -> dict[str, Any]:
    teacher, store = library.teacher, library.store

    def card(photo: str) -> dict[str, Any]:
        return {"id": photo, "name": _photo_name(library, photo)}

    return {
        "labelled": [card(photo) | {"concepts": concepts} for photo, concepts in teacher.labelled().items()],
        "unapplied": len(teacher.unapplied()),
        "lessons": [
            {"id": lesson.id, "newConcepts": lesson.new_concepts, "photos": list(lesson.photos.items())}
            for lesson in teacher.lessons()
        ],
        "unfinished": store.lessons.has_unfinished(store.model()),
        "away": count_away(store),
        "categories": [{"name": name, "examples": list(map(card, ids))} for name, ids in teacher.categories().items()],
        "removals": [_removal_facts(library, removal) for removal in teacher.removals()],
        "daysKept": DAYS_KEPT,
    }


def lesson_router(library: Library, jobs: Jobs) -> APIRouter:
    routes, training = APIRouter(), threading.Lock()
    drafts: dict[str, Draft] = {}  # the latest, under its id, until it is applied

    @routes.get("/teaching")
    def teaching() -> dict[str, Any]:
        library.model_info()
        with library.store.transaction(writes=False):
            shown = [_draft_facts(library, draft_id, draft) for draft_id, draft in drafts.copy().items()]
            return _teaching(library) | {"draft": shown[0] if shown else None}

    @routes.post("/train")
    def train() -> dict[str, Any]:
        _refuse_nothing_new(library)
        with training:
            draft = library.teacher.train()
            drafts.clear()
            drafts[secrets.token_hex(8)] = draft
        return {}

    @routes.post("/apply/{draft_id}")
    def apply(draft_id: str) -> dict[str, Any]:
        draft = drafts.get(draft_id)
        if draft is None or not _is_current(library, draft):
            raise InputError("That preview is out of date. Train again.")
        _refuse_nothing_new(library)

        def work(progress: Progress) -> None:
            library.teacher.apply(draft, progress)
            drafts.pop(draft_id, None)

        return jobs.start("apply", work)

    @routes.post("/undo/{lesson}")
    def undo(lesson: int) -> dict[str, Any]:
        """The lesson is named, so that a second click or a second tab does not undo the one before it."""
        if lesson != library.model_info().id:
            raise InputError("That lesson is no longer the last one.")
        job = jobs.start("undo", library.teacher.undo)
        drafts.clear()
        return job

    return routes


def work_router(library: Library) -> APIRouter:
    routes = APIRouter()

    @routes.patch("/photos/{photo}/labels")
    def repaint(photo: PhotoId, stroke: Stroke) -> dict[str, Any]:
        regions, over = stroke.by_cell(stroke.regions), stroke.by_cell(stroke.over)
        if stroke.undoes:
            library.teacher.take_back(photo, over, regions, stroke.grid)
        else:
            library.teacher.repaint(photo, regions, stroke.grid, seen=over)
        return label_facts(library, photo)

    @routes.get("/name")
    def check_name(name: str, kind: Literal["concept", "category"]) -> dict[str, Any]:
        """How a name would be stored, and whether a query can already use it as a free word."""
        teacher, language = library.teacher, library.language()
        try:
            spelled = teacher.concept_name(name) if kind == "concept" else teacher.category_name(name)
        except InputError as error:
            return {"error": printable(error)}
        is_free = library.model_info().free_words and spelled not in [*language.concepts, *language.categories]
        return {"name": spelled, "isFreeWord": is_free}

    @routes.post("/categories/add")
    def add_examples(category: Examples) -> dict[str, Any]:
        name = library.teacher.define_category(category.name, category.examples or [])
        return {"name": name, "examples": len(library.teacher.categories()[name])}

    @routes.post("/categories/remove")
    def remove_examples(category: Examples) -> dict[str, int]:
        library.model_info()
        return {"removal": library.teacher.remove_examples(category.name, category.examples)}

    @routes.post("/categories/rename")
    def rename(renaming: Renaming) -> dict[str, Any]:
        language = library.language()
        to = library.teacher.rename_category(renaming.name, renaming.to)
        queries = [with_category_renamed(language, text, renaming.name, to) for text in renaming.queries]
        return {"name": to, "queries": queries}

    @routes.post("/restore/{removal}")
    def restore(removal: int) -> dict[str, Any]:
        return {"replaced": library.teacher.restore(removal)}

    @routes.get("/labels.csv")
    def labels() -> Response:
        headers = {"Content-Disposition": "attachment; filename=labels.csv"}
        return Response(labels_to_download(library.store), media_type="text/csv", headers=headers)

    return routes
