"""Muon (Jordan and others, 2024) for a network's hidden matrices, with AdamW for the rest, as one optimiser.

``torch.optim.Muon`` takes matrices alone, so Lightning would need two optimisers, and it works in bfloat16, which is
slow on a CPU that lacks it.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

_MOMENTUM = 0.9
_QUINTIC, _ROUNDS = (3.4445, -4.7750, 2.0315), 5  # the authors' Newton-Schulz iteration


def orthogonalized(matrices: Tensor) -> Tensor:
    """``(N, rows, cols)`` with ``rows ≤ cols``: the same singular vectors, with singular values near 1."""
    first, third, fifth = _QUINTIC
    matrices = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)
    for _ in range(_ROUNDS):
        gram = matrices @ matrices.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=third, alpha=fifth)
        matrices = torch.baddbmm(matrices, polynomial, matrices, beta=first)
    return matrices


class MuonAdamW(torch.optim.AdamW):
    """AdamW, but a group with ``"muon": True`` steps along its orthogonalised Nesterov momentum.

    Those steps are scaled to the size of AdamW's (Liu and others, 2025), so both take the same rate and decay. A
    parameter of such a group is a matrix, or a stack of matrices that have nothing to do with each other.
    """

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        with torch.enable_grad():
            loss = None if closure is None else closure()
        for group in self.param_groups:
            if group.get("muon"):
                self._step_matrices(group)
        super().step()
        return loss

    @torch.no_grad()
    def _step_matrices(self, group: dict[str, Any]) -> None:
        """Uses up the group's gradients, so that AdamW passes it by."""
        by_shape = defaultdict(list)  # matrices of one shape are orthogonalised together
        for matrix in group["params"]:
            if matrix.grad is not None:
                direction = self._direction(matrix, matrix.grad)
                matrix.grad = None
                if matrix.shape[-2] > matrix.shape[-1]:
                    matrix, direction = matrix.mT, direction.mT
                by_shape[matrix.shape].append((matrix, direction))

        for (*_, longer_side), pairs in by_shape.items():
            matrices, directions = zip(*pairs, strict=True)
            together = torch.stack(directions)
            updates = orthogonalized(together.flatten(0, -3)).view(together.shape)
            for matrix, update in zip(matrices, updates, strict=True):
                matrix.mul_(1 - group["lr"] * group["weight_decay"])
                matrix.sub_(update, alpha=group["lr"] * 0.2 * longer_side**0.5)

    def _direction(self, matrix: Tensor, gradient: Tensor) -> Tensor:
        state = self.state[matrix]
        if not state:  # AdamW looks for a step in every state that it loads
            state.update(momentum=torch.zeros_like(matrix), step=torch.zeros(()))
        return gradient.lerp(state["momentum"].lerp_(gradient, 1 - _MOMENTUM), _MOMENTUM)
