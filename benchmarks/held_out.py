"""The photos that the shipped models never saw, with their public labels. The other studies here share it."""

from pathlib import Path
from typing import Any, NamedTuple

import torch
from hydra.utils import instantiate
from omegaconf import OmegaConf
from torch import Tensor

from scenecov.data import Sample
from scenecov.data.labels import mask_shares
from scenecov.experiments.launch import CONF


class Labelled(NamedTuple):
    source: str
    sample: Sample
    classes: list[str]
    shares: Tensor  # (classes, rows, cols); sample.meanings has each class's concepts


def scenery(root: Path) -> Any:
    config = OmegaConf.load(CONF / "data" / "scenery.yaml")
    config.root = str(root)
    return config


def labelled(root: Path, source: str, held_out: bool = True) -> list[Labelled]:
    """One set's held-out photos, or its others."""
    config = scenery(root).sets[source]
    samples = instantiate(config, _convert_="all").samples
    unmapped = OmegaConf.to_container(config, resolve=True) | {"mapping": None, "concepts": None}
    plain = instantiate(unmapped | ({"rest": None} if "rest" in config else {}), _convert_="all").samples
    classes = ["/".join(meaning) for meaning in next(sample.meanings for sample in plain if sample.mask)]
    if source == "grid":
        classes = ["/".join(meaning) for meaning in samples[0].meanings]
    return [
        Labelled(source, sample, classes, mask_shares(torch.from_numpy(sample.mask())[None] + 1, len(classes))[0])
        for sample in samples
        if sample.test == held_out and sample.mask
    ]


def public_held_out(root: Path) -> list[Labelled]:
    return [photo for source in ("siftflow", "msrc21", "cocostuff") for photo in labelled(root, source)]


def print_markdown(header: list[str], rows: list[list[Any]]) -> None:
    lines = [header, ["---"] * len(header), *([f"{c:.3f}" if isinstance(c, float) else c for c in row] for row in rows)]
    print("".join(f"| {' | '.join(map(str, line))} |\n" for line in lines))
