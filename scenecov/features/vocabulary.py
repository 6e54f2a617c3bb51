"""Visual words: vocabularies, their histograms, and colour weighted by where the points lie."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from scenecov import ops
from scenecov.errors import InputError, require_positive
from scenecov.features.color import ColorMoments
from scenecov.features.compose import Composite, over_grids
from scenecov.features.kmeans import kmeans
from scenecov.features.points import CANVAS, Points
from scenecov.fitted import Fitted
from scenecov.layout import DEFAULT_GRID, Grid
from scenecov.ops.images import as_bytes
from scenecov.ops.tiles import tiles

_TILE = 2**20  # pixels whose descriptors stay in a CPU's cache until they are quantized


class Vocabulary(Fitted, Composite):
    """The word and the place of each of an image's ``points``.

    It is universal, or with ``per_category`` integrated: ``words`` for each category, joined. With ``halves``, the
    upper and lower halves of an image each have their own. Each k-means sees at most ``sample`` descriptors, from at
    most ``fit_photos`` photos.
    """

    centres: Tensor  # (1 or 2 halves, words, 128)

    def __init__(
        self,
        points: nn.Module,
        words: int = 200,
        per_category: bool = False,
        halves: bool = False,
        sample: int = 40_000,
        fit_photos: int = 600,
        seed: int = 0,
    ) -> None:
        super().__init__("centres")
        require_positive(words=words, sample=sample, fit_photos=fit_photos)
        self.points, self.words, self.per_category, self.halves = points, words, per_category, halves
        self.sample, self.fit_photos, self.seed = sample, fit_photos, seed

    def inputs(self) -> Sequence[nn.Module]:
        return [self.points]

    def learn(self, points: Points, categories: Tensor | None) -> None:
        descriptors, places = points
        y = places[..., 1]
        upper, lower = (y >= 0) & (y < CANVAS // 2), y >= CANVAS // 2
        areas = [upper, lower] if self.halves else [upper | lower]
        groups = self._groups(len(places), categories, places.device)
        vocabularies = []
        for area in areas:
            words = [self._cluster(descriptors, area & group[:, None]) for group in groups]
            vocabularies.append(torch.cat(words))
        self.centres = torch.stack(vocabularies)

    def _groups(self, count: int, categories: Tensor | None, device: torch.device) -> list[Tensor]:
        """A ``(count,)`` mask for each set of photos that gets words of its own."""
        if not self.per_category:
            return [torch.ones(count, dtype=torch.bool, device=device)]
        if categories is None or not (categories >= 0).any():
            raise InputError("An integrated vocabulary needs photos with categories.")
        return [(categories == number).to(device) for number in categories[categories >= 0].unique()]

    def _cluster(self, descriptors: Tensor, chosen: Tensor) -> Tensor:
        places = chosen.flatten().nonzero()[:, 0]
        if not len(places):  # blank photos have no keypoints
            return descriptors.new_zeros(self.words, descriptors.shape[2], dtype=torch.float32)
        order = torch.randperm(len(places), generator=torch.Generator().manual_seed(self.seed))[: self.sample]
        return kmeans(descriptors.flatten(0, 1)[places[order.to(places.device)]], self.words, seed=self.seed)

    def combine(self, *outputs: Points) -> Points:
        self.require_fitted()
        descriptors, places = outputs[0]
        if self.halves:
            return self._words_by_half(descriptors, places[..., 1] < CANVAS // 2).int(), places
        return ops.quantize(descriptors, self.centres[0]).int(), places

    def _words_by_half(self, descriptors: Tensor, is_upper: Tensor) -> Tensor:
        upper, lower = self.centres.unbind()
        if torch.compiler.is_compiling() or not descriptors.is_cpu:  # a graph needs shapes that no value decides
            return torch.where(is_upper, ops.quantize(descriptors, upper), ops.quantize(descriptors, lower))
        words = torch.empty_like(is_upper, dtype=torch.int64)
        words[is_upper] = ops.quantize(descriptors[is_upper], upper)
        words[~is_upper] = ops.quantize(descriptors[~is_upper], lower)
        return words

    def forward(self, images: Tensor) -> Points:
        found = [self.combine(self.points(tile)) for tile in tiles(as_bytes(images), _TILE)]
        return torch.cat([words for words, _ in found]), torch.cat([places for _, places in found])


class WordHistogram(Composite):
    """Counts of a :class:`Vocabulary`'s words on a grid, or on a pyramid. ``root`` takes their square roots."""

    def __init__(
        self, vocabulary: Vocabulary, grid: Grid = DEFAULT_GRID, pyramid: int | None = None, root: bool = False
    ) -> None:
        super().__init__()
        self.vocabulary, self.grid, self.pyramid, self.root = vocabulary, grid, pyramid, root

    def inputs(self) -> Sequence[nn.Module]:
        return [self.vocabulary]

    def combine(self, *outputs: Points) -> Tensor:
        (words, places), size = outputs[0], self.vocabulary.centres.shape[1]
        counts = over_grids(
            lambda grid: ops.word_histogram(words, places, size, (CANVAS, CANVAS), grid), self.grid, self.pyramid
        )
        return counts.sqrt_() if self.root else counts


class WeightedColorMoments(Composite):
    """A pyramid of colour moments in which a cell counts for more the fewer ``points`` it has.

    Where there are few points, words say little and colour must speak. The weight is ``2 / (1 + ρ)``, with ρ the
    cell's density of points over the photo's. Points with a zero descriptor, which lack contrast, are not counted.
    """

    def __init__(self, moments: ColorMoments, points: nn.Module) -> None:
        super().__init__()
        self.moments, self.points = moments, points

    def inputs(self) -> Sequence[nn.Module]:
        return [self.moments, self.points]

    def combine(self, *outputs: Tensor | Points) -> Tensor:
        moments, (descriptors, places) = outputs
        assert isinstance(moments, Tensor)
        counted = (descriptors.amax(2) > 0).long() - 1  # word 0, or the −1 that is not counted

        def weights(grid: Grid) -> Tensor:
            counts = ops.word_histogram(counted, places, 1, (CANVAS, CANVAS), grid)
            density = (counts + 1) / (counts.mean((2, 3), keepdim=True) + 1)
            return (2 / (1 + density)).expand(-1, 2 if self.moments.grey else 6, -1, -1)

        return moments * over_grids(weights, self.moments.grid, self.moments.pyramid)
