"""The rows for ops. Peers are imported where they are used, so that a missing one costs only its own column."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from importlib import import_module
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from scenecov import ops
from scenecov.features import DenseSIFT, Vocabulary, WordHistogram
from scenecov.features.kmeans import kmeans
from scenecov.layout import DEFAULT_GRID
from scenecov.ops.histograms import histogram_body
from scenecov.ops.sift import sift_body
from scenecov.ops.words import quantize_body, word_histogram_body
from scenecov.timing.inputs import Inputs, Shape
from scenecov.timing.measure import Case, Verdict, Work, close, same

Peers = dict[str, Callable[[], Work]]
Check = Callable[[Any, Any], Verdict]  # of our output, and a peer's
# Of the range of hue, saturation, intensity and direction. HSV's middle two are other quantities than HSI's.
_MOST_MOVED = 0.02, 0.25, 0.35, 0.05
_LEAST_SHARED = 0.1  # of words, with another SIFT. On photos, OpenCV shares over 0.3 and VLFeat over 0.7.


def peer() -> Any:
    return import_module("scenecov.timing.peers")


def image_case(
    inputs: Inputs, shape: Shape, op: Callable[[Tensor], Any], peers: Callable[[Tensor], Peers], agree: Check | None
) -> Case:
    """``op`` on a batch that is already on the device, and on a GPU from pinned host memory too."""
    host = inputs.images(shape)
    images = host.to(inputs.device)
    host = host.pin_memory() if images.is_cuda else host

    def with_transfer() -> Any:
        return op(host.to(inputs.device, non_blocking=True))

    return Case(
        str(shape),
        shape.batch,
        partial(op, images),
        peers(images),
        agree,
        with_transfer=with_transfer,
        bytes_read=images.nbytes,
    )


def _on_gpu(tensor: Tensor, body: Work, name: str = "torch body") -> Peers:
    return {} if tensor.is_cpu else {name: lambda: body}


def _some(shape: Shape) -> slice:
    """Up to 32 photos, spread over the batch."""
    return slice(None, None, math.ceil(shape.batch / 32))


def _held_to_body(
    agree: Check,
    body: Callable[[Tensor], Tensor],
    matches: Callable[[Tensor, Tensor], bool],
    inputs: Inputs,
    shape: Shape,
) -> Check:
    """For a row whose peers define the work a little otherwise, so that ``agree`` must be lenient.

    On some of the photos, our output must also match that of the op's plain-torch ``body``.
    """

    @cache
    def expected() -> Tensor:
        photos = inputs.images(shape)[_some(shape)].to(inputs.device)
        return torch.cat([body(photo[None]) for photo in photos])

    def check(ours: Any, theirs: Any) -> Verdict:
        found = ours[0] if isinstance(ours, tuple) else ours  # SIFT gives its points' centres too
        if not matches(found[_some(shape)], expected()):
            return False, "and ours is not what plain torch gives"
        return agree(ours, theirs)

    return check


def _histogram_agreement(ours: Tensor, theirs: Any, bins: Sequence[int]) -> Verdict:
    """The torch body's must be equal, and OpenCV's similar."""
    return same(ours, theirs, 1.0) if isinstance(theirs, Tensor) else similar_histograms(ours, theirs, bins)


def similar_histograms(ours: Tensor, theirs: Any, bins: Sequence[int] = (36, 32, 16, 72)) -> Verdict:
    """Each kind of histogram is judged apart, by how far its mass would have to move."""
    theirs = theirs.flatten(2).mT.cpu() if isinstance(theirs, Tensor) else torch.from_numpy(theirs)
    differences = (ours.flatten(2).mT.cpu() - theirs).split(list(bins), 2)
    moves = [float(difference.cumsum(2).abs().mean()) if difference.numel() else 0 for difference in differences]
    hue, _, _, edges = moves
    agrees = all(move <= most for move, most in zip(moves, _MOST_MOVED, strict=True))
    return agrees, f"within {max(hue, edges):.1%}"


def histograms(op: Callable[[Tensor], Tensor], bins: list[int], inputs: Inputs) -> Iterator[Case]:
    def body(images: Tensor) -> Tensor:
        return histogram_body(images, list(DEFAULT_GRID), op is ops.hsv_histogram, bins, 32.0 if bins[3] else 0.0)

    def peers(images: Tensor) -> Peers:
        def opencv() -> Work:
            return peer().over_photos(partial(peer().opencv_histograms, color=bins[0] > 0, edges=bins[3] > 0), images)

        return {"OpenCV": opencv} | _on_gpu(images, partial(body, images))

    for shape in inputs.shapes(sides=(256, 250)):  # at 250, a row is no whole number of vector registers
        agree = _held_to_body(partial(_histogram_agreement, bins=bins), body, torch.equal, inputs, shape)
        yield image_case(inputs, shape, op, peers, agree)


def statistics(
    op: Callable[[Tensor], Tensor], body: Callable[..., Tensor], library: str, function: str, inputs: Inputs
) -> Iterator[Case]:
    def peers(images: Tensor) -> Peers:
        return {library: lambda: peer().over_photos(getattr(peer(), function), images)} | _on_gpu(
            images, partial(body, images, list(DEFAULT_GRID))
        )

    def agree(ours: Tensor, theirs: Any) -> Verdict:
        return close(ours if isinstance(theirs, Tensor) else ours.movedim(1, 3), theirs, 0.01)

    for shape in inputs.shapes(4):
        yield image_case(inputs, shape, op, peers, agree)


def _turned(descriptors: Tensor) -> Tensor:
    """Between our order of directions and OpenCV's, which turns the other way."""
    return descriptors.unflatten(-1, (16, 8)).flip(-1).roll(1, -1).flatten(-2)


def _vlfeat_sift(images: Tensor) -> Work:
    describe = peer().over_photos(import_module("scenecov.timing.vlfeat").DenseSIFT(*images.shape[2:]), images)
    return lambda: torch.from_numpy(describe())


def _opencv_sift(images: Tensor) -> Work:
    return peer().over_photos(peer().opencv_sift(ops.dense_sift(images[:1])[1].tolist()), images)


def _plain_sift(images: Tensor) -> Tensor:
    return sift_body(images, step=8, patch=16, min_contrast=0.0, root=False)


def _same_descriptors(ours: Tensor, plain: Tensor) -> bool:
    return close(plain, ours, 1e-3)[0]


def _sift_agreement(ours: tuple[Tensor, Tensor], theirs: Any) -> Verdict:
    if not isinstance(theirs, Tensor):
        theirs = _turned(torch.from_numpy(theirs))
    textured = ours[0].any(2).cpu()
    cosine = (
        float(torch.cosine_similarity(ours[0].cpu(), theirs.cpu(), dim=2)[textured].median()) if textured.any() else 1
    )
    return cosine > 0.75, f"cosine {cosine:.2f}"


def dense_sift(inputs: Inputs) -> Iterator[Case]:
    def peers(images: Tensor) -> Peers:
        found: Peers = {"VLFeat": partial(_vlfeat_sift, images), "OpenCV": partial(_opencv_sift, images)}
        if not images.is_cpu:  # on a CPU, kornia takes over ten times as long as either
            found["kornia"] = lambda: peer().kornia_sift(images)
        return found | _on_gpu(images, partial(_plain_sift, images))

    for shape in inputs.shapes(4):
        agree = _held_to_body(_sift_agreement, _plain_sift, _same_descriptors, inputs, shape)
        yield image_case(inputs, shape, ops.dense_sift, peers, agree)


def _descriptors(inputs: Inputs, photos: int = 32) -> Tensor:
    return ops.dense_sift(inputs.images(Shape(photos, 256, 256)).to(inputs.device))[0].flatten(0, 1)


def _search_peers(queries: Tensor, base: Tensor, k: int) -> Peers:
    def faiss(threads: int | None) -> Work:
        return partial(peer().faiss_search(base.cpu().numpy(), k, threads), queries.cpu().numpy())

    found: Peers = {"faiss": partial(faiss, None)}
    if len(queries) == 1:  # its other threads can then cost more than they give
        found["faiss, one thread"] = partial(faiss, 1)
    return found


def _nearest_agreement(queries: Tensor, base: Tensor, ours: Tensor, theirs: Any) -> Verdict:
    """Ties aside, the neighbours are the same if their distances are."""
    found = (torch.as_tensor(indices).to(base.device).view(len(queries), -1) for indices in (ours, theirs))
    return close(*((base[indices] - queries[:, None]).norm(dim=2) for indices in found), 1e-4)  # type: ignore[call-arg]


def quantize(inputs: Inputs) -> Iterator[Case]:
    descriptors = _descriptors(inputs, 256 if inputs.device.type == "cuda" else 32)
    for words in (200, 1600):
        vocabulary = kmeans(descriptors, words, 2)
        peers = _search_peers(descriptors, vocabulary, 1) | _on_gpu(
            descriptors, partial(quantize_body, descriptors, vocabulary)
        )
        ours, agree = (
            partial(ops.quantize, descriptors, vocabulary),
            partial(_nearest_agreement, descriptors, vocabulary),
        )
        yield Case(f"{words} words", len(descriptors), ours, peers, agree, "descriptors", bytes_read=descriptors.nbytes)


def word_histogram(inputs: Inputs) -> Iterator[Case]:
    def case(shape: Shape) -> Case:
        centres = ops.dense_sift(torch.zeros(1, 1, shape.height, shape.width))[1].to(inputs.device)
        words = torch.randint(200, (shape.batch, len(centres)), device=inputs.device)
        peers: Peers = {
            "NumPy": lambda: partial(peer().count_words, words.cpu().numpy(), centres.cpu().numpy(), shape[1:3], 200)
        }
        peers |= _on_gpu(words, partial(word_histogram_body, words, centres, 200, *shape[1:3], *DEFAULT_GRID))
        ours = partial(ops.word_histogram, words, centres, 200, shape[1:3])
        return Case(str(shape), shape.batch, ours, peers, same, bytes_read=words.nbytes)

    shapes = (Shape(shape.batch, shape.height, shape.width) for shape in inputs.shapes())  # it reads no pixels
    return map(case, dict.fromkeys(shapes))


def region_words(inputs: Inputs) -> Iterator[Case]:
    """From pixels to region word histograms, through the module."""
    vocabulary = Vocabulary(DenseSIFT())
    vocabulary.centres = kmeans(_descriptors(inputs), 200, 5)[None]
    words = vocabulary.centres[0]

    def with_faiss(sift: Callable[[Tensor], Work], its_words: Tensor, images: Tensor) -> Work:
        describe, search = sift(images), peer().faiss_search(its_words.cpu().numpy(), 1)
        centres = ops.dense_sift(images[:1])[1].cpu().numpy()

        def work() -> Any:
            found = search(np.asarray(describe()).reshape(-1, 128)).reshape(len(images), -1)
            return peer().count_words(found, centres, images.shape[2:], 200)

        return work

    def peers(images: Tensor) -> Peers:
        return {
            "VLFeat + faiss": partial(with_faiss, _vlfeat_sift, words, images),
            "OpenCV + faiss": partial(with_faiss, _opencv_sift, 512 * _turned(words), images),  # its length is 512
        } | _on_gpu(images, partial(bodies, images))

    def bodies(images: Tensor) -> Tensor:
        found = quantize_body(_plain_sift(images).flatten(0, 1), words)
        centres = ops.dense_sift(images[:1])[1]
        height, width = images.shape[2:]
        return word_histogram_body(found.view(len(images), -1), centres, 200, height, width, *DEFAULT_GRID)

    def agree(shape: Shape, ours: Tensor, counts: Any) -> Verdict:
        """Another SIFT weighs a patch otherwise, so it shares only some words."""
        shared = _shared_words(ours, counts)
        alike = shared >= _LEAST_SHARED or shape.kind == "noise"
        return same(ours.sum(1), counts.sum(1), 1.0)[0] and alike, f"{shared:.0%} of words equal"

    for shape in inputs.shapes(4):
        check = _held_to_body(partial(agree, shape), bodies, _same_words, inputs, shape)
        yield image_case(inputs, shape, WordHistogram(vocabulary), peers, check)


def _same_words(ours: Tensor, plain: Tensor) -> bool:
    return _shared_words(ours, plain) >= 0.98


def _shared_words(ours: Tensor, theirs: Any) -> float:
    """The share of all points that both count under the same photo, region and word."""
    ours, theirs = (torch.as_tensor(counts).cpu().flatten().double() for counts in (ours, theirs))
    return float(torch.minimum(ours, theirs).sum() / theirs.sum())


def k_means(inputs: Inputs) -> Iterator[Case]:
    points = _descriptors(inputs, 42)[:40_000]

    def faiss_fit() -> Work:
        import faiss

        def work() -> Any:
            model = faiss.Kmeans(128, 200, niter=20)
            model.train(points.cpu().numpy())
            return model.centroids

        return work

    def sklearn_fit() -> Work:
        from sklearn.cluster import KMeans

        return lambda: (
            KMeans(200, init="random", n_init=1, max_iter=20, tol=0, random_state=0)
            .fit(points.cpu().numpy())
            .cluster_centers_
        )

    def agree(*results: Any) -> Verdict:
        ours, theirs = (float(ops.knn(points, torch.as_tensor(c).to(points), 1)[0].square().mean()) for c in results)
        return ours < 1.03 * theirs, f"error ×{ours / theirs:.3f}"

    yield Case(
        "200 words, 20 rounds",
        len(points),
        partial(kmeans, points, 200),
        {"faiss": faiss_fit, "scikit-learn": sklearn_fit},
        agree,
        "descriptors",
    )


def cov_pool(inputs: Inputs) -> Iterator[Case]:
    def case(batch: int) -> Case:
        maps = torch.rand(batch, 13, *DEFAULT_GRID, device=inputs.device)

        def pooled() -> Tensor:
            return F.avg_pool2d(maps.repeat_interleave(3, 2), DEFAULT_GRID).mT.transpose(1, 3).flatten(1)

        return Case(
            f"{batch} maps",
            batch,
            partial(ops.cov_pool, maps),
            {"avg_pool2d": lambda: pooled},
            partial(close, tolerance=1e-5),
        )

    return map(case, (1, 1024))


def _plain_knn(queries: Tensor, base: Tensor, k: int) -> Tensor:
    return torch.cdist(queries, base).topk(k, largest=False).indices


def knn(inputs: Inputs) -> Iterator[Case]:
    searches = [(1, 1_000_000, 36, 20), (1024, 100_000, 36, 20)]
    if inputs.full:
        searches.append((1024, 100_000, 156, 30))
    for count, size, width, k in searches:
        generator = torch.Generator().manual_seed(0)
        queries, base = (torch.rand(rows, width, generator=generator).to(inputs.device) for rows in (count, size))

        def agree(ours: Any, theirs: Any, queries: Tensor = queries, base: Tensor = base) -> Verdict:
            return _nearest_agreement(queries, base, ours[1], theirs)

        peers = _search_peers(queries, base, k) | _on_gpu(base, partial(_plain_knn, queries, base, k), "cdist + topk")
        ours = partial(ops.knn, queries, base, k)
        yield Case(f"{count} on {size:,} × {width}", count, ours, peers, agree, "queries", bytes_read=base.nbytes)
