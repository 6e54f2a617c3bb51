from copy import deepcopy
from functools import partial

import pytest
import torch
from helpers import python
from torch.utils.data import DataLoader

import scenecov
from scenecov.model_names import SHIPPED
from scenecov.timing.backbone_cases import unfetched
from scenecov.timing.measure import graphed


@pytest.fixture(scope="module", params=["fast", "accurate"])
def model(request):
    try:
        return scenecov.load(request.param)
    except scenecov.InputError as error:
        if "could not be fetched" not in str(error):
            raise
        pytest.skip("the model hub cannot be reached")


def test_they_are_small():
    assert sum(path.stat().st_size for path in SHIPPED.glob("*/*")) < 10e6


def test_names_and_mode(model):
    assert (len(model.concepts), len(model.categories), model.num_features, model.training) == (13, 8, 39, False)


def test_it_sees_a_real_photo_alike_at_any_size(model, real_data):
    photo = scenecov.read_image(next((real_data / "siftflow").glob("Images/*/coast_bea3.jpg")))  # of the test list
    larger = torch.nn.functional.interpolate(photo[None] / 255, (1536, 2048), mode="bicubic")[0]
    found = model.describe([photo, larger])
    assert model.name_categories(found.category_scores) == ["coast", "coast"]
    assert found.cov[0, model.feature_names.index("sky_top")] > 0.8
    assert (found.cov[0] - found.cov[1]).abs().mean() < 0.01


@pytest.mark.parametrize("level", [0, 128, 255])
def test_flat_photos_give_finite_values(model, level):
    assert all(part.isfinite().all() for part in model.describe(torch.full((1, 1, 40, 40), level, dtype=torch.uint8)))


def test_it_is_an_ordinary_module(model, photos, device):
    model, images = model.to(device), photos[:3].to(device)
    model.load_state_dict(model.state_dict())
    expected = model(images)
    with torch.autocast(device.type, torch.bfloat16):
        torch.testing.assert_close(model.describe(images).cov.float(), expected, atol=0.08, rtol=0)
    expected.square().sum().backward()
    assert all(p.grad is not None and p.grad.any() for p in model.parameters() if p.requires_grad)
    model.cpu()


@pytest.mark.parametrize("dtype", [torch.uint8, torch.float32])
def test_it_compiles_and_exports(model, photos, dtype):
    images = photos[:3] if dtype == torch.uint8 else photos[:3] / 255
    with torch.no_grad():
        expected = model(images)
        torch.testing.assert_close(
            torch.compile(model, fullgraph=True, backend="aot_eager")(images), expected, atol=1e-4, rtol=0
        )
        exported = torch.export.export(model, (images,), dynamic_shapes=[{0: torch.export.Dim("batch")}]).module()
        for count in (1, 2):
            torch.testing.assert_close(exported(images[:count]), expected[:count], atol=1e-4, rtol=0)


@torch.no_grad()
def test_onnx_runtime_gives_the_same_covs(model, photos, tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    model.export_onnx(tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    for images in model.prepare(photos[::3]).split([1, 3]):
        cov, concept_map = session.run(["cov", "concept_map"], {"images": images.numpy()})
        expected = model.describe(images)
        torch.testing.assert_close(torch.from_numpy(cov), expected.cov, atol=0.01, rtol=0)
        torch.testing.assert_close(torch.from_numpy(concept_map), expected.concept_map, atol=0.05, rtol=0)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@torch.no_grad()
def test_half_precision_gives_the_same_covs(model, real_data, dtype, device):
    """On photos: the flat areas of a drawn scene can move DINOv2 much further in bfloat16."""
    images = model.prepare([scenecov.read_image(path) for path in sorted(real_data.glob("cocostuff/val2017/*"))[:2]])
    found = deepcopy(model).to(device, dtype)(images.to(device))
    assert found.dtype == dtype
    torch.testing.assert_close(found.float().cpu(), model(images), atol=0.02, rtol=0)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
@torch.no_grad()
def test_a_cast_model_draws_the_same_masks(dtype, photos, device):
    model, images = scenecov.load("fast"), photos[::6]
    expected = model.segment(images)
    found = model.to(device, dtype).segment(images.to(device))
    assert found.dtype == dtype and (found.float().cpu() - expected).abs().mean() < 0.01


def test_no_photos_give_no_answers(model, photos):
    assert model([]).shape == (0, 39) and model.segment(photos[:0]).shape == (0, 13, 96, 128)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA GPU")
@pytest.mark.parametrize("name", ["fast", "accurate"])
@torch.no_grad()
def test_a_gpu_gives_the_cpus_result_and_never_waits_for_the_host(name, photos):
    """A CUDA graph cannot hold a step that waits."""
    model = unfetched(name)
    expected, images = model.describe(photos), photos.flip(0).cuda()
    replay = graphed(partial(model.cuda().describe, images))
    images.copy_(photos)
    torch.testing.assert_close(replay()[1:], expected[1:], atol=0.02, rtol=0, check_device=False)


def test_it_compiles_to_machine_code(photos, device):
    model = scenecov.load("fast").to(device)
    with torch.no_grad():
        torch.testing.assert_close(
            torch.compile(model, fullgraph=True)(photos.to(device)), model(photos.to(device)), atol=5e-3, rtol=0
        )


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize(
    "start", [method for method in ("fork", "spawn") if method in torch.multiprocessing.get_all_start_methods()]
)
def test_it_runs_in_dataloader_workers(model, photos, start):
    model.requires_grad_(False)
    try:
        expected = model(photos[:4])  # the parent's threads exist before the fork
        (found,) = DataLoader(list(photos[:4]), 4, num_workers=1, collate_fn=model, multiprocessing_context=start)
    finally:
        model.classifier.requires_grad_(True)
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=0)


def test_without_a_network_the_error_names_fast(tmp_path):
    result = python(
        "-m", "scenecov.cli", "describe", "a.jpg", HF_HUB_OFFLINE=1, HF_HOME=tmp_path, HF_HUB_CACHE=tmp_path
    )
    assert result.returncode == 1 and '"fast"' in result.stderr and "Traceback" not in result.stderr
