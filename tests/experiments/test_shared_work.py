"""Work that the folds of a run do together gives the figures that they would get alone."""

import pytest
import torch
from helpers import compose, experiment, masks_data

from scenecov import InputError, load
from scenecov.concepts import KNNClassifier
from scenecov.data import RegionLabels
from scenecov.experiments import stacking
from scenecov.experiments.feature_store import FeatureStore
from scenecov.experiments.fitting import Fitter
from scenecov.experiments.fold_trainer import FoldTrainer
from scenecov.experiments.preparation import prepare
from scenecov.experiments.shared_search import SharedSearch
from scenecov.features import Encoder


def quick(scenes, *more):
    return *masks_data(scenes), "folds=3", "views.count=3", "pixel_metrics=false", "side_by_side=false", *more


def test_stacked_folds_end_as_they_do_in_turn(scenes, tmp_path, monkeypatch, device):
    no_chance = "classifier.dropout=0", "classifier.skip=0"
    settings = quick(scenes, "+experiment=cov_svm", "classifier.width=8", "region_labels=0.8", *no_chance)
    settings += "training.batch_size=8", f"device={device}"
    in_turn = experiment(tmp_path / "one", *settings, "stacked=false", report=False)["rows"]["cov_svm"]
    monkeypatch.delattr(FoldTrainer, "train_classifier")
    stacked = experiment(tmp_path / "two", *settings, "stacked=true", report=False)["rows"]["cov_svm"]
    tolerance = 1e-3 if device.type == "cpu" else 2e-2  # cuDNN's convolutions round to TF32
    for metric in ("region_accuracy", "share_error"):
        assert stacked[metric] == pytest.approx(in_turn[metric], abs=tolerance)
    first, second = (load(tmp_path / run / "model").classifier.state_dict() for run in ("one", "two"))
    torch.testing.assert_close(first, second, atol=tolerance, rtol=0)


@pytest.mark.parametrize(
    ("setting", "reason"),
    [
        ("trainer=logged", "trainer.logger"),
        ("trainer=ddp", "trainer.devices"),
        ("+trainer.gradient_clip_val=1", "trainer.gradient_clip_val"),  # the norm would be that of all folds
        ("trainer.precision=16-mixed", "16-mixed"),
        ("training.retrieval=1", "training.retrieval"),
    ],
)
def test_what_a_stack_cannot_do_is_left_to_single_folds(setting, reason, scenes):
    plan = prepare(compose(*quick(scenes, "size=[80,80]", setting)), torch.device("cpu"), speak=False)
    fitter = Fitter(plan.parts, FeatureStore(plan.photos, torch.device("cpu")), memory_gb=1)
    assert reason in stacking.obstacle(fitter, plan.methods[0], 3)


@pytest.mark.parametrize("training", [torch.arange(3, 30), torch.arange(0, 30, 4)], ids=["most", "few"])
def test_a_shared_search_gives_a_folds_own_logits(training, device):
    features = torch.randint(4, (30, 3, 3, 3)).float().to(device)  # with many ties
    labels = RegionLabels.of_concepts(torch.randint(-1, 4, (30, 3, 3)), 4)
    classifier = KNNClassifier(4, k=5).fit(features[training], labels[training])
    expected = classifier(features)
    expected[training] = classifier.training_logits(features[training], torch.arange(len(training)))
    search = SharedSearch(features, labels, 5, lambda done: None)
    torch.testing.assert_close(search.logits(classifier, training, features, torch.arange(30)), expected)


def test_folds_of_a_knn_search_once_for_the_same_figures(scenes, tmp_path, monkeypatch):
    settings = quick(scenes, "classifier=knn", "grid=[4,4]", "classifier.k=5", "save_model=false")
    with monkeypatch.context() as patch:
        patch.setattr(Fitter, "can_share_search", lambda fitter, method: False)
        alone = experiment(tmp_path / "one", *settings, report=False)["rows"]
    logits, asked = SharedSearch.logits, []
    monkeypatch.setattr(SharedSearch, "logits", lambda *arguments: asked.append(1) or logits(*arguments))
    assert experiment(tmp_path / "two", *settings, report=False)["rows"] == alone and asked


def test_an_encoders_features_in_bfloat16_are_cached_apart(scenes, cpu_with_bfloat16, monkeypatch):
    cpu, some = torch.device("cpu"), torch.arange(2)
    photos = prepare(compose(*quick(scenes, "size=[80,80]")), cpu, speak=False).photos
    encoder = Encoder("test_vit", size=80, pretrained=False)
    exact = encoder(photos.pixels([0, 1], [0, 0]))
    halved = FeatureStore(photos, cpu).gather(encoder, some)
    assert halved.dtype == torch.float32 and 1e-5 < (halved - exact).norm() / exact.norm() < 2e-2
    monkeypatch.setenv("SCENECOV_PRECISION", "float32")
    torch.testing.assert_close(FeatureStore(photos, cpu).gather(encoder, some), exact)
    monkeypatch.setenv("SCENECOV_PRECISION", "flaot32")
    with pytest.raises(InputError, match="Did you mean float32"):
        FeatureStore(photos, cpu)
