"""One ``index`` call, from the user's choices to a summary."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from scenecov.library import following
from scenecov.library.exclusions import exclusions_for
from scenecov.library.exports import drop_unneeded_pictures
from scenecov.library.indexing import Encoder, Indexer
from scenecov.library.model_copies import ModelCopies
from scenecov.library.paths import folders_around
from scenecov.library.records import ModelInfo, PathLike, Progress, Summary, counted
from scenecov.library.teacher import Teacher
from scenecov.library.vectors import VectorWriter

DEFAULT_MODEL = "open"


class Choices(NamedTuple):
    """``Library.index`` says what each means."""

    folders: Sequence[Path]
    model: PathLike | None
    exclude: Sequence[PathLike]
    include: Sequence[PathLike]
    forget: Sequence[Path]
    prune: bool
    reread: bool


def update(
    copies: ModelCopies, teacher: Teacher, choices: Choices, encoder: Encoder | None, progress: Progress
) -> Summary:
    """The caller holds the index's lock."""
    store, summary = copies.store, Summary()
    current = store.models.current()
    untaught = copies.adopt(choices.model or DEFAULT_MODEL) if choices.model or not current else None
    used_patterns = _store_choices(copies, choices, summary)
    if untaught and (model := _model_to_use(copies, teacher, current, untaught)) != current:
        summary.encoded = VectorWriter(copies, model).switch(progress)
        with store.transaction():
            store.files.drop_problems()  # a photo may have been too small for the old grid
    chosen = set(choices.folders)
    folders = [folder for folder in store.folders.followed() if not chosen or folders_around(folder, chosen)]
    indexer = Indexer(copies, store.model(), summary, progress)
    used_patterns |= indexer.run(folders, encoder, choices.prune)
    has_dropped_removals = teacher.drop_old_removals()
    if summary.removed or summary.moved or indexer.has_dropped_photos or has_dropped_removals:
        _tidy(copies)
    for typed in choices.exclude:
        if not any(exclusion.pattern in used_patterns for exclusion in exclusions_for(typed)):
            summary.notices.append(f"--exclude {typed} matches nothing now. It is kept for later; --include lifts it.")
    if small := store.vectors.count_from_thumbnails(store.model()):
        summary.notices.append(
            f"For {counted(small)}, the model saw only the thumbnail. Indexing reads each again once its file is back."
        )
    return summary


def _store_choices(copies: ModelCopies, choices: Choices, summary: Summary) -> set[str]:
    """All of them, or none. Returns the patterns of the new exclusions that named anything in the index."""
    store = copies.store
    exclusions = [exclusion for typed in choices.exclude for exclusion in exclusions_for(typed)]
    with store.transaction():
        following.include(store, choices.include)
        following.follow(store, choices.folders)
        forgotten = following.forget(store, choices.forget)
        excluded, used_patterns = following.exclude(store, exclusions)
        if choices.reread:
            store.vectors.outdate()
        if choices.forget or (excluded and not choices.folders):  # else they may be about to be found elsewhere
            store.photos.drop_orphans()
    summary.removed = forgotten + excluded
    if choices.forget:
        following.remove_label_export(store)
        drop_unneeded_pictures(store)
        _tidy(copies, thoroughly=True)
    return used_patterns


def _tidy(copies: ModelCopies, thoroughly: bool = False) -> None:
    with copies.store.transaction():
        copies.store.folders.drop_unused_devices()
    copies.store.wipe_traces(thoroughly)


def _model_to_use(copies: ModelCopies, teacher: Teacher, current: ModelInfo | None, untaught: ModelInfo) -> ModelInfo:
    """What was taught carries over to a new model, and is taught again if its copy is damaged."""
    if current and current.source == untaught.source and copies.is_sound(current):
        return current
    return teacher.carry_over(untaught) if current else untaught
