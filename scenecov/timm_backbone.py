"""A scenecov model's features and context net, under a new head, with the methods that timm's models have."""

import math
from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from timm.layers import ClassifierHead
from timm.models._features import feature_take_indices
from torch import Tensor, nn

from scenecov.concepts import ContextNet
from scenecov.errors import InputError, require_positive
from scenecov.fitted import Uncast
from scenecov.ops.images import resize
from scenecov.saving import encoders

Indices = int | Sequence[int] | None  # the last so many maps, those at the given places, or all
_MAPS = 3  # the region features, the hidden map and the logits


class SceneBackbone(Uncast):
    """Takes floats ``(B, in_chans, H, W)``, normalised by ``mean`` and ``std``, and resizes them to ``size``.

    ``forward_features`` is the context net's hidden map, then the concepts' shares, on the grid of regions. The maps
    of ``forward_intermediates`` are resampled from that grid to a cell for every ``output_stride`` pixels of the input,
    which is what decoders and detectors expect of ``feature_info``. Every parameter is trainable.
    """

    mean: Tensor
    std: Tensor

    def __init__(
        self,
        features: nn.Module,
        context: ContextNet,
        concepts: Sequence[str],
        size: Sequence[int],
        mean: Sequence[float],
        std: Sequence[float],
        num_classes: int = 0,
        in_chans: int = 3,
        global_pool: str = "avg",
        drop_rate: float = 0.0,
        output_stride: int = 16,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__("mean", "std")
        if in_chans not in (1, 3):
            raise InputError(f"in_chans must be 3 for RGB or 1 for grey, got {in_chans!r}: the features count colours.")
        require_positive(output_stride=output_stride)
        self.features = features.requires_grad_(True)
        self.context: ContextNet | None = context
        self.concepts, self.size, self.output_stride = list(concepts), tuple(size), output_stride
        self.num_classes, self.in_chans, self.drop_rate = num_classes, in_chans, drop_rate
        for name, values in (("mean", mean), ("std", std)):
            levels = 255 * torch.tensor(values).view(-1, 1, 1)
            # For grey input, timm's loader normalises by the mean of the three.
            self.register_buffer(name, levels.mean(0, keepdim=True) if in_chans == 1 else levels, persistent=False)
        self.register_buffer("_result_type", torch.empty(0), persistent=False)
        widths = {"features": context.in_features, "context.norm": context.width, "context.head": context.num_concepts}
        self.feature_info = [
            {"module": module, "num_chs": width, "reduction": output_stride} for module, width in widths.items()
        ]
        self.num_features = context.width + context.num_concepts
        self.head = ClassifierHead(self.num_features, num_classes, global_pool, drop_rate)
        self.to(device=device, dtype=dtype)

    @property
    def head_hidden_size(self) -> int:
        """The width of the pooled features."""
        return self.num_features * self.head.global_pool.feat_mult()

    def get_classifier(self) -> nn.Module:
        return self.head.fc

    def reset_classifier(self, num_classes: int, global_pool: str | None = None) -> None:
        self.num_classes = num_classes
        self.head.reset(num_classes, global_pool)
        self.head.to(self.get_buffer("_result_type")).train(self.training)

    def group_matcher(self, coarse: bool = False) -> dict[str, Any]:
        """The parameters' names in order of depth, for layer-wise decay of the learning rate."""
        if coarse:
            return {"stem": r"^features\.", "context": r"^context\."}
        return {
            "stem": r"^features\.(?!.*network\.(?:blocks|norm)\.)",
            "encoder": [(r"^features\..*network\.blocks\.(\d+)", None), (r"^features\.", (99999,))],
            "embed": r"^context\.(?:embed|position)",
            "context": [(r"^context\.blocks\.(\d+)", None), (r"^context\.", (99999,))],  # 99999: with the group before
        }

    def no_weight_decay(self) -> set[str]:
        positions = ("position", "pos_embed", "cls_token")
        return {name for name, _ in self.named_parameters() if name.endswith(positions)}

    def set_grad_checkpointing(self, enable: bool = True) -> None:
        """For a pretrained encoder's blocks. The other parts hold too little to gain from it."""
        for encoder in encoders(self).values():
            encoder.network.set_grad_checkpointing(enable)

    def forward(self, x: Tensor) -> Tensor:
        return self.forward_head(self.forward_features(x))

    def forward_features(self, x: Tensor) -> Tensor:
        """``(B, num_features, rows, cols)``. Its last channels are the shares of ``concepts``."""
        return _final_map(self._maps(x))

    def forward_head(self, x: Tensor, pre_logits: bool = False) -> Tensor:
        return self.head(x, pre_logits=pre_logits)

    def forward_intermediates(
        self,
        x: Tensor,
        indices: Indices = None,
        norm: bool = False,
        stop_early: bool = False,
        output_fmt: str = "NCHW",
        intermediates_only: bool = False,
    ) -> list[Tensor] | tuple[Tensor, list[Tensor]]:
        """``forward_features``, and the maps at ``indices``: 0 is the region features, 1 the hidden map, 2 the logits.

        ``norm`` changes nothing, since the hidden map has been through its norm already.
        """
        if output_fmt != "NCHW":
            raise InputError(f"output_fmt must be NCHW, got {output_fmt!r}.")
        taken, last = feature_take_indices(len(self.feature_info), indices)  # type: ignore[arg-type]
        maps = self._maps(x, features_alone=stop_early and last == 0)
        size = [math.ceil(side / self.output_stride) for side in x.shape[2:]]
        chosen = [F.interpolate(maps[index], size, mode="bilinear") for index in taken]
        return chosen if intermediates_only else (_final_map(maps), chosen)

    def prune_intermediate_layers(
        self, indices: Indices = 1, prune_norm: bool = False, prune_head: bool = True
    ) -> list[int]:
        """Drop the layers that the maps at ``indices`` do not need, so that no parameter goes without a gradient."""
        taken, last = feature_take_indices(len(self.feature_info), indices)  # type: ignore[arg-type]
        if last == 0:
            self.context = None
        elif last == 1 and self.context is not None:
            self.context.head = nn.Identity()  # type: ignore[assignment]
        self.feature_info = self.feature_info[: last + 1]
        if last < _MAPS - 1:
            self.num_features = self.head.in_features = self.feature_info[-1]["num_chs"]  # type: ignore[assignment]
        if prune_head or last < _MAPS - 1:
            self.reset_classifier(0, "")
        return taken

    def _maps(self, x: Tensor, features_alone: bool = False) -> list[Tensor]:
        """The maps of ``feature_info``, on the grid of regions."""
        features = self.features(self._pixels(x))
        maps = [features.to(self.get_buffer("_result_type").dtype)]
        if self.context is not None and not features_alone:
            maps += self.context.hidden_and_logits(features)
        return maps[: len(self.feature_info)]

    def _pixels(self, x: Tensor) -> Tensor:
        """uint8 ``(B, 3, *size)``. What lies beyond black or white, as random erasing leaves it, is clamped."""
        if x.ndim != 4 or x.shape[1] != self.in_chans or not x.is_floating_point():
            raise InputError(
                f"Pass floats (B, {self.in_chans}, H, W), normalised as the model's pretrained_cfg says; "
                f"got {x.dtype} {tuple(x.shape)}. For plain pixels, use scenecov.load."
            )
        levels = (x.detach().float() * self.std + self.mean).clamp(0, 255).round()
        return resize(levels.to(torch.uint8), self.size).expand(-1, 3, -1, -1)


def _final_map(maps: Sequence[Tensor]) -> Tensor:
    """The hidden map and the concepts' shares; in a network that was cut short, its last map."""
    if len(maps) < _MAPS:
        return maps[-1]
    _, hidden, logits = maps
    return torch.cat([hidden, logits.softmax(1)], 1)
