import pytest
import torch
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from scenecov import InputError
from scenecov.concepts import ContextNet, Halves, KNNClassifier, SVMClassifier, region_svm
from scenecov.concepts.regions import as_regions, pure_regions
from scenecov.data import RegionLabels


@pytest.fixture
def rings():
    """Three noisy, nested concepts, which no linear classifier parts. A fourth never occurs."""
    features = torch.randn(60, 4, 10, 10) * 0.6
    concepts = torch.bucketize(features[:, :2].norm(dim=1) + 0.1 * torch.randn(60, 10, 10), torch.tensor([0.5, 0.9]))
    concepts[:, 0] = -1
    return features, RegionLabels.of_concepts(concepts, 4)


def test_knn_votes_as_scikit_learn_does(rings, device):
    features, labels = rings
    reference = KNeighborsClassifier(30).fit(*pure_regions(features[:40], labels[:40])[:2])
    classifier = KNNClassifier(4).fit(features[:40].to(device), labels[:40].to(device))
    shares = as_regions(classifier(features[40:].to(device)).softmax(1)).cpu()
    torch.testing.assert_close(
        shares[:, :3].double(), torch.tensor(reference.predict_proba(as_regions(features[40:]))), atol=1e-4, rtol=0
    )


@pytest.mark.parametrize("wrap", [lambda classifier: classifier, Halves])
def test_a_photos_own_regions_do_not_vote_for_it(rings, wrap):
    features, labels = rings
    everyone, others = (
        wrap(KNNClassifier(4)).fit(features, labels),
        wrap(KNNClassifier(4)).fit(features[1:], labels[1:]),
    )
    torch.testing.assert_close(everyone.training_logits(features[:1], torch.tensor([0])), others(features[:1]))


def test_the_svm_is_as_accurate_as_libsvm(rings, device):
    features, labels = rings
    tested, truth, _ = pure_regions(features[30:], labels[30:])
    reference = SVC(C=8, gamma=0.5).fit(*pure_regions(features[:30], labels[:30])[:2]).score(tested, truth)
    classifier = SVMClassifier(4, landmarks=300).fit(features[:30].to(device), labels[:30].to(device))
    found = classifier(tested[:, :, None, None].to(device)).argmax(1).flatten().cpu()
    assert (found == truth).float().mean() > reference - 0.01 > 0.75


def test_the_svms_kernel_widens_for_features_that_lie_far_apart():
    random = torch.Generator().manual_seed(0)
    concepts = torch.randint(3, (1200,), generator=random)
    regions = torch.randn(1200, 64, generator=random) + 3 * torch.eye(3, 64)[concepts]

    def found(scale, **settings):
        classifier = SVMClassifier(3, landmarks=128, **settings).fit_regions(scale * regions[:1000], concepts[:1000])
        return classifier(scale * regions[1000:, :, None, None]).flatten(1)

    for scale in (1, 1000):
        assert (found(scale).argmax(1) == concepts[1000:]).float().mean() > 0.85
    assert (found(1, gamma=0.5).argmax(1) == concepts[1000:]).float().mean() < 0.5
    assert torch.equal(found(0.1), found(0.1, gamma=0.5))


def test_regions_beyond_the_held_kernel_count_too(rings, monkeypatch, device):
    features, labels = rings[0], rings[1].to(device)  # as when the features are a mapped file
    monkeypatch.setattr(region_svm, "_ROWS", 256)
    held = SVMClassifier(4, landmarks=64).fit(features, labels)(features.to(device)).argmax(1)
    monkeypatch.setattr(region_svm, "_HELD_BYTES", 4 * 256 * 64)
    streamed = SVMClassifier(4, landmarks=64).fit(features, labels)(features.to(device)).argmax(1)
    assert (streamed == held).float().mean() > 0.96


@pytest.mark.parametrize("kind", [KNNClassifier, SVMClassifier])
def test_identical_regions_and_none(kind):
    features, concepts = torch.zeros(1, 4, 10, 10), torch.ones(1, 10, 10, dtype=torch.int64)
    with pytest.raises(InputError, match="not fitted"):
        kind(3)(features)
    logits = kind(3).fit(features, RegionLabels.of_concepts(concepts, 3))(features)
    assert logits.isfinite().all() and (logits.argmax(1) == 1).all()
    with pytest.raises(InputError, match="no pure region"):
        kind(3).fit(features, RegionLabels.of_concepts(-concepts, 3))


def test_each_half_has_its_own_classifier():
    concepts = (torch.arange(10) >= 5).long().view(1, 10, 1).expand(2, 10, 10)
    features = torch.rand(2, 4, 10, 10)
    assert torch.equal(
        Halves(KNNClassifier(2)).fit(features, RegionLabels.of_concepts(concepts, 2))(features).argmax(1), concepts
    )


def test_the_context_net_sees_the_photo_but_not_the_batch():
    net, features = ContextNet(6, 3).eval(), torch.rand(2, 6, 10, 10)
    changed = features.clone()
    changed[0, :, 0, 0] += 1
    before, after = net(features), net(changed)
    assert not torch.equal(before[0, :, 9, 9], after[0, :, 9, 9])
    assert torch.equal(before[1], after[1])


def test_the_svm_fits_many_regions_of_few_features():
    regions = torch.nn.functional.normalize(torch.rand(40_000, 3))
    concepts = regions.argmax(1)
    found = SVMClassifier(3).fit_regions(regions, concepts)(regions[:2000, :, None, None]).argmax(1).flatten()
    assert (found == concepts[:2000]).float().mean() > 0.98
