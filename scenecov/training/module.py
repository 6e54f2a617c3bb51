"""The LightningModule that trains a model's classifier, and its features if they can be trained."""

import logging
import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import lightning
import torch
from lightning.pytorch.plugins.environments import ClusterEnvironment, LightningEnvironment
from torch import Tensor
from torch.utils.data import DataLoader, Sampler

from scenecov.data.labels import RegionLabels
from scenecov.errors import InputError
from scenecov.model import SceneModel
from scenecov.training.losses import region_loss, retrieval_loss
from scenecov.training.processes import has_several_processes


@dataclass
class TrainingSet:
    """N photos in V views each."""

    inputs: Callable[[Tensor, Tensor], Tensor]  # photos (B,) and their views (B,) to region features, or to pixels
    labels: Sequence[RegionLabels]  # for each view
    categories: Tensor  # (N,), negative where there is none
    pixels: bool = False  # whether ``inputs`` gives pixels, so that the features are trained too


class SceneModule(lightning.LightningModule):
    """Minimises the region loss plus ``retrieval`` times the retrieval loss, with AdamW on a one-cycle schedule.

    A kind of label is weighted by its frequency to the power ``−balance``, since rare concepts decide retrieval.
    """

    def __init__(
        self,
        model: SceneModel,
        data: TrainingSet,
        learning_rate: float = 1e-2,
        weight_decay: float = 0.1,
        batch_size: int = 16,
        balance: float = 0.3,
        retrieval: float = 0.0,
        temperature: float = 0.1,
        features_rate: float = 2e-5,
        seed: int = 0,
    ) -> None:
        super().__init__()
        self.model, self.data, self.seed = model, data, seed
        self.learning_rate, self.weight_decay, self.features_rate = learning_rate, weight_decay, features_rate
        self.batch_size, self.retrieval, self.temperature = batch_size, retrieval, temperature
        self.shares = torch.stack([labels.shares for labels in data.labels])
        amounts = self.shares[0].sum((0, 2, 3))
        self.register_buffer("weights", (amounts + 1e-3 * amounts.sum() + 1e-9) ** -balance, persistent=False)
        self.register_buffer("allowed", data.labels[0].allowed, persistent=False)
        useful = self.shares[0].flatten(1).any(1).cpu()  # a photo with region labels
        if retrieval > 0:
            useful |= data.categories.cpu() >= 0
        self.photos = useful.nonzero()[:, 0]
        if not len(self.photos):
            raise InputError("No training photo has region labels.")

    def train_dataloader(self) -> DataLoader[int]:
        draws = _Draws(self.photos, len(self.shares), self.seed, self.trainer)
        numbers: Any = range(len(self.shares) * self.shares.shape[1])
        return DataLoader(numbers, self.batch_size, sampler=draws, generator=torch.Generator())

    def on_before_batch_transfer(self, batch: Tensor, dataloader_idx: int) -> tuple[Tensor, Tensor, Tensor]:
        photos, views = batch // len(self.shares), batch % len(self.shares)
        return self.data.inputs(photos, views), self.shares[views, photos], self.data.categories[photos]

    def training_step(self, batch: tuple[Tensor, Tensor, Tensor]) -> Tensor:
        inputs, shares, categories = batch
        assert self.model.classifier is not None and self.model.pooling is not None
        features = self.model.features(inputs) if self.data.pixels else inputs
        logits = self.model.classifier(features)
        labels = RegionLabels(shares, self.get_buffer("allowed"))
        losses = {"region_loss": region_loss(logits, labels, self.get_buffer("weights"))}
        if self.retrieval:
            cov = self.model.pooling(logits.float().softmax(1))
            losses["retrieval_loss"] = retrieval_loss(cov, categories, self.temperature)
        if self.trainer.loggers:
            self.log_dict(losses, batch_size=len(inputs))
        return losses["region_loss"] + self.retrieval * losses.get("retrieval_loss", 0)

    def configure_optimizers(self) -> Any:
        assert self.model.classifier is not None
        trained = [p for p in self.model.classifier.parameters() if p.requires_grad]
        groups = [
            {"params": [p for p in trained if p.ndim > 1], "lr": self.learning_rate, "weight_decay": self.weight_decay},
            {"params": [p for p in trained if p.ndim <= 1], "lr": self.learning_rate},
            {"params": [p for p in self.model.features.parameters() if p.requires_grad], "lr": self.features_rate},
        ]
        # Lightning cannot clip the gradients of a fused optimiser under mixed precision.
        optimizer = torch.optim.AdamW(
            groups, betas=(0.9, 0.99), weight_decay=0, fused=not self.trainer.gradient_clip_val
        )
        steps = int(self.trainer.estimated_stepping_batches)
        schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: _one_cycle(step / max(steps, 1)))
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def on_train_epoch_start(self) -> None:
        torch.manual_seed(self.seed * 1_000_003 + self.current_epoch * 1009 + self.global_rank)  # as if never resumed


def _one_cycle(done: float) -> float:
    """The share of the full learning rate, when the share ``done`` of the steps are taken."""
    rising, falling = 0.05 + done / 0.1, (1 - done) / 0.9
    return max(0.0, min(rising, falling, 1))


class _Draws(Sampler[int]):
    """Each photo once an epoch, in one of its views, as ``photo·V + view``. Processes share an epoch equally."""

    def __init__(self, photos: Tensor, views: int, seed: int, trainer: lightning.Trainer) -> None:
        self.photos, self.views, self.seed, self.trainer = photos, views, seed, trainer

    def __len__(self) -> int:
        return math.ceil(len(self.photos) / self.trainer.world_size)

    def __iter__(self) -> Iterator[int]:
        epoch = self.trainer.current_epoch
        order = torch.randperm(len(self.photos), generator=torch.Generator().manual_seed(self.seed * 7919 + epoch))
        own_turns = torch.arange(len(self)) * self.trainer.world_size + self.trainer.global_rank
        places = order[own_turns % len(order)]
        views = (places + epoch) % self.views
        yield from (self.photos[places] * self.views + views).tolist()


class _Tick(lightning.Callback):
    def __init__(self, tick: Callable[[float], None]) -> None:
        self.tick = tick

    def on_train_epoch_end(self, trainer: lightning.Trainer, pl_module: lightning.LightningModule) -> None:
        self.tick(min(1, trainer.global_step / max(1, trainer.estimated_stepping_batches)))


@contextmanager
def _quiet() -> Iterator[None]:
    """Lightning greets, advises and says goodbye at every fit, and an experiment fits once per fold."""
    loggers = [logging.getLogger(name) for name in ("lightning.pytorch", "lightning.fabric")]
    levels = [logger.level for logger in loggers]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*(many workers|LeafSpec|in eval mode|is not empty|logging interval)")
        for logger in loggers:
            logger.setLevel(logging.WARNING)
        try:
            yield
        finally:
            for logger, level in zip(loggers, levels, strict=True):
                logger.setLevel(level)


def train(
    module: SceneModule,
    device: torch.device | str = "cpu",
    checkpoints: Path | None = None,
    tick: Callable[[float], None] | None = None,
    **options: Any,
) -> None:
    """Fit ``module.model`` in place and leave it on ``device``, in eval mode. ``options`` are Lightning's Trainer's.

    With ``checkpoints``, a checkpoint is kept in that folder after each epoch, and training resumes from one found
    there.
    """
    device = torch.device(device)
    callbacks = list(options.pop("callbacks", None) or [])
    if tick:
        callbacks.append(_Tick(tick))
    last = None
    if checkpoints is not None:
        callbacks.append(lightning.pytorch.callbacks.ModelCheckpoint(checkpoints, "last", enable_version_counter=False))
        if (checkpoints / "last.ckpt").exists():
            last = checkpoints / "last.ckpt"
    defaults: dict[str, Any] = {
        "max_epochs": 20,
        "logger": False,
        "enable_progress_bar": False,
        "enable_model_summary": False,
    }
    options = {**defaults, "accelerator": device.type, "devices": 1, **options}
    if options["devices"] == 1 and device.type == "cuda" and device.index is not None:
        options["devices"] = [device.index]
    if not has_several_processes(options, device):
        options["plugins"] = _outside_any_cluster(options.get("plugins"))
    with _quiet():
        trainer = lightning.Trainer(
            callbacks=callbacks, enable_checkpointing=checkpoints is not None, use_distributed_sampler=False, **options
        )
        trainer.fit(module.train(), ckpt_path=last, weights_only=True)
    module.model.to(device).eval()


def _outside_any_cluster(plugins: Any) -> list[Any]:
    """Lightning would find SLURM by itself, and take a lone process for one of the job's tasks."""
    if not isinstance(plugins, list):
        plugins = [] if plugins is None else [plugins]
    if any(isinstance(plugin, ClusterEnvironment) for plugin in plugins):
        return plugins
    alone = LightningEnvironment()
    alone.set_global_rank(0)  # Lightning reads a rank when it is imported, and only rank 0 writes logs
    return [*plugins, alone]
