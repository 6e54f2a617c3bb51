import torch
from helpers import noise
from PIL import Image

from scenecov.ops.images import resize


def test_resizing_matches_pillow_on_every_device(device):
    images = noise(2, 3, 211, 300)
    expected = Image.fromarray(images[1].permute(1, 2, 0).numpy()).resize((64, 80), Image.Resampling.BILINEAR)
    found = resize(images.to(device), (80, 64))[1].permute(1, 2, 0).cpu()
    assert (found.int() - torch.tensor(bytearray(expected.tobytes())).view(80, 64, 3)).abs().max() <= 1
    torch.library.opcheck(torch.ops.scenecov.resize, (images.to(device), [80, 64]))
