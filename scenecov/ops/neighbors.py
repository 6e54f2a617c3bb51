"""Exact nearest neighbours in bounded memory.

Matrix products estimate distances quickly, and their error has a bound. They only ever rule rows out. Whatever they
leave in doubt is measured from differences, in float64.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from scenecov.errors import InputError, require_positive
from scenecov.ops.dispatch import register
from scenecov.ops.distances import block_size, pair_distances, product_error
from scenecov.ops.shortlists import Shortlist, middle_of, shortlist

Neighbors = tuple[Tensor, Tensor]  # distances and indices, both (Q, k)
_SPARE = 16  # candidates beyond k. With them, few queries are left in doubt.
_RESCANNED = 256  # queries at a time


def knn(queries: Tensor, base: Tensor, k: int) -> Neighbors:
    """The ``k`` rows of ``base`` ``(N, D)`` nearest to each of ``queries`` ``(Q, D)``.

    Returns Euclidean distances and int64 indices, both ``(Q, k)``, nearest first. They are those of float64
    differences, so a copy is at exactly 0. Ties go to the lower index, and a row that holds NaN comes last. The
    distances are float32, or float64 for such input, and have gradients.

    >>> distances, indices = knn(torch.tensor([[0.0, 0.0]]), torch.tensor([[6.0, 8.0], [3.0, 4.0]]), k=2)
    >>> distances.tolist(), indices.tolist()
    ([[5.0, 10.0]], [[1, 0]])
    """
    return knn_by(torch.ops.scenecov.knn.default, queries, base, k)


def knn_by(search: Callable[[Tensor, Tensor, int], Neighbors], queries: Tensor, base: Tensor, k: int) -> Neighbors:
    """Check the arguments of :func:`knn`, and give them to ``search`` in a float type that holds them exactly."""
    require_positive(k=k)
    if queries.ndim != 2 or base.ndim != 2 or queries.shape[1] != base.shape[1] or base.shape[1] == 0:
        raise InputError(f"Pass queries (Q, D) and base (N, D); got {tuple(queries.shape)} and {tuple(base.shape)}.")
    if queries.device != base.device:
        raise InputError(f"The queries are on {queries.device} and the base on {base.device}.")
    if k > len(base):
        raise InputError(f"k = {k} is more than the {len(base)} vectors in the base.")
    result = torch.float64 if torch.float64 in (queries.dtype, base.dtype) else torch.float32
    long_integers = any(not part.is_floating_point() and part.dtype.itemsize >= 4 for part in (queries, base))
    working = torch.float64 if long_integers else result
    device = torch.device("cpu") if base.device.type == "mps" else base.device  # MPS has no float64
    distances, indices = search(_moved(queries, device, working), _moved(base, device, working), k)
    return distances.to(result).to(base.device), indices.to(base.device)


def _moved(vectors: Tensor, device: torch.device, dtype: torch.dtype) -> Tensor:
    return vectors.to(device).to(dtype).contiguous()


def exact_neighbors(
    queries: Tensor, base: Tensor, k: int, propose: Callable[[Tensor, Tensor, int], Shortlist] = shortlist
) -> Neighbors:
    """The body of the op. ``propose`` makes the shortlists; it decides the speed, and never the result."""
    queries, base = queries.detach(), base.detach()
    if not len(queries):
        distances, indices = _fake(queries, base, k)
    elif 8 * k > len(base) and base.shape[1] > 64 and base.dtype == torch.float32:
        distances, indices = _rank_whole_base(queries, base, k)
    elif k + _SPARE >= len(base):
        distances, indices = _measure(queries, base, _first_rows(queries, len(base)), k)
    else:
        distances, indices = _settle(queries, base, k, propose(queries, base, k + _SPARE))
    return distances.to(base.dtype).contiguous(), indices.contiguous()


def _first_rows(queries: Tensor, count: int) -> Tensor:
    return torch.arange(count, device=queries.device).expand(len(queries), -1)


def _measure(queries: Tensor, base: Tensor, candidates: Tensor, k: int) -> Neighbors:
    """The nearest ``k`` of each query's candidates."""
    candidates = candidates.sort(1).values  # so that a stable sort gives ties to the lower index
    rows = torch.arange(len(queries), device=queries.device)[:, None]
    distances, order = pair_distances(queries, base, rows, candidates).sort(dim=1, stable=True)
    return distances[:, :k], candidates.gather(1, order[:, :k])


def _settle(queries: Tensor, base: Tensor, k: int, listed: Shortlist) -> Neighbors:
    """Measure the shortlists, and search again for each query whose list may lack a neighbour."""
    distances, indices = _measure(queries, base, listed.indices, k)
    radii = torch.where(listed.cutoffs.isfinite(), distances[:, -1], torch.inf)  # a list that is not full may repeat
    highest_estimate = radii.square() + product_error(listed.offsets, radii, base.shape[1], listed.dtype)
    certain = listed.cutoffs > highest_estimate
    doubtful = (~certain).nonzero()[:, 0]
    for start in range(0, len(doubtful), _RESCANNED):
        some = doubtful[start : start + _RESCANNED]
        distances[some], indices[some] = _rescan(queries[some], base, k, radii[some])
    return distances, indices


def _rescan(queries: Tensor, base: Tensor, k: int, radii: Tensor) -> Neighbors:
    """Measure every row that a float64 product cannot rule out. Each query has ``k`` rows within its radius."""
    width, middle = base.shape[1], middle_of(base).double()
    moved = queries - middle
    offsets = moved.norm(dim=1)
    distances, indices = _measure(queries, base, _first_rows(queries, k), k)
    step = max(256, block_size(base) // (4 * max(width, len(queries))))
    for start in range(k, len(base), step):
        radii = torch.fmin(radii, distances[:, -1])
        highest_score = radii.square() - offsets.square() + product_error(offsets, radii, width, torch.float64)
        part = base[start : start + step] - middle
        scores = torch.addmm(part.norm(dim=1).square_(), moved, part.T, alpha=-2)
        ruled_out = scores > highest_score[:, None]
        rows, columns = (~ruled_out).nonzero().unbind(1)
        columns = columns + start
        measured = pair_distances(queries, base, rows, columns)
        no_better = (measured >= distances[rows, -1]) | measured.isnan()
        if not no_better.all():
            distances, indices = _merge(distances, indices, rows[~no_better], measured[~no_better], columns[~no_better])
    return distances, indices


def _merge(distances: Tensor, indices: Tensor, rows: Tensor, measured: Tensor, columns: Tensor) -> Neighbors:
    """Let later ``columns`` of the base compete for places. ``rows``, which ascends, says for which query each is."""
    k = distances.shape[1]
    places = torch.arange(len(rows), device=rows.device) - torch.searchsorted(rows, rows)  # among that query's own
    shape = len(distances), int(places.max()) + 1
    more_distances, more_indices = distances.new_full(shape, torch.nan), indices.new_zeros(shape)  # NaN sorts last
    more_distances[rows, places], more_indices[rows, places] = measured, columns
    distances, order = torch.cat([distances, more_distances], 1).sort(dim=1, stable=True)
    return distances[:, :k], torch.cat([indices, more_indices], 1).gather(1, order[:, :k])


def _rank_whole_base(queries: Tensor, base: Tensor, k: int) -> Neighbors:
    """When much of a float32 base is kept, a float64 product settles nearly every distance, far faster."""
    distances, indices, middle = [], [], middle_of(base).double()
    for some in queries.split(max(1, block_size(base) // len(base))):
        squares, offsets = _float64_squares(some, base, middle)
        ranked, order = squares.sort(dim=1)
        _correct_ranking(some, base, offsets, ranked.clamp_(min=0).sqrt_(), order)
        distances.append(ranked[:, :k].float())
        indices.append(order[:, :k].clone())
    return torch.cat(distances), torch.cat(indices)


def _float64_squares(queries: Tensor, base: Tensor, middle: Tensor) -> tuple[Tensor, Tensor]:
    """``(Q, N)`` squared distances by a product, and ``(Q, 1)`` distances from the middle, in little memory."""
    crossed = queries.new_zeros(len(queries), len(base), dtype=torch.float64)
    query_squares, base_squares = crossed.new_zeros(len(queries), 1), crossed.new_zeros(len(base))
    step = max(64, block_size(base) // (len(base) + len(queries)))
    for left, right, centre in zip(queries.split(step, 1), base.split(step, 1), middle.split(step), strict=True):
        left, right = left - centre, right - centre
        crossed.addmm_(left, right.T, alpha=-2)
        query_squares += left.square().sum(1, keepdim=True)
        base_squares += right.square().sum(1)
    return crossed + query_squares + base_squares, query_squares.sqrt()


def _correct_ranking(queries: Tensor, base: Tensor, offsets: Tensor, ranked: Tensor, order: Tensor) -> None:
    """In place, measure each estimate whose error could change its float32 value, or its place in the order."""
    squares = ranked.square()
    error = 2 * product_error(offsets, ranked, base.shape[1], torch.float64)  # twice, as these are only estimates
    least, most = (squares - error).clamp_(min=0).sqrt_(), (squares + error).sqrt_()
    may_swap = ~(most[:, :-1] < least[:, 1:])  # with the next one
    unsettled = least.float() != most.float()
    unsettled[:, :-1] |= may_swap
    unsettled[:, 1:] |= may_swap
    rows, places = unsettled.nonzero().unbind(1)
    ranked[rows, places] = pair_distances(queries, base, rows, order[rows, places])
    again = may_swap.any(1)
    by_index = torch.empty_like(ranked[again]).scatter_(1, order[again], ranked[again])
    ranked[again], order[again] = by_index.sort(dim=1, stable=True)


def _fake(queries: Tensor, base: Tensor, k: int) -> Neighbors:
    return queries.new_empty(queries.shape[0], k), queries.new_empty(queries.shape[0], k, dtype=torch.int64)


def _remember(ctx: Any, inputs: tuple[Tensor, Tensor, int], output: Neighbors) -> None:
    queries, base, _ = inputs
    ctx.save_for_backward(queries, base, *output)


def _gradients(ctx: Any, of_distances: Tensor, of_indices: Tensor) -> tuple[Tensor, Tensor, None]:
    queries, base, distances, indices = ctx.saved_tensors
    per_length = torch.where(distances > 0, of_distances / distances, 0)
    pulls = (queries[:, None] - base[indices]) * per_length[..., None]
    return pulls.sum(1), torch.zeros_like(base).index_add(0, indices.flatten(), -pulls.flatten(0, 1)), None


# An op of its own, since its steps depend on the values, which would break a compiled graph.
register("knn", "(Tensor queries, Tensor base, int k) -> (Tensor, Tensor)", exact_neighbors, _fake, kernels=[])
torch.library.register_autograd("scenecov::knn", _gradients, setup_context=_remember)
