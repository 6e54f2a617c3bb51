"""Several trainings of one architecture as one batched model, so that a GPU gets few large steps, not many small."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import lightning
import torch
from torch import Tensor, nn
from torch.func import functional_call, stack_module_state, vmap
from torch.nn.utils.rnn import pad_sequence

from scenecov.ops.products import full_precision
from scenecov.ops.replaying import Repeated
from scenecov.training.epochs import one_cycle, optimizer_for
from scenecov.training.module import SceneBatch, SceneModule

_PADDING = -1


class _Loss(nn.Module):
    """A module's training step as ``forward``, which is what ``functional_call`` calls."""

    def __init__(self, member: SceneModule) -> None:
        super().__init__()
        self.member = member

    def forward(self, inputs: Tensor, shares: Tensor) -> Tensor:
        return self.member.training_step(SceneBatch(inputs=inputs, shares=shares))


class StackedModule(lightning.LightningModule):
    """Trains ``members`` at once, for ``epochs``, on their region losses. ``train`` must be given as many epochs.

    Each keeps its own weights, statistics, batches and schedule, so it ends as it would alone, but for rounding and
    the draws of dropout. ``features`` ``(views, N, rows, cols, D)`` and ``shares`` ``(views, N, K, rows, cols)`` are
    of all photos, on the device, and ``photos`` has the numbers there of each member's own. With ``graphed``, a
    whole step is replayed as a CUDA graph.
    """

    draws: Tensor  # (steps, 3, members, batch): each place's photo and view, and 0 where it only pads the batch
    rates: Tensor  # (steps, members): the share of the full learning rate, which is 0 once a member has finished
    steps_done: Tensor  # (1,), on the device, where a graph counts them

    def __init__(
        self,
        members: Sequence[SceneModule],
        photos: Sequence[Tensor],
        features: Tensor,
        shares: Tensor,
        epochs: int,
        graphed: bool = False,
    ) -> None:
        super().__init__()
        self.members, self.features, self.shares = list(members), features, shares
        self.epochs, self.graphed, self.automatic_optimization = epochs, graphed, False
        self.losses = [_Loss(member).to(features.device).train() for member in members]
        parameters, self.statistics = stack_module_state(list(self.losses))
        self.names, self.stacked = list(parameters), nn.ParameterList(parameters.values())

        batches = [_batches(member, epochs) for member in members]
        rates = [torch.tensor([one_cycle(step / len(own)) for step in range(len(own))]) for own in batches]
        drawn = pad_sequence(batches, padding_value=_PADDING).unbind(1)
        draws = [_looked_up(own, numbers, len(features)) for own, numbers in zip(drawn, photos, strict=True)]
        self.register_buffer("draws", torch.stack(draws, 2), persistent=False)
        self.register_buffer("rates", pad_sequence(rates), persistent=False)
        self.register_buffer("steps_done", torch.zeros(1, dtype=torch.int64), persistent=False)

    def train_dataloader(self) -> range:
        """The batches are already drawn, so an epoch only counts the steps of the member that has most."""
        return range(len(self.draws) // self.epochs)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        stacked = dict(zip(self.losses[0].parameters(), self.stacked, strict=True))
        groups: list[dict[str, Any]] = [
            group | {"capturable": self.graphed} for group in self.members[0].parameter_groups()
        ]
        return optimizer_for([group | {"params": [stacked[own] for own in group["params"]]} for group in groups])

    def on_train_start(self) -> None:
        self.members[0].trainer = self.trainer
        self._take_step = Repeated(self._step, self.device) if self.graphed else self._step

    def on_train_epoch_start(self) -> None:
        self.members[0].on_train_epoch_start()  # it seeds dropout

    def total_loss(self, draws: Tensor, *parameters: Tensor) -> Tensor:
        """The sum of the members' losses, whose gradient for each one's weights is that of its own loss."""
        photos, views, counts = draws
        inputs = self.features[views, photos].movedim(4, 2)
        shares = self.shares[views, photos] * counts[:, :, None, None, None]
        state = dict(zip(self.names, parameters, strict=True)) | self.statistics
        each_loss = vmap(partial(functional_call, self.losses[0]), randomness="different")
        return each_loss(state, (inputs, shares)).sum()

    def training_step(self, batch: int) -> None:
        self._take_step()

    def _step(self) -> None:
        loss = self.total_loss(self.draws.index_select(0, self.steps_done)[0], *self.stacked)
        with full_precision(loss):
            gradients = torch.autograd.grad(loss, list(self.stacked))
            self._update(gradients)
        self.steps_done += 1

    @torch.no_grad()
    def _update(self, gradients: Sequence[Tensor]) -> None:
        """A step is in proportion to the rate. So all take a full one, and each goes back as its schedule says."""
        way_back = 1 - self.rates.index_select(0, self.steps_done)[0]
        before = [parameter.clone() for parameter in self.stacked]
        for parameter, gradient in zip(self.stacked, gradients, strict=True):
            parameter.grad = gradient.contiguous()  # a fused optimiser takes it to lie as its parameter does
        self.trainer.optimizers[0].step()
        for parameter, start in zip(self.stacked, before, strict=True):
            parameter.movedim(0, -1).lerp_(start.movedim(0, -1), way_back.to(start.dtype))

    @torch.no_grad()
    def on_train_end(self) -> None:
        del self._take_step  # and with it, a graph's memory
        for place, loss in enumerate(self.losses):
            for own, stacked in zip(loss.eval().parameters(), self.stacked, strict=True):
                own.copy_(stacked[place])


def _batches(member: SceneModule, epochs: int) -> Tensor:
    """``(steps, batch)``: all of the draws that it would train on alone."""
    batches = [batch for epoch in range(epochs) for batch in member.draws(epoch).split(member.batch_size)]
    padded = torch.full((len(batches), member.batch_size), _PADDING)
    for row, batch in zip(padded, batches, strict=True):
        row[: len(batch)] = batch
    return padded


def _looked_up(draws: Tensor, photos: Tensor, views: int) -> Tensor:
    """``(steps, batch)`` draws as ``(steps, 3, batch)``. Even the padding is one of the member's own ``photos``."""
    counts, draws = draws != _PADDING, draws.clamp(min=0)
    return torch.stack([photos[draws // views], draws % views, counts.long()], 1)
