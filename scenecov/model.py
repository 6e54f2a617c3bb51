"""SceneModel: features, a region classifier, COV pooling and category scorers as one backbone, saved as a folder."""

import os
from collections.abc import Collection, Mapping, Sequence
from copy import deepcopy
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, overload

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from scenecov.concepts import AnyWord, Choice, COVPool, Lesson
from scenecov.concepts.choice import REST
from scenecov.concepts.edges import draft_of, follow_edges, spread_apart
from scenecov.errors import InputError, choices
from scenecov.features.encoder import averaged_over
from scenecov.fitted import Fitted
from scenecov.model_names import model_folder
from scenecov.onnx_export import write_onnx
from scenecov.ops.grid import check_grid
from scenecov.ops.images import MIN_SIDE, as_bytes, as_rgb, resize
from scenecov.retrieval.categories import best_categories
from scenecov.saving import read_model, write_model
from scenecov.words.stored import Segments

Images = Tensor | Sequence[Tensor]


class Description(NamedTuple):
    """What a model says about a batch. A part that the model lacks is None."""

    concept_map: Any  # (B, C, rows, cols)
    cov: Any  # (B, areas·C)
    embedding: Tensor  # (B, E): the query-by-example vector
    category_scores: Any  # (B, categories)


class SceneModel(Fitted):
    """Images to concept maps, COVs, embeddings and category scores.

    Images are resized to ``size`` first. ``scorers`` rank categories from the COV, or with ``scored="embedding"`` from
    that; ``method`` names the one behind ``category_scores``. Without ``embedding``, photos are searched by the COV,
    or, in a model without concepts, by their flattened features. A photo whose best score is below ``floor`` has no
    category. A ``lesson`` changes the concept map and the COV, but neither the embedding nor the categories. A
    ``decoder`` draws the masks of ``segment``, and runs for nothing else, so it is frozen. With ``words``, it
    knows any word; a ``choice`` is what ``with_concepts`` adds.

    After ``half``, ``bfloat16`` or ``double``, networks run in that type and results have it. Histograms, and what was
    fitted rather than trained, stay in float32. So do the parts that bfloat16 would move most: a ``SmallNet``, and all
    of a vision transformer but its matrices.
    """

    trained_on: Tensor  # the first 8 bytes of each training photo's digest, so that no experiment scores on them
    _result_type: Tensor  # empty. Casts reach it even in a model that has no parameters.

    def __init__(
        self,
        features: nn.Module,
        classifier: nn.Module | None = None,
        pooling: COVPool | None = None,
        concepts: Sequence[str] = (),
        categories: Sequence[str] = (),
        scorers: Mapping[str, nn.Module] | None = None,
        method: str | None = None,
        embedding: nn.Module | None = None,
        scored: str = "cov",
        size: Sequence[int] = (256, 256),
        floor: float | None = None,
        lesson: Lesson | None = None,
        note: str = "",
        decoder: nn.Module | None = None,
        words: AnyWord | None = None,
        choice: Choice | None = None,
    ) -> None:
        super().__init__("trained_on")
        if classifier is not None and not concepts:
            raise InputError("A model with a classifier needs the names of its concepts.")
        if scorers and method is not None and method not in scorers:
            raise InputError(f"The retrieval method {method!r} is not among the scorers. {choices(method, scorers)}")
        if scored not in ("cov", "embedding"):
            raise InputError(f"scored must be cov or embedding, got {scored!r}.")
        self.features, self.classifier, self.lesson, self.embedding = features, classifier, lesson, embedding
        self.decoder = None if decoder is None else decoder.requires_grad_(False)
        self.words, self.choice = words, choice
        self.pooling = None
        if concepts:
            self.pooling = pooling or COVPool()
        self.scorers = nn.ModuleDict(scorers)
        self.concepts, self.categories = list(concepts), list(categories)
        self.method = None
        if scorers:
            self.method = method or next(iter(scorers))
        self.scored, self.size, self.floor, self.note = scored, tuple(size), floor, note
        self.register_buffer("_result_type", torch.empty(0), persistent=False)

    @property
    def device(self) -> torch.device:
        return next(chain(self.parameters(), self.buffers())).device

    @property
    def dtype(self) -> torch.dtype:
        """The type that the model was last cast to."""
        return self._result_type.dtype

    @cached_property
    def grid(self) -> tuple[int, int]:
        """The rows and columns of regions. The features decide them, so they are asked, on a blank image."""
        modes = {part: part.training for part in self.features.modules()}
        with torch.no_grad():
            rows, cols = self.features.eval()(self._blank(1)).shape[2:]
        for part, training in modes.items():
            part.training = training
        return rows, cols

    def _blank(self, count: int) -> Tensor:
        return torch.zeros(count, 3, *self.size, dtype=torch.uint8, device=self.device)

    @property
    def feature_names(self) -> list[str]:
        """A name for each entry of ``forward``'s result."""
        if self.pooling is None:
            return [f"feature_{number}" for number in range(self.num_features)]
        return self.pooling.feature_names(self.concepts)

    @property
    def num_features(self) -> int:
        if self.pooling is not None:
            return self.pooling.areas * len(self.concepts)
        with torch.no_grad():
            return self(self._blank(1)).shape[1]

    def with_concepts(self, concepts: Sequence[str]) -> "SceneModel":
        """A copy whose map and COV are over ``concepts`` and "other". Each is one of its own, or else any word.

        No word takes from another. Where two name one thing, both have its share, and the shares add up to over 1.
        """
        if self.classifier is None:
            raise InputError("This model has no concepts to choose from.")
        choice = Choice(self.concepts if self.choice is None else self.choice.known, concepts)
        if choice.free and self.words is None:
            raise InputError(
                f"This model does not know {choice.free[0]!r}. {choices(choice.free[0], choice.known)} "
                'The model "open" knows any word.'
            )
        if choice.free and self.words is not None:
            choice.word_vectors = self.words.vectors(choice.free)
        model = deepcopy(self)
        model.choice, model.concepts = choice.to(self.device), [*choice.chosen, REST]
        return model

    def prepare(self, images: Images) -> Tensor:
        """A batch, or a list of ``(C, H, W)`` images of any sizes, as uint8 ``(B, 3, *size)``."""
        if isinstance(images, list | tuple):
            if not all(isinstance(image, Tensor) and image.ndim == 3 for image in images):
                raise InputError(
                    "A list must hold (3, H, W) or (1, H, W) tensors. Read files with scenecov.read_image."
                )
            if not images:
                return self._blank(0)
            return torch.cat([self.prepare(image[None]) for image in images])
        batch = as_bytes(images)  # type: ignore[arg-type]
        check_grid((MIN_SIDE, MIN_SIDE), batch.shape[2], batch.shape[3])
        return resize(batch, self.size).expand(-1, 3, -1, -1)

    def forward(self, images: Images) -> Tensor:
        """The COV ``(B, num_features)``; for a model without concepts, the embedding."""
        if self.pooling is None:
            return self.describe(images).embedding
        return self.pooling(self.forward_features(images))

    def forward_features(self, images: Images) -> Tensor:
        """Concept shares ``(B, C, rows, cols)``, which sum to 1 in each region; without concepts, the features."""
        pixels = self.prepare(images)
        features = self.features(pixels)
        if self.classifier is None:
            return self._result(features)
        concept_map = self._run(self.classifier, features).softmax(1)
        return self._result(self._finished(concept_map, features, self.segments_needed(pixels, features)))

    def forward_intermediates(self, images: Images) -> list[Any]:
        """The region features, the classifier's hidden map and the logits, each ``(B, channels, rows, cols)``.

        The logits' softmax is ``forward_features``. One that the model lacks is None: an SVM has no hidden map.
        """
        pixels = self.prepare(images)
        features = self.features(pixels)
        hidden = logits = None
        if self.classifier is not None:
            if hidden_and_logits := getattr(self.classifier, "hidden_and_logits", None):
                hidden, logits = hidden_and_logits(*self._inputs_for(self.classifier, features))
            else:
                logits = self._run(self.classifier, features)
            if self.lesson is not None or self.choice is not None:
                shares = self._finished(logits.softmax(1), features, self.segments_needed(pixels, features))
                logits = shares.clamp(min=1e-9).log()
        return [self._result(features), self._result(hidden), self._result(logits)]

    def _run(self, part: nn.Module, *inputs: Tensor | None) -> Tensor:
        return part(*self._inputs_for(part, *inputs))

    def _inputs_for(self, part: nn.Module, *inputs: Tensor | None) -> Sequence[Tensor | None]:
        """In a cast model, a part that has parameters gets its floats in their type. Pixels stay bytes."""
        if self.dtype == torch.float32:
            return inputs
        weight = next(part.parameters(), None)
        if weight is None:
            return inputs
        return [x.to(weight.dtype) if x is not None and x.is_floating_point() else x for x in inputs]

    def _result(self, tensor: Any) -> Any:
        """``tensor`` in the type of a cast model. A float32 model leaves the type to autocast."""
        if tensor is None or self.dtype == torch.float32:
            return tensor
        return tensor.to(self.dtype)

    @property
    def needs_segments(self) -> bool:
        """Whether the concept map itself draws on free words, so that it cannot be had from region features alone."""
        return any(part is not None and len(part.word_vectors) for part in (self.lesson, self.choice))

    def word_segments(self, pixels: Tensor, features: Tensor) -> Segments:
        """What an index keeps of prepared images, so that any word can be found in them."""
        assert self.words is not None and self.classifier is not None
        return self.words(pixels, features, self._run(self.classifier, features).softmax(1))

    def segments_needed(self, pixels: Tensor, features: Tensor) -> Segments | None:
        return self.word_segments(pixels, features) if self.needs_segments else None

    def word_maps(self, vectors: Tensor, segments: Segments | None, grid: Sequence[int] | None) -> Tensor | None:
        """The shares of the words with these ``vectors``, on ``grid`` or on the patches. None if there are no words."""
        if not len(vectors):
            return None
        if segments is None or self.words is None:
            raise InputError("This model's concepts are free words, which need the photos, and not only features.")
        maps = self.words.maps(vectors, segments)
        return maps if grid is None else averaged_over(maps, grid).float()

    def _lesson_inputs(self, concept_map: Tensor, features: Tensor, segments: Segments | None) -> Tensor:
        assert self.lesson is not None
        word_maps = self.word_maps(self.lesson.word_vectors, segments, features.shape[2:])
        return Lesson.inputs(concept_map, features, word_maps)

    def _finished(self, concept_map: Tensor, features: Tensor, segments: Segments | None) -> Tensor:
        """The classifier's map after the lesson and the choice, where there are any."""
        if self.lesson is not None:
            concept_map = self.lesson(self._lesson_inputs(concept_map, features, segments)).softmax(1)
        if self.choice is not None:
            word_maps = self.word_maps(self.choice.word_vectors, segments, features.shape[2:])
            concept_map = self.choice(concept_map, word_maps)
        return concept_map

    @overload
    def segment(self, images: Tensor) -> Tensor: ...
    @overload
    def segment(self, images: Sequence[Tensor]) -> list[Tensor]: ...
    def segment(self, images: Images) -> Tensor | list[Tensor]:
        """Concept shares ``(B, C, H, W)`` that sum to 1 in each pixel of the input, or a list of ``(C, H, W)``.

        A model with no decoder spreads its regions' shares by colour.
        """
        pixels = self.prepare(images)
        return self.segment_features(self.features(pixels), pixels, images)

    def segment_features(self, features: Tensor, pixels: Tensor, images: Images, *word_arrays: Tensor) -> Any:
        """``segment`` from region features. ``pixels`` are the prepared ``images``.

        ``word_arrays`` are those of ``describe_and_keep``, which spare a second search for free words.
        """
        if self.classifier is None:
            raise InputError("This model has no concepts, so it cannot segment a photo.")
        concept_map = self._run(self.classifier, features).softmax(1)
        if self.decoder is None:
            drafts = draft_of(concept_map, pixels)
        else:
            drafts = self._run(self.decoder, pixels, features, concept_map).float().softmax(1)
        segments = Segments(*word_arrays) if word_arrays else self.segments_needed(pixels, features)
        if self.lesson is not None:
            gates = draft_of(self.lesson.gates(self._lesson_inputs(concept_map, features, segments)), pixels)
            drafts = self.lesson.hand_over(drafts, F.interpolate(gates, drafts.shape[2:], mode="bilinear"))
        word_maps = None if self.choice is None else self.word_maps(self.choice.word_vectors, segments, None)

        def enlarged(some: slice, photos: Tensor) -> Tensor:
            shares = follow_edges(drafts[some], photos)
            if self.choice is not None:
                free = None if word_maps is None else spread_apart(word_maps[some], pixels[some], photos)
                shares = self.choice(shares, free)
            return self._result(shares)

        if isinstance(images, Tensor):
            return enlarged(slice(None), as_rgb(images))
        return [enlarged(slice(n, n + 1), as_rgb(image[None]))[0] for n, image in enumerate(images)]

    def describe(self, images: Images) -> Description:
        """The concept map, COV, embedding and category scores, in one pass."""
        return Description(*self.describe_and_keep(images)[: len(Description._fields)])

    def describe_and_keep(self, images: Images) -> list[Any]:
        """The four parts of ``describe``, then what ``segment_features`` needs again: the region features, and the
        arrays of the ``Segments`` if the concepts draw on free words. Each has a row for each image.
        """
        pixels = self.prepare(images)
        features = self.features(pixels)
        segments = self.segments_needed(pixels, features)
        return [*self.describe_features(features, segments=segments), features, *(segments or ())]

    def describe_features(
        self, features: Tensor, concept_map: Tensor | None = None, segments: Segments | None = None
    ) -> Description:
        """``describe`` from region features. A given ``concept_map`` stands in for the classifier's."""
        if concept_map is None and self.classifier is not None:
            concept_map = self._run(self.classifier, features).softmax(1)
        cov = None if self.pooling is None else self.pooling(concept_map)
        embedding = self.embed(cov, features)
        scores = None
        if self.method:
            scores = self._run(self.scorers[self.method], self.scored_vector(cov, embedding))
        if (self.lesson or self.choice) and concept_map is not None and self.pooling is not None:
            concept_map = self._finished(concept_map, features, segments)
            cov = self.pooling(concept_map)
        return Description(self._result(concept_map), self._result(cov), self._result(embedding), self._result(scores))

    def name_categories(self, category_scores: Tensor) -> list[str | None]:
        """Each photo's best category, or None where it is of none of them."""
        numbers = best_categories(category_scores.detach().float().cpu().numpy(), self.floor)
        return [self.categories[number] if number >= 0 else None for number in numbers]

    def embed(self, cov: Tensor | None, features: Tensor) -> Tensor:
        if self.embedding is not None:
            return self._run(self.embedding, cov, features.mean((2, 3)))
        return features.flatten(1) if cov is None else cov

    def scored_vector(self, cov: Tensor | None, embedding: Tensor) -> Tensor:
        """What the category scorers take."""
        return embedding if cov is None or self.scored == "embedding" else cov

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write ``config.json``, ``model.safetensors`` and a model card, each whole or not at all.

        A ``README.md`` that someone wrote or edited is left as it is.
        """
        write_model(self, Path(folder))

    def export_onnx(self, file: str | os.PathLike[str]) -> None:
        """Write the model as ONNX, in float32 and eval mode, with the concepts' names in its metadata.

        The input ``images`` is uint8 ``(B, 3, *size)``. The outputs are ``cov`` and ``concept_map``; a model without
        concepts has ``embedding`` alone.
        """
        if self.needs_segments:
            raise InputError("A model whose concepts are free words cannot be exported to ONNX.")
        model = deepcopy(self).cpu().float().eval()
        metadata = {"concepts": self.concepts, "feature_names": model.feature_names}
        write_onnx(model, SceneModel._exported_outputs, self.size, metadata, Path(file).expanduser())

    def _exported_outputs(self, images: Tensor) -> dict[str, Tensor]:
        if self.pooling is None:
            return {"embedding": self(images)}
        concept_map = self.forward_features(images)
        return {"cov": self.pooling(concept_map), "concept_map": concept_map}


def load(name: str | os.PathLike[str], trust: Collection[str] = ()) -> SceneModel:
    """A shipped model by name, a folder written by ``model.save``, or such a folder as ``hf-hub:OWNER/NAME``.

    It is on the CPU, in eval mode and in its saved type. Nothing is unpickled. Only scenecov's classes are built, and
    those of the packages named in ``trust``.
    """
    model = read_model(model_folder(name), [trust] if isinstance(trust, str) else list(trust))
    if not isinstance(model, SceneModel):
        raise InputError(f"{name} holds a {type(model).__name__}, not a whole model.")
    return model.eval()
