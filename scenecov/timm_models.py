"""Importing this module registers ``scenecov_fast`` and ``scenecov_accurate`` with timm.

>>> import timm, torch
>>> timm.create_model("scenecov_fast", pretrained=True, num_classes=5)(torch.randn(2, 3, 224, 224)).shape
torch.Size([2, 5])
"""

from functools import partial
from typing import Any

from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from timm.models import build_model_with_cfg, generate_default_cfgs, register_model, resolve_pretrained_cfg
from torch import Tensor, nn

from scenecov import spec
from scenecov.errors import InputError
from scenecov.model import load
from scenecov.model_names import SHIPPED
from scenecov.saving import WEIGHTS, build_unfetched, read_config
from scenecov.timm_backbone import SceneBackbone

_PLACES = {"features": "features", "classifier": "context"}  # of a SceneModel's parts in the backbone


def _pretrained_cfg(name: str) -> dict[str, Any]:
    model = read_config(SHIPPED / name)["model"]
    return {
        "file": str(SHIPPED / name / WEIGHTS),
        "input_size": (3, *model["size"]),
        "pool_size": tuple(model["classifier"]["grid"]),
        "interpolation": "bilinear",
        "crop_pct": 1.0,
        "crop_mode": "squash",  # the whole photo, as in training
        "mean": IMAGENET_DEFAULT_MEAN,
        "std": IMAGENET_DEFAULT_STD,
        "num_classes": 0,
        "classifier": "head.fc",
    }


default_cfgs = generate_default_cfgs({f"scenecov_{name}": _pretrained_cfg(name) for name in ("fast", "accurate")})


@register_model
def scenecov_fast(pretrained: bool = False, **kwargs: Any) -> nn.Module:
    """The model ``fast``, which needs no download."""
    return _create("fast", pretrained, **kwargs)


@register_model
def scenecov_accurate(pretrained: bool = False, **kwargs: Any) -> nn.Module:
    """The model ``accurate``. With ``pretrained``, its encoder comes from the hub."""
    return _create("accurate", pretrained, **kwargs)


def _create(name: str, pretrained: bool, drop_path_rate: float | None = None, **kwargs: Any) -> nn.Module:
    if kwargs.get("feature_cls", "getter") != "getter":
        raise InputError(f"scenecov_{name} gives its feature maps as a list, by feature_cls='getter' alone.")
    variant, model = f"scenecov_{name}", read_config(SHIPPED / name)["model"]
    config = resolve_pretrained_cfg(variant, kwargs.get("pretrained_cfg"), kwargs.get("pretrained_cfg_overlay"))
    if drop_path_rate is not None:
        model["classifier"]["skip"] = drop_path_rate
    features, context = build_unfetched(model["features"]), spec.build(model["classifier"])
    return build_model_with_cfg(
        partial(SceneBackbone, features, context, model["concepts"], model["size"], config.mean, config.std),
        variant,
        pretrained,
        pretrained_filter_fn=partial(_backbone_weights, name),
        feature_cfg={"feature_cls": "getter", "out_indices": (0, 1, 2)},
        kwargs_filter=("img_size",),  # any size will do
        **kwargs,
    )


def _backbone_weights(name: str, state: dict[str, Tensor], backbone: nn.Module) -> dict[str, Tensor]:
    """A SceneModel's weights under the backbone's names, with the encoder that its file leaves out."""
    if not any(key.startswith("classifier.") for key in state):  # a checkpoint of the backbone itself
        return state
    weights = {}
    for key, value in (load(name).state_dict() | state).items():
        part, _, rest = key.partition(".")
        if part in _PLACES:
            weights[f"{_PLACES[part]}.{rest}"] = value
    return weights
