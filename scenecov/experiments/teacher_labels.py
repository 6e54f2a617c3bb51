"""Labels from a teacher, a saved model whose answers on each photo settle what the photo's mask leaves open.

The teacher sees the photo as it is, and its answers move with each view's crop. A darker or hazier view therefore has
the same labels, even where the mask allows rocks, foliage and snow alike.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from scenecov.data import RegionLabels
from scenecov.experiments.feature_store import FeatureStore
from scenecov.model import SceneModel


def within_mask(concept_map: Tensor, mask: Tensor, allowed: Tensor) -> Tensor:
    """A ``(C, rows, cols)`` map on the pixels of an ``(H, W)`` mask, shared among the concepts that each one allows.

    >>> allowed = torch.tensor([[True, True, False]])
    >>> within_mask(torch.tensor([0.1, 0.3, 0.6]).view(3, 1, 1), torch.tensor([[0, 1]]), allowed)[:, 0].T
    tensor([[0.1000, 0.3000, 0.6000],
            [0.2500, 0.7500, 0.0000]])
    """
    anything = torch.ones_like(allowed[:1])  # for unlabelled pixels
    permitted = torch.cat([anything, allowed])[mask.long()].movedim(2, 0)
    shares = (F.interpolate(concept_map[None], mask.shape, mode="bilinear")[0] + 1e-9) * permitted
    return shares / shares.sum(0)


@torch.no_grad()
def taught_labels(teacher: SceneModel, store: FeatureStore, training: Tensor, masks: Tensor) -> list[RegionLabels]:
    """For each view, the labels of the ``training`` photos, whose small ``masks`` are ``(N, H, W)``."""
    photos = store.photos
    allowed, grid = photos.labels().allowed, photos.labels().shares.shape[2:]
    pixel_numbers = torch.arange(masks[0].numel()).view_as(masks[0])
    shares = torch.empty(photos.views.count, len(training), len(teacher.concepts), *grid)
    for places, features in store.batches(teacher.features, training):
        concept_maps = teacher.describe_features(features).concept_map.float().cpu()
        for place, concept_map in zip(places.tolist(), concept_maps, strict=True):
            pixels = within_mask(concept_map, masks[place], allowed).flatten(1)
            for view in range(photos.views.count):
                sources = photos.moved(pixel_numbers, int(training[place]), view)
                shares[view, place] = F.adaptive_avg_pool2d(pixels[:, sources], grid)
    each_alone = torch.eye(len(teacher.concepts), dtype=torch.bool)
    return [RegionLabels(of_view, each_alone) for of_view in shares]
