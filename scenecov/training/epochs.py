"""What every training shares: the order of photos and views, the seeds, and the optimiser on a one-cycle schedule."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import lightning
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, Sampler

from scenecov.training.muon import MuonAdamW


class PhotoModule(lightning.LightningModule):
    """Trains on ``photos``, each in one of ``views`` views an epoch.

    A subclass gives ``load``, ``training_step`` and ``parameter_groups``.
    """

    def __init__(self, photos: Tensor, views: int, batch_size: int, seed: int) -> None:
        super().__init__()
        self.photos, self.views, self.batch_size, self.seed = photos, views, batch_size, seed

    def load(self, photos: Tensor, views: Tensor) -> tuple[Tensor | None, ...]:
        """The batch of those photos, each in its view."""
        raise NotImplementedError

    def parameter_groups(self) -> list[dict[str, Any]]:
        raise NotImplementedError

    def draws(self, epoch: int) -> Tensor:
        """Each photo once, in one of its views, as ``photo·V + view``."""
        places = torch.randperm(len(self.photos), generator=torch.Generator().manual_seed(self.seed * 7919 + epoch))
        return self.photos[places] * self.views + (places + epoch) % self.views

    def train_dataloader(self) -> DataLoader[int]:
        numbers: Any = range(self.views * (int(self.photos.max()) + 1))
        return DataLoader(numbers, self.batch_size, sampler=_OwnDraws(self), generator=torch.Generator())

    def on_before_batch_transfer(self, batch: Tensor, dataloader_idx: int) -> tuple[Tensor | None, ...]:
        return self.load(batch // self.views, batch % self.views)

    def configure_optimizers(self) -> Any:
        groups = self.parameter_groups()
        has_muon = any(group.get("muon") for group in groups)
        # Under mixed precision a fused optimiser unscales its own gradients, so they cannot be clipped or go to Muon.
        fused = not self.trainer.gradient_clip_val and not (has_muon and self.trainer.precision == "16-mixed")
        optimizer = optimizer_for(groups, fused)
        steps = int(self.trainer.estimated_stepping_batches)
        schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: one_cycle(step / max(steps, 1)))
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def on_train_epoch_start(self) -> None:
        torch.manual_seed(self.seed * 1_000_003 + self.current_epoch * 1009 + self.global_rank)  # as if never resumed


def optimizer_for(groups: list[dict[str, Any]], fused: bool = True) -> torch.optim.Optimizer:
    kind = MuonAdamW if any(group.get("muon") for group in groups) else torch.optim.AdamW
    return kind(groups, betas=(0.9, 0.99), weight_decay=0, fused=fused)


def decayed_groups(parameters: Iterable[nn.Parameter], rate: float, weight_decay: float) -> list[dict[str, Any]]:
    """The parameters that are not frozen, as an optimiser's groups. Biases and gains do not decay."""
    trained = [parameter for parameter in parameters if parameter.requires_grad]
    return [
        {
            "params": [parameter for parameter in trained if parameter.ndim > 1],
            "lr": rate,
            "weight_decay": weight_decay,
        },
        {"params": [parameter for parameter in trained if parameter.ndim <= 1], "lr": rate},
    ]


def one_cycle(done: float) -> float:
    """The share of the full learning rate, when the share ``done`` of the steps are taken."""
    rising, falling = 0.05 + done / 0.1, (1 - done) / 0.9
    return max(0.0, min(rising, falling, 1))


class _OwnDraws(Sampler[int]):
    """This process's draws. Processes share an epoch equally."""

    def __init__(self, module: PhotoModule) -> None:
        self.module, self.trainer = module, module.trainer

    def __len__(self) -> int:
        return math.ceil(len(self.module.photos) / self.trainer.world_size)

    def __iter__(self) -> Iterator[int]:
        draws = self.module.draws(self.trainer.current_epoch)
        own_turns = torch.arange(len(self)) * self.trainer.world_size + self.trainer.global_rank
        yield from draws[own_turns % len(draws)].tolist()
