"""The LightningModule that trains a model's classifier, and its features if they can be trained."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from scenecov.data.labels import RegionLabels
from scenecov.data.views import exposed
from scenecov.errors import InputError
from scenecov.model import SceneModel
from scenecov.training.epochs import PhotoModule, decayed_groups
from scenecov.training.losses import region_loss, retrieval_loss


@dataclass
class TrainingSet:
    """N photos in V views each."""

    inputs: Callable[[Tensor, Tensor], Tensor]  # photos (B,) and their views (B,) to region features, or to pixels
    labels: Sequence[RegionLabels]  # for each view
    categories: Tensor  # (N,), negative where there is none
    pixels: bool = False  # whether ``inputs`` gives pixels, so that the features are trained too


class SceneModule(PhotoModule):
    """Minimises the region loss plus ``retrieval`` times the retrieval loss.

    A kind of label is weighted by its frequency to the power ``−balance``, since rare concepts decide retrieval.
    Features that are trained see more than the views if there is ``jitter``: half of the batches are mirrored, and
    each photo's exposure moves by up to that many stops.
    """

    def __init__(
        self,
        model: SceneModel,
        data: TrainingSet,
        learning_rate: float = 1e-2,
        weight_decay: float = 0.1,
        batch_size: int = 16,
        balance: float = 0.3,
        retrieval: float = 0.0,
        temperature: float = 0.1,
        features_rate: float = 2e-5,
        seed: int = 0,
        jitter: float = 0.0,
    ) -> None:
        useful = data.labels[0].shares.flatten(1).any(1).cpu()  # a photo with region labels
        if retrieval > 0:
            useful |= data.categories.cpu() >= 0
        if not useful.any():
            raise InputError("No training photo has region labels.")
        super().__init__(useful.nonzero()[:, 0], len(data.labels), batch_size, seed)
        self.model, self.data = model, data
        self.learning_rate, self.weight_decay, self.features_rate = learning_rate, weight_decay, features_rate
        self.retrieval, self.temperature, self.jitter = retrieval, temperature, jitter
        self.shares = torch.stack([labels.shares for labels in data.labels])
        amounts = self.shares[0].sum((0, 2, 3))
        self.register_buffer("weights", (amounts + 1e-3 * amounts.sum() + 1e-9) ** -balance, persistent=False)
        self.register_buffer("allowed", data.labels[0].allowed, persistent=False)

    def load(self, photos: Tensor, views: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        inputs, shares = self.data.inputs(photos, views), self.shares[views, photos]
        if self.data.pixels and self.jitter:
            stops = self.jitter * (2 * torch.rand(len(inputs), 1, 1, 1) - 1)
            inputs = exposed(inputs / 255, stops).mul_(255).round_().byte()
            if torch.rand(()) < 0.5:
                inputs, shares = inputs.flip(3), shares.flip(3)
        return inputs, shares, self.data.categories[photos]

    def training_step(self, batch: tuple[Tensor, Tensor, Tensor]) -> Tensor:
        inputs, shares, categories = batch
        assert self.model.classifier is not None and self.model.pooling is not None
        features = self.model.features(inputs) if self.data.pixels else inputs
        logits = self.model.classifier(features)
        labels = RegionLabels(shares, self.get_buffer("allowed"))
        losses = {"region_loss": region_loss(logits, labels, self.get_buffer("weights"))}
        if self.retrieval:
            cov = self.model.pooling(logits.float().softmax(1))
            losses["retrieval_loss"] = retrieval_loss(cov, categories, self.temperature)
        if self.trainer.loggers:
            self.log_dict(losses, batch_size=len(inputs))
        return losses["region_loss"] + self.retrieval * losses.get("retrieval_loss", 0)

    def parameter_groups(self) -> list[dict[str, Any]]:
        assert self.model.classifier is not None
        classifier = decayed_groups(self.model.classifier.parameters(), self.learning_rate, self.weight_decay)
        features = [parameter for parameter in self.model.features.parameters() if parameter.requires_grad]
        return [*classifier, {"params": features, "lr": self.features_rate}]
