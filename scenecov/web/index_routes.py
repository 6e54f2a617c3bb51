"""The routes that say what the index holds. The page asks for its state again and again, and so follows it."""

import secrets
from pathlib import Path
from typing import Any

from fastapi import APIRouter

from scenecov.concepts.picture import color_of
from scenecov.errors import InputError
from scenecov.layout import DEFAULT_GRID
from scenecov.library import Library
from scenecov.library.paths import folders_around, has_nothing
from scenecov.terminal import printable
from scenecov.web.address import MOST_EXAMPLES, folder_code, folder_of
from scenecov.web.guard import MAX_UPLOAD
from scenecov.web.jobs import Jobs
from scenecov.web.wording import one_thing, refined_words

POLL_SECONDS = 1.0


def _names(library: Library) -> dict[str, Any]:
    """What the controls are made from."""
    model, language = library.model_info(), library.language()
    painted = [name for name in library.store.labels.concepts() if name not in model.concepts]
    return {
        "model": model.id,
        "grid": model.grid,
        "freeWords": model.free_words,
        "concepts": model.concepts,
        "refined": refined_words(language),
        "painted": painted,
        "colors": {name: color_of(name) for name in [*model.concepts, *painted]},
        "categories": list(language.names.titles.items()),
        "ownCategories": library.store.labels.categories(),
    }


def router(library: Library, jobs: Jobs) -> APIRouter:
    routes, start = APIRouter(), secrets.token_hex(4)

    @routes.get("/state")
    def state() -> dict[str, Any]:
        facts = {
            "start": start,
            "job": jobs.latest,  # read first: once it has ended, what follows shows its result
            "index": printable(library.folder),
            "pollSeconds": POLL_SECONDS,
            "maxUpload": MAX_UPLOAD,
            "mostExamples": MOST_EXAMPLES,
            "defaultGrid": DEFAULT_GRID,
        }
        if library.store.models.current() is None:
            return facts | {"count": 0}
        with library.store.transaction(writes=False):
            offline = [printable(folder) for folder in library.folders if has_nothing(folder)]
            contents = {"version": library.store.version(), "count": len(library), "offline": offline}
            return facts | contents | _names(library)

    @routes.get("/words")
    def words() -> dict[str, Any]:
        """For suggestions: the built-in words, each with the name that it stands for, and then the common ones."""
        return {"meanings": list(library.language().vocabulary().items()), "common": library.common_words()}

    @routes.get("/thing")
    def thing(text: str) -> dict[str, str]:
        """The word to paint with or to show, or why the text is none."""
        try:
            return {"word": one_thing(text, library.language())}
        except InputError as error:
            return {"error": printable(error)}

    @routes.get("/color")
    def color(word: str) -> dict[str, str]:
        return {"color": color_of(word)}

    @routes.get("/folders")
    def folders(within: str = "") -> dict[str, Any]:
        """One level of the tree, as the index knows it, so that it serves for a drive that is away too."""
        library.model_info()
        files = library.store.files
        if within:
            found = list(files.folders_in(Path(folder_of(within))))
        else:
            followed = set(library.folders)
            found = sorted(folder for folder in followed if len(folders_around(folder, followed)) == 1)
        return {
            "folders": [
                {
                    "code": folder_code(folder),
                    "name": printable(folder.name or folder),
                    "path": printable(folder),
                    "hasFolders": any(files.folders_in(folder)),
                }
                for folder in sorted(found, key=lambda folder: folder.name.casefold())
            ]
        }

    return routes
