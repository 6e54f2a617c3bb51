"""The networks that one would otherwise use, in each way of running them that may be the fastest on a device."""

from collections.abc import Callable
from copy import deepcopy
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from scenecov import spec
from scenecov.features import Encoder
from scenecov.features.encoder import averaged_over
from scenecov.features.small_net import SOURCE
from scenecov.model import SceneModel
from scenecov.ops.images import resize
from scenecov.predictor import Predictor
from scenecov.timing.measure import Work, graphed, warmed

MOBILENET = SOURCE.removeprefix("timm/")


class Way(NamedTuple):
    precision: str = "float32"
    compiled: bool = False
    graphs: bool = False

    def __str__(self) -> str:
        return self.precision + ", compiled" * self.compiled + ", graphed" * self.graphs


def ways(device: torch.device, compiling: bool) -> list[Way]:
    """Half precision is tried wherever the hardware has it, and a GPU tries nothing else."""
    if device.type == "cuda":
        half = "bfloat16" if torch.cuda.is_bf16_supported(including_emulation=False) else "float16"
        found = [Way(half), Way(half, graphs=True)]
    elif device.type != "cpu":
        found = [Way(), Way("float16")]
    elif _cpu_has_bfloat16():
        found = [Way(), Way("bfloat16")]
    else:
        found = [Way()]
    if compiling:
        found.append(found[-1]._replace(compiled=True))
    return found


def _cpu_has_bfloat16() -> bool:
    return torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported()


def _compiled(network: Callable[[Tensor], Tensor]) -> Callable[[Tensor], Tensor]:
    """With its weights as constants, which lets a CPU pack them once and fuse each activation into its layer."""
    return torch.compile(network, dynamic=False, options={"freezing": True})


class FoldedMobileNet(nn.Module):
    """An ``Encoder`` of timm's MobileNetV4, channels last, with its batch norms and its input's scale folded away."""

    mean: Tensor

    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        self.size, self.grid = encoder.size, encoder.grid
        self.register_buffer("mean", encoder.mean)
        self.network: Any = deepcopy(encoder.network).requires_grad_(False)
        for layer in list(self.network.modules()):
            for conv, norm in (("conv_stem", "bn1"), ("conv", "bn1"), ("conv", "bn")):
                if hasattr(layer, conv) and hasattr(layer, norm):
                    setattr(layer, conv, fuse_conv_bn_eval(getattr(layer, conv), getattr(layer, norm)))
                    setattr(layer, norm, getattr(layer, norm).act)
        self.network.conv_stem.weight /= encoder.std
        self.network.to(memory_format=torch.channels_last)

    def forward(self, images: Tensor) -> Tensor:
        return self.regions(resize(images, (self.size, self.size)))

    def regions(self, pixels: Tensor) -> Tensor:
        centred = (pixels - self.mean).to(self.network.conv_stem.weight.dtype, memory_format=torch.channels_last)
        return averaged_over(self.network.forward_features(centred), self.grid)


def has_mobilenet(model: SceneModel) -> bool:
    return isinstance(model.features, Encoder) and model.features.name.removeprefix("timm/") == MOBILENET


def mobilenet_under(model: SceneModel) -> SceneModel:
    """MobileNetV4-small at 160 px under a classifier like ``model``'s, with random weights."""
    features = Encoder(MOBILENET, 160, model.grid, pretrained=False)
    head = spec.build(spec.describe(model.classifier) | {"in_features": features.network.num_features})
    return SceneModel(features, head, concepts=model.concepts, size=model.size)


def mobilenet_predictor(model: SceneModel, device: torch.device, way: Way) -> Predictor:
    """Runs a ``model`` that :func:`has_mobilenet`. Its head gains whatever ours gains from ``Predictor``."""
    folded: Any = deepcopy(model)
    folded.features = FoldedMobileNet(folded.features)
    predictor = Predictor(folded, device, way.precision, graphs=way.graphs)
    features: Any = predictor.model.features
    features.network.to(getattr(torch, way.precision))  # or autocast would cast the weights at each call
    if way.compiled:
        features.regions = _compiled(features.regions)
    return predictor


def dinov2(count: int, device: torch.device, way: Way) -> Work:
    """DINOv2-S at 140 px, on images that are already resized and normalised. It gets the same fast products as ours."""
    dtype = getattr(torch, way.precision)
    network = Encoder(pretrained=False).network.to(device, dtype)
    forward = _compiled(network.forward_features) if way.compiled else network.forward_features
    work = torch.no_grad()(partial(forward, torch.randn(count, 3, 140, 140, device=device, dtype=dtype)))
    return graphed(work) if way.graphs else warmed(work)
