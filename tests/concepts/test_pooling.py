import pytest
import torch

from scenecov.concepts import COVPool


def test_a_straddling_row_counts_by_its_overlap():
    sky = torch.zeros(1, 1, 10, 10)
    sky[:, :, :4] = 1  # a third of row 3 lies in the top band
    cov = COVPool(3)(torch.cat([sky, 1 - sky], 1))
    torch.testing.assert_close(cov, torch.tensor([[1, 0, 0.2, 0.8, 0, 1]]))
    assert COVPool(3).feature_names(["sky", "sea"])[:3] == ["sky_top", "sea_top", "sky_middle"]


@pytest.mark.parametrize("areas", [1, 3, 5, 7, 13])
def test_any_number_of_areas(areas, device):
    maps = torch.rand(2, 4, 10, 10, dtype=torch.float64, device=device).softmax(1)
    expected = maps.repeat_interleave(areas, 2).view(2, 4, areas, 100).mean(3).mT.flatten(1)
    torch.testing.assert_close(COVPool(areas)(maps), expected)
    assert len(set(COVPool(areas).feature_names("abcd"))) == 4 * areas
    assert COVPool(areas)(maps[:0]).shape == (0, 4 * areas)
    assert torch.autograd.gradcheck(COVPool(areas), maps[:1, :2, :, :3].clone().requires_grad_())


def test_hard_pooling_counts_winners_and_passes_the_soft_gradient():
    maps = torch.rand(2, 4, 10, 10).softmax(1).requires_grad_()
    hard, weights = COVPool(1, hard=True)(maps), torch.rand(2, 4)
    torch.testing.assert_close(hard[0], torch.bincount(maps[0].argmax(0).flatten()) / 100)
    torch.testing.assert_close(
        torch.autograd.grad(hard, maps, weights), torch.autograd.grad(COVPool(1)(maps), maps, weights)
    )
    assert not COVPool(hard=True)(torch.zeros(1, 4, 10, 10)).any()
