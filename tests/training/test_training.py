import math
import signal

import pytest
import torch

from scenecov import SceneModel
from scenecov.concepts import ContextNet
from scenecov.data import RegionLabels
from scenecov.training import SceneModule, TrainingSet, region_loss, retrieval_loss, train


def test_an_ambiguous_class_costs_its_summed_probability():
    logits = torch.tensor([0.5, 0.3, 0.2]).log().view(1, 3, 1, 1)
    allowed = torch.tensor([[True, False, False], [False, True, True]])
    labels = RegionLabels(torch.tensor([0.2, 0.4]).view(1, 2, 1, 1), allowed)  # and 40% is unlabelled
    assert float(region_loss(logits, labels)) == pytest.approx(math.log(2))
    assert region_loss(logits, RegionLabels(labels.shares * 0, allowed)) == 0


def test_the_retrieval_loss_by_hand():
    cov, categories = torch.tensor([[0.0], [1], [3], [0.5]]), torch.tensor([0, 0, 1, -1])
    expected = (math.log(1 + math.exp(-8)) + math.log(1 + math.exp(-3))) / 2
    assert float(retrieval_loss(cov, categories, 1.0)) == pytest.approx(expected, rel=1e-4)
    assert retrieval_loss(cov, torch.arange(4)) == 0


def module(**options):
    torch.manual_seed(0)
    features = torch.randn(32, 4, 10, 10)
    labels = RegionLabels.of_concepts(features[:, :3].argmax(1), 3)
    model = SceneModel(torch.nn.Identity(), ContextNet(4, 3, 16, 1, root=False), concepts="abc")
    return SceneModule(
        model,
        TrainingSet(lambda photos, views: features[photos], [labels], torch.arange(32) % 2),
        batch_size=8,
        **options,
    ), features


@pytest.mark.parametrize("precision", ["32-true", "bf16-mixed"])
def test_training_learns(precision, device):
    trained, features = module(learning_rate=0.03, retrieval=0.1)
    train(trained, device, max_epochs=10, precision=precision, gradient_clip_val=1.0)
    assert (
        trained.model.classifier(features.to(device)).argmax(1).cpu() == features[:, :3].argmax(1)
    ).float().mean() > 0.85


def test_a_resumed_training_ends_where_an_unbroken_one_does(tmp_path):
    def stop(done):
        if done > 0.6:
            raise RuntimeError("power cut")

    whole, resumed, ticks = module()[0], module()[0], []
    train(whole, max_epochs=4)
    with pytest.raises(RuntimeError, match="power cut"):
        train(module()[0], checkpoints=tmp_path, tick=stop, max_epochs=4)
    train(resumed, checkpoints=tmp_path, tick=ticks.append, max_epochs=4)
    assert ticks == [0.75, 1]
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict())


def test_ctrl_c_reaches_the_caller(monkeypatch):
    def press(done):
        raise KeyboardInterrupt

    monkeypatch.setattr(signal, "signal", lambda *arguments: None)  # Lightning would ignore Ctrl-C from here on
    with pytest.raises(KeyboardInterrupt):
        train(module()[0], tick=press, max_epochs=1)
