import pytest
import torch
from sklearn.metrics import average_precision_score, precision_recall_curve

from scenecov.retrieval.metrics import average_precision, equal_error_rate, precision_curve


@pytest.mark.parametrize("seed", range(5))
def test_against_scikit_learn(seed):
    torch.manual_seed(seed)
    members = torch.rand(200) < 0.3
    scores = torch.randn(200) + members
    ranked = members[scores.argsort(descending=True)][None]
    assert float(average_precision(ranked)) == pytest.approx(average_precision_score(members, scores))
    precision, recall, _ = precision_recall_curve(members, scores)
    assert equal_error_rate(scores, members) == pytest.approx(precision[(precision == recall) & (recall > 0)][0])
    assert float(precision_curve(ranked)[0, -1]) == pytest.approx(precision[recall == 1].max())


def test_ties_and_no_hits():
    assert equal_error_rate(torch.zeros(8), torch.arange(8) < 2) == 0.25
    assert average_precision(torch.zeros(1, 50, dtype=torch.bool)).tolist() == [0]
