"""Running Lightning's Trainer quietly, on one device or several, with checkpoints that resume."""

import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import lightning
import torch
from lightning.pytorch.plugins.environments import ClusterEnvironment, LightningEnvironment

from scenecov.training.processes import has_several_processes


class _Tick(lightning.Callback):
    def __init__(self, tick: Callable[[float], None]) -> None:
        self.tick = tick

    def on_train_epoch_end(self, trainer: lightning.Trainer, pl_module: lightning.LightningModule) -> None:
        if pl_module.automatic_optimization:
            self.tick(min(1, trainer.global_step / max(1, trainer.estimated_stepping_batches)))
        else:  # Lightning does not see its steps
            self.tick((trainer.current_epoch + 1) / max(1, trainer.max_epochs or 1))


@contextmanager
def _quiet() -> Iterator[None]:
    """Lightning greets, advises and says goodbye at every fit, and an experiment fits once per fold."""
    loggers = [logging.getLogger(name) for name in ("lightning.pytorch", "lightning.fabric")]
    levels = [logger.level for logger in loggers]
    with warnings.catch_warnings():
        warnings.filterwarnings(
            "ignore", ".*(many workers|LeafSpec|in eval mode|is not empty|logging interval|capturable|Grad strides)"
        )
        for logger in loggers:
            logger.setLevel(logging.WARNING)
        try:
            yield
        finally:
            for logger, level in zip(loggers, levels, strict=True):
                logger.setLevel(level)


def train(
    module: lightning.LightningModule,
    device: torch.device | str = "cpu",
    checkpoints: Path | None = None,
    tick: Callable[[float], None] | None = None,
    **options: Any,
) -> None:
    """Fit ``module`` in place and leave it on ``device``, in eval mode. ``options`` are Lightning's Trainer's.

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
        try:
            trainer.fit(module.train(), ckpt_path=last, weights_only=True)
        except SystemExit as leaving:
            if isinstance(leaving.__context__, KeyboardInterrupt):  # Lightning answers Ctrl-C by leaving in silence
                raise KeyboardInterrupt from None
            raise
    module.to(device).eval()


def _outside_any_cluster(plugins: Any) -> list[Any]:
    """Lightning would find SLURM by itself, and take a lone process for one of the job's tasks."""
    if not isinstance(plugins, list):
        plugins = [] if plugins is None else [plugins]
    if any(isinstance(plugin, ClusterEnvironment) for plugin in plugins):
        return plugins
    alone = LightningEnvironment()
    alone.set_global_rank(0)  # Lightning reads a rank when it is imported, and only rank 0 writes logs
    return [*plugins, alone]
