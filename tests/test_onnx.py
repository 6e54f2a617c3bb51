"""Models made of other parts than the shipped ones, whose own export test_shipped.py checks."""

import json
import os

import pytest
import torch
from helpers import noise, tiny_model
from torch import nn

from scenecov import InputError, SceneModel, concepts, features, onnx_export
from scenecov.data import RegionLabels
from scenecov.ops.images import resize
from scenecov.ops.portable import TorchBodies

onnxruntime = pytest.importorskip("onnxruntime")
GRID, SIZE, NAMES = (2, 3), (24, 32), ["sky", 'l\'été, "x"', "rocks"]


def exported(model, folder):
    model.export_onnx(folder / "new" / "model.onnx")
    assert [file.name for file in (folder / "new").iterdir()] == ["model.onnx"]
    return onnxruntime.InferenceSession(folder / "new" / "model.onnx")


def run(session, images):
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, map(torch.from_numpy, session.run(None, {"images": images.numpy()})), strict=True))


@torch.no_grad()
def test_a_model_without_concepts_exports_its_words_and_colours(tmp_path):
    words = features.WordHistogram(features.Vocabulary(features.DenseSIFT(4, [8]), 6), GRID)
    parts = features.Join([words, features.ColorMoments(GRID), features.Wavelet(GRID)]).fit(noise(4, 3, *SIZE))
    model, images = SceneModel(parts, size=SIZE), noise(3, 3, *SIZE)
    torch.testing.assert_close(run(exported(model, tmp_path), images), {"embedding": model(images)}, atol=1e-3, rtol=0)


@torch.no_grad()
def test_fitted_classifiers_and_a_lesson_export_in_float32_and_leave_the_model_as_it_was(tmp_path):
    classifier = concepts.Halves(concepts.KNNClassifier(3, k=3))
    classifier.lower = concepts.SVMClassifier(3, landmarks=16)
    colors, lesson = features.MeanColor(GRID), concepts.Lesson(3 + 12, 3, 3, taught=[1])
    classifier.fit(colors(noise(9, 3, *SIZE)), RegionLabels.of_concepts(torch.randint(3, (9, *GRID)), 3))
    model, images = SceneModel(colors, classifier, concepts=NAMES, size=SIZE, lesson=lesson), noise(3, 3, *SIZE)
    expected = {"cov": model(images), "concept_map": model.forward_features(images)}
    session = exported(model.half().train(), tmp_path)
    assert model.training and model.dtype == torch.float16
    torch.testing.assert_close(run(session, images), expected, atol=1e-3, rtol=0)
    (declared,), metadata = session.get_inputs(), session.get_modelmeta().custom_metadata_map
    assert (declared.name, declared.type, declared.shape) == ("images", "tensor(uint8)", ["batch", 3, *SIZE])
    assert json.loads(metadata["concepts"]) == NAMES and json.loads(metadata["feature_names"]) == model.feature_names
    assert b"scenecov/model.py" not in (tmp_path / "new" / "model.onnx").read_bytes()


@pytest.mark.parametrize("size", [(140, 140), (20, 30), (256, 100), (300, 77)])
def test_the_exported_resize_gives_the_ops_bytes(size):
    images = noise(1, 3, 256, 256)
    expected = resize(images, size)
    with TorchBodies():
        difference = (resize(images, size).int() - expected).abs()
    assert difference.max() <= 1 and difference.float().mean() < 1e-3


class Moody(nn.Module):
    def forward(self, images):
        return images[:, :, :2, :2] * (2.0 if images.max() > 0 else 1.0)


@pytest.mark.parametrize(
    ("part", "message"),
    [
        (lambda: features.WeightedColorMoments(features.ColorMoments(), features.KeypointSIFT()), "KeypointSIFT"),
        (lambda: features.WordHistogram(features.Vocabulary(features.DenseSIFT())), "not fitted"),
        (Moody, "cannot be exported.*tensor's values"),
    ],
)
def test_what_cannot_be_exported_is_refused_and_the_old_file_stays(part, message, tmp_path):
    (tmp_path / "model.onnx").write_text("old")
    with pytest.raises(InputError, match=message):
        SceneModel(part(), size=SIZE).export_onnx(tmp_path / "model.onnx")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_full_disk_leaves_the_old_file(tmp_path, monkeypatch):
    def fail(descriptor):
        raise OSError(28, "No space left on device")

    (tmp_path / "model.onnx").write_text("old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(InputError, match="No space left"):
        SceneModel(nn.Identity(), size=SIZE).export_onnx(tmp_path / "model.onnx")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_folder_or_a_missing_extra_is_named(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="is a folder"):
        tiny_model().export_onnx(tmp_path)
    monkeypatch.setattr(onnx_export, "find_spec", lambda package: None)
    with pytest.raises(InputError, match=r"scenecov\[onnx\]"):
        tiny_model().export_onnx(tmp_path / "model.onnx")
