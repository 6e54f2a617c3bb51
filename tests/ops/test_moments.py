import numpy as np
import pytest
import torch
from helpers import check_image_op, noise

from scenecov import ops
from scenecov.ops.moments import moments_body, wavelet_body
from scenecov.timing import peers


@pytest.mark.parametrize(
    ("op", "reference"), [(ops.color_moments, peers.opencv_moments), (ops.wavelet_features, peers.pywavelets_features)]
)
def test_against_opencv_and_pywavelets(op, reference, photos, device):
    check_image_op(op, device, 1e-4)
    photo = photos[5, :, :93, :127]
    np.testing.assert_allclose(
        op(photo[None])[0].permute(1, 2, 0), reference(photo.permute(1, 2, 0).contiguous().numpy()), atol=3e-4
    )


@pytest.mark.parametrize(("name", "body"), [("moments", moments_body), ("wavelet", wavelet_body)])
@pytest.mark.parametrize("seed", range(8))
def test_the_kernels_equal_their_bodies(name, body, seed, device):
    torch.manual_seed(seed)
    op, grid = getattr(torch.ops.scenecov, name), torch.randint(1, 8, (2,)).tolist()
    images = noise(2, 3, *torch.randint(28, 300 if seed else 900, (2,)).tolist())
    torch.testing.assert_close(op(images.to(device), grid).cpu(), body(images, grid), atol=1e-4, rtol=0)
    torch.library.opcheck(op, (images.to(device), grid))


def test_a_flat_colour_has_no_spread(device):
    flat = torch.tensor([10, 200, 90], device=device).byte().view(1, 3, 1, 1).expand(1, 3, 50, 50)
    assert not ops.color_moments(flat)[:, 1::2].any()
    assert not ops.wavelet_features(flat).any()
