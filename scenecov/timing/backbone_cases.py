"""The rows for the shipped models, beside the networks that one would otherwise use."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import safetensors.torch
import torch

from scenecov.model import Images, SceneModel, load
from scenecov.model_names import model_folder
from scenecov.predictor import Predictor
from scenecov.saving import build_unfetched, read_config
from scenecov.timing.backbone_peers import Way, dinov2, mobilenet_predictor, mobilenet_under, ways
from scenecov.timing.inputs import Inputs, Shape
from scenecov.timing.measure import Case, Work, warmed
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


def backbone(name: str, inputs: Inputs) -> Iterator[Case]:
    """``Predictor`` as it comes, and on CUDA at its quickest too: ``fast`` beside MobileNetV4-small, else DINOv2-S."""
    model, device = unfetched(name), inputs.device

    def mobilenet(images: Images, way: Way) -> Work:
        return warmed(partial(mobilenet_predictor(mobilenet_under(model), device, way, len(images)), images))

    def peers(images: Images) -> Peers:
        torch.compiler.reset()  # past eight kinds of input, it would stop compiling
        tried = ways(device, inputs.compiling)
        if name == "fast":
            return {f"MobileNetV4-small ({way})": partial(mobilenet, images, way) for way in tried}
        return {f"DINOv2-S alone ({way})": partial(dinov2, len(images), device, way) for way in tried}

    shapes = inputs.asked(4)
    if not shapes:
        shapes = [next(inputs.shapes(4))]
        shapes += [Shape(1, 256, 256), Shape(8, 1200, 1600)] if inputs.full else []
    predictor = Predictor(model, device)
    for shape in shapes:
        yield image_case(inputs, shape, predictor, peers, None)
    if not inputs.full:
        return
    photos = [photo.to(device) for photo in mixed_photos(inputs, 32)]
    yield Case("32 of mixed sizes", 32, partial(predictor, photos), peers(photos))
    if device.type == "cuda":
        quickest, how = Predictor(model, device, "float16", graphs=True), "float16, graphs=True"
        for shape in (shapes[0], Shape(1, 256, 256), Shape(32, 256, 256)):
            case = image_case(inputs, shape, quickest, peers, None)
            yield replace(case, input=f"{case.input}, {how}")
        yield Case(f"32 of mixed sizes, {how}", 32, partial(quickest, photos), peers(photos))
