"""Small photos and masks for the tests of label formats."""

import numpy as np
from PIL import Image


def put(path, content, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, str):
        path.write_bytes(content.encode())
    else:
        (Image.fromarray(content) if isinstance(content, np.ndarray) else content).save(path, **options)
    return path


def photo(width=60, height=40):
    return Image.effect_noise((width, height), 50).convert("RGB")


def bands(*values, dtype=np.uint8):
    """A mask of 60×40 pixels, with a band of each value or colour from top to bottom."""
    rows = np.array(values, dtype)[np.arange(40) * len(values) // 40]
    return np.repeat(rows[:, None], 60, axis=1)


def concept_mask(sample):
    """Each pixel's concept, or "" where it is unlabelled."""
    return np.array(["/".join(meaning) for meaning in sample.meanings])[sample.mask()]


def top_to_bottom(sample):
    """The concepts down the left edge, with repeats merged."""
    column = concept_mask(sample)[:, 0].tolist()
    return [name for place, name in enumerate(column) if place == 0 or name != column[place - 1]]
