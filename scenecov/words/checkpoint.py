"""SigLIP 2's files, from the Hugging Face hub. One file holds the weights of both of its towers."""

from pathlib import Path

from scenecov import hub
from scenecov.errors import InputError

REPOSITORY = "timm/ViT-B-16-SigLIP2"
WEIGHTS, TOKENIZER = "open_clip_model.safetensors", "tokenizer.json"
WIDTH = 768  # of a vector from either tower


def fetch(filename: str) -> Path:
    try:
        path, _ = hub.fetch(REPOSITORY, filename)
    except Exception as error:  # the hub's client raises its own types, and those of the HTTP library beneath it
        raise InputError(
            f"Free words need SigLIP 2 (1.5 GB), which is downloaded from huggingface.co once: {hub.cause_of(error)} "
            'Without a network, use the model "fast", which needs no download.'
        ) from error
    return path
