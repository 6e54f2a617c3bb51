"""Query by example, with query expansion."""

from functools import partial
from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from scenecov.errors import InputError, choices, require_positive
from scenecov.fitted import Fitted
from scenecov.ops import knn
from scenecov.ops.neighbors import Neighbors, exact_neighbors, knn_by
from scenecov.ops.shortlists import Shortlist, centred, middle_of

_BACKENDS = ("torch", "faiss")
_FAISS_GPU_K = 2048


def faiss_knn(queries: Tensor, base: Tensor, k: int) -> Neighbors:
    """:func:`scenecov.ops.knn` with candidates from faiss's flat index, on the GPU for CUDA tensors if faiss can."""
    try:
        import faiss
    except ImportError as error:
        raise InputError(
            'faiss is not installed. In the checkout, run pip install ".[faiss]"; or use search.backend=torch.'
        ) from error
    return knn_by(partial(exact_neighbors, propose=partial(_faiss_shortlist, faiss)), queries, base, k)


def _faiss_shortlist(faiss: Any, queries: Tensor, base: Tensor, keep: int) -> Shortlist:
    middle = middle_of(base)
    queries, offsets = centred(queries, middle, torch.float32)
    rows, lengths = centred(base, middle, torch.float32)
    usable = lengths.isfinite().nonzero()[:, 0]
    if len(usable) < len(rows):
        rows = rows[usable]
    index = faiss.IndexFlatL2(base.shape[1])
    if base.is_cuda and keep <= _FAISS_GPU_K and faiss.get_num_gpus():
        resources = faiss.StandardGpuResources()
        index = faiss.index_cpu_to_gpu(resources, base.device.index, index)
    index.add(rows.cpu().numpy())
    squares, places = (torch.from_numpy(part).to(base.device) for part in index.search(queries.cpu().numpy(), keep))
    # faiss pads a short list with −1, which then picks the 0 at the end.
    indices = F.pad(usable, (0, 1))[places]
    cutoffs = torch.where(places[:, -1] >= 0, squares[:, -1].double(), torch.inf)
    return Shortlist(indices, cutoffs, offsets.double(), torch.float32)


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
        neighbors = min(self.expand, int(self.most * len(base)))
        if neighbors:
            _, near_queries = nearest(queries, base, neighbors)
            _, near_base = nearest(base, base, min(neighbors + 1, len(base)))  # each photo's list holds itself
            queries = F.normalize(queries + F.embedding_bag(near_queries, base, mode="sum"))
            base = F.normalize(F.embedding_bag(near_base, base, mode="sum"))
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
        _, nearest = knn(vectors, self.vectors, k)
        return (self.members[nearest] * votes[:, None]).sum(1)
