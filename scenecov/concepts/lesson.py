"""What a user taught a model: new concepts, and corrections to the ones it had."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from scenecov.fitted import Uncast
from scenecov.words.checkpoint import WIDTH

_UNSEEN = 0.003  # the share that a word starts from where its map has none


class Lesson(Uncast):
    """A linear gate that, in each region, keeps the base classifier's shares or hands them to a ``taught`` concept.

    Its input is :meth:`inputs`, and its output the log shares of ``num_concepts``, the first ``base_concepts`` of
    which are the base classifier's. Untrained, it keeps nearly everything.

    Those of ``taught`` that are among ``words`` start from their name's own map instead, and the lesson refines that.
    """

    mean: Tensor
    scale: Tensor
    targets: Tensor
    word_vectors: Tensor

    def __init__(
        self, in_features: int, base_concepts: int, num_concepts: int, taught: Sequence[int], words: Sequence[int] = ()
    ) -> None:
        super().__init__("mean", "scale", "targets", "word_vectors")
        self.in_features, self.taught, self.words = in_features, taught, words
        self._word_gates = [list(taught).index(concept) for concept in words]
        self.register_buffer("word_vectors", torch.zeros(len(words), WIDTH), persistent=bool(words))
        self.base_concepts, self.num_concepts = base_concepts, num_concepts
        self.register_buffer("mean", torch.zeros(in_features, 1, 1))
        self.register_buffer("scale", torch.ones(in_features, 1, 1))
        self.register_buffer("targets", torch.eye(num_concepts)[list(taught)], persistent=False)
        self.gate = nn.Linear(in_features, len(taught))
        nn.init.zeros_(self.gate.weight)
        self.gate.bias.data = torch.tensor([0.0 if concept in words else -3.0 for concept in taught])

    @staticmethod
    def inputs(base_map: Tensor, features: Tensor, word_maps: Tensor | None = None) -> Tensor:
        """The base shares, the region features, each blended with its neighbours', and the shares of any words."""
        around = F.avg_pool2d(features.float(), 3, 1, 1, count_include_pad=False)
        parts = [base_map.float(), features.float().lerp(around, 0.7)]
        return torch.cat(parts if word_maps is None else [*parts, word_maps], 1)

    @torch.no_grad()
    def calibrate(self, inputs: Tensor) -> None:
        spread, mean = torch.std_mean(inputs, (0, 2, 3))
        self.mean.copy_(mean[:, None, None])
        self.scale.copy_(1 / (spread[:, None, None] + 0.1 * spread.median() + 1e-4))

    def gates(self, inputs: Tensor) -> Tensor:
        """``(B, 1 + taught, rows, cols)``: the share of each region that is kept, then those that are handed over."""
        standard = ((inputs.float() - self.mean) * self.scale).movedim(1, 3)
        logits = F.linear(standard, self.gate.weight.float(), self.gate.bias.float())
        if self.words:
            logits[..., self._word_gates] += inputs[:, -len(self.words) :].logit(_UNSEEN).movedim(1, 3)
        return F.pad(logits, (1, 0)).float().softmax(3).movedim(3, 1)  # keeping has a logit of 0

    def hand_over(self, base_shares: Tensor, gates: Tensor) -> Tensor:
        """The shares of ``num_concepts``, on whatever grid the two arguments have."""
        gates = gates.movedim(1, 3)
        kept, handed_over = gates[..., :1], gates[..., 1:]
        base = F.pad(base_shares.movedim(1, 3), (0, self.num_concepts - self.base_concepts))
        return (kept * base + handed_over @ self.targets).movedim(3, 1)

    def forward(self, inputs: Tensor) -> Tensor:
        shares = self.hand_over(inputs[:, : self.base_concepts], self.gates(inputs))
        return (shares + 1e-9).log()
