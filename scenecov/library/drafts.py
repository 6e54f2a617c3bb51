"""Training a lesson from the user's labels, and choosing the photos that preview it."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from scenecov.errors import InputError
from scenecov.library.lesson_history import new_labels
from scenecov.library.model_copies import ModelCopies
from scenecov.library.originals import remembered
from scenecov.library.painting import concept_numbers, on_grid
from scenecov.library.records import Array, ModelInfo, Painting
from scenecov.library.search.finder import Finder
from scenecov.library.search.ranking import Target, rank
from scenecov.library.word_starts import starting_words, word_maps
from scenecov.model import SceneModel
from scenecov.photos.reader import Reader, whole
from scenecov.predictor import Predictor
from scenecov.training.lessons import lesson_inputs, teach

_BACKGROUND = 96  # other photos that a lesson is held steady on, and previewed on
_PREVIEWED, _UNSURE, _TIMED = 8, 4, 8  # photos


@dataclass(frozen=True)
class Draft:
    """A trained lesson that is not applied yet."""

    model: SceneModel
    taught: list[str]
    preview: list[tuple[str, Array]]  # unlabelled photos that it changes most: the id and the new concept map
    unsure: list[tuple[str, Array]]  # those that it doubts most, and so the best to label next
    seconds: float  # about how long applying it will take
    source: str  # the untaught model that it was made for
    paintings: dict[str, Painting]  # the labels that it learned from, by photo
    fresh: list[str]  # those of ``taught`` that have new labels since the lesson in use; the preview is about them


class Drafter:
    def __init__(self, copies: ModelCopies, finder: Finder) -> None:
        self._copies, self._store, self._finder = copies, copies.store, finder
        self._background: tuple[object, Tensor] = (None, torch.empty(0))

    def train(self, untaught: ModelInfo, paintings: Mapping[str, Painting]) -> Draft:
        if not paintings:
            raise InputError("Paint some regions on a few photos first.")
        predictor = self._copies.predictor(untaught)
        base = predictor.model
        if base.lesson is not None:
            raise InputError(
                f"{untaught.name} was already taught elsewhere. Index with the model that it was taught from."
            )
        if base.choice is not None:
            raise InputError(f"{untaught.name} has chosen concepts. Teach the model that it was made from.")
        taught = sorted({name for painting in paintings.values() for name in painting.cells.values()})
        concepts = [*base.concepts, *(name for name in taught if name not in base.concepts)]
        regions = [on_grid(painting, untaught.grid) for painting in paintings.values()]
        painted = torch.from_numpy(np.stack([concept_numbers(cells, untaught.grid, concepts) for cells in regions]))
        news = new_labels(self._store, paintings)
        others = self._others(list(paintings), {digest for digest, _, _ in news})
        if self._background[0] != (untaught.id, others):
            self._background = (untaught.id, others), self._inputs(predictor, others)
        background = self._background[1]
        inputs = self._inputs(predictor, list(paintings), with_mirrors=True)
        if words := starting_words(self._store, untaught, predictor, concepts, list(paintings), painted):
            maps_of = partial(word_maps, self._store, untaught, predictor, torch.stack(list(words.values())))
            maps = maps_of(list(paintings))
            inputs = torch.cat([inputs, torch.cat([maps, maps.flip(3)])], 1)
            background = torch.cat([background, maps_of(others)], 1)
        model = teach(base, inputs, torch.cat([painted, painted.flip(2)]), concepts, background, words)
        fresh = sorted({name for _, _, name in news}) or taught
        preview, unsure = self._previews(model, untaught, background, others, fresh)
        seconds = self._seconds(predictor)
        return Draft(model, taught, preview, unsure, seconds, untaught.source, dict(paintings), fresh)

    def _inputs(self, predictor: Predictor, digests: Sequence[str], with_mirrors: bool = False) -> Tensor:
        """What a lesson sees of these photos, and then of their mirror images."""
        reader = Reader(predictor.model.size, predictor.device)
        batches = reader.batches([remembered(self._store, digest) for digest in digests], predictor.batch_size)
        pixels = torch.cat([whole(batch) for batch in batches] or [reader.read([]).pixels])
        if with_mirrors:
            pixels = torch.cat([pixels, pixels.flip(3)])
        (inputs,) = predictor.run(partial(lesson_inputs, predictor.model), pixels)
        assert inputs is not None
        return inputs

    def _others(self, labelled: Sequence[str], with_news: set[str]) -> list[str]:
        """Unlabelled photos: those most like the labelled ones, where a lesson's limits show, and some at random."""
        newer = [digest for digest in labelled if digest in with_news]
        older = [digest for digest in labelled if digest not in with_news]
        near = [*self._most_like(newer), *self._most_like(older)]
        spread, taken = self._store.photos.digests(_BACKGROUND + len(labelled)), set(labelled)
        return [digest for digest in dict.fromkeys(near + spread) if digest not in taken][:_BACKGROUND]

    def _most_like(self, digests: Sequence[str]) -> list[str]:
        store = self._store
        with self._finder.view() as snapshot:
            stored = [store.vectors.get(snapshot.model, store.photos.number(digest)) for digest in digests]
            if not (examples := [arrays["embedding"] for arrays in stored if arrays]):
                return []
            count = len(examples) + _BACKGROUND // 4
            hits, _ = rank(snapshot.segments, snapshot.everything, None, Target.of(examples, []), count)
            return [store.photos.digest(int(hit.segment["ids"][hit.place])) for hit in hits]

    def _seconds(self, predictor: Predictor) -> float:
        """From the time that a few photos take. The lesson itself adds next to nothing."""
        sources = [remembered(self._store, digest) for digest in self._store.photos.digests(_TIMED)]
        started = time.perf_counter()
        list(predictor.files(sources))
        each = (time.perf_counter() - started) / max(1, len(sources))
        with self._finder.view() as snapshot:
            return 1 + each * snapshot.count

    @torch.no_grad()
    def _previews(
        self, model: SceneModel, untaught: ModelInfo, background: Tensor, digests: Sequence[str], fresh: Sequence[str]
    ) -> tuple[list[tuple[str, Array]], list[tuple[str, Array]]]:
        """The photos where it gives most to the ``fresh`` concepts, and of the rest those that it doubts most."""
        assert model.lesson is not None
        numbers = [model.concepts.index(name) for name in fresh]
        after = model.lesson(background).exp().cpu().numpy()
        before = self._shares_in_use(untaught, digests, model.concepts)
        top = after.argmax(1)
        changed = (np.isin(top, numbers) & (top != before.argmax(1))).sum((1, 2))
        gained = (after - before)[:, numbers].clip(min=0).sum(1)
        doubtful = ((gained > 0.25) & (gained < 0.75)).sum((1, 2))

        def most(regions: Array, count: int) -> list[int]:
            return [place for place in np.argsort(-regions, kind="stable")[:count].tolist() if regions[place]]

        def shown(places: list[int]) -> list[tuple[str, Array]]:
            return [(digests[place], after[place]) for place in places]

        previewed = most(changed, _PREVIEWED)
        doubtful[previewed] = 0
        return shown(previewed), shown(most(doubtful, _UNSURE))

    def _shares_in_use(self, untaught: ModelInfo, digests: Sequence[str], concepts: Sequence[str]) -> Array:
        """``(N, C, rows, cols)``: what searches see of these photos now; nothing, if they use another model."""
        store, shares = self._store, np.zeros((len(digests), len(concepts), *untaught.grid), np.float32)
        model = store.model()
        for place, digest in enumerate(digests if model.source == untaught.source else []):
            if arrays := store.vectors.get(model, store.photos.number(digest)):
                for name, concept_map in zip(model.concepts, arrays["concept_map"], strict=True):
                    if name in concepts:
                        shares[place, concepts.index(name)] = concept_map
        return shares
