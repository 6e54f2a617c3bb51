"""A model's ``trained_on``: the photos that it has learned from, so that no experiment scores it on them.

It is int64 ``(N, 7)``: for each photo, the start of its file's digest and then the 48 bytes of its look. A model that
holds digests alone, ``(N,)``, knows its photos only as those very files.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from scenecov.data.looks import LOOK_BYTES, same_photos

_NO_LOOK = -128  # in every byte, it is far from any photo's look


def record_of(digests: Sequence[str], looks: Tensor) -> Tensor:
    starts = torch.tensor([int(digest[:15], 16) for digest in digests])
    return _rows(starts, looks)


def combined(record: Tensor, earlier: Tensor) -> Tensor:
    """The photos of both, each once."""
    record, earlier = _with_looks(record), _with_looks(earlier)
    others = earlier[~torch.isin(earlier[:, 0], record[:, 0])]
    return torch.cat([record, others])


def is_among(record: Tensor, trained_on: Tensor) -> Tensor:
    """For each photo of ``record``, whether a model's ``trained_on`` has the same file or the same look."""
    trained_on = _with_looks(trained_on)
    found = torch.isin(record[:, 0], trained_on[:, 0])
    for photos, _ in same_photos(_looks(record), _looks(trained_on)):
        found[photos] = True
    return found


def _rows(starts: Tensor, looks: Tensor) -> Tensor:
    return torch.cat([starts[:, None], looks.view(torch.int64)], 1)


def _looks(record: Tensor) -> Tensor:
    return record.view(torch.int8)[:, -LOOK_BYTES:]


def _with_looks(trained_on: Tensor) -> Tensor:
    trained_on = trained_on.long().cpu()
    if trained_on.ndim == 2:
        return trained_on
    return _rows(trained_on, torch.full((len(trained_on), LOOK_BYTES), _NO_LOOK, dtype=torch.int8))
