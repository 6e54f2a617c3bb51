"""The rows for region classifiers, on 156-bin histograms with real labels."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor

from scenecov import ops
from scenecov.concepts import ContextNet, KNNClassifier, SVMClassifier
from scenecov.concepts.regions import pure_regions
from scenecov.data import RegionLabels, demo
from scenecov.data.labels import mask_shares
from scenecov.model import SceneModel
from scenecov.photos.batches import read_batches
from scenecov.timing.inputs import Inputs
from scenecov.timing.measure import Case, Verdict, Work, same
from scenecov.timing.op_cases import Peers, peer

_GAMMA = 0.5
_NOTE = "Labels are needed, so drawn scenes stand in for the photos."


def _labelled(inputs: Inputs, per_category: int) -> tuple[Tensor, RegionLabels]:
    """Drawn scenes, shuffled: the user's photos have no labels."""
    samples = demo(per_category).samples
    features = torch.cat(
        [ops.hsi_edge_histogram(batch) for batch in read_batches([s.path for s in samples], (256, 256))]
    )
    shares = torch.cat([mask_shares(torch.from_numpy(s.mask())[None] + 1, 9) for s in samples if s.mask])
    order = torch.randperm(len(samples), generator=torch.Generator().manual_seed(0))
    return features[order].to(inputs.device), RegionLabels(shares[order], torch.eye(9, dtype=torch.bool)).to(
        inputs.device
    )


def svm_cases(regions: Tensor, concepts: Tensor, tested: Tensor, truth: Tensor, note: str = "") -> Iterator[Case]:
    """Fitting, then predicting, beside LIBSVM and scikit-learn's Nystroem. Regions are ``(n, D)``."""
    ours = SVMClassifier(int(concepts.max()) + 1, gamma=_GAMMA)
    maps, points = tested[:, :, None, None], tested.cpu().numpy()
    on_host = regions.cpu().numpy(), concepts.cpu().numpy()
    fitted: dict[str, Callable[[Any], Any]] = {}  # each peer's function from regions to concepts

    def libsvm() -> Any:
        from sklearn.svm import SVC

        return SVC(C=ours.C, gamma=_GAMMA, cache_size=2000).fit(*on_host).predict

    def nystroem() -> Any:
        return peer().nystroem_svm(*on_host, _GAMMA, ours.C, ours.landmarks)

    solvers = {"LIBSVM": libsvm, "Nystroem + linear SVM": nystroem}

    def fit(name: str) -> Any:
        fitted[name] = solvers[name]()
        return fitted[name]

    def fitting(name: str) -> Work:
        return partial(fit, name)

    def predicting(name: str) -> Work:
        return partial(fitted.get(name) or fit(name), points)

    def as_accurate(*answers: Any) -> Verdict:
        right = [float((torch.as_tensor(found).cpu().flatten() == truth.cpu()).float().mean()) for found in answers]
        return right[0] >= right[1] - 0.01, f"accuracy {right[0]:.3f}, {right[1]:.3f}"

    yield Case(
        f"fit, {len(regions):,}",
        len(regions),
        partial(ours.fit_regions, regions, concepts),
        {name: partial(fitting, name) for name in solvers},
        lambda classifier, predict: as_accurate(classifier(maps).argmax(1), predict(points)),
        "regions",
        note=note,
    )
    peers: Peers = {name: partial(predicting, name) for name in solvers}
    yield Case(f"predict, {len(tested):,}", len(tested), lambda: ours(maps).argmax(1), peers, as_accurate, "regions")


def region_svm(inputs: Inputs) -> Iterator[Case]:
    regions, concepts, _ = pure_regions(*_labelled(inputs, 70))
    fitted, tested = slice(min(30_000, len(regions) - 2000)), slice(-2000, None)
    return svm_cases(regions[fitted], concepts[fitted], regions[tested], concepts[tested], _NOTE)


def region_knn(inputs: Inputs) -> Iterator[Case]:
    features, labels = _labelled(inputs, 70)
    classifier, tested = KNNClassifier(9).fit(features[20:], labels[20:]), features[:20]
    regions, concepts = classifier.regions.cpu().numpy(), classifier.concepts.cpu()
    points = tested.movedim(1, 3).flatten(0, 2).cpu().numpy()
    host_maps, host_labels = features[20:].movedim(1, 3).cpu().numpy(), labels[20:].to(torch.device("cpu"))

    def sklearn() -> Any:
        from sklearn.neighbors import KNeighborsClassifier

        return KNeighborsClassifier(30, algorithm="brute").fit(regions, concepts.numpy())

    def sklearn_from_maps() -> Any:
        from sklearn.neighbors import KNeighborsClassifier

        pure = host_labels.pure().numpy()
        return KNeighborsClassifier(30, algorithm="brute").fit(host_maps[pure >= 0], pure[pure >= 0])

    def faiss_vote() -> Work:
        search = peer().faiss_search(regions, 30)
        return lambda: concepts[search(points)].mode(1).values

    def kept(ours: KNNClassifier, theirs: Any) -> Verdict:
        distances, _ = theirs.kneighbors(ours.regions[::1000].cpu().numpy(), 1)
        return len(ours.regions) == theirs.n_samples_fit_ and distances.max() < 0.01, "same regions"

    fit = partial(KNNClassifier(9).fit, features[20:], labels[20:])
    fitting: Peers = {"scikit-learn": lambda: sklearn_from_maps}
    yield Case(f"fit, {len(regions):,}", len(regions), fit, fitting, kept, "regions", note=_NOTE)
    peers: Peers = {"faiss": faiss_vote, "scikit-learn": lambda: partial(sklearn().predict, points)}
    yield Case(
        f"predict, {len(points):,}",
        len(points),
        lambda: classifier(tested).argmax(1),
        peers,
        partial(same, share=0.97),
        "regions",
    )


def context_net(inputs: Inputs) -> Iterator[Case]:
    from scenecov.training import SceneModule, TrainingSet, train

    features, labels = _labelled(inputs, 30)
    net = ContextNet(156, 9).to(inputs.device)
    net.calibrate(features)
    model = SceneModel(torch.nn.Identity(), net, concepts=[str(number) for number in range(9)])
    data = TrainingSet(lambda photos, views: features[photos], [labels], torch.zeros(len(features), dtype=torch.int64))

    def fit() -> Any:
        return train(SceneModule(model, data), inputs.device, max_epochs=5)

    yield Case("fit, 5 epochs", 5 * len(features), fit, note=_NOTE)
    yield Case("predict, 128", 128, partial(torch.no_grad()(net), features[:128]))
