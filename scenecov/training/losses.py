"""The losses on a concept map and on a COV."""

import torch
import torch.nn.functional as F
from torch import Tensor

from scenecov.data.labels import RegionLabels


def region_loss(logits: Tensor, labels: RegionLabels, weights: Tensor | None = None) -> Tensor:
    """The mean over labelled pixels of −log of the summed probability of the concepts that their class allows.

    ``logits`` is ``(B, C, rows, cols)``, and ``weights`` ``(K,)`` weighs each kind of label. With no label it is 0.
    """
    shares = labels.shares.movedim(1, 3)
    if weights is not None:
        shares = shares * weights
    with torch.autocast(logits.device.type, enabled=False):
        allowed = logits.movedim(1, 3).float().softmax(3) @ labels.allowed.float().T
    return -(shares * (allowed + 1e-12).log()).sum() / shares.sum().clamp(min=1e-6)


def drift_loss(logits: Tensor, twin_logits: Tensor) -> Tensor:
    """The mean symmetric Kullback-Leibler divergence between two concept maps of the same regions."""
    one, other = logits.float().log_softmax(1), twin_logits.float().log_softmax(1)
    return ((one.exp() - other.exp()) * (one - other)).sum(1).mean() / 2


def retrieval_loss(cov: Tensor, categories: Tensor, temperature: float = 0.1) -> Tensor:
    """Neighbourhood component analysis: −log of the chance that a photo's soft nearest neighbour shares its category.

    Distances are those between the COVs ``(B, D)``, which a search uses. Photos with a negative category take no
    part, and it is 0 when no two photos share one.
    """
    with torch.autocast(cov.device.type, enabled=False):
        closeness = -(cov.float()[:, None] - cov.float()).square().sum(2) / temperature
    known = categories >= 0
    itself = torch.eye(len(cov), dtype=torch.bool, device=cov.device)
    others = known[:, None] & known & ~itself
    alike = others & (categories[:, None] == categories)
    log_chance_of_each = F.log_softmax(closeness.masked_fill(~others, -1e4), 1)
    log_chance_of_alike = log_chance_of_each.masked_fill(~alike, -1e4).logsumexp(1)
    asked = alike.any(1)
    return -(log_chance_of_alike * asked).sum() / asked.sum().clamp(min=1)
