import numpy as np
import pytest
import torch
from helpers import check_image_op

from scenecov import ops
from scenecov.ops.moments import moments_body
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


def test_the_moments_kernel_equals_the_body(photos):
    torch.testing.assert_close(ops.color_moments(photos, (3, 7)), moments_body(photos, [3, 7]), atol=1e-4, rtol=0)
    torch.library.opcheck(torch.ops.scenecov.moments, (photos, [3, 7]))


def test_a_flat_colour_has_no_spread():
    flat = torch.tensor([10, 200, 90]).byte().view(1, 3, 1, 1).expand(1, 3, 50, 50)
    assert not ops.color_moments(flat)[:, 1::2].any()
    assert not ops.wavelet_features(flat).any()
