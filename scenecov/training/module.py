"""The LightningModule that trains a model's classifier, and its features if they can be trained."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from scenecov.data.labels import RegionLabels
from scenecov.data.views import exposed
from scenecov.errors import InputError, choices
from scenecov.model import SceneModel
from scenecov.training.epochs import PhotoModule, decayed_groups
from scenecov.training.losses import drift_loss, region_loss, retrieval_loss


@dataclass
class TrainingSet:
    """N photos in V views each."""

    inputs: Callable[[Tensor, Tensor], Tensor]  # photos (B,) and their views (B,) to region features, or to pixels
    labels: Sequence[RegionLabels]  # for each view
    categories: Tensor  # (N,), negative where there is none
    pixels: bool = False  # whether ``inputs`` gives pixels, so that the features are trained too
    teacher_features: Callable[[Tensor, Tensor], Tensor] | None = None  # as ``inputs``, and centred
    twins: Tensor | None = None  # (V,): the view that differs from each in light alone, or −1


class SceneBatch(NamedTuple):
    """The photos of one step. The region loss needs only the first two."""

    inputs: Tensor  # region features, or pixels
    shares: Tensor  # of the region labels
    categories: Tensor | None = None
    originals: Tensor | None = None  # the places of the photos whose twins end the batch
    teacher_features: Tensor | None = None


class SceneModule(PhotoModule):
    """Minimises the region loss plus ``retrieval`` times the retrieval loss.

    A kind of label is weighted by its frequency to the power ``−balance``, since rare concepts decide retrieval.
    ``favour`` raises some concepts' log odds by the given amounts, which the loss is not told of.
    Features that are trained see more than the views if there is ``jitter``: half of the batches are mirrored, and
    each photo's exposure moves by up to that many stops. ``imitation`` weighs how far the classifier's hidden map,
    through a linear layer, points away from a teacher's features. ``steadiness`` weighs how far a view's concept map
    is from its twin's. With ``muon``, the matrices that the classifier lists in ``hidden_matrices()`` are trained by
    Muon. All else is by AdamW.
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
        imitation: float = 0.0,
        muon: bool = False,
        steadiness: float = 0.0,
        favour: Mapping[str, float] | None = None,
    ) -> None:
        require_twins(steadiness, data.twins)
        useful = data.labels[0].shares.flatten(1).any(1).cpu()  # a photo with region labels
        if retrieval > 0:
            useful |= data.categories.cpu() >= 0
        if not useful.any():
            raise InputError("No training photo has region labels.")
        super().__init__(useful.nonzero()[:, 0], len(data.labels), batch_size, seed)
        self.model, self.data = model, data
        self.learning_rate, self.weight_decay, self.features_rate = learning_rate, weight_decay, features_rate
        self.retrieval, self.temperature, self.jitter = retrieval, temperature, jitter
        self.imitation, self.muon, self.steadiness = imitation, muon, steadiness
        self.projection = self._projection() if imitation else nn.Identity()
        self.shares = torch.stack([labels.shares for labels in data.labels])
        amounts = self.shares[0].sum((0, 2, 3))
        self.register_buffer("weights", (amounts + 1e-3 * amounts.sum() + 1e-9) ** -balance, persistent=False)
        self.register_buffer("allowed", data.labels[0].allowed, persistent=False)
        self.register_buffer("favour", favour_by_concept(favour or {}, model.concepts), persistent=False)

    def _projection(self) -> nn.Linear:
        classifier: Any = self.model.classifier
        if self.data.teacher_features is None or not hasattr(classifier, "hidden_and_logits"):
            raise InputError("training.imitation needs a teacher, and a classifier with a hidden map.")
        first = torch.zeros(1, dtype=torch.int64)
        wanted = self.data.teacher_features(first, first)
        if wanted.shape[2:] != self.data.labels[0].shares.shape[2:]:
            raise InputError("training.imitation needs a teacher that has the run's grid.")
        return nn.Linear(classifier.width, wanted.shape[1])

    def load(self, photos: Tensor, views: Tensor) -> SceneBatch:
        originals = None
        if self.steadiness and self.data.twins is not None:
            twins = self.data.twins[views]
            originals = (twins >= 0).nonzero()[:, 0]
            photos, views = torch.cat([photos, photos[originals]]), torch.cat([views, twins[originals]])
        maps = {"inputs": self.data.inputs(photos, views), "shares": self.shares[views, photos]}
        if self.imitation and self.data.teacher_features is not None:
            maps["teacher_features"] = self.data.teacher_features(photos, views)
        if self.data.pixels and self.jitter:
            stops = self.jitter * (2 * torch.rand(len(photos), 1, 1, 1) - 1)
            maps["inputs"] = exposed(maps["inputs"] / 255, stops).mul_(255).round_().byte()
            if torch.rand(()) < 0.5:
                maps = {name: each.flip(3) for name, each in maps.items()}
        return SceneBatch(categories=self.data.categories[photos], originals=originals, **maps)

    def training_step(self, batch: SceneBatch) -> Tensor:
        classifier: Any = self.model.classifier
        assert self.model.pooling is not None
        features = self.model.features(batch.inputs) if self.data.pixels else batch.inputs
        losses = {}
        if batch.teacher_features is not None:
            hidden, logits = classifier.hidden_and_logits(features)
            guessed, wanted = self.projection(hidden.movedim(1, 3)), batch.teacher_features.movedim(1, 3)
            losses["imitation_loss"] = 1 - F.cosine_similarity(guessed, wanted, 3).mean()
        else:
            logits = classifier(features)
        labels = RegionLabels(batch.shares, self.get_buffer("allowed"))
        losses["region_loss"] = region_loss(logits - self.get_buffer("favour"), labels, self.get_buffer("weights"))
        if self.retrieval:
            assert batch.categories is not None
            cov = self.model.pooling(logits.float().softmax(1))
            losses["retrieval_loss"] = retrieval_loss(cov, batch.categories, self.temperature)
        if batch.originals is not None and len(batch.originals):
            losses["drift_loss"] = drift_loss(logits[batch.originals], logits[-len(batch.originals) :])
        if self.trainer.loggers:
            self.log_dict(losses, batch_size=len(batch.inputs))
        weights = {
            "region_loss": 1.0,
            "retrieval_loss": self.retrieval,
            "imitation_loss": self.imitation,
            "drift_loss": self.steadiness,
        }
        return torch.stack([weights[name] * loss for name, loss in losses.items()]).sum()

    def parameter_groups(self) -> list[dict[str, Any]]:
        classifier: Any = self.model.classifier
        matrices = classifier.hidden_matrices() if self.muon and hasattr(classifier, "hidden_matrices") else []
        heads = [*classifier.parameters(), *self.projection.parameters()]
        others = [parameter for parameter in heads if not any(parameter is matrix for matrix in matrices)]
        groups = decayed_groups(others, self.learning_rate, self.weight_decay)
        if matrices:
            groups.append(
                {"params": matrices, "lr": self.learning_rate, "weight_decay": self.weight_decay, "muon": True}
            )
        features = [parameter for parameter in self.model.features.parameters() if parameter.requires_grad]
        return [*groups, {"params": features, "lr": self.features_rate}]


def require_twins(steadiness: float, twins: Tensor | None) -> None:
    if steadiness < 0:
        raise InputError(f"training.steadiness is a weight of 0 or more, got {steadiness!r}.")
    if steadiness and (twins is None or (twins < 0).all()):
        raise InputError("training.steadiness needs views.twins=true.")


def favour_by_concept(favour: Mapping[str, float], concepts: Sequence[str]) -> Tensor:
    """``(concepts, 1, 1)``, with 0 for those that are not named."""
    for name in favour:
        if name not in concepts:
            raise InputError(f"training.favour names {name!r}, which is not a concept. {choices(str(name), concepts)}")
    return torch.tensor([float(favour.get(name, 0)) for name in concepts]).view(-1, 1, 1)
