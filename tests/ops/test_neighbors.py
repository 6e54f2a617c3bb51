import math
import random

import pytest
import torch

from scenecov import InputError, ops
from scenecov.ops import shortlists
from scenecov.ops.distances import distances_body
from scenecov.ops.shortlists import differences_body, nearest_body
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


@pytest.fixture(params=["torch", "faiss"])
def search(request):
    if request.param == "torch":
        return ops.knn
    pytest.importorskip("faiss")
    return faiss_knn


def awkward_points(kind, count, width, draw):
    points = torch.randn(count, width)
    if kind == "clustered":
        centres = torch.randn(draw.randint(2, 5), width) * 10 ** draw.uniform(0, 5)
        return centres[torch.randint(len(centres), (count,))] + points * 10 ** draw.uniform(-3, -1)
    if kind == "offset":
        return points + 10 ** draw.uniform(2, 7)
    if kind == "tied":
        return torch.randint(2, (count, width)).float()
    if kind == "copies":
        return points[torch.randint(draw.randint(1, 8), (count,))]
    if kind == "huge":
        return points * 10 ** draw.uniform(17, 37.5)
    if kind == "tiny":
        return points * 10 ** draw.uniform(-43, -18)
    return points * 10 ** torch.empty(count, 1).uniform_(-35, 35)


def assert_exact(found, queries, base):
    distances, indices = (part.cpu() for part in found)
    truth, order = exact(queries, base).sort(dim=1, stable=True)
    k = indices.shape[1]
    torch.testing.assert_close(distances, truth[:, :k].float(), atol=2e-45, rtol=2e-7, equal_nan=True)
    picked = exact(queries, base).gather(1, indices)
    torch.testing.assert_close(picked, truth[:, :k], atol=0, rtol=1e-14, equal_nan=True)
    assert all(len(set(row)) == k for row in indices.tolist())
    return torch.equal(indices, order[:, :k])


@pytest.mark.parametrize("kind", ["clustered", "offset", "tied", "copies", "huge", "tiny", "every scale"])
def test_awkward_points_give_float64s_neighbours_in_any_batch(kind, search, device):
    draw = random.Random(kind)
    for _ in range(8):
        size, width = draw.choice([30, 400, 3000]), draw.choice([1, 2, 9, 40, 70])
        count, k = draw.choice([2, 7, 70]), min(size, draw.choice([1, 5, 30, 100]))
        points = awkward_points(kind, size + count // 2, width, draw)
        queries, base = points[-count:], points[:size]  # half of the queries are in the base
        found = search(queries.to(device), base.to(device), k)
        same_order = assert_exact(found, queries, base)
        assert same_order or kind == "every scale"  # there, distances tie within float64's own rounding
        alone = search(queries[-1:].to(device), base.to(device), k)
        torch.testing.assert_close(alone, [part[-1:] for part in found], atol=0, rtol=0)


@pytest.mark.parametrize("scale", [1e-300, 1e300])
def test_float64_values_whose_squares_do_not_fit(scale, search):
    base = torch.randn(200, 3, dtype=torch.float64) * scale
    distances, indices = search(base[:6], base, 4)
    for query, found, near in zip(base.tolist(), distances.tolist(), indices.tolist(), strict=False):
        truth = sorted((math.dist(query, row), index) for index, row in enumerate(base.tolist()))[:4]
        assert near == [index for _, index in truth]
        assert found == pytest.approx([distance for distance, _ in truth], rel=1e-14, abs=0)


def test_integers_that_float32_cannot_hold():
    base = torch.arange(100)[:, None] + 2**30
    assert [part.tolist() for part in ops.knn(base[50:51], base, 3)] == [[[0, 1, 1]], [[50, 49, 51]]]


@pytest.mark.parametrize(("count", "width"), [(2, 4), (30, 4), (30, 70)])
@pytest.mark.parametrize("finite", [0, 3, 50, 99])
def test_nan_rows_come_last_and_no_index_repeats(finite, count, width, search, device):
    queries, base = torch.randn(count, width), torch.randn(100, width)
    base[torch.randperm(100)[finite:], 1] = torch.nan
    queries[0, 0] = torch.nan
    assert assert_exact(search(queries.to(device), base.to(device), 20), queries, base)


@pytest.fixture
def lowered_precision(monkeypatch):
    """Few processors obey the setting, so float32 products are made to."""
    products = shortlists.products

    def rounded(left, right, bias):
        if left.dtype == torch.float32:
            left, right = left.bfloat16().float(), right.bfloat16().float()
        return products(left, right, bias)

    monkeypatch.setattr(shortlists, "products", rounded)
    torch.set_float32_matmul_precision("medium")
    yield
    torch.set_float32_matmul_precision("highest")


def test_a_lowered_matmul_precision_changes_nothing(lowered_precision, device):
    base = torch.rand(5000, 2)
    assert assert_exact(ops.knn(base[:200].to(device), base.to(device), 5), base[:200], base)
    assert torch.get_float32_matmul_precision() == "medium"


def test_knn_has_gradients_and_compiles():
    queries, base = (torch.randn(count, 3, dtype=torch.float64, requires_grad=True) for count in (5, 30))
    assert torch.autograd.gradcheck(lambda queries, base: ops.knn(queries, base, 2)[0], (queries, base))
    torch.library.opcheck(torch.ops.scenecov.knn, (queries, base, 2))
    compiled = torch.compile(ops.knn, fullgraph=True, backend="aot_eager")
    torch.testing.assert_close(compiled(queries, base, 2), ops.knn(queries, base, 2))


def test_the_distance_kernel_equals_the_body():
    arguments = torch.randn(5, 37), torch.randn(9, 37) * 1e30, torch.randint(5, (40,)), torch.randint(9, (40,))
    torch.testing.assert_close(torch.ops.scenecov.distances(*arguments), distances_body(*arguments), atol=0, rtol=1e-14)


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


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_the_distances_of_a_few_queries(dtype):
    queries, base = torch.rand(3, 37, dtype=dtype), torch.rand(9000, 37, dtype=dtype)
    base[5, 7] = torch.nan
    expected = torch.cdist(queries.double(), base.double()).to(dtype)
    for step in (torch.ops.scenecov.differences, differences_body):
        torch.testing.assert_close(step(queries, base), expected, equal_nan=True)
    torch.library.opcheck(torch.ops.scenecov.differences, (queries, base[:5]))
