"""Falling back from a GPU that cannot run, with mocks in place of the GPU."""

from functools import cache
from types import SimpleNamespace

import pytest
import torch

from scenecov import InputError
from scenecov.ops import devices, dispatch


@pytest.fixture
def gpu(monkeypatch):
    devices.notice.cache_clear()

    def install(capability, built):
        monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device=None: capability)
        monkeypatch.setattr(torch.cuda, "get_arch_list", built.split)
        monkeypatch.setattr(torch.version, "cuda", "12.8")
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
        monkeypatch.setattr(torch, "empty", lambda size, device: SimpleNamespace(device=torch.device(device)))

    return install


@pytest.mark.parametrize(
    ("capability", "built", "expected"),
    [
        ((9, 0), "sm_80 sm_90", "cuda"),
        ((8, 9), "sm_75 sm_86 sm_90", "cuda"),  # a binary serves later minor versions
        ((8, 0), "sm_75 sm_86 sm_90", "cpu"),
        ((6, 1), "sm_75 sm_120 compute_120", "cpu"),
        ((12, 0), "sm_80 sm_90", "cpu"),
        ((12, 0), "sm_80 sm_90 compute_90", "cuda"),  # PTX serves every later GPU
        ((12, 0), "sm_90a compute_90a", "cpu"),
        ((9, 0), "sm_90a", "cuda"),
        ((10, 3), "sm_100f", "cuda"),
        ((8, 7), "sm_80 sm_86", "cpu"),  # a Jetson
        ((9, 4), "gfx90a gfx942", "cuda"),
    ],
)
def test_the_default_device_is_one_that_torch_has_kernels_for(capability, built, expected, gpu, capsys):
    gpu(capability, built)
    assert devices.pick_device().type == devices.pick_device("auto").type == expected
    assert capsys.readouterr().err.count("Running on the CPU") == (expected == "cpu")


def test_such_a_gpu_is_refused_by_name(gpu):
    gpu((6, 1), "sm_75")
    with pytest.raises(InputError, match=r"no kernels.*6\.1"):
        devices.pick_device("cuda")


@pytest.mark.parametrize("missing", [None, "Python.h", "C compiler", "not installed", "too old"])
def test_triton_needs_its_tools(missing, gpu, monkeypatch, tmp_path, capsys):
    gpu((6, 1) if missing == "too old" else (9, 0), "sm_60 sm_90")
    if missing != "Python.h":
        (tmp_path / "Python.h").touch()
    for variable in ("CC", "CPATH", "C_INCLUDE_PATH"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setattr(dispatch.sysconfig, "get_paths", lambda scheme: {"include": str(tmp_path)})
    monkeypatch.setattr(dispatch.shutil, "which", lambda name: None if missing == "C compiler" else name)
    monkeypatch.setattr(dispatch, "find_spec", lambda name: None if missing == "not installed" else object())
    has_triton = cache(dispatch.has_triton.__wrapped__)
    assert has_triton() == (missing is None)
    said = capsys.readouterr().err
    assert missing in said if missing else not said
