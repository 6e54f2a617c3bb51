"""SigLIP 2's text tower, in NumPy: importing torch would take longer than the whole of a search."""

import string
import unicodedata
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from safetensors import safe_open
from tokenizers import Tokenizer

from scenecov.words import checkpoint
from scenecov.words.stored import Floats

TOKENS, _LAYERS, _HEADS = 64, 12, 12
_TABLE = "token_embedding.weight"  # half of the checkpoint, so only the rows that a text needs are read
_BATCH = 8


class TextTower:
    """Texts to unit vectors. It was trained on lower-case texts with no punctuation, padded to 64 tokens."""

    def __init__(self) -> None:
        self._tokenizer = Tokenizer.from_file(str(checkpoint.fetch(checkpoint.TOKENIZER)))
        self._tokenizer.enable_truncation(TOKENS)
        self._tokenizer.enable_padding(length=TOKENS, pad_id=0, pad_token="<pad>")
        file: Any = safe_open(checkpoint.fetch(checkpoint.WEIGHTS), "numpy")
        names = [key.removeprefix("text.") for key in file.keys() if key.startswith("text.")]  # noqa: SIM118
        self._weights = {name: file.get_tensor(f"text.{name}") for name in names if name != _TABLE}
        self._table = file.get_slice(f"text.{_TABLE}")

    def __call__(self, texts: Sequence[str]) -> Floats:
        """``(len(texts), 768)``."""
        vectors = np.empty((len(texts), checkpoint.WIDTH), np.float32)
        for start in range(0, len(texts), _BATCH):
            vectors[start : start + _BATCH] = self._encode(texts[start : start + _BATCH])
        return vectors

    def _encode(self, texts: Sequence[str]) -> Floats:
        encodings = [self._tokenizer.encode(_plain(text)) for text in texts]
        rows = [self._table[token : token + 1] for encoding in encodings for token in encoding.ids]
        states = np.concatenate(rows).reshape(len(texts), TOKENS, -1) + self._weights["positional_embedding"]
        for layer in range(_LAYERS):
            wanted = 1 if layer == _LAYERS - 1 else TOKENS  # a text's vector is that of its last token
            states = self._block(f"transformer.resblocks.{layer}.", states, wanted)
        vectors = self._linear("text_projection.", self._norm("ln_final.", states))[:, -1]
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    def _block(self, block: str, states: Floats, wanted: int) -> Floats:
        """The next states of the last ``wanted`` tokens."""
        projected = self._linear(f"{block}attn.in_proj_", self._norm(f"{block}ln_1.", states))
        queries, keys, values = projected.reshape(len(states), TOKENS, 3, _HEADS, -1).transpose(2, 0, 3, 1, 4)
        logits = queries[:, :, -wanted:] @ keys.swapaxes(2, 3) * keys.shape[3] ** -0.5
        attention = np.exp(logits - logits.max(3, keepdims=True))
        attention /= attention.sum(3, keepdims=True)
        attended = (attention @ values).swapaxes(1, 2).reshape(len(states), wanted, -1)
        states = states[:, -wanted:] + self._linear(f"{block}attn.out_proj.", attended)
        hidden = self._linear(f"{block}mlp.c_fc.", self._norm(f"{block}ln_2.", states))
        return states + self._linear(f"{block}mlp.c_proj.", _gelu(hidden))

    def _linear(self, layer: str, inputs: Floats) -> Floats:
        outputs = inputs.reshape(-1, inputs.shape[2]) @ self._weights[f"{layer}weight"].T
        outputs += self._weights[f"{layer}bias"]
        return outputs.reshape(*inputs.shape[:2], -1)

    def _norm(self, layer: str, inputs: Floats) -> Floats:
        centred = inputs - inputs.mean(2, keepdims=True)
        centred /= np.sqrt(np.square(centred).mean(2, keepdims=True) + 1e-6)
        return centred * self._weights[f"{layer}weight"] + self._weights[f"{layer}bias"]


def _gelu(values: Floats) -> Floats:
    """The form with tanh."""
    gate = np.tanh(values * (0.7978845608 + 0.0356774081 * values * values))
    gate += 1
    gate *= values
    gate *= 0.5
    return gate


def _plain(text: str) -> str:
    """Lower case, with a space for each hyphen and underscore, and no other punctuation or ASCII sign."""
    spaced = text.lower().replace("-", " ").replace("_", " ")
    kept = (sign for sign in spaced if sign not in string.punctuation and unicodedata.category(sign)[0] != "P")
    return " ".join("".join(kept).split())


@cache
def text_tower() -> TextTower:
    """The one that the process shares."""
    return TextTower()
