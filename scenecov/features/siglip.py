"""Region features that can be compared with words: SigLIP 2's patches, each passed through its pooling head alone."""

from functools import cache
from typing import Any

import torch
import torch.nn.functional as F
from safetensors import safe_open
from torch import Tensor, nn

from scenecov.features.encoder import averaged_over
from scenecov.layout import DEFAULT_GRID, Grid
from scenecov.ops.half_blocks import allow_half_blocks, allow_half_mlp
from scenecov.ops.images import as_rgb, resize
from scenecov.ops.products import replace_linear_layers
from scenecov.words import checkpoint
from scenecov.words.stored import PATCHES

SIDE = 224  # pixels
_TRUNK = "visual.trunk."


class ImageTower(nn.Module):
    """SigLIP 2's image tower, frozen."""

    def __init__(self) -> None:
        import timm

        super().__init__()
        with torch.device("meta"):
            self.network: Any = timm.create_model("vit_base_patch16_siglip_224", num_classes=0, act_layer="gelu_tanh")
        file: Any = safe_open(checkpoint.fetch(checkpoint.WEIGHTS), "pt")
        weights = {name: file.get_tensor(_TRUNK + name) for name in self.network.state_dict()}
        self.network.load_state_dict(weights, assign=True)
        replace_linear_layers(self.network)
        allow_half_blocks(self.network)
        allow_half_mlp(self.network.attn_pool)
        self.requires_grad_(False).eval()

    def forward(self, images: Tensor) -> Tensor:
        """The patches' final states, ``(B, 196, 768)``, row by row."""
        pixels = resize(as_rgb(images), (SIDE, SIDE)) / 127.5 - 1
        if pixels.shape[0] == 0:  # timm's transformers cannot reshape an empty batch
            return pixels.new_zeros(0, PATCHES**2, checkpoint.WIDTH)
        return self.network.forward_features(pixels)

    def whole(self, states: Tensor) -> Tensor:
        """Each photo's own unit vector, ``(B, 768)``: the one that SigLIP was trained to compare with a text."""
        if states.shape[0] == 0:
            return states.sum(1)
        return F.normalize(self.network.attn_pool(states).float())

    def alone(self, states: Tensor) -> Tensor:
        """The unit vector that the pooling head gives if it attends to nothing but one state. The shape is kept."""
        head, width = self.network.attn_pool, checkpoint.WIDTH
        pooled = head.proj(F.linear(states, head.kv.weight[width:], head.kv.bias[width:]))
        return F.normalize((pooled + head.mlp(head.norm(pooled))).float(), dim=-1)


@cache
def image_tower(device: torch.device) -> ImageTower:
    """The one that the process shares. It is in no model's state, so no saved model or copy carries its 370 MB."""
    return ImageTower().to(device)


class PatchVectors(nn.Module):
    """Each region's mean patch vector ``(B, 768, rows, cols)``, and the photo's own vector ``(B, 768, 1, 1)``.

    The features in ``word_space`` are made of these two, so an experiment runs the tower once for all of them.
    """

    def __init__(self, grid: Grid = DEFAULT_GRID) -> None:
        super().__init__()
        self.grid = grid

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        tower = image_tower(images.device)
        states = tower(images)
        patches = tower.alone(states).unflatten(1, (PATCHES, PATCHES)).permute(0, 3, 1, 2)
        return averaged_over(patches, self.grid), tower.whole(states)[:, :, None, None]
