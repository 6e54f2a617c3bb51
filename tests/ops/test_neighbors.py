import pytest
import torch

from scenecov import InputError, ops
from scenecov.ops.neighbors import nearest_body
from scenecov.retrieval.examples import faiss_knn


def exact(queries, base):
    return torch.cdist(queries.double(), base.double(), compute_mode="donot_use_mm_for_euclid_dist")


@pytest.mark.parametrize(
    ("count", "size", "width", "k"), [(7, 50, 3, 50), (150, 70_001, 21, 30), (1, 300_000, 8, 5), (40, 300, 500, 200)]
)
def test_knn_is_exact(count, size, width, k, device):
    queries, base = torch.randn(count, width), torch.randn(size, width)
    distances, indices = (found.cpu() for found in ops.knn(queries.to(device), base.to(device), k))
    truth = exact(queries, base)
    torch.testing.assert_close(distances, truth.topk(k, largest=False).values.float())
    torch.testing.assert_close(distances, truth.gather(1, indices).float())


@pytest.mark.parametrize("k", [3, 900])
def test_near_duplicates_far_from_the_origin(k, device):
    base = torch.randn(1000, 100) + 1000
    base[10], base[20] = base[0] + 1e-3, base[0] + 4e-4
    with torch.autocast(device.type, torch.bfloat16):
        distances, indices = ops.knn(base[:1].to(device), base.to(device), k)
    assert indices[0, :3].tolist() == [0, 20, 10]
    assert distances[0, 0] == 0
    torch.testing.assert_close(distances[0, :3].cpu(), exact(base[:1], base)[0, [0, 20, 10]].float())


@pytest.mark.parametrize("count", [1, 70])
def test_rows_with_nan_hide_no_neighbour(count, device):
    queries, base = torch.randn(count, 40), torch.randn(9000, 40)
    base[::3, 2] = torch.nan
    expected = exact(queries, base).topk(5, largest=False).indices
    assert torch.equal(ops.knn(queries.to(device), base.to(device), 5)[1].cpu(), expected)


def test_faiss_gives_the_same_neighbours(device):
    faiss = pytest.importorskip("faiss")
    queries, base = torch.rand(60, 27), torch.rand(5000, 27)
    index = faiss.IndexFlatL2(27)
    index.add(base.numpy())
    ours = ops.knn(queries.to(device), base.to(device), 10)
    assert ours[1].tolist() == index.search(queries.numpy(), 10)[1].tolist()
    torch.testing.assert_close(faiss_knn(queries.to(device), base.to(device), 10), ours)


def test_the_selection_kernel_equals_the_body():
    scores, start = torch.randn(9, 1003), (torch.full((9, 20), torch.inf), torch.zeros(9, 20, dtype=torch.int64))
    for step in (torch.ops.scenecov.nearest, nearest_body):
        indices = step(*step(*start, scores[:, :15], 0), scores[:, 15:], 15)[1]
        assert torch.equal(indices.sort().values, scores.topk(20, largest=False).indices.sort().values)
    torch.library.opcheck(torch.ops.scenecov.nearest, (*start, scores, 0))


def test_empty_and_bad_input():
    assert ops.knn(torch.zeros(0, 4), torch.rand(99, 4), 3)[1].shape == (0, 3)
    with pytest.raises(InputError, match="more than the 2 vectors"):
        ops.knn(torch.zeros(1, 4), torch.zeros(2, 4), 3)
    with pytest.raises(InputError, match=r"\(Q, D\)"):
        ops.knn(torch.zeros(1, 3), torch.zeros(2, 4), 1)
