import pytest
import safetensors.torch
import torch
from helpers import noise

from scenecov import InputError, hub
from scenecov.features import SmallNet
from scenecov.ops import frozen


@torch.no_grad()
def test_it_computes_what_timms_network_does(tmp_path, monkeypatch):
    import timm

    theirs = timm.create_model("mobilenetv4_conv_small")
    theirs(torch.randn(8, 3, 64, 64))  # gives the batch norms statistics of their own
    for parameter in theirs.parameters():
        parameter.add_(0.02 * torch.randn_like(parameter))
    safetensors.torch.save_file(theirs.state_dict(), tmp_path / "weights")
    monkeypatch.setattr(hub, "fetch", lambda *names: (tmp_path / "weights", "commit"))

    images, config = noise(2, 3, 64, 64), theirs.pretrained_cfg
    mean, std = (torch.tensor(config[key]).view(3, 1, 1) for key in ("mean", "std"))
    expected = theirs.eval().forward_intermediates((images / 255 - mean) / std, [1, 2, 3], intermediates_only=True)
    torch.testing.assert_close(list(SmallNet(64).eval().stages(images)), expected, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize(("blocks", "width"), [(0, 64), (2, 160)])
def test_it_gives_any_grid_for_grey_photos_too(blocks, width):
    network = SmallNet(48, blocks, grid=(5, 7), pretrained=False).eval()
    assert network(noise(2, 1, 30, 90)).shape == (2, width, 5, 7)


@pytest.mark.parametrize(("size", "blocks", "grid"), [(112, 6, (10, 10)), (45, 2, (5, 7)), (10, 0, (3, 2))])
@torch.no_grad()
def test_as_one_kernel_it_computes_what_its_layers_do(size, blocks, grid):
    network = SmallNet(size, blocks, grid, pretrained=False)
    for _ in range(20):  # gives the batch norms statistics of their own
        network(noise(4, 3, 8, 8))
    for images in (noise(5, 3, 60, 70), noise(1, 1, size, size), noise(0, 3, 20, 20)):
        expected = network.eval()(images)
        with frozen.running_in(torch.float32):
            torch.testing.assert_close(network(images), expected, atol=2e-4, rtol=2e-4)


def test_a_silent_hub_is_named(monkeypatch):
    def refuse(*names):
        raise TimeoutError

    monkeypatch.setattr(hub, "fetch", refuse)
    with pytest.raises(InputError, match="could not be fetched"):
        SmallNet()
