"""Segmenting held-out photos, and counting the pixels that are right at their masks' resolution."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from scenecov.concepts.edges import top_concepts
from scenecov.data import Sample
from scenecov.data.formats.grid_masks import draw_cells
from scenecov.experiments.photo_set import PhotoSet
from scenecov.experiments.scoring import Scores
from scenecov.model import Images, SceneModel
from scenecov.ops.images import resize
from scenecov.photos.batches import read_image
from scenecov.predictor import Outputs

RIGHT, TRUE, PREDICTED = range(3)  # the rows of a photo's counts
_EXAMPLES, _EXAMPLE_SIDE = 8, 320  # the report's photos, and their length in pixels
_GROUP_SHARES = 2**23  # photos are segmented together until they have so many shares
_MOST_SHARES = 2**28  # of one photo, which is 1 GB
_KEPT_BYTES = 2**28  # of a fold's masks and photos, which every row needs again
Runner = Callable[[Callable[[Any], Outputs], Any], Outputs]  # as Predictor.run


class _Case(NamedTuple):
    """What it takes to segment one photo."""

    kept: list[Tensor]  # its region features, then any arrays of its free words
    pixels: Tensor  # at the model's size
    image: Tensor  # at the size to segment
    mask: Tensor  # kinds of label, in the size that the result should have


def has_pixel_labels(sample: Sample) -> bool:
    """The cells of ``data=grid`` are drawn as a mask too, but say nothing of single pixels."""
    return sample.mask is not None and getattr(sample.mask, "func", None) is not draw_cells


def example_photos(photos: PhotoSet, scored: Tensor) -> list[int]:
    """Some of the ``scored`` photos for the report: spread over the categories, and chosen without their scores."""
    scored = scored.sort().values
    categories = photos.category[scored].unique()[:_EXAMPLES]
    each, chosen = _EXAMPLES // len(categories), []
    for number in categories:
        members = scored[photos.category[scored] == number].tolist()
        stride = max(1, len(members) // each)
        chosen += members[::stride][:each]
    return chosen


def example_image(photos: PhotoSet, photo: int) -> Tensor:
    """``(3, H, W)``: a photo for the report, in the shape that the model sees."""
    size = [max(1, round(side * _EXAMPLE_SIDE / max(photos.size))) for side in photos.size]
    return _image_at(photos, photo, size)


def _image_at(photos: PhotoSet, photo: int, size: Sequence[int]) -> Tensor:
    if tuple(size) == photos.size:
        return photos.pixels([photo], [0])[0]
    return resize(read_image(photos.samples[photo].path, size)[None], size)[0]


def pixel_counts(tables: Tensor, allowed: Tensor) -> Tensor:
    """``(N, K, C)`` pixels of each kind of label by top concept, as ``(N, 3, C)``: right, true and predicted.

    A pixel whose class allows its top concept is truly of that concept. Any other is shared evenly by the concepts
    that its class allows.

    >>> pixel_counts(torch.tensor([[[5, 1, 2]]]), torch.tensor([[True, True, False]]))[0].tolist()
    [[5.0, 1.0, 0.0], [6.0, 2.0, 0.0], [5.0, 1.0, 2.0]]
    """
    tables, allowed = tables.double(), allowed.double()
    right = tables * allowed
    missed = (tables - right).sum(2) @ (allowed / allowed.sum(1, keepdim=True))
    return torch.stack([right.sum(1), right.sum(1) + missed, tables.sum(1)], 1)


def _directly(step: Callable[[Any], Outputs], cases: Any) -> Outputs:
    return step(cases)


class PixelScorer:
    """Scores any of the photos that a run holds out, which are ``scored``. With ``keep``, it reads a mask once."""

    def __init__(self, photos: PhotoSet, scored: Tensor, keep: bool = False) -> None:
        self.photos, self.examples = photos, torch.tensor(example_photos(photos, scored))
        self.allowed = photos.labels().allowed
        self._keep = keep
        self.forget()

    def forget(self) -> None:
        self._kept: dict[int, tuple[Tensor, ...]] = {}
        self._room = _KEPT_BYTES if self._keep else 0

    @torch.no_grad()
    def counts(
        self, model: SceneModel, batch: Tensor, features: Tensor, run: Runner = _directly, words: Sequence[Tensor] = ()
    ) -> Scores:
        """``pixels``: the ``pixel_counts`` of each photo of ``batch``, whose region ``features`` are given.

        ``words`` are the arrays that ``describe_and_keep`` gives after those.
        """
        numbers = batch.tolist()
        labelled = [place for place, photo in enumerate(numbers) if has_pixel_labels(self.photos.samples[photo])]
        counts = torch.zeros(len(batch), 3, len(model.concepts), dtype=torch.float64)
        for places, cases in self._groups(numbers, labelled, [features, *words]):
            (tables,) = run(partial(_tables, model, len(self.allowed)), cases)
            assert tables is not None
            counts[places] = pixel_counts(tables.cpu(), self.allowed)
        return {"pixels": counts}

    @torch.no_grad()
    def masks(
        self, model: SceneModel, batch: Tensor, features: Tensor, run: Runner = _directly, words: Sequence[Tensor] = ()
    ) -> Scores:
        """``example_masks``: the top concepts of any of the report's photos in ``batch``, its ``example_photos``."""
        shown = torch.isin(batch, self.examples).nonzero()[:, 0].tolist()
        if not shown:
            return {}
        cases = [self._example(int(batch[place]), [rows[place] for rows in (features, *words)]) for place in shown]
        (masks,) = run(lambda some: [torch.stack(list(_tops(model, some)))], cases)
        assert masks is not None
        return {"example_masks": masks.short().cpu(), "example_photos": batch[shown]}

    def _example(self, photo: int, kept: list[Tensor]) -> _Case:
        image = example_image(self.photos, photo)
        return _Case(kept, self.photos.pixels([photo], [0])[0], image, image[0])

    def _groups(
        self, numbers: list[int], places: list[int], kept: list[Tensor]
    ) -> Iterator[tuple[list[int], list[_Case]]]:
        """Places and their cases, a few at a time, so that memory depends on the largest mask alone."""
        group, cases, shares = list[int](), list[_Case](), 0
        for place in places:
            photo = numbers[place]
            pixels, image, mask = self._read(photo)
            group.append(place)
            cases.append(_Case([rows[place] for rows in kept], pixels, image, mask))
            shares += mask.numel() * len(self.photos.concepts)
            if shares >= _GROUP_SHARES or place == places[-1]:
                yield group, cases
                group, cases, shares = [], [], 0

    def _read(self, photo: int) -> tuple[Tensor, ...]:
        """A photo at the model's size and at its mask's, and the mask."""
        if photo in self._kept:
            return self._kept[photo]
        mask = self.photos.mask(photo)
        shrink = min(1, math.sqrt(_MOST_SHARES / (mask.numel() * len(self.photos.concepts))))
        image = _image_at(self.photos, photo, [math.ceil(side * shrink) for side in mask.shape])
        read = self.photos.pixels([photo], [0])[0], image, mask
        if (size := sum(part.nbytes for part in read)) <= self._room:
            self._kept[photo] = read
            self._room -= size
        return read


def _tops(model: SceneModel, cases: Sequence[_Case]) -> Iterator[Tensor]:
    """Each case's top concepts, in the size of its mask."""
    kept, pixels, images, masks = zip(*cases, strict=True)
    features, *words = (torch.stack(rows) for rows in zip(*kept, strict=True))
    on_device: Images
    if len({image.shape for image in images}) == 1:  # so that a GPU needs one set of launches for all
        on_device = torch.stack(images).to(model.device)
    else:
        on_device = [image.to(model.device) for image in images]
    segmented = model.segment_features(features, torch.stack(pixels).to(model.device), on_device, *words)
    for shares, mask in zip(segmented, masks, strict=True):
        top = top_concepts(shares)
        if top.shape != mask.shape:
            top = F.interpolate(top[None, None].float(), mask.shape, mode="nearest-exact")[0, 0].long()
        yield top


def _tables(model: SceneModel, kinds: int, cases: Sequence[_Case]) -> Outputs:
    """``(N, kinds, C)``: how many pixels of each kind of label have each top concept."""
    concepts, tables = len(model.concepts), []
    for top, (*_, mask) in zip(_tops(model, cases), cases, strict=True):
        pairs = top.add(mask.to(top.device), alpha=concepts).flatten()
        table = torch.bincount(pairs, minlength=(kinds + 1) * concepts).view(-1, concepts)
        tables.append(table[1:])  # the first kind is unlabelled
    return [torch.stack(tables)]
