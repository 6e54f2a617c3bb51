"""Region features from a pretrained timm encoder."""

import difflib
import hashlib
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from scenecov.errors import InputError, listing
from scenecov.layout import DEFAULT_GRID, Grid, overlaps
from scenecov.ops.images import as_rgb, resize
from scenecov.ops.products import Linear

DINOV2_S = "vit_small_patch14_dinov2.lvd142m"


class Encoder(nn.Module):
    """The last feature map of the timm model ``name`` at ``size`` pixels a side, averaged over each region.

    ``finetune`` is how many of its last blocks are trained: 0 freezes it and −1 trains all of it. A frozen encoder
    with ``stored=False`` is left out of saved models, which then take it from the model hub.
    """

    mean: Tensor
    std: Tensor

    def __init__(
        self,
        name: str = DINOV2_S,
        size: int = 140,
        grid: Grid = DEFAULT_GRID,
        finetune: int = 0,
        pretrained: bool = True,
        stored: bool = True,
    ) -> None:
        super().__init__()
        if not stored and (finetune or not pretrained):
            raise InputError("Only a frozen, pretrained encoder can be left out of a saved model.")
        self.name, self.size, self.grid = name, size, grid
        self.finetune, self.pretrained, self.stored = finetune, pretrained, stored
        self.network = _create(name, size, pretrained)
        for layer in self.network.modules():
            if type(layer) is nn.Linear:
                layer.__class__ = Linear
        for key in ("mean", "std"):
            self.register_buffer(
                key, 255 * torch.tensor(self.network.pretrained_cfg[key]).view(3, 1, 1), persistent=False
            )
        self.network.requires_grad_(finetune == -1)
        if finetune > 0:
            self._unfreeze(finetune)
        self.network.eval()

    def _unfreeze(self, blocks: int) -> None:
        from timm.models import group_parameters

        groups = list(
            group_parameters(self.network, self.network.group_matcher(coarse=False), return_values=True).values()
        )
        for group in groups[-blocks:]:
            for parameter in group:
                parameter.requires_grad_(True)

    def train(self, mode: bool = True) -> "Encoder":
        super().train(mode)
        self.network.eval()  # batch statistics would let a photo's features depend on the others in its batch
        return self

    def forward(self, images: Tensor) -> Tensor:
        pixels = resize(as_rgb(images), (self.size, self.size)).to(self.mean.dtype)
        found = self.network.forward_features((pixels - self.mean) / self.std)
        if found.ndim == 3:  # tokens
            patches = found[:, getattr(self.network, "num_prefix_tokens", 0) :]
            side = int(patches.shape[1] ** 0.5)
            found = patches.unflatten(1, (side, side)).permute(0, 3, 1, 2)
        elif getattr(self.network, "output_fmt", None) == "NHWC":
            found = found.permute(0, 3, 1, 2)
        (height, width), (rows, cols) = found.shape[2:], self.grid
        if (height, width) == (rows, cols):
            return found
        down, across = (
            overlaps(n, cells, partial(torch.arange, device=found.device)).to(found.dtype) / n
            for n, cells in ((height, rows), (width, cols))
        )
        return down @ found @ across.T

    def saved_arguments(self) -> dict[str, Any]:
        """Weights that come with the saved model need no download."""
        return {"pretrained": not self.stored}

    def checksum(self) -> str:
        """A digest of a sample of every weight, by which a saved model knows that the hub gave it the same ones."""
        digest = hashlib.sha256()
        for key, weight in sorted(self.network.state_dict().items()):
            if key != "pos_embed":  # resampled for the input size, with rounding that differs between machines
                digest.update(weight.flatten()[::97].float().cpu().contiguous().numpy().tobytes())
        return digest.hexdigest()[:16]


def _create(name: str, size: int, pretrained: bool) -> Any:
    import timm

    name = name.removeprefix("timm/")
    if not timm.is_model(name):
        close = difflib.get_close_matches(name, timm.list_pretrained(), n=3)
        raise InputError(
            f"timm has no model {name!r}. See timm.list_pretrained(){': ' + listing(close) if close else ''}."
        )
    try:
        config = timm.get_pretrained_cfg(name)
        options = {"img_size": size} if config is not None and config.fixed_input_size else {}
        return timm.create_model(name, pretrained=pretrained, num_classes=0, **options)  # type: ignore[arg-type]
    except Exception as error:  # the hub's client raises its own types, and those of the HTTP library beneath it
        raise InputError(
            f"The encoder {name} could not be fetched or built ({type(error).__name__}: {str(error)[:200]}). "
            "It is downloaded from huggingface.co on first use. "
            'Without a network, use the model "fast", which needs no download.'
        ) from error
