"""Training by gradient descent, with Lightning."""

from scenecov.training.losses import region_loss, retrieval_loss
from scenecov.training.module import SceneModule, TrainingSet, train

__all__ = ["SceneModule", "TrainingSet", "region_loss", "retrieval_loss", "train"]
