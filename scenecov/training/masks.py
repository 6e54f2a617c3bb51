"""The LightningModule that trains a decoder on the masks' pixels, after the rest of its model is fitted."""

from collections.abc import Callable
from typing import Any

import torch.nn.functional as F
from torch import Tensor, nn

from scenecov.data.labels import RegionLabels, mask_shares
from scenecov.features.encoder import averaged_over
from scenecov.training.epochs import PhotoModule, decayed_groups
from scenecov.training.losses import region_loss

MaskBatch = tuple[Tensor, Tensor, Tensor, Tensor]  # pixels, region features, concept maps, and masks of kind numbers


class MaskModule(PhotoModule):
    """Minimises the region loss on the decoder's fine cells, plus ``agreement`` times its departure from the map.

    The second term settles what the masks leave open, such as whether a mountain is rocks or snow, as the regions do.
    """

    def __init__(
        self,
        decoder: nn.Module,
        batches: Callable[[Tensor, Tensor], MaskBatch],
        allowed: Tensor,
        photos: Tensor,
        views: int,
        learning_rate: float = 4e-3,
        weight_decay: float = 0.02,
        batch_size: int = 16,
        agreement: float = 0.2,
        seed: int = 0,
    ) -> None:
        super().__init__(photos, views, batch_size, seed)
        self.decoder, self.batches = decoder, batches
        self.learning_rate, self.weight_decay, self.agreement = learning_rate, weight_decay, agreement
        self.register_buffer("allowed", allowed, persistent=False)

    def load(self, photos: Tensor, views: Tensor) -> MaskBatch:
        return self.batches(photos, views)

    def training_step(self, batch: MaskBatch) -> Tensor:
        pixels, features, concept_map, masks = batch
        logits, allowed = self.decoder(pixels, features, concept_map).float(), self.get_buffer("allowed")
        labels = RegionLabels(mask_shares(masks, len(allowed), logits.shape[2:]), allowed)
        shares = averaged_over(logits.movedim(1, 3).softmax(3).movedim(3, 1), concept_map.shape[2:]).float()
        departure = F.cross_entropy((shares + 1e-9).log(), concept_map.float())
        losses = {"pixel_loss": region_loss(logits, labels), "departure": departure}
        if self.trainer.loggers:
            self.log_dict(losses, batch_size=len(pixels))
        return losses["pixel_loss"] + self.agreement * departure

    def parameter_groups(self) -> list[dict[str, Any]]:
        return decayed_groups(self.decoder.parameters(), self.learning_rate, self.weight_decay)
