import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from scenecov import SceneModel
from scenecov.concepts import ContextNet
from scenecov.data import RegionLabels
from scenecov.training import SceneModule, TrainingSet, train
from scenecov.training.stacked import StackedModule

EPOCHS = 3
FOLDS = [torch.arange(8, 24), torch.arange(0, 24, 2)[:9], torch.arange(21)]  # 4, 3 and 6 batches; the last are short
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA GPU")


def photo_set(device="cpu", dtype=torch.float32):
    """Two views of 24 photos: their features, channels last, and their labels' shares."""
    features = torch.randn(2, 24, 4, 4, 6, generator=torch.Generator().manual_seed(1)).to(device, dtype)
    labels = [RegionLabels.of_concepts(view[..., :3].argmax(3), 3).shares for view in features]
    return features, torch.stack(labels)


def member(features, shares, photos, dropout=0.0, **options):
    torch.manual_seed(0)
    net = ContextNet(6, 3, 8, 2, root=False, dropout=dropout, skip=dropout, grid=(4, 4)).to(features)
    net.calibrate(features[0, photos].movedim(3, 1))
    labels = [RegionLabels(view[photos], torch.eye(3, dtype=torch.bool, device=view.device)) for view in shares]
    data = TrainingSet(lambda places, views: features[views, photos[places]].movedim(3, 1), labels, photos * 0)
    return SceneModule(SceneModel(torch.nn.Identity(), net, concepts="abc"), data, batch_size=4, **options)


def trained_stack(features, shares, graphed=False, epochs=EPOCHS, precision="32-true", **options):
    members = [member(features, shares, photos, **options) for photos in FOLDS]
    stack = StackedModule(members, FOLDS, features, shares, epochs, graphed)
    train(stack, features.device, max_epochs=epochs, precision=precision)
    return members


@pytest.mark.parametrize("muon", [False, True])
def test_each_member_ends_as_it_would_alone(muon, device):
    features, shares = photo_set(device, torch.float64)
    for photos, stacked in zip(FOLDS, trained_stack(features, shares, muon=muon), strict=True):
        alone = member(features, shares, photos, muon=muon)
        train(alone, device, max_epochs=EPOCHS)
        torch.testing.assert_close(stacked.state_dict(), alone.state_dict(), atol=1e-5, rtol=0)


def test_dropout_works_as_it_does_alone_and_apart_for_each_member():
    features, shares = photo_set(dtype=torch.float64)
    alone, single, *twins = (member(features, shares, FOLDS[0], dropout=0.3) for _ in range(4))
    train(alone, max_epochs=2)
    for members in ([single], twins):
        train(StackedModule(members, [FOLDS[0]] * len(members), features, shares, 2), max_epochs=2)
    torch.testing.assert_close(single.state_dict(), alone.state_dict(), atol=1e-5, rtol=0)
    assert (twins[0].model.classifier.head.weight - twins[1].model.classifier.head.weight).abs().max() > 1e-3


def test_a_member_learns_nothing_from_the_photos_of_the_others():
    features, shares = photo_set()
    before = trained_stack(features, shares, muon=True, dropout=0.1)
    features[:, :8] = torch.nan
    shares[:, :8] = shares[:, :8].flip(2)
    after = trained_stack(features, shares, muon=True, dropout=0.1)
    torch.testing.assert_close(after[0].state_dict(), before[0].state_dict(), atol=0, rtol=0)
    assert after[1].model.classifier.head.weight.isnan().all()


@pytest.mark.parametrize("graphed", [False, pytest.param(True, marks=needs_cuda)])
def test_a_stack_learns_in_bfloat16_with_dropout(graphed, device):
    if graphed and device.type != "cuda":
        pytest.skip("graphs are CUDA's")
    features, shares = photo_set(device)
    members = trained_stack(features, shares, graphed, 8, "bf16-mixed", muon=True, dropout=0.05, learning_rate=0.05)
    for photos, trained in zip(FOLDS, members, strict=True):
        named = trained.model.classifier(features[0, photos].movedim(3, 1)).argmax(1)
        assert (named == shares[0, photos].argmax(1)).float().mean() > 0.8


@needs_cuda
def test_cuda_graphs_change_nothing():
    features, shares = photo_set("cuda", torch.float64)
    plain, graphed = (trained_stack(features, shares, graphed, muon=True) for graphed in (False, True))
    for one, other in zip(plain, graphed, strict=True):
        torch.testing.assert_close(one.state_dict(), other.state_dict(), atol=1e-5, rtol=0)


class Ops(TorchDispatchMode):
    def __enter__(self):
        self.seen = []
        return super().__enter__()

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        self.seen.append(op)
        return op(*args, **(kwargs or {}))


def test_the_passes_suit_a_graph_and_do_not_grow_with_the_folds():
    features, shares = photo_set()
    counts = []
    for folds in (FOLDS[:2], FOLDS * 3):
        members = [member(features, shares, photos, dropout=0.1) for photos in folds]
        train(stack := StackedModule(members, folds, features, shares, 1), max_epochs=1)
        members[0].train()
        with Ops() as ops:
            torch.autograd.grad(stack.total_loss(stack.draws[0], *stack.stacked), list(stack.stacked))
        counts.append(len(ops.seen))
    assert counts[0] == counts[1]
    reads_values = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
    by_numbers = torch.ops.aten.index.Tensor  # it is tagged for what it does with a mask
    assert {op for op in ops.seen if reads_values & set(op.tags)} == {by_numbers}
