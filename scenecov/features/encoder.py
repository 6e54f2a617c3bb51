"""Region features from a pretrained timm encoder."""

import difflib
import hashlib
import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor

from scenecov import hub
from scenecov.errors import InputError, listing
from scenecov.fitted import Uncast, never_to
from scenecov.layout import DEFAULT_GRID, Grid, overlaps
from scenecov.ops.half_blocks import allow_half_blocks
from scenecov.ops.images import as_rgb, resize
from scenecov.ops.products import replace_linear_layers

DINOV2_S = "vit_small_patch14_dinov2.lvd142m"


class Encoder(Uncast):
    """The last feature map of the timm model ``name`` at ``size`` pixels a side, averaged over each region.

    ``finetune`` is how many of its last blocks are trained: 0 freezes it and −1 trains all of it. A frozen encoder
    with ``stored=False`` is left out of saved models while its weights are still the hub's; they then take it from
    the hub, at the same ``revision``. The map of the block or stage ``middle``, counted from 0, follows the last
    one's channels: it knows less of what things are, and more of where they end.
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
        revision: str | None = None,
        middle: int | None = None,
    ) -> None:
        super().__init__("mean", "std")
        if not stored and (finetune or not pretrained):
            raise InputError("Only a frozen, pretrained encoder can be left out of a saved model.")
        self.name, self.size, self.grid, self.middle = name, size, grid, middle
        self.finetune, self.pretrained, self.stored = finetune, pretrained, stored
        self.network, self.revision = _create(name.removeprefix("timm/"), size, pretrained, revision)
        if middle is not None:
            stages = len(self.network.feature_info)
            if isinstance(middle, bool) or middle not in range(stages):
                raise InputError(f"middle must be from 0 to {stages - 1} for {name}, got {middle!r}.")
        replace_linear_layers(self.network)
        self._has_half_blocks = allow_half_blocks(self.network)
        for key in ("mean", "std"):
            levels = 255 * torch.tensor(self.network.pretrained_cfg[key])
            self.register_buffer(key, levels.view(3, 1, 1), persistent=False)
        self.network.requires_grad_(finetune == -1)
        if finetune > 0:
            self._unfreeze(finetune)
        self.network.eval()
        self._hub_digest = self._digest() if pretrained else None

    def _unfreeze(self, blocks: int) -> None:
        from timm.models import group_parameters

        groups = group_parameters(self.network, self.network.group_matcher(coarse=False), return_values=True)
        for group in list(groups.values())[-blocks:]:
            for parameter in group:
                parameter.requires_grad_(True)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """Of a transformer with half blocks, bfloat16 reaches only the matrices."""
        if not self._has_half_blocks:
            return super()._apply(fn, recurse)
        spared = never_to(fn, torch.bfloat16)
        return super()._apply(lambda tensor: fn(tensor) if tensor.ndim == 2 else spared(tensor), recurse)

    def train(self, mode: bool = True) -> "Encoder":
        super().train(mode)
        self.network.eval()  # batch statistics would let a photo's features depend on the others in its batch
        return self

    def forward(self, images: Tensor) -> Tensor:
        pixels = resize(as_rgb(images), (self.size, self.size))
        if pixels.shape[0] == 0:  # timm's transformers cannot reshape an empty batch
            return self(pixels.new_zeros(1, *pixels.shape[1:]))[:0]
        normalised = ((pixels - self.mean) / self.std).to(next(self.network.parameters()).dtype)
        wanted = [-1] if self.middle is None else [self.middle, -1]
        final, stages = self.network.forward_intermediates(normalised, indices=wanted)
        regions = averaged_over(self._final_map(final, stages[-1]), self.grid)
        if self.middle is None:
            return regions
        middle = F.layer_norm(stages[0].movedim(1, 3), stages[0].shape[1:2]).movedim(3, 1)
        return torch.cat([regions, averaged_over(middle, self.grid).to(regions.dtype)], 1)

    def _final_map(self, final: Any, last_stage: Tensor) -> Tensor:
        """The network's final features, ``(B, D, height, width)``.

        Unlike its last stage's map, they have been through the last norm, or an EfficientNet's last convolution.
        """
        if not isinstance(final, Tensor):
            raise InputError(f"timm's {self.name} ends in several feature maps, not in one. Choose another encoder.")
        if final.ndim == 4:
            channels_last = getattr(self.network, "output_fmt", None) == "NHWC"
            return final.permute(0, 3, 1, 2) if channels_last else final
        tokens, (height, width) = final.shape[1], last_stage.shape[2:]
        if tokens < height * width:  # it pools its patches at the very end
            height = width = math.isqrt(tokens)
        patches = final[:, tokens - height * width :]  # class and register tokens come first
        return patches.unflatten(1, (height, width)).permute(0, 3, 1, 2)

    def is_borrowed(self) -> bool:
        """Whether a saved model leaves the weights out: it may, and they have been neither trained nor cast."""
        return not self.stored and self._digest() == self._hub_digest

    def saved_arguments(self) -> dict[str, Any]:
        """Weights that come with the saved model need no download."""
        if self.is_borrowed():
            return {"pretrained": True, "stored": False}
        return {"pretrained": False, "stored": True, "revision": None}

    def _digest(self) -> bytes:
        """Changes with any bit of any weight."""
        digest = hashlib.sha256()
        for weight in self.network.state_dict().values():
            digest.update(weight.cpu().contiguous().flatten().view(torch.uint8).numpy().data)
        return digest.digest()

    def checksum(self) -> str:
        """A digest of a sample of every weight, by which a saved model knows that the hub gave it the same ones."""
        digest = hashlib.sha256()
        for key, weight in sorted(self.network.state_dict().items()):
            if key != "pos_embed":  # resampled for the input size, with rounding that differs between machines
                digest.update(weight.flatten()[::97].float().cpu().contiguous().numpy().tobytes())
        return digest.hexdigest()[:16]


def averaged_over(maps: Tensor, grid: Grid) -> Tensor:
    """Feature maps ``(B, D, height, width)`` as their mean over each region's area: ``(B, D, rows, cols)``."""
    (height, width), (rows, cols) = maps.shape[2:], grid
    if (height, width) == (rows, cols):
        return maps
    down, across = _averaging(height, rows, maps), _averaging(width, cols, maps)
    by_row = (down @ maps.permute(0, 2, 3, 1).flatten(2)).unflatten(2, (width, maps.shape[1]))  # channels stay last
    return (across @ by_row).permute(0, 3, 1, 2)


def _averaging(cells: int, regions: int, like: Tensor) -> Tensor:
    """``(regions, cells)`` weights that average a side of a feature map over each region."""
    return overlaps(cells, regions, partial(torch.arange, device=like.device)).to(like.dtype) / cells


def _fetched(name: str, repository: str, filename: str | None, revision: str | None) -> tuple[Path, str]:
    try:
        return hub.fetch(repository, filename or "model.safetensors", revision)
    except Exception as error:  # the hub's client raises its own types, and those of the HTTP library beneath it
        raise InputError(
            f"The encoder {name} could not be fetched from huggingface.co: {hub.cause_of(error)} "
            'Without a network, use the model "fast", which needs no download.'
        ) from error


def _create(name: str, size: int, pretrained: bool, revision: str | None) -> tuple[Any, str | None]:
    """The network, and the hub's commit that its weights are from."""
    import timm

    if not timm.is_model(name):
        close = difflib.get_close_matches(name, timm.list_pretrained(), n=3)
        hint = f": {listing(close)}" if close else ""
        raise InputError(f"timm has no model {name!r}. See timm.list_pretrained(){hint}.")
    options: dict[str, Any] = {}
    try:
        config = timm.get_pretrained_cfg(name)
        if config is not None and config.fixed_input_size:
            options["img_size"] = size
        if pretrained and config is not None and config.hf_hub_id:
            weights, revision = _fetched(name, config.hf_hub_id, config.hf_hub_filename, revision)
            options["pretrained_cfg_overlay"] = {"file": str(weights), "custom_load": False}
        network = timm.create_model(name, pretrained=pretrained, num_classes=0, **options)
    except InputError:
        raise
    except Exception as error:  # each of timm's models fails in its own way
        raise InputError(f"The encoder {name} could not be built ({type(error).__name__}: {error}).") from error
    if not hasattr(network, "forward_intermediates"):
        raise InputError(f"timm's {name} has no forward_intermediates, so it gives no feature map. Choose another.")
    return network, revision
