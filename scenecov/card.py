"""The model card of a saved folder: a README.md in the Hugging Face hub's form, made from the folder's config."""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from scenecov import spec
from scenecov.atomic import whole_file

_HEAD = """\
---
library_name: scenecov
pipeline_tag: image-feature-extraction
tags:
- scenecov
- image-retrieval
---

# A scenecov model
"""
_PARTS = ("features", "classifier", "pooling", "lesson", "decoder", "words", "choice", "embedding")
_SEAL = "\n<!-- Saving the model again rewrites this card, unless you have edited it. {digest} -->\n"


def write_card(folder: Path, config: Mapping[str, Any]) -> None:
    """Write the card, unless the folder has a README.md that is not an untouched card."""
    file = folder / "README.md"
    if os.path.lexists(file) and not _is_untouched_card(file):
        return
    text = "\n".join([_HEAD, _summary(config["model"]), _usage(config["model"]), _contents(config)])
    body = text.encode(errors="backslashreplace")
    with whole_file(file) as scratch:
        scratch.write_bytes(body + _seal(body))


def _seal(body: bytes) -> bytes:
    """A card's last line, which holds a digest of all the rest."""
    return _SEAL.format(digest=hashlib.sha256(body).hexdigest()[:16]).encode()


def _is_untouched_card(file: Path) -> bool:
    if file.is_symlink() or not file.is_file() or not os.access(file, os.R_OK):
        return False
    content, seal_length = file.read_bytes(), len(_seal(b""))
    body = content[:-seal_length]
    return content == body + _seal(body)


def _summary(model: Mapping[str, Any]) -> str:
    if model.get("concepts"):
        lines = ["It describes a photo by the share of each concept in each of its regions.", ""]
        lines.append(f"- **Concepts:** {_names(model['concepts'])}")
    else:
        lines = ["It turns a photo into a vector to search by. It has no concepts.", ""]
    if model.get("categories"):
        lines.append(f"- **Categories:** {_names(model['categories'])}")
    if size := model.get("size"):
        lines.append(f"- **Input:** RGB or grey photos of any size, which it resizes to {size[0]}×{size[1]} pixels")
    if model.get("note"):
        lines.append(f"- **Note:** {_code(model['note'])}")
    return "\n".join(lines) + "\n"


def _usage(model: Mapping[str, Any]) -> str:
    packages = {part["_target_"].partition(".")[0] for part in spec.modules_within(model)}
    foreign = sorted(packages - {"scenecov"})
    trust = f", trust={json.dumps(foreign)}" if foreign else ""
    results = "found.concept_map, found.cov, found.embedding" if model.get("concepts") else "found.embedding"
    lines = [
        "## Use",
        "",
        "```python",
        "import scenecov",
        "",
        f'model = scenecov.load("FOLDER"{trust})  # or, from the hub: "hf-hub:OWNER/NAME"',
        'found = model.describe([scenecov.read_image("photo.jpg")])',
        results,
        "```",
    ]
    if foreign:
        lines += ["", f"Loading it runs code from {_names(foreign)}, which you must install and trust."]
    return "\n".join(lines) + "\n"


def _contents(config: Mapping[str, Any]) -> str:
    model = config["model"]
    lines = ["## Parts", ""]
    for role in _PARTS:
        classes = [part["_target_"].rpartition(".")[2] for part in spec.modules_within(model.get(role))]
        if classes:
            lines.append(f"- **{role.capitalize()}:** {_names(dict.fromkeys(classes))}")
    for part in spec.modules_within(model):
        if part["_target_"] == "scenecov.features.Encoder":
            weights = "are in this folder" if part["stored"] else "are downloaded from the hub on first use"
            lines.append(f"- **Encoder:** timm's {_code(part['name'])}. Its weights {weights}.")
    if model.get("words") or any("SigLIP" in part["_target_"] for part in spec.modules_within(model)):
        lines.append("- **Words:** SigLIP 2, whose weights are downloaded from the hub on first use.")
    lines += ["", "`config.json` has every setting, and the SHA-256 of `model.safetensors`. Nothing is pickled."]
    return "\n".join(lines) + "\n"


def _names(names: Iterable[object]) -> str:
    return ", ".join(_code(name) for name in names)


def _code(text: object) -> str:
    """``text`` on one line, as a code span, within which Markdown and HTML mean nothing."""
    line = " ".join(str(text).split()) or " "
    longest_run = max((len(run) for run in re.findall("`+", line)), default=0)
    if not longest_run:
        return f"`{line}`"
    fence = "`" * (longest_run + 1)
    return f"{fence} {line} {fence}"
