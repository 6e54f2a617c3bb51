"""The rows for the shipped models, beside the networks that one would otherwise use."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from scenecov import spec
from scenecov.features import Encoder
from scenecov.features.encoder import averaged_over
from scenecov.features.small_net import SOURCE
from scenecov.layout import Grid
from scenecov.model import SceneModel, load
from scenecov.model_names import model_folder
from scenecov.ops.images import resize
from scenecov.predictor import Predictor
from scenecov.saving import build_unfetched, read_config
from scenecov.timing.inputs import Inputs, Shape
from scenecov.timing.measure import Case, Work, graphed
from scenecov.timing.op_cases import Peers, image_case
from scenecov.timing.product_cases import mixed_photos


def unfetched(name: str) -> SceneModel:
    """A shipped model with random weights in its encoder. Weights do not change the speed, so none are downloaded."""
    config = read_config(model_folder(name))
    if not config["encoders"]:
        return load(name)
    model = build_unfetched(config["model"])
    model.load_state_dict(safetensors.torch.load_file(model_folder(name) / "model.safetensors"), strict=False)
    return model.eval()


class _MobileNet(nn.Module):
    """timm's MobileNetV4-small at 160 px, channels last, with its batch norms folded away.

    It is spared the subtraction of a mean, too, which could be folded into its first layer.
    """

    def __init__(self, grid: Grid) -> None:
        super().__init__()
        import timm

        self.grid = grid
        self.network: Any = timm.create_model(SOURCE.removeprefix("timm/"), num_classes=0).eval()
        for layer in list(self.network.modules()):
            for conv, norm in (("conv_stem", "bn1"), ("conv", "bn1"), ("conv", "bn")):
                if hasattr(layer, conv) and hasattr(layer, norm):
                    setattr(layer, conv, fuse_conv_bn_eval(getattr(layer, conv), getattr(layer, norm)))
                    setattr(layer, norm, getattr(layer, norm).act)
        self.network.to(memory_format=torch.channels_last)

    def forward(self, images: Tensor) -> Tensor:
        return averaged_over(self.network.forward_features(resize(images, (160, 160)).float()), self.grid)


def _mobilenet_under(model: SceneModel) -> SceneModel:
    """MobileNetV4-small under a classifier like ``model``'s."""
    features = _MobileNet(model.grid)
    head = spec.build(spec.describe(model.classifier) | {"in_features": features.network.num_features})
    return SceneModel(features, head, concepts=model.concepts, size=model.size)


def _dinov2(count: int, device: torch.device) -> Work:
    """On images that are already resized and normalised. Its layers get the same fast products as ours."""
    ready = torch.randn(count, 3, 140, 140, device=device)
    return partial(Encoder(pretrained=False).network.to(device).forward_features, ready)


def backbone(name: str, inputs: Inputs) -> Iterator[Case]:
    """``accurate`` beside its own encoder, and ``fast`` beside MobileNetV4-small too."""
    model, device = unfetched(name), inputs.device
    predictor = Predictor(model, device)

    def mobilenet(images: Any, precision: str) -> Work:
        return partial(Predictor(_mobilenet_under(model), device, precision), images)

    def peers(images: Any) -> Peers:
        found: Peers = {"DINOv2-S alone": partial(_dinov2, len(images), device)}
        if name == "fast":
            found["MobileNetV4-small"] = partial(mobilenet, images, "float32")
        return found

    shapes = inputs.asked(4)
    if not shapes:
        shapes = [next(inputs.shapes(4))]
        shapes += [Shape(1, 256, 256), Shape(8, 1200, 1600)] if inputs.full else []
    for shape in shapes:
        yield image_case(inputs, shape, predictor, peers, None)
    if not inputs.full:
        return
    if name == "fast":
        images = inputs.images(shapes[0]).to(device)
        halved: Peers = {"MobileNetV4-small": partial(mobilenet, images, "bfloat16")}
        yield Case(f"{shapes[0]}, bfloat16", len(images), partial(Predictor(model, device, "bfloat16"), images), halved)
    if device.type == "cuda":  # without the launches, which take most of a single photo's time
        one = inputs.images(Shape(1, 256, 256)).to(device)
        replayed: Peers = {peer: partial(graphed, make()) for peer, make in peers(one).items()}
        yield Case("1 × 256×256, CUDA graphs", 1, graphed(partial(predictor.model, one)), replayed)
    photos = [photo.to(device) for photo in mixed_photos(inputs, 32)]
    yield Case("32 of mixed sizes", 32, partial(predictor, photos), peers(photos))
