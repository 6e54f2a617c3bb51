import numpy as np
import pytest
import torch
from scipy.spatial.distance import mahalanobis
from sklearn.svm import SVC

from scenecov.retrieval import CategorySVM, Combined, ExampleSearch, JointEmbedding, NeighborVotes, Prototypes


@pytest.fixture
def covs():
    categories = torch.arange(180) % 3
    return (torch.randn(180, 6) + 1.5 * torch.eye(6)[categories]).softmax(1), categories


def test_svm_margins_match_scikit_learn(covs, device):
    vectors, categories = covs
    margins = CategorySVM(C=2).fit(vectors[:120].to(device), categories[:120].to(device), 3)(vectors[120:].to(device))
    for number in range(3):
        reference = SVC(C=2).fit(vectors[:120].double(), categories[:120] == number).decision_function(vectors[120:])
        np.testing.assert_allclose(margins[:, number].cpu(), reference, atol=1e-4)


def test_prototype_distances(covs, device):
    vectors, categories = covs
    members, fitting = vectors[categories == 1].double().numpy(), (vectors.to(device), categories.to(device), 3)
    assert np.linalg.matrix_rank(np.cov(members.T), tol=1e-8) == 5
    spread = 0.9 * np.cov(members.T, ddof=0) + 0.1 * vectors.numpy().var(0).mean() * np.eye(6)
    for distance, inverse in (("euclidean", np.eye(6)), ("mahalanobis", np.linalg.inv(spread))):
        score = Prototypes(distance).fit(*fitting)(fitting[0])[0, 1]
        assert float(score) == pytest.approx(-mahalanobis(vectors[0], members.mean(0), inverse), rel=1e-4)


def test_the_combination_leans_on_the_better_scorer(covs, device):
    vectors, categories = (part.to(device) for part in covs)
    useless = CategorySVM(gamma=1e6)  # it only remembers, which looks perfect unless it is judged on held-out photos
    combined = Combined(useless, Prototypes()).fit(vectors[:120], categories[:120], 3)
    assert (combined.weights[1] > 0).all()
    assert (combined(vectors[120:]).argmax(1) == categories[120:]).float().mean() > 0.6


def test_neighbour_votes_by_hand():
    votes = NeighborVotes(3).fit(torch.tensor([[0.0], [1], [2], [9]]), torch.tensor([0, 1, -2, 1]), 2)
    torch.testing.assert_close(votes(torch.tensor([[0.1]])), torch.tensor([[3 / 6, 2 / 6]]))


def test_expansion_uses_the_searched_set_alone():
    queries, base = torch.randn(5, 8), torch.randn(200, 8)
    search = ExampleSearch(expand=10)
    torch.testing.assert_close(search(queries[:1], base, 20)[0], search(queries, base, 20)[0][:1])
    assert not torch.equal(search(queries, base, 20)[1], ExampleSearch()(queries, base, 20)[1])


def test_a_joint_embedding_is_compact_and_a_photos_own(covs):
    appearance = torch.randn(180, 100)
    embedding = JointEmbedding(dimensions=8).fit(covs[0], appearance)
    vectors = embedding(covs[0], appearance)
    assert vectors.shape == (180, 14)
    torch.testing.assert_close(vectors.norm(dim=1), torch.ones(180))
    torch.testing.assert_close(embedding(covs[0][:1], appearance[:1]), vectors[:1])
