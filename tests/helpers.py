"""What several test files share."""

import os
import subprocess
import sys

import torch

QUICK = ["folds=2", "trainer.max_epochs=2", "size=[80,80]", "device=cpu"]


def noise(*shape):
    return torch.randint(256, shape, dtype=torch.uint8)


def masks_data(root):
    return ["data=masks", f"data.root={root}", "data.categories=folder"]


def compose(*overrides, name="train"):
    from hydra import compose, initialize_config_dir

    from scenecov.experiments.launch import CONF, quote_paths

    with initialize_config_dir(str(CONF), version_base="1.3"):
        return compose(name, quote_paths(list(overrides)))


def experiment(output, *overrides):
    """Run a quick experiment in this process."""
    from scenecov.train import train

    return train(compose(*QUICK, f"output_dir={output}", *overrides))


def python(*arguments, cwd=None, **environment):
    """Run Python in a new process, as a user would: outside Triton's interpreter."""
    variables = {key: value for key, value in os.environ.items() if key != "TRITON_INTERPRET"}
    variables |= {key: str(value) for key, value in environment.items()}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(
        command, cwd=cwd, env=variables, capture_output=True, text=True, errors="replace", timeout=600
    )


def check_image_op(op, device, tolerance=0.0):
    """What every op on images promises, whichever kernel serves it."""
    images = noise(3, 3, 53, 71)
    kept, expected = images.clone(), op(images)

    def same(found, wanted=expected):
        assert found.device.type == device.type
        torch.testing.assert_close(found.cpu(), wanted, atol=tolerance, rtol=0)

    moved = images.to(device)
    same(op(moved))
    same(op(moved.contiguous(memory_format=torch.channels_last)))
    same(op(moved.mT.contiguous().mT))
    same(op(torch.nn.functional.pad(moved, (2, 3, 4, 5))[:, :, 4:-5, 2:-3]))
    same(op(moved.repeat_interleave(2, 3)[..., ::2]))
    same(op(moved / 255))
    same(torch.cat([op(image[None]) for image in moved]))
    same(op(moved[:, :1]), op(images[:, :1].repeat(1, 3, 1, 1)))
    same(op(moved[:0]), expected[:0])
    assert torch.equal(moved.cpu(), kept)
