"""A model as a folder: ``config.json``, ``model.safetensors`` and a model card."""

import hashlib
import json
from collections.abc import Collection, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn

from scenecov import spec
from scenecov.atomic import whole_file
from scenecov.card import write_card
from scenecov.errors import InputError
from scenecov.features import Encoder

FORMAT = 2
CONFIG, WEIGHTS = "config.json", "model.safetensors"


def write_model(model: nn.Module, folder: Path) -> None:
    """Each file is written whole or not at all."""
    borrowed = {name: encoder for name, encoder in encoders(model).items() if encoder.is_borrowed()}
    left_out = tuple(f"{name}." for name in borrowed)
    state = {key: value for key, value in model.state_dict().items() if not key.startswith(left_out)}
    weights = safetensors.torch.save(
        {key: value.cpu().clone(memory_format=torch.contiguous_format) for key, value in state.items()}
    )
    config = {
        "format": FORMAT,
        "model": spec.describe(model),
        "sha256": hashlib.sha256(weights).hexdigest(),
        "encoders": {name: encoder.checksum() for name, encoder in borrowed.items()},
        "dtypes": _cast_types(model),
    }
    folder.mkdir(parents=True, exist_ok=True)
    with whole_file(folder / CONFIG) as described, whole_file(folder / WEIGHTS) as held:
        described.write_text(json.dumps(config, indent=1) + "\n")
        held.write_bytes(weights)
    write_card(folder, config)


def read_config(folder: Path) -> dict[str, Any]:
    """A saved model's ``config.json``, in a format that this release reads."""
    try:
        config = json.loads((folder / CONFIG).read_bytes())
        version = int(config["format"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{folder} is not a saved model, or its config.json is damaged ({error}).") from error
    if version > FORMAT:
        raise InputError(
            f"{folder} has model format {version}, and this release reads up to {FORMAT}. Upgrade scenecov."
        )
    return config


def read_model(folder: Path, trust: Collection[str]) -> nn.Module:
    """What ``write_model`` wrote. Only scenecov's classes are built, and those of the packages in ``trust``."""
    config = read_config(folder)
    try:
        weights = (folder / WEIGHTS).read_bytes()
        if hashlib.sha256(weights).hexdigest() != config["sha256"]:
            raise ValueError("model.safetensors is not the file that was saved with config.json")
        with torch.random.fork_rng(devices=[]):  # drawing initial weights must not shift the caller's seed
            model = spec.build(config["model"], trust)
        state = safetensors.torch.load(weights)
        for place, encoder in encoders(model).items():
            if encoder.stored:
                continue
            if encoder.checksum() != config["encoders"][place]:
                raise InputError(f"The hub's weights for {encoder.name} are not those that {folder} was trained with.")
            state |= encoder.state_dict(prefix=f"{place}.")
        _restore_types(model, config.get("dtypes", {}))
        model.load_state_dict(state)
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, AttributeError, RuntimeError) as error:
        raise InputError(f"The model in {folder} is damaged: {error}") from error
    return model


def build_unfetched(module_spec: Any) -> Any:
    """Build a saved model's spec, or a part of it, with random weights in its encoders, so that none is downloaded."""
    for part in spec.modules_within(module_spec):
        if part["_target_"] == "scenecov.features.Encoder":
            part |= {"pretrained": False, "stored": True}
    return spec.build(module_spec)


def encoders(model: nn.Module) -> dict[str, Encoder]:
    """The encoders within ``model``, by their places."""
    return {place: part for place, part in model.named_modules() if isinstance(part, Encoder)}


def _tensors(model: nn.Module) -> dict[str, Tensor]:
    """Parameters and buffers, with those that a state dict leaves out."""
    return dict(chain(model.named_parameters(), model.named_buffers()))


def _cast_types(model: nn.Module) -> dict[str, str]:
    """The type of each float tensor that is not float32, by its place in the model."""
    return {
        place: str(tensor.dtype).removeprefix("torch.")
        for place, tensor in _tensors(model).items()
        if tensor.is_floating_point() and tensor.dtype != torch.float32
    }


def _restore_types(model: nn.Module, types: Mapping[str, str]) -> None:
    tensors = _tensors(model)
    for place, name in types.items():
        tensors[place].data = tensors[place].data.to(getattr(torch, name))
