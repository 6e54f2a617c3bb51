"""Query by example, with query expansion."""

from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from scenecov.errors import InputError, choices, require_positive
from scenecov.fitted import Fitted
from scenecov.ops import knn
from scenecov.ops.neighbors import exact_order

_BACKENDS = ("torch", "faiss")
_FAISS_GPU_K = 2048


def faiss_knn(queries: Tensor, base: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """:func:`scenecov.ops.knn` through faiss's flat index, on the GPU for CUDA tensors if faiss can."""
    try:
        import faiss
    except ImportError as error:
        raise InputError(
            "faiss is not installed. Install faiss-gpu or faiss-cpu, or use search.backend=torch."
        ) from error
    if k > len(base):
        raise InputError(f"k = {k} is more than the {len(base)} vectors in the base.")
    keep, middle = min(k + 16, len(base)), base.float().mean(0)
    index: Any = faiss.IndexFlatL2(base.shape[1])
    if base.is_cuda and keep <= _FAISS_GPU_K and faiss.get_num_gpus():
        resources = faiss.StandardGpuResources()
        index = faiss.index_cpu_to_gpu(resources, base.device.index, index)
    index.add((base - middle).detach().float().cpu().numpy())
    found = torch.from_numpy(index.search((queries - middle).detach().float().cpu().numpy(), keep)[1])
    distances, indices = exact_order(queries.float(), base.float(), found.to(base.device))
    return distances[:, :k], indices[:, :k]


class ExampleSearch(nn.Module):
    """Ranks a searched set by distance to each query.

    With ``expand``, queries and searched photos are first each replaced by the mean of their ``expand`` nearest
    searched photos and themselves. In a small set, fewer are used: at most the share ``most`` of it.
    """

    def __init__(self, backend: str = "torch", expand: int = 0, most: float = 0.1) -> None:
        super().__init__()
        if backend not in _BACKENDS:
            raise InputError(f"{backend!r} is not a search backend. {choices(backend, _BACKENDS)}")
        self.backend, self.expand, self.most = backend, expand, most

    def forward(self, queries: Tensor, base: Tensor, k: int | None = None) -> tuple[Tensor, Tensor]:
        """Distances and indices ``(Q, k)``, nearest first; by default the whole ranking."""
        nearest = faiss_knn if self.backend == "faiss" else knn
        if neighbors := min(self.expand, int(self.most * len(base))):
            around = F.embedding_bag(nearest(queries, base, neighbors)[1], base, mode="sum")
            queries = F.normalize(queries + around)
            base = F.normalize(F.embedding_bag(nearest(base, base, min(neighbors + 1, len(base)))[1], base, mode="sum"))
        return nearest(queries, base, k or len(base))


class NeighborVotes(Fitted):
    """A category scorer that queries by example: each category's share of the ``k`` nearest training photos.

    The votes fall with rank, which also keeps ties rare.
    """

    vectors: Tensor
    members: Tensor

    def __init__(self, k: int = 30) -> None:
        super().__init__("vectors", "members")
        require_positive(k=k)
        self.k = k

    def fit(self, vectors: Tensor, categories: Tensor, count: int) -> Self:
        self.vectors = vectors.detach().float().clone()
        self.members = (categories[:, None] == torch.arange(count, device=categories.device)).float()
        return self

    def forward(self, vectors: Tensor) -> Tensor:
        self.require_fitted()
        k = min(self.k, len(self.vectors))
        votes = torch.arange(k, 0, -1, device=vectors.device) / (k * (k + 1) / 2)
        return (self.members[knn(vectors, self.vectors, k)[1]] * votes[:, None]).sum(1)
