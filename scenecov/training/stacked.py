"""Several trainings of one architecture as one batched model, so that a GPU gets few large steps, not many small."""

import gc
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import lightning
import torch
from torch import Tensor, nn
from torch.func import functional_call, stack_module_state, vmap
from torch.nn.utils.rnn import pad_sequence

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
    of all photos, on the device, and ``photos`` has the numbers there of each member's own. With ``graphed``, the
    forward and backward passes are replayed as CUDA graphs.
    """

    draws: Tensor  # (steps, 3, members, batch): each place's photo and view, and 0 where it only pads the batch
    rates: Tensor  # (steps, members): the share of the full learning rate, which is 0 once a member has finished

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
        self.epochs, self.graphed = epochs, graphed
        self.losses = [_Loss(member).to(features.device).train() for member in members]
        parameters, self.statistics = stack_module_state(list(self.losses))
        self.names, self.stacked = list(parameters), nn.ParameterList(parameters.values())

        batches = [_batches(member, epochs) for member in members]
        rates = [torch.tensor([one_cycle(step / len(own)) for step in range(len(own))]) for own in batches]
        drawn = pad_sequence(batches, padding_value=_PADDING).unbind(1)
        draws = [_looked_up(own, numbers, len(features)) for own, numbers in zip(drawn, photos, strict=True)]
        self.register_buffer("draws", torch.stack(draws, 2), persistent=False)
        self.register_buffer("rates", pad_sequence(rates), persistent=False)
        self._total_loss: Callable[..., Tensor] = self.total_loss

    def train_dataloader(self) -> range:
        """The batches are already drawn, so an epoch only counts the steps of the member that has most."""
        return range(len(self.draws) // self.epochs)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        stacked = dict(zip(self.losses[0].parameters(), self.stacked, strict=True))
        groups = self.members[0].parameter_groups()
        return optimizer_for([group | {"params": [stacked[own] for own in group["params"]]} for group in groups])

    def on_train_start(self) -> None:
        self.members[0].trainer = self.trainer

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

    def training_step(self, batch: int) -> Tensor:
        draws = self.draws[self.global_step]
        if self.graphed and self.global_step == 0:  # here, so that the graphs are made under the Trainer's autocast
            self._total_loss = self._captured(draws)
        return self._total_loss(draws, *self.stacked)

    def _captured(self, draws: Tensor) -> Any:
        """``total_loss`` as graphs. Each call copies its draws in, but the weights are read where they lie."""
        gc.collect()  # an earlier stack's graphs must not be freed during the capture
        weights = [parameter.detach().requires_grad_() for parameter in self.stacked]
        return torch.cuda.make_graphed_callables(self.total_loss, (draws.clone(), *weights))

    def optimizer_step(self, *args: Any, **kwargs: Any) -> None:
        """A step is in proportion to the rate. So all take a full one, and each goes back as its schedule says."""
        way_back = 1 - self.rates[self.global_step]
        before = [parameter.detach().clone() for parameter in self.stacked]
        super().optimizer_step(*args, **kwargs)
        for parameter, start in zip(self.stacked, before, strict=True):
            parameter.detach().movedim(0, -1).lerp_(start.movedim(0, -1), way_back.to(start.dtype))

    @torch.no_grad()
    def on_train_end(self) -> None:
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
