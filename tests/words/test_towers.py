"""SigLIP 2's towers against open_clip 4.3.0 on the same checkpoint, with the tanh form of GELU in both towers."""

import pytest
import torch

from scenecov import InputError
from scenecov.features import PatchVectors
from scenecov.words import checkpoint
from scenecov.words.text_tower import text_tower

TEXTS = ["sky", "a photo of the sea", "Snowy Mountains!", "café à Paris", "word " * 80]
COSINES = [
    [0.07182, 0.05508, 0.02152, 0.01203, 0.05573],  # with the whole picture
    [0.06208, 0.03331, -0.00048, -0.04670, 0.02154],  # with its first patch, passed through the pooling head alone
    [0.03295, 0.02915, -0.01343, -0.01645, 0.04017],  # with its last
]


@pytest.fixture(autouse=True)
def downloaded():
    try:
        checkpoint.fetch(checkpoint.WEIGHTS)
    except InputError:
        pytest.skip("the model hub cannot be reached")


def test_the_similarities_are_open_clips():
    down, across = torch.meshgrid(torch.arange(224), torch.arange(224), indexing="ij")
    picture = torch.stack([across, down, 255 * (down < 112)]).byte()
    patches, whole = PatchVectors((14, 14))(picture[None])
    vectors = torch.stack([whole[0, :, 0, 0], patches[0, :, 0, 0], patches[0, :, -1, -1]])
    cosines = vectors @ torch.from_numpy(text_tower()(TEXTS)).T
    torch.testing.assert_close(cosines, torch.tensor(COSINES), atol=3e-5, rtol=0)
