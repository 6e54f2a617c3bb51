"""One region classifier for the upper half of a photo and another for the lower."""

from copy import deepcopy
from typing import Any, Self

import torch
from torch import Tensor, nn

from scenecov.data.labels import RegionLabels
from scenecov.errors import InputError


class Halves(nn.Module):
    """Two copies of ``classifier``, one that has a ``fit`` method, each fitted on its half of the grid's rows."""

    def __init__(self, classifier: nn.Module) -> None:
        super().__init__()
        if not hasattr(classifier, "fit"):
            raise InputError("Halves needs a classifier with a fit method, such as the SVM or k-NN.")
        self.classifier: Any = classifier
        self.lower: Any = deepcopy(classifier)

    def fit(self, features: Tensor, labels: RegionLabels) -> Self:
        upper, lower = features.chunk(2, 2)
        upper_shares, lower_shares = labels.shares.chunk(2, 2)
        self.classifier.fit(upper, RegionLabels(upper_shares, labels.allowed))
        self.lower.fit(lower, RegionLabels(lower_shares, labels.allowed))
        return self

    def forward(self, features: Tensor) -> Tensor:
        upper, lower = features.chunk(2, 2)
        return torch.cat([self.classifier(upper), self.lower(lower)], 2)

    def training_logits(self, features: Tensor, photos: Tensor) -> Tensor:
        if not hasattr(self.classifier, "training_logits"):
            return self(features)
        upper, lower = features.chunk(2, 2)
        return torch.cat([self.classifier.training_logits(upper, photos), self.lower.training_logits(lower, photos)], 2)
