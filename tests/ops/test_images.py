import pytest
import torch
import torch.nn.functional as F
from helpers import noise
from PIL import Image

from scenecov import InputError
from scenecov.ops.images import as_bytes, resize


def test_resizing_matches_pillow_on_every_device(device):
    images = noise(2, 3, 211, 300)
    expected = Image.fromarray(images[1].permute(1, 2, 0).numpy()).resize((64, 80), Image.Resampling.BILINEAR)
    found = resize(images.to(device), (80, 64))[1].permute(1, 2, 0).cpu()
    assert (found.int() - torch.tensor(bytearray(expected.tobytes())).view(80, 64, 3)).abs().max() <= 1
    torch.library.opcheck(torch.ops.scenecov.resize, (images.to(device), [80, 64]))


@pytest.mark.parametrize(
    "normalise",
    [
        lambda image: image - torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1),
        lambda image: image - 0.5,
        lambda image: image - image.mean(),
        lambda image: image - image.mean((1, 2), keepdim=True),
        lambda image: image * 2 - 1,
    ],
)
def test_a_normalised_photo_is_refused_alone_or_among_good_ones(normalise, photos):
    good = photos / 255
    for image in [*good, torch.rand_like(good[0])]:
        with pytest.raises(InputError, match="do not normalise"):
            as_bytes(normalise(image)[None])
    with pytest.raises(InputError, match="do not normalise"):
        as_bytes(torch.cat([good, normalise(good[0])[None]]))


def test_a_bright_photo_with_one_dim_patch_is_refused():
    image = torch.full((1, 3, 200, 200), 0.95)
    image[..., 100:160, 30:90] = 0.4
    with pytest.raises(InputError, match="do not normalise"):
        as_bytes(image - 0.5)


@pytest.mark.parametrize("side", [4, 12, 40, 300])
@pytest.mark.parametrize("white", [0.001, 0.05, 0.5])
@pytest.mark.parametrize("antialias", [False, True])
def test_the_harshest_bicubic_resizes_pass(side, white, antialias):
    dots = (torch.rand(8, 3, side, side) < white).float()
    for brightness in (1, 0.3):
        images = F.interpolate(dots * brightness, (96, 128), mode="bicubic", antialias=antialias)
        assert torch.equal(as_bytes(images), (images.clamp(0, 1) * 255).round().byte())
