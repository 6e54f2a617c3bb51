"""What several test files share."""

import os
import subprocess
import sys
from contextlib import nullcontext
from unittest import mock

import numpy as np
import torch
from PIL import Image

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


def experiment(output, *overrides, report=True):
    """Run a quick experiment in this process. The report takes a third of that, so a repeat may do without."""
    from scenecov.train import train

    with nullcontext() if report else mock.patch("scenecov.experiments.report.render", return_value=""):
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


def contents(library):
    """All that an index says of each path, in a form that does not depend on the order of indexing."""
    model = library.store.models.current()
    return {
        row.path: (row.digest, row.taken, np.concatenate([row.arrays["cov"], row.arrays["embedding"]]))
        for row in (library.store.vectors.by_path(model) if model else [])
    }


def assert_same_index(one, other, tolerance=1e-4):
    first, second = contents(one), contents(other)
    assert first.keys() == second.keys() and len(one) == len(other)
    for path, (digest, taken, vector) in first.items():
        assert second[path][:2] == (digest, taken)
        np.testing.assert_allclose(second[path][2], vector, atol=tolerance)


def command(*arguments, **options):
    return python("-m", "scenecov.cli", *arguments, **options)


def blots(seed, size=(96, 64)):
    """A small picture unlike that of any other seed."""
    return Image.fromarray(np.random.default_rng(seed).integers(256, size=(4, 6, 3), dtype=np.uint8)).resize(size)


def fill(folder, seeds):
    """Write a photo for each seed, and return their paths."""
    folder.mkdir(parents=True, exist_ok=True)
    for seed in seeds:
        blots(seed).save(folder / f"{seed}.jpg")
    return [folder / f"{seed}.jpg" for seed in seeds]


def rate(path, stars=5):
    """Change a JPEG's metadata and nothing else, as a photo manager does."""
    content, comment = path.read_bytes(), f"rating={stars}".encode()
    path.write_bytes(content[:2] + b"\xff\xfe" + (len(comment) + 2).to_bytes(2) + comment + content[2:])


def tiny_model(grid=(10, 10), seed=0):
    """An untrained model of two concepts, which runs in no time."""
    import scenecov

    torch.manual_seed(seed)
    features, classifier = scenecov.features.MeanColor(grid), scenecov.concepts.ContextNet(12, 2, 8, 0, grid=grid)
    return scenecov.SceneModel(features, classifier, concepts=["up", "down"], size=(40, 40)).eval()


def paths_in(library):
    return sorted(contents(library))


def stored_bytes(library):
    """All that lies in an index's folder."""
    return b"".join(file.read_bytes() for file in library.folder.rglob("*") if file.is_file())


def without_privileges(*arguments):
    """A command, for which file modes hold even if the tests run as root."""
    drop = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
    line = [*drop, sys.executable, "-m", "scenecov.cli", *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True, stdin=subprocess.DEVNULL, timeout=600)
