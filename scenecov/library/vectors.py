"""From what a model says of photos to what the index stores of them."""

from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np
import torch

from scenecov.library.lesson_history import Label, undone_labels
from scenecov.library.model_copies import ModelCopies
from scenecov.library.originals import remembered
from scenecov.library.painting import concept_numbers, on_grid, overruled
from scenecov.library.records import Array, Arrays, Cells, ModelInfo, Progress
from scenecov.library.store.vector_table import ORIGINAL, THUMBNAIL, Making
from scenecov.photos.reader import Photo, Source
from scenecov.predictor import Described, Predictor
from scenecov.words.stored import Segments

Encoded = tuple[Photo, Arrays | None]  # None if it was not decoded


def encoded(batch: Described) -> list[Encoded]:
    """Each photo of a batch, with its arrays on the host. A part that the model lacks is empty."""
    count = len(batch.description.embedding)
    parts = {
        name: np.empty((count, 0), np.float32) if part is None else part.cpu().numpy()
        for name, part in batch.description._asdict().items()
    }
    if batch.segments is not None:
        parts |= {name: part.cpu().numpy() for name, part in batch.segments._asdict().items()}
    rows = ({name: part[row] for name, part in parts.items()} for row in range(count))
    return [(photo, next(rows) if photo.decoded else None) for photo in batch.photos]


def none_stored(photo: Photo) -> None:
    """As the ``segments`` of ``Predictor.files``, it has all of them worked out."""


def embedding_of(predictor: Predictor, source: Source) -> Array:
    ((photo, arrays),) = encoded(next(predictor.files([source])))
    if photo.problem:
        raise photo.problem
    assert arrays is not None
    return arrays["embedding"]


class VectorWriter:
    """Stores one model's arrays. Those of a taught model say what the user has painted, wherever they have."""

    def __init__(self, copies: ModelCopies, model: ModelInfo) -> None:
        self.copies, self.store, self.model = copies, copies.store, model

    def declare(self, batch: Iterable[Arrays | None]) -> None:
        """Call it before the transaction that stores the batch."""
        if first := next(filter(None, batch), None):
            self.store.vectors.declare(self.model, first)

    def put(self, number: int, digest: str, arrays: Arrays, from_thumbnail: bool = False) -> None:
        painted = 0.0
        if self.model.parent and (cells := self._labels_in_force(digest)):
            regions = concept_numbers(cells, self.model.grid, self.model.concepts)
            arrays, painted = self._overruled(arrays, regions), float((regions >= 0).mean())
        self.store.vectors.put(self.model, number, arrays, Making(THUMBNAIL if from_thumbnail else ORIGINAL, painted))

    @cached_property
    def _undone(self) -> set[Label]:
        return undone_labels(self.store, self.model)

    def _labels_in_force(self, digest: str) -> Cells:
        cells = on_grid(self.store.labels.painting(digest), self.model.grid)
        return {cell: name for cell, name in cells.items() if (digest, cell, name) not in self._undone}

    def _overruled(self, arrays: Arrays, regions: Array) -> Arrays:
        concept_map = overruled(arrays["concept_map"], regions)
        pooling = self.copies.predictor(self.model).model.pooling
        assert pooling is not None
        return arrays | {"concept_map": concept_map, "cov": pooling(torch.from_numpy(concept_map)[None])[0].numpy()}

    def embed_examples(self) -> None:
        """Keep the embeddings of the user's example photos, which may since have left the collection."""
        store = self.store
        for digest in store.labels.examples_lacking(self.model):
            if arrays := store.vectors.get(self.model, store.photos.number(digest)):
                embedding = arrays["embedding"]
            else:
                embedding = embedding_of(self.copies.predictor(self.model), remembered(store, digest))
            store.labels.put_embedding(self.model, digest, embedding)

    def switch(self, progress: Progress) -> int:
        """Build the vectors that the model lacks beside those in use, then change over to it in one step.

        Returns how many photos it encoded. The caller holds the index's lock.
        """
        store, done, total = self.store, 0, self.store.vectors.count_lacking(self.model)
        for batch in self._describe_lacking(total):
            self.declare(arrays for _, arrays in batch)
            with store.transaction():
                for photo, arrays in batch:
                    self._put_again(photo, arrays)
            done += len(batch)
            progress("Applying the model", done, total)
        store.columns.write(self.model)
        with store.transaction():
            self.embed_examples()
            store.models.use(self.model)
        self.copies.prune(self.model)
        return done

    def _describe_lacking(self, total: int) -> Iterator[list[Encoded]]:
        store = self.store
        sources = (remembered(store, store.photos.digest(number)) for number in store.vectors.lacking(self.model))
        if not total:
            return iter([])
        return map(encoded, self.copies.predictor(self.model).files(sources, total=total, segments=self._stored))

    def _stored(self, photo: Photo) -> Segments | None:
        """A lesson leaves a photo's segments as they are, and they are nine tenths of the work of describing it."""
        store, in_use = self.store, self.store.model()
        if in_use.source != self.model.source:
            return None
        if not (photo.from_stand_in or store.vectors.is_final(in_use, photo.digest)):
            return None
        arrays = store.vectors.get(in_use, store.photos.number(photo.digest))
        return None if arrays is None else Segments.among(arrays)

    def _put_again(self, photo: Photo, arrays: Arrays | None) -> None:
        number = self.store.photos.number(photo.digest)
        assert number is not None and arrays is not None and photo.size is not None
        self.put(number, photo.digest, arrays, photo.from_stand_in)
        if not photo.from_stand_in:
            self.store.photos.set_size(number, photo.size)
