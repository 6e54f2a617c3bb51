"""Retrieval metrics. ``relevant`` is ``(Q, N)`` bool: for each query, which ranked photos are right, best first."""

import torch
from torch import Tensor

RECALLS = 20  # points on a precision-recall curve, at recalls of 1/20, 2/20 … 1


def _precisions(relevant: Tensor) -> Tensor:
    return relevant.cumsum(1) / torch.arange(1, relevant.shape[1] + 1, device=relevant.device)


def average_precision(relevant: Tensor) -> Tensor:
    """``(Q,)``: the mean of the precisions at the relevant photos, or 0 with none. Cut the ranking first for AP at k.

    >>> average_precision(torch.tensor([[True, False, False, True]])).tolist()
    [0.75]
    """
    return (_precisions(relevant) * relevant).sum(1) / relevant.sum(1).clamp(min=1)


def precision_curve(relevant: Tensor) -> Tensor:
    """``(Q, RECALLS)``: the precision at the rank where each recall is first reached."""
    found = relevant.cumsum(1).contiguous()
    total, steps = found[:, -1:], torch.arange(1, RECALLS + 1, device=found.device)
    needed = (total * steps + RECALLS - 1) // RECALLS  # rounded up
    return _precisions(relevant).gather(1, torch.searchsorted(found, needed))


def equal_error_rate(scores: Tensor, members: Tensor) -> float:
    """Vogel and Schiele's EER: the precision where it equals recall, which is in the top R for R members.

    Higher is better. Photos tied at the cut count by their share of members.

    >>> equal_error_rate(torch.tensor([3.0, 2.0, 1.0, 0.0]), torch.tensor([True, False, True, False]))
    0.5
    """
    count = int(members.sum())
    cut = scores.topk(count).values[-1]
    above, tied = scores > cut, scores == cut
    places_left = count - above.sum()
    right = members[above].sum() + places_left * members[tied].double().mean()
    return float(right) / count
