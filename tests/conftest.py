import gc
import os
import shutil
import sys
from pathlib import Path

import pytest
import torch
from helpers import tiny_model

if not torch.cuda.is_available():
    os.environ.setdefault("TRITON_INTERPRET", "1")  # must be set before Triton is imported

# Tests compare commands with float32 models, on any processor. Those of "auto" take ``cpu_with_bfloat16``.
os.environ["SCENECOV_PRECISION"] = "float32"

# These start first, so that no process is left with a long file while the other has nothing to do.
LONG_FILES = """experiments/test_runs library/test_cluster test_shipped test_notebooks test_released_manual
    experiments/test_evaluate experiments/test_grids experiments/test_own_parts timing/test_benchmark
    experiments/test_teachers_and_decoders experiments/test_zero_shot web/""".split()
_frozen_modules = set()


def pytest_collection_modifyitems(items):
    def place(item):
        return next(
            (n for n, name in enumerate(LONG_FILES) if item.nodeid.startswith(f"tests/{name}")), len(LONG_FILES)
        )

    items.sort(key=place)


@pytest.fixture(autouse=True)
def quick_garbage_collection():
    """Hide what has been imported from the garbage collector, which every fold of an experiment calls."""
    if len(sys.modules.keys() - _frozen_modules) > 50:
        _frozen_modules.update(sys.modules)
        gc.collect()
        gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def private_folders(tmp_path_factory):
    """No test reads or writes the user's own cache or index."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SCENECOV_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("SCENECOV_INDEX", str(tmp_path_factory.mktemp("index")))
        yield


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(
    params=["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA GPU"))]
)
def device(request):
    return torch.device(request.param)


@pytest.fixture
def cpu_with_bfloat16(monkeypatch):
    """The default precision, as on a processor that has bfloat16. Where torch emulates it, it is very slow."""
    capabilities = {**torch.cpu.get_capabilities(), "avx512_bf16": True}
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: capabilities)
    monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: True)
    monkeypatch.delenv("SCENECOV_PRECISION")


@pytest.fixture(scope="session")
def real_data():
    if "SCENECOV_DATA" not in os.environ:
        pytest.skip("SCENECOV_DATA does not name a folder with the public photo sets")
    return Path(os.environ["SCENECOV_DATA"]).resolve()


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    """36 drawn scenes, laid out for data=masks. Copy the folder before changing it."""
    from scenecov.data.demo import write_demo

    folder = tmp_path_factory.mktemp("scenes")
    write_demo(folder, per_category=6)
    return folder


@pytest.fixture(scope="session")
def photos(scenes):
    """Twelve of those scenes, as (12, 3, 96, 128) uint8."""
    from scenecov.photos.batches import read_batches

    return next(read_batches(sorted(scenes.glob("images/*/*"))[::3], (96, 128)))


@pytest.fixture(scope="session")
def indexed(scenes, tmp_path_factory):
    """An index of those scenes, by the model "fast". Tests that write take ``library``."""
    from scenecov import Library

    with Library(tmp_path_factory.mktemp("indexed"), "cpu") as library:
        library.index(scenes / "images", "fast")
    return library.folder


@pytest.fixture
def library(indexed, tmp_path):
    from scenecov import Library

    return Library(shutil.copytree(indexed, tmp_path / "library"), "cpu")


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """A saved model for tests of an index's bookkeeping."""
    tiny_model().save(folder := tmp_path_factory.mktemp("tiny"))
    return folder


@pytest.fixture
def fresh(tmp_path):
    from scenecov import Library

    return Library(tmp_path / "index", "cpu")
