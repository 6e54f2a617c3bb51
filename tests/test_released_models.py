"""Models that the first release saved still give the outputs that it recorded.

So do those that it shipped, of which its indexes hold copies.
"""

import json
from itertools import product
from pathlib import Path

import pytest
import torch

import scenecov

RELEASED = Path(__file__).parent / "released"
EXPECTED = json.loads((RELEASED / "expected.json").read_text())
SAVED = sorted(folder.name for folder in (RELEASED / "models").iterdir())
TOLERANCES = {torch.float16: 0.01, torch.bfloat16: 0.05, torch.float64: 2e-3}


@pytest.fixture(scope="module")
def album():
    return [scenecov.read_image(RELEASED / "album" / name) for name in ("00.jpg", "07.jpg")]


def load(name):
    try:
        return scenecov.load(RELEASED / ("models" if name in SAVED else "shipped") / name)
    except scenecov.InputError as error:
        if "could not be fetched" not in str(error):
            raise
        pytest.skip("the model hub cannot be reached")


@torch.no_grad()
def outputs(model, images):
    found = model.describe(images)._asdict()
    return {name: part for name, part in found.items() if part is not None and name != "concept_map"}


def recorded(name):
    parts = (EXPECTED["models"] | EXPECTED["shipped"])[name]
    return {part: torch.tensor(values) for part, values in parts.items()}


@pytest.mark.parametrize("name", [*SAVED, "fast", "accurate"])
def test_it_gives_the_recorded_outputs_also_after_saving(name, album, tmp_path):
    model = load(name)
    # In one region, 78 voters tie exactly for the k-NN's last places. The record has another pick of them: one vote.
    tolerance = 1.5e-3 if name == "knn" else 1e-4
    torch.testing.assert_close(outputs(model, album), recorded(name), atol=tolerance, rtol=1e-4)
    model.save(tmp_path)
    torch.testing.assert_close(outputs(scenecov.load(tmp_path), album), outputs(model, album), atol=0, rtol=0)


@pytest.mark.parametrize(("name", "dtype"), [*product([*SAVED, "fast"], TOLERANCES), ("accurate", torch.float16)])
def test_it_can_be_cast_and_then_saved(name, dtype, album, tmp_path):
    model, tolerance = load(name).to(dtype), TOLERANCES[dtype]
    found = outputs(model, album[:1])
    assert {part.dtype for part in found.values()} == {dtype}
    expected = {part: values[:1] for part, values in recorded(name).items()}
    torch.testing.assert_close(found, expected, atol=tolerance, rtol=tolerance, check_dtype=False)
    model.save(tmp_path)
    torch.testing.assert_close(outputs(scenecov.load(tmp_path), album[:1]), found, atol=0, rtol=0)
