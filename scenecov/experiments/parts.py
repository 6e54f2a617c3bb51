"""Building a method's features and classifier, from its config or from the model in ``init``."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from functools import reduce
from typing import Any

import torch
from torch import Tensor, nn

from scenecov import spec
from scenecov.errors import InputError
from scenecov.experiments import training_record
from scenecov.experiments.feature_store import is_fixed, learns
from scenecov.experiments.fingerprint import digest
from scenecov.experiments.settings import Layout, Method
from scenecov.features import Join, WordHistogram
from scenecov.features.word_space import WordSpace
from scenecov.model import SceneModel


class Parts:
    """Builds unfitted parts on the run's grid, with the same first weights each time."""

    def __init__(
        self,
        layout: Layout,
        concepts: Sequence[str],
        device: torch.device,
        seed: int,
        start: SceneModel | None = None,
        teacher: SceneModel | None = None,
    ) -> None:
        self.layout, self.device, self.seed, self.start, self.teacher = layout, device, seed, start, teacher
        self.concepts = list(concepts)
        self._fixed: dict[str, nn.Module] = {}

    @property
    def trained_on(self) -> Tensor | None:
        """The photos that the starting model or the teacher has learned from."""
        records = [model.trained_on for model in (self.start, self.teacher) if model is not None]
        return reduce(training_record.combined, records) if records else None

    def start_of(self, method: Method) -> SceneModel | None:
        """The saved model that the method goes on from."""
        return self.start if method.has_classifier else None

    def features(self, method: Method) -> nn.Module:
        """Fixed features are built once, since an encoder takes seconds to load."""
        start = self.start_of(method)
        key = digest(method.features, start is None)
        if key in self._fixed:
            return self._fixed[key]
        torch.manual_seed(self.seed)
        features = deepcopy(start.features) if start else spec.build(method.features, grid=self.layout.grid)
        features = features.to(self.device).eval()
        if is_fixed(features):
            self._fixed[key] = features
        return features

    def classifier(self, method: Method, in_features: int = 1) -> nn.Module | None:
        if not method.has_classifier:
            return None
        if self.start is not None:
            return deepcopy(self.start.classifier)
        torch.manual_seed(self.seed)
        offered: dict[str, Any] = {"in_features": in_features, "num_concepts": len(self.concepts)}
        if method.is_zero_shot:
            offered["concepts"] = self.concepts
        return spec.build(method.classifier, grid=self.layout.grid, **offered)

    def try_features(self, method: Method) -> None:
        """Run a method's features on a blank image, which shows a wrong grid before any photo is opened."""
        if method.is_zero_shot:
            self._check_zero_shot(method)
        blank = torch.zeros(1, 3, *self.layout.size, dtype=torch.uint8, device=self.device)
        for part, output in _outputs_before_fitting(self.features(method), blank):
            self.check_features(method, part, output)

    def _check_zero_shot(self, method: Method) -> None:
        if self.start is not None or self.teacher is not None:
            raise InputError(f"{method.name}: classifier=text is made of words alone, so it takes no init or teacher.")
        if not isinstance(features := self.features(method), WordSpace):
            raise InputError(
                f"{method.name}: classifier=text compares regions with words, and those of {type(features).__name__} "
                "cannot be. Set features=siglip."
            )
        if not self.concepts:
            raise InputError(
                f"{method.name}: classifier=text needs the names of concepts, and this data has none. "
                "Give them, as in concepts=[sky,water,trees,other]."
            )
        classifier: Any = self.classifier(method)
        if classifier.concepts != self.concepts:
            raise InputError(f"{method.name}: a classifier's concepts are the run's. Leave classifier.concepts out.")

    def check_features(self, method: Method, feature: nn.Module, output: object) -> None:
        """Refuse an ``output`` of ``feature`` that the method cannot go on with."""
        name, (rows, cols) = type(feature).__name__, self.layout.label_grid
        if not isinstance(output, Tensor) or output.ndim != 4:
            raise InputError(f"{method.name}: {name} must give features (B, D, rows, cols).")
        if method.has_classifier and output.shape[2:] != (rows, cols):
            raise InputError(
                f"{method.name}: {name} gives features on a {output.shape[2]}×{output.shape[3]} grid, but the labels "
                f"are on {rows}×{cols}. Set grid=[ROWS,COLS] for the whole run, and no other grid in its parts. "
                "A part of your own gets it from `grid: ${grid}` in its config."
            )


def _outputs_before_fitting(feature: nn.Module, blank: Tensor) -> Iterator[tuple[nn.Module, object]]:
    """The parts of ``feature`` whose grid is known without fitting, each with an output on that grid."""
    if isinstance(feature, Join):
        for part in feature.inputs():
            yield from _outputs_before_fitting(part, blank)
    elif isinstance(feature, WordHistogram):
        grid = feature.grid if feature.pyramid is None else (1, 1)
        yield feature, torch.empty(1, 0, *grid)
    elif not any(learns(step) for step in feature.modules()):
        with torch.no_grad():
            output = feature(blank)
        yield feature, output
