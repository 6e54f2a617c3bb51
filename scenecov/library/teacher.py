"""The user's own labels and categories, and the lessons made from them."""

import re
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from scenecov.data.formats.grid_csv import COLUMNS
from scenecov.data.labels import UNLABELLED
from scenecov.data.text_files import write_table
from scenecov.errors import InputError
from scenecov.library.encoding import content_digest, encode
from scenecov.library.models import from_jpeg
from scenecov.library.records import Array, ModelInfo, PathLike, Progress, silent
from scenecov.library.search.lexicon import forms, tokens
from scenecov.library.search.parser import GRAMMAR
from scenecov.library.store.database import key_path, path_key
from scenecov.model import SceneModel

if TYPE_CHECKING:
    from scenecov.library.collection import Library, PhotoRef

Labels = Mapping[tuple[int, int], str]  # (row, col) to a concept
_BACKGROUND = 96  # other photos that a lesson is held steady on, and previewed on
_KEPT_SIDE = 512


@dataclass(frozen=True)
class Draft:
    """A trained lesson that is not applied yet."""

    model: SceneModel
    taught: list[str]
    preview: list[tuple[str, Array]]  # unlabelled photos that it changes most: the id and the new concept map
    unsure: list[tuple[str, Array]]  # those that it doubts most, and so the best to label next
    seconds: float  # about how long applying it will take
    source: str  # the untaught model that it was made for


class Teacher:
    """Labels belong to a photo's content, and keep a small copy of it, so they outlive files and models."""

    def __init__(self, library: "Library") -> None:
        self.library, self.database = library, library.database
        self._background: tuple[object, Tensor] = (None, torch.empty(0))

    def labels(self, photo: "PhotoRef") -> dict[tuple[int, int], str]:
        digest = photo if isinstance(photo, str) and photo in self.labelled() else self.library.photo(photo).id
        return {
            (row, col): name
            for row, col, name in self.database.rows("SELECT row, col, concept FROM labels WHERE digest = ?", digest)
        }

    def labelled(self) -> dict[str, list[str]]:
        """The ids of the labelled photos, and the concepts painted on each."""
        found: dict[str, list[str]] = {}
        for digest, concept in (
            self.database.rows("SELECT DISTINCT digest, concept FROM labels") if self.database.exists else []
        ):
            found.setdefault(digest, []).append(concept)
        return found

    def label(self, photo: "PhotoRef", regions: Labels) -> None:
        """Replace a photo's labels. A concept is one of the model's, or a new name."""
        if any(row not in range(10) or col not in range(10) for row, col in regions):
            raise InputError("A region's row and column run from 0 to 9.")
        names = {name: self.concept_name(name) for name in set(regions.values())}
        with self.database.transaction():
            digest = self._keep(photo)
            self.database.run("DELETE FROM labels WHERE digest = ?", digest)
            for (row, col), name in regions.items():
                self.database.run("INSERT INTO labels VALUES (?, ?, ?, ?)", digest, int(row), int(col), names[name])
            self._release()

    def concept_name(self, name: str) -> str:
        """``name`` as a label would store it. Raises if no concept can be called that."""
        known = [*self.library.concepts, *self.database.column("SELECT DISTINCT concept FROM labels")]
        return _spelling(name, known, self.library.categories)

    def _keep(self, photo: "PhotoRef") -> str:
        if isinstance(photo, str) and self.database.value("SELECT 1 FROM kept_photos WHERE digest = ?", photo):
            return photo
        match = self.library.photo(photo)
        picture = self.library.picture(match, _KEPT_SIDE, 92)
        self.database.run("INSERT OR IGNORE INTO kept_photos VALUES (?, ?, ?)", match.id, path_key(match.path), picture)
        return match.id

    def _release(self) -> None:
        self.database.run(
            "DELETE FROM kept_photos WHERE digest NOT IN (SELECT digest FROM labels UNION SELECT digest FROM examples)"
        )

    def define_category(self, name: str, examples: Sequence["PhotoRef"]) -> str:
        """Make, or make anew, a category of the photos that are like ``examples``. It works in queries at once."""
        info = self.library.model_info()
        own = self.database.column("SELECT DISTINCT category FROM examples")
        name = _spelling(
            name, own, [*info.concepts, *info.categories, *self.database.column("SELECT DISTINCT concept FROM labels")]
        )
        with self.database.transaction():
            digests = {self._keep(photo) for photo in examples}
            if len(digests) < 3:
                raise InputError("A category needs at least three different example photos; ten are better.")
            self.database.run("DELETE FROM examples WHERE category = ?", name)
            for digest in digests:
                self.database.run("INSERT INTO examples VALUES (?, ?)", name, digest)
            self._release()
            self.library.models.embed_examples(info)
        return name

    def forget_category(self, name: str) -> None:
        with self.database.transaction():
            if not self.database.run("DELETE FROM examples WHERE category = ?", name).rowcount:
                raise InputError(f"{name!r} is not one of your own categories.")
            self._release()

    def train(self, info: ModelInfo | None = None) -> Draft:
        """Learn from all of the labels, on top of the untaught model. Nothing in the index changes."""
        from scenecov.training.lessons import lesson_inputs, teach

        models, labelled = self.library.models, self.labelled()
        info = models.untaught(info or self.library.model_info())
        if not labelled:
            raise InputError("Paint some regions on a few photos first.")
        base = models.get(info)
        if base.lesson is not None:
            raise InputError(f"{info.name} was already taught elsewhere. Index with the model that it was taught from.")
        taught = sorted({name for names in labelled.values() for name in names})
        concepts = [*base.concepts, *(name for name in taught if name not in base.concepts)]
        jpegs = [self.database.value("SELECT jpeg FROM kept_photos WHERE digest = ?", digest) for digest in labelled]
        images = torch.stack([from_jpeg(jpeg, base.size) for jpeg in jpegs])
        painted = torch.stack(
            [regions for digest in labelled if (regions := models.painted(digest, concepts)) is not None]
        )
        others = self._others(labelled)
        if self._background[0] != (info.id, others):
            thumbnails = [from_jpeg(self.library.thumbnail(digest), base.size) for digest in others]
            self._background = (
                (info.id, others),
                lesson_inputs(base, torch.stack(thumbnails)) if others else lesson_inputs(base, images[:1])[:0],
            )
        background = self._background[1]
        model = teach(base, images, painted, concepts, background)
        assert model.lesson is not None
        with torch.no_grad():
            maps = model.lesson(background).exp()
        before = background[:, : len(base.concepts)]
        changed = (maps.argmax(1) != before.argmax(1)).sum((1, 2))
        moved = (before - maps[:, : before.shape[1]]).clamp(min=0).sum(1)
        doubtful = ((moved > 0.25) & (moved < 0.75)).sum((1, 2))

        def most(regions: Tensor, count: int) -> list[tuple[str, Array]]:
            places = regions.argsort(descending=True, stable=True)[:count].tolist()
            return [(others[place], maps[place].cpu().numpy()) for place in places if regions[place]]

        doubtful[changed.argsort(descending=True, stable=True)[:8]] = 0  # those are in the preview already
        return Draft(model, taught, most(changed, 8), most(doubtful, 4), self._seconds(model), info.source)

    def _others(self, labelled: Mapping[str, object]) -> list[str]:
        """Unlabelled photos: those most like the labelled ones, where a lesson's limits show, and some at random."""
        present = [
            digest for digest in labelled if self.database.value("SELECT 1 FROM photos WHERE digest = ?", digest)
        ]
        near = (
            [match.id for match in self.library.search(like=present, k=len(present) + _BACKGROUND // 4)]
            if present
            else []
        )
        spread = self.database.column("SELECT digest FROM photos ORDER BY digest LIMIT ?", _BACKGROUND + len(labelled))
        return [digest for digest in dict.fromkeys(near + spread) if digest not in labelled][:_BACKGROUND]

    def _seconds(self, model: SceneModel) -> float:
        """From the time that a few photos take to read and to encode."""
        photos = self.database.column("SELECT id FROM photos ORDER BY digest LIMIT 8")
        started = time.perf_counter()
        images = [self.library.models.pixels(photo, model.size) for photo in photos]
        read = time.perf_counter()
        encode(model, images)
        each = ((read - started) / torch.get_num_threads() + time.perf_counter() - read) / max(1, len(photos))
        return 1 + each * len(self.library)

    def adopt(self, draft: Draft, info: ModelInfo) -> ModelInfo:
        """Store a lesson as the model after ``info``."""
        if draft.source != info.source:
            raise InputError("The index has changed its model since this lesson was trained. Train it again.")
        return self.library.models.add(draft.model, info.name, info.source, info.id)

    def apply(self, draft: Draft, progress: Progress = silent) -> None:
        """Run the taught model over the collection, then switch to it. Until then, searches see the old one."""
        with self.library.writing():
            self.library.models.switch(self.adopt(draft, self.library.model_info()), progress)

    def undo(self, progress: Progress = silent) -> None:
        """Go back to the model before the last lesson. The labels stay."""
        with self.library.writing():
            info = self.library.model_info()
            if not (parent := info.parent and self.database.model(info.parent)):
                raise InputError("There is no lesson to undo.")
            self.library.models.switch(parent, progress)

    def export_labels(self, file: PathLike) -> int:
        """Write the CSV that ``data=grid`` reads, and return its number of labels.

        A photo whose file is gone or changed is written as its small copy, in a folder beside the CSV.
        """
        target, rows = Path(file).expanduser().absolute(), []
        if target.suffix.lower() != ".csv" or not target.parent.is_dir():
            raise InputError(f"{target} must end in .csv, in a folder that exists.")
        for digest in self.labelled():
            path = self.file_of(digest)
            if path is None:
                path = target.with_name(f"{target.stem}-photos") / f"{digest}.jpg"
                path.parent.mkdir(exist_ok=True)
                path.write_bytes(self.database.value("SELECT jpeg FROM kept_photos WHERE digest = ?", digest))
            rows += [(str(path), *place, name) for place, name in sorted(self.labels(digest).items())]
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".") as scratch:
            write_table(Path(scratch, "labels"), COLUMNS, rows, bom=True)
            Path(scratch, "labels").replace(target)
        return len(rows)

    def file_of(self, digest: str) -> Path | None:
        """A file that has this content now, under a name that a CSV can hold."""
        query = (
            "SELECT path FROM files JOIN photos ON id = photo WHERE digest = ?1 UNION ALL SELECT path FROM "
            "kept_photos WHERE digest = ?1"
        )
        paths = (key_path(key) for key in self.database.column(query, digest))
        return next(
            (p for p in paths if str(p).isprintable() and p.is_file() and content_digest(p.read_bytes()) == digest),
            None,
        )


def _spelling(name: str, same_kind: Sequence[str], other_kind: Sequence[str]) -> str:
    """``name`` as it is spelled already, or checked as a new one that a query can find."""
    name, spoken = " ".join(name.split()), tokens(name)
    if spoken:
        for known in same_kind:
            if spoken in forms(tokens(known) or ("",)):
                return known
    if (
        not name.isprintable()
        or len(name) > 60
        or not any(re.search(r"[^\W\d]", word) for word in spoken)
        or re.search("[/+]", name)
    ):
        raise InputError(f"{name[:80]!r} cannot be a name: it needs a letter, at most 60 characters, and no / or +.")
    if (
        spoken in GRAMMAR
        or name.casefold() in UNLABELLED
        or any(spoken in forms(tokens(known) or ("",)) for known in other_kind)
    ):
        raise InputError(f"{name!r} already means something else in a query. Choose another name.")
    return name.casefold()
