"""Cutting a photo into a few segments of like patches, each with one vector that words can be compared with."""

import torch
import torch.nn.functional as F
from torch import Tensor

_ECHO = 10.0  # how strongly a patch is discounted for being like the whole photo
_AFFINITY = 0.1  # the temperature at which patches that look alike share their vectors
_MEANING = 2.0  # the weight of those shared vectors in clustering, against 1 for looks
_ROUNDS = 8


def segment_patches(vectors: Tensor, whole: Tensor, looks: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Each patch's segment ``(B, patches)``, and the weights ``(B, count, patches)`` that average over each segment.

    SigLIP keeps what it knows of the ``whole`` photo in patches of plain background, whose ``vectors`` then name the
    subject. So such patches count for little, and the borders follow ``looks``, from an encoder that is free of this.
    """
    trust = torch.exp(-_ECHO * (vectors * whole[:, None]).sum(2))
    looks = F.normalize(looks, dim=2)
    alike = looks @ looks.mT
    shared = F.normalize(((alike / _AFFINITY).softmax(2) * trust[:, None]) @ vectors, dim=2)
    segments = _kmeans(alike + _MEANING**2 * shared @ shared.mT, count)
    members = F.one_hot(segments, count).mT + 1e-9  # an empty segment gets the photo's mean
    return segments, F.normalize(members * trust[:, None], p=1, dim=2, eps=1e-30)


def _kmeans(products: Tensor, count: int) -> Tensor:
    """The cluster of each point, from the points' ``(B, n, n)`` inner products. Nothing is random."""
    clusters = _greedy_start(products, count)
    for _ in range(_ROUNDS):
        members = F.one_hot(clusters, count).to(products.dtype)
        sizes = members.sum(1, keepdim=True)
        averaging = members / sizes.clamp(min=1)
        with_centres = products @ averaging
        distances = (averaging * with_centres).sum(1, keepdim=True) - 2 * with_centres
        clusters = distances.masked_fill(sizes == 0, torch.inf).argmin(2)
    return clusters


def _greedy_start(products: Tensor, count: int) -> Tensor:
    """Clusters around points that are chosen in turn, each to lower the sum of squared distances most."""
    squares = products.diagonal(dim1=1, dim2=2)
    distances = squares[:, :, None] + squares[:, None] - 2 * products
    photos = torch.arange(len(products), device=products.device)
    nearest, to_chosen = distances.amax(1), []
    for _ in range(count):
        best = torch.minimum(nearest[:, None], distances).sum(2).argmin(1)
        to_chosen.append(distances[photos, best])
        nearest = torch.minimum(nearest, to_chosen[-1])
    return torch.stack(to_chosen, 2).argmin(2)
