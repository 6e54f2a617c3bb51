import pytest
import torch
from helpers import check_image_op, noise

from scenecov import InputError, ops
from scenecov.ops.sift import sift_body
from scenecov.timing import peers


def test_layouts_batches_and_floats(device):
    check_image_op(lambda images: ops.dense_sift(images)[0], device, 1e-5)


@pytest.mark.parametrize(("step", "patch"), [(8, 16), (4, 16), (3, 12), (6, 24), (40, 8), (1, 4)])
def test_the_kernel_equals_the_body(step, patch, device):
    images = noise(2, 3, 211, 45)
    images[0, :, 50:120] //= 128
    found = ops.dense_sift(images.to(device), step, patch, 1.0, step == 4)[0].cpu()
    torch.testing.assert_close(found, sift_body(images, step, patch, 1.0, step == 4), atol=1e-4, rtol=0)


def test_a_ramp_fills_one_direction():
    ramp = (
        torch.arange(64).byte().mul(3).view(1, 1, 64, 1).expand(1, 1, 64, 64)
    )  # brighter downward: 90°, 3 levels a pixel
    cells = ops.dense_sift(ramp)[0].view(7, 7, 16, 8)[3, 3]
    assert cells[:, 2].norm() == pytest.approx(1)
    assert ops.dense_sift(ramp, min_contrast=2.9)[0][0, 24].any()
    assert not ops.dense_sift(ramp, min_contrast=3.1)[0].any()


def test_descriptors_are_close_to_kornias(photos):
    descriptors = ops.dense_sift(photos)[0]
    assert torch.cosine_similarity(descriptors, peers.kornia_sift(photos)(), dim=2).median() > 0.9


def test_root_sift_is_the_root_of_the_l1_normalised_descriptor(photos):
    plain = ops.dense_sift(photos)[0]
    torch.testing.assert_close(ops.dense_sift(photos, root=True)[0], torch.nn.functional.normalize(plain, 1, 2).sqrt())


def test_a_blank_photo_gives_zeros():
    assert not ops.dense_sift(torch.full((1, 3, 32, 32), 0.5))[0].any()


def test_registration(device):
    torch.library.opcheck(torch.ops.scenecov.sift, (noise(2, 3, 30, 40).to(device), 8, 16, 0.0, True))


@pytest.mark.parametrize(
    ("options", "message"),
    [({"patch": 10}, "multiple of 4"), ({"patch": 64}, "smaller than a patch"), ({"step": 0}, "step")],
)
def test_bad_settings(options, message):
    with pytest.raises(InputError, match=message):
        ops.dense_sift(noise(1, 3, 32, 32), **options)
