"""Teaching a model from a few painted photos."""

import math
from collections.abc import Mapping, Sequence
from copy import deepcopy

import torch
import torch.nn.functional as F
from torch import Tensor

from scenecov.concepts import Lesson
from scenecov.data import RegionLabels
from scenecov.layout import DEFAULT_GRID
from scenecov.model import SceneModel
from scenecov.training.losses import region_loss

_UNPAINTED = 1.0  # the weight of a painted photo's other regions, against 1 for a painted one
_BACKGROUND = 0.3  # that of other photos' regions, which may well hold a new concept
_PENALTY, _REGIONS = 0.6, 1000  # on the squared weights, against the loss of this many regions


def with_lesson(base: SceneModel, lesson: Lesson, concepts: Sequence[str]) -> SceneModel:
    """A copy of ``base`` with a lesson on top, which may know more ``concepts``."""
    model = deepcopy(base)
    model.lesson, model.concepts = lesson, list(concepts)
    return model.eval()


def lesson_inputs(base: SceneModel, images: Tensor) -> tuple[Tensor]:
    """What a lesson on top of ``base`` sees of prepared images. It is a step for ``Predictor.run``."""
    assert base.classifier is not None
    features = base.features(images)
    return (Lesson.inputs(base.classifier(features).softmax(1), features),)


def _said_before(inputs: Tensor, painted: Tensor, known: int, concepts: int, words: Sequence[int]) -> Tensor:
    """The base shares, and those of the ``words``; but on a photo where a word is painted, it is nowhere else."""
    shares = F.pad(inputs[:, :known], (0, 0, 0, 0, 0, concepts - known))
    for channel, concept in enumerate(words, inputs.shape[1] - len(words)):
        word_map = inputs[:, channel].clone()
        word_map[: len(painted)][(painted == concept).any((1, 2))] = 0
        shares *= 1 - word_map[:, None]
        shares[:, concept] = word_map
    return shares


def teach(
    base: SceneModel,
    photos: Tensor,
    painted: Tensor,
    concepts: Sequence[str],
    background: Tensor,
    words: Mapping[int, Tensor] | None = None,
) -> SceneModel:
    """``base`` with a lesson learned from the :func:`lesson_inputs` of painted ``photos``.

    ``painted`` ``(N, rows, cols)`` holds places in ``concepts``, which start with ``base``'s, and −1 where a region is
    not painted. There, and in the ``background`` (the inputs of other photos), the model should go on saying what
    it said. ``words`` has the vector of each concept that starts from its name's map; those maps end the inputs.
    """
    words = words or {}
    inputs, painted = torch.cat([photos, background]), painted.to(photos.device)
    known, count = len(base.concepts), len(painted)
    wanted = RegionLabels.of_concepts(painted, len(concepts))
    beside = F.max_pool2d((painted >= 0).float()[:, None], 3, 1, 1)  # people paint roughly, and stop short of an edge
    kept = _said_before(inputs, painted, known, len(concepts), list(words))
    unpainted = (painted < 0)[:, None] * _UNPAINTED * (1 - 0.8 * beside)
    shares = torch.cat([wanted.shares + kept[:count] * unpainted, kept[count:] * _BACKGROUND])
    taught = painted[painted >= 0].unique().tolist()
    lesson = Lesson(inputs.shape[1], known, len(concepts), taught, list(words)).to(inputs.device)
    if words:
        lesson.word_vectors = torch.stack(list(words.values()))
    lesson.calibrate(inputs)
    penalty = (
        _PENALTY * painted[0].numel() / math.prod(DEFAULT_GRID)
    )  # a finer grid has more regions, but no more to go by
    inputs = inputs.contiguous(memory_format=torch.channels_last)

    def fit(first: int) -> None:
        """The problem is small and nearly convex, so it is solved whole, on the ``first`` photos."""
        labels = RegionLabels(shares[:first], wanted.allowed)
        optimizer = torch.optim.LBFGS(lesson.parameters(), max_iter=25, line_search_fn="strong_wolfe")

        def objective() -> Tensor:
            optimizer.zero_grad()
            loss = region_loss(lesson(inputs[:first]), labels) * labels.shares.sum() / _REGIONS
            loss = loss + penalty / 2 * lesson.gate.weight.square().sum()
            loss.backward()
            return loss.detach()

        optimizer.step(objective)

    fit(count)
    if len(background):  # again, with the background: less those regions that do look like what was painted
        with torch.no_grad():
            changed = (lesson(background).exp() - kept[count:]).clamp(min=0).sum(1, keepdim=True)
        shares[count:] *= (1 - changed).clamp(min=0)
        fit(len(inputs))
    return with_lesson(base, lesson, concepts)
