import json
import shutil

import pytest
import torch
from helpers import python
from torch._subclasses.fake_tensor import FakeTensorMode

import scenecov
from scenecov import InputError, SceneModel, concepts, features, retrieval
from scenecov.data import RegionLabels
from scenecov.saving import write_model

CLASSIFIERS = {
    "context": lambda: concepts.ContextNet(188, 3),
    "knn": lambda: concepts.KNNClassifier(3),
    "svm": lambda: concepts.Halves(concepts.SVMClassifier(3, landmarks=32)),
}


@pytest.fixture(params=CLASSIFIERS)
def model(request, photos):
    words = features.WordHistogram(features.Vocabulary(features.DenseSIFT(), 8, halves=True))
    parts = features.Join(
        [features.HSIEdgeHistogram(), words, features.Rescaled(features.MeanColor()), features.MeanColor()]
    )
    scorers = {
        "combined": retrieval.Combined(retrieval.CategorySVM(), retrieval.Prototypes("mahalanobis")),
        "knn": retrieval.NeighborVotes(3),
    }
    names = {"concepts": ["sky", "water", "rocks"], "categories": ["a", "b"]}
    model = SceneModel(
        parts,
        CLASSIFIERS[request.param](),
        scorers=scorers,
        embedding=retrieval.JointEmbedding(4),
        size=(96, 128),
        **names,
    ).eval()
    with torch.no_grad():
        found = parts.fit(photos)(photos)
        if request.param != "context":
            model.classifier.fit(found, RegionLabels.of_concepts(torch.randint(3, (12, 10, 10)), 3))
        model.embedding.fit(model(photos), found.mean((2, 3)))
        for scorer in scorers.values():
            scorer.fit(model(photos), torch.arange(12) % 2, 2)
    return model


def test_a_saved_model_gives_the_same_outputs(model, photos, tmp_path, device):
    model.save(tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["README.md", "config.json", "model.safetensors"]
    loaded = scenecov.load(tmp_path)
    assert not loaded.training and loaded.feature_names[:2] == ["sky_top", "water_top"] and loaded.num_features == 9
    torch.testing.assert_close(loaded.describe(photos), model.describe(photos), atol=0, rtol=0)
    torch.testing.assert_close(loaded.to(device)(photos.to(device)).cpu(), model(photos), atol=0.02, rtol=0)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
def test_a_cast_model_with_a_lesson_keeps_its_results(model, photos, dtype, tmp_path):
    model.lesson = concepts.Lesson(3 + 188, 3, 3, taught=[1])
    torch.nn.init.normal_(model.lesson.gate.weight, std=0.05)
    expected = model.describe(photos[:2])
    found = model.to(dtype).describe(photos[:2])
    assert {part.dtype for part in (*found, model(photos[:2]))} == {dtype} and found.category_scores.isfinite().all()
    torch.testing.assert_close(found[:2], expected[:2], atol=0.03, rtol=0, check_dtype=False)
    model.save(tmp_path)
    torch.testing.assert_close(scenecov.load(tmp_path).describe(photos[:2]), found, atol=0, rtol=0)


@pytest.mark.parametrize("taught", [False, True])
def test_intermediates_lead_to_the_concept_map(model, photos, taught):
    if taught:
        model.lesson = concepts.Lesson(3 + 188, 3, 3, taught=[1])
    seen = []
    if isinstance(model.classifier, concepts.ContextNet):
        model.classifier.head.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0].movedim(3, 1)))
    concept_map = model.forward_features(photos[:2])
    found, hidden, logits = model.forward_intermediates(photos[:2])
    assert torch.equal(found, model.features(photos[:2]))
    torch.testing.assert_close(hidden, seen[0] if seen else None)
    torch.testing.assert_close(logits.softmax(1), concept_map)


def test_a_model_without_concepts_has_only_features_as_intermediates(photos):
    found, hidden, logits = SceneModel(features.MeanColor()).forward_intermediates(photos)
    assert (found.shape, hidden, logits) == ((12, 12, 10, 10), None, None)


def test_half_precision_survives_colours_that_training_never_saw(photos):
    words = features.WordHistogram(features.Vocabulary(features.DenseSIFT(), 4), grid=(1, 1)).fit(photos)
    net = concepts.ContextNet(4, 2, root=False, grid=(1, 1))
    net.calibrate(torch.zeros(2, 4, 1, 1))
    assert SceneModel(words, net, concepts=["a", "b"]).eval().half()(photos[:2]).isfinite().all()


def test_a_classifier_of_ones_own_can_be_cast(photos):
    model = SceneModel(features.HSIHistogram(), torch.nn.Conv2d(84, 2, 1), concepts=["a", "b"])
    expected = model(photos)
    torch.testing.assert_close(model.double()(photos), expected.double(), atol=1e-6, rtol=0)


def test_lists_sizes_and_empty_batches(model, photos):
    mixed = [photos[0], photos[1, :1, :50], photos[2].mT / 255]
    described = model.describe(mixed)
    torch.testing.assert_close(described.cov, torch.cat([model(image[None]) for image in mixed]), atol=1e-4, rtol=0)
    torch.testing.assert_close(model.forward_features(mixed).sum(1), torch.ones(3, 10, 10))
    assert [tuple(part.shape) for part in model.describe([])] == [(0, 3, 10, 10), (0, 9), (0, 13), (0, 2)]
    with pytest.raises(InputError, match="smaller than its grid"):
        model(photos[:, :, :9])


def test_no_tensor_is_left_on_another_device(model):
    """Fake CUDA tensors refuse to mix with CPU tensors, as real ones do."""
    target = "cuda" if torch.backends.cuda.is_built() else "meta"
    with FakeTensorMode(), torch.no_grad():
        for part in model.modules():
            for table in (part._buffers, part._parameters):
                table.update(
                    {
                        key: torch.empty(value.shape, dtype=value.dtype, device=target)
                        for key, value in table.items()
                        if value is not None
                    }
                )
        described = model.describe(torch.empty(2, 3, 200, 300, device=target))
        votes = model.scorers["knn"](described.cov)
    assert {part.device.type for part in (*described, votes)} == {target}


def edit_config(folder, change):
    config = json.loads((folder / "config.json").read_text())
    change(config)
    (folder / "config.json").write_text(json.dumps(config))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (shutil.rmtree, "not a model folder"),
        (lambda folder: (folder / "config.json").write_text('{"format": 1, "mod'), "config.json is damaged"),
        (lambda folder: (folder / "config.json").write_text("[]"), "config.json is damaged"),
        (lambda folder: (folder / "model.safetensors").unlink(), "is damaged"),
        (
            lambda folder: (folder / "model.safetensors").write_bytes(
                (folder / "model.safetensors").read_bytes()[:-4] + b"flip"
            ),
            "is damaged",
        ),
        (lambda folder: edit_config(folder, lambda c: c["model"]["classifier"].update(width=8)), "is damaged"),
        (lambda folder: edit_config(folder, lambda c: c.update(format=99, model=None)), "format 99.*Upgrade"),
        (
            lambda folder: edit_config(folder, lambda c: c["model"].update(features={"_target_": "torch.nn.Identity"})),
            r"trust=\['torch'\]",
        ),
        (
            lambda folder: edit_config(
                folder, lambda c: c["model"].update(features={"_target_": "scenecov.model.Path"})
            ),
            "not a torch.nn.Module",
        ),
        (lambda folder: write_model(features.MeanColor(), folder), "not a whole model"),
    ],
)
def test_a_damaged_or_foreign_model_is_refused(damage, message, tmp_path):
    SceneModel(features.HSIHistogram(), concepts.ContextNet(84, 2), concepts=["a", "b"]).save(tmp_path / "m")
    damage(tmp_path / "m")
    with pytest.raises(InputError, match=message):
        scenecov.load(tmp_path / "m")


@pytest.mark.parametrize("model", ["svm"], indirect=True)
def test_running_a_saved_model_imports_little(model, tmp_path):
    model.save(tmp_path)
    script = f"""
import sys, scenecov
assert "torch" not in sys.modules
import torch
model = scenecov.load({str(tmp_path)!r})
assert "numba" not in sys.modules
model.describe(torch.rand(1, 3, 64, 64))
heavy = "lightning hydra faiss sklearn matplotlib timm triton torch._dynamo".split()
print([name for name in heavy if name in sys.modules])
"""
    result = python("-c", script)
    assert result.stdout == "[]\n", result.stderr
