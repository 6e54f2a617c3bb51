"""A region classifier that is made of its concepts' names, and needs no labels."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor

from scenecov.concepts.concept_words import Synonyms, concept_words
from scenecov.concepts.regions import as_map, as_regions
from scenecov.errors import InputError
from scenecov.fitted import Fitted
from scenecov.ops.products import products
from scenecov.words.checkpoint import WIDTH

PROMPTS = ("a photo of {}", "a landscape with {}")


class TextClassifier(Fitted):
    """Names each of SigLIP 2's regions by the concept whose words it is most like.

    A concept's vector is the mean over its name and synonyms, each put in place of ``{}`` in each of ``prompts``. Its
    logit is the region's cosine with that, over ``temperature``. Only ``fit``, which takes no data, runs the text
    tower: a saved model holds the vectors.
    """

    vectors: Tensor  # (C, 768)

    def __init__(
        self,
        concepts: Sequence[str],
        synonyms: Synonyms | None = None,
        usual_synonyms: bool = True,
        prompts: Sequence[str] = PROMPTS,
        temperature: float = 0.01,
    ) -> None:
        super().__init__("vectors")
        is_list = isinstance(prompts, list | tuple) and len(prompts) > 0
        if not is_list or not all(isinstance(prompt, str) and "{}" in prompt for prompt in prompts):
            raise InputError(f"prompts must be a list of texts, each with {{}} for the word; got {prompts!r}.")
        if not isinstance(temperature, int | float) or not 0 < temperature < math.inf:
            raise InputError(f"temperature must be a number above 0, got {temperature!r}.")
        self.concepts, self.synonyms, self.usual_synonyms = list(concepts), synonyms, usual_synonyms
        self.prompts, self.temperature = list(prompts), temperature
        self._words = concept_words(concepts, synonyms, usual_synonyms)

    def fit(self) -> Self:
        texts = [[prompt.replace("{}", word) for word in words for prompt in self.prompts] for words in self._words]
        self.vectors = torch.stack([_mean_vector(tuple(some)) for some in texts]).to(self.vectors.device)
        return self

    def forward(self, features: Tensor) -> Tensor:
        self.require_fitted()
        if features.ndim != 4 or features.shape[1] != WIDTH:
            raise InputError(f"Expected SigLIP 2's regions, (B, {WIDTH}, rows, cols); got {tuple(features.shape)}.")
        cosines = products(F.normalize(as_regions(features)), self.vectors)
        return as_map(cosines / self.temperature, features)


@lru_cache(maxsize=4096)  # every fold asks for the same texts
def _mean_vector(texts: tuple[str, ...]) -> Tensor:
    from scenecov.words.text_tower import text_tower

    return F.normalize(torch.from_numpy(text_tower()(texts)).mean(0), dim=0)
