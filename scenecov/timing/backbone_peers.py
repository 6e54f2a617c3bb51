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
from scenecov.features.encoder import DINOV2_S, averaged_over
from scenecov.features.small_net import SOURCE
from scenecov.model import Description, Images, SceneModel
from scenecov.ops.devices import gains_from_bfloat16
from scenecov.ops.images import resize
from scenecov.ops.products import replace_linear_layers
from scenecov.predictor import Predictor
from scenecov.timing.measure import Work, graphed, warmed

MOBILENET = SOURCE.removeprefix("timm/")
Describe = Callable[[Images], Description]


class Way(NamedTuple):
    precision: str = "float32"
    compiled: bool = False
    graphs: bool = False

    def __str__(self) -> str:
        return self.precision + ", compiled" * self.compiled + ", graphed" * self.graphs


def ways(device: torch.device, compiling: bool) -> list[Way]:
    """Half precision is tried wherever the hardware has it, and a GPU tries nothing else.

    There it is float16, which is as quick as bfloat16, and in which a ``Predictor`` has its quickest head.
    """
    if device.type == "cuda":
        found = [Way("float16"), Way("float16", graphs=True)]
    elif device.type != "cpu":
        found = [Way(), Way("float16")]
    elif gains_from_bfloat16(device):
        found = [Way(), Way("bfloat16")]
    else:
        found = [Way()]
    if compiling:
        found.append(found[-1]._replace(compiled=True))
    return found


def _compiled(network: Callable[[Tensor], Tensor]) -> Callable[[Tensor], Tensor]:
    """With its weights as constants, which lets a CPU pack them once and fuse each activation into its layer."""
    from torch._inductor import config  # as one of compile's options it comes too late, and gains nothing

    return config.patch(freezing=True)(torch.compile(network, dynamic=False))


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


def mobilenet_predictor(model: SceneModel, device: torch.device, way: Way, count: int) -> Describe:
    """Runs a ``model`` that :func:`has_mobilenet`, ``count`` images at a time.

    It goes through ``Predictor``, so that its head gains whatever ours does.
    """
    folded: Any = deepcopy(model)
    folded.features = FoldedMobileNet(folded.features)
    predictor = Predictor(folded, device, way.precision)
    features: Any = predictor.model.features
    features.network.to(getattr(torch, way.precision))  # or autocast would cast the weights at each call
    if way.compiled:
        features.regions = _compiled(features.regions)
    if not way.graphs:
        return predictor
    held = torch.zeros(count, *model.size, 3, dtype=torch.uint8, device=device).permute(0, 3, 1, 2)
    replay = graphed(partial(predictor, held))

    def replayed(images: Images) -> Description:
        held.copy_(predictor.model.prepare(images))
        return replay()

    return replayed


def dinov2(count: int, device: torch.device, way: Way) -> Work:
    """DINOv2-S at 140 px, on images that are already resized and normalised. It gets the same fast products as ours."""
    import timm

    dtype = getattr(torch, way.precision)
    network: Any = timm.create_model(DINOV2_S, img_size=140, num_classes=0)
    replace_linear_layers(network)
    network.to(device, dtype).eval().requires_grad_(False)
    forward = _compiled(network.forward_features) if way.compiled else network.forward_features
    work = torch.no_grad()(partial(forward, torch.randn(count, 3, 140, 140, device=device, dtype=dtype)))
    return graphed(work) if way.graphs else warmed(work)
