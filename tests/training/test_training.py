import math
import signal

import pytest
import torch

from scenecov import InputError, SceneModel
from scenecov.concepts import ContextNet
from scenecov.data import RegionLabels
from scenecov.training import SceneModule, TrainingSet, region_loss, retrieval_loss, train
from scenecov.training.losses import drift_loss
from scenecov.training.muon import MuonAdamW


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


def test_the_drift_loss_is_the_mean_of_torchs_two_divergences():
    logits, twin_logits = torch.randn(2, 3, 5, 4, 4)
    one, other = (torch.distributions.Categorical(logits=maps.movedim(1, 3)) for maps in (logits, twin_logits))
    both_ways = torch.distributions.kl_divergence(one, other) + torch.distributions.kl_divergence(other, one)
    torch.testing.assert_close(drift_loss(logits, twin_logits), both_ways.mean() / 2)


def shares_after_training(views, truth, twins=None, **options):
    """``(views, photos, 2, 10, 10)``, from a linear head on ``views`` of the same shape."""
    torch.manual_seed(0)
    model = SceneModel(torch.nn.Identity(), ContextNet(2, 2, 8, 0, root=False, dropout=0), concepts=["sand", "water"])
    labels = [RegionLabels.of_concepts(truth, 2)] * len(views)
    data = TrainingSet(lambda photos, view: views[view, photos], labels, torch.zeros(len(truth)), twins=twins)
    train(SceneModule(model, data, learning_rate=0.05, weight_decay=0, balance=0, **options), max_epochs=16)
    return torch.stack([model.classifier(view).softmax(1) for view in views]).detach()


def test_favour_raises_a_concepts_log_odds_by_that_much():
    blank, evenly_both = torch.zeros(1, 64, 2, 10, 10), (torch.arange(6400) % 2).view(64, 10, 10)
    sand = shares_after_training(blank, evenly_both, favour={"sand": math.log(3)})[0, :, 0]
    assert float(sand.mean()) == pytest.approx(0.75, abs=0.02)
    with pytest.raises(InputError, match="'snad', which is not a concept"):
        shares_after_training(blank, evenly_both, favour={"snad": 1})


def test_steadiness_prefers_the_clue_that_light_does_not_change():
    truth = torch.randint(2, (64, 10, 10))
    views = (truth[:, None] + torch.randn(64, 2, 10, 10)).repeat(2, 1, 1, 1, 1)
    views[1, :, 1] = truth + torch.randn(64, 10, 10)
    plain, steady = (shares_after_training(views, truth, torch.tensor([1, 0]), steadiness=weight) for weight in (0, 10))
    assert (steady[0] - steady[1]).abs().mean() < 0.3 * (plain[0] - plain[1]).abs().mean()
    assert (steady[0].argmax(1) == truth).float().mean() > 0.67
    with pytest.raises(InputError, match=r"needs views\.twins"):
        shares_after_training(views, truth, steadiness=1)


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


def test_muon_steps_as_torchs_own_muon_and_adamw_do():
    shapes = (8, 16), (16, 8), (12, 12), (5,)
    ours = [torch.randn(shape, requires_grad=True) for shape in shapes]
    theirs, first = ([value.detach().clone().requires_grad_() for value in ours] for _ in range(2))
    settings = {"lr": 0.1, "weight_decay": 0.1}
    optimizers = [
        MuonAdamW([{"params": ours[:3], "muon": True}, {"params": ours[3:]}], **settings),
        torch.optim.Muon(theirs[:3], momentum=0.9, adjust_lr_fn="match_rms_adamw", **settings),
        torch.optim.AdamW(theirs[3:], **settings),
    ]
    for _ in range(4):
        for one, other in zip(ours, theirs, strict=True):
            one.grad = torch.randn_like(one)
            other.grad = one.grad.clone()
        for optimizer in optimizers:
            optimizer.step()
    for one, other, start in zip(ours, theirs, first, strict=True):
        assert (one - other).norm() < 0.04 * (other - start).norm()  # torch's works in bfloat16


@pytest.mark.parametrize(("precision", "muon"), [("32-true", False), ("bf16-mixed", False), ("bf16-mixed", True)])
def test_training_learns(precision, muon, device):
    trained, features = module(learning_rate=0.03, retrieval=0.1, muon=muon)
    train(trained, device, max_epochs=10, precision=precision, gradient_clip_val=1.0)
    assert (
        trained.model.classifier(features.to(device)).argmax(1).cpu() == features[:, :3].argmax(1)
    ).float().mean() > 0.85


@pytest.mark.parametrize("muon", [False, True])
def test_a_resumed_training_ends_where_an_unbroken_one_does(muon, tmp_path):
    def stop(done):
        if done > 0.6:
            raise RuntimeError("power cut")

    whole, resumed, ticks = module(muon=muon)[0], module(muon=muon)[0], []
    train(whole, max_epochs=4)
    with pytest.raises(RuntimeError, match="power cut"):
        train(module(muon=muon)[0], checkpoints=tmp_path, tick=stop, max_epochs=4)
    train(resumed, checkpoints=tmp_path, tick=ticks.append, max_epochs=4)
    assert ticks == [0.75, 1]
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict())


def test_ctrl_c_reaches_the_caller(monkeypatch):
    def press(done):
        raise KeyboardInterrupt

    monkeypatch.setattr(signal, "signal", lambda *arguments: None)  # Lightning would ignore Ctrl-C from here on
    with pytest.raises(KeyboardInterrupt):
        train(module()[0], tick=press, max_epochs=1)
