"""Teaching a model from a few painted photos."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from scenecov.concepts import Lesson
from scenecov.data import RegionLabels
from scenecov.model import SceneModel
from scenecov.training.losses import region_loss

_UNPAINTED = 1.0  # the weight of a painted photo's other regions, against 1 for a painted one
_BACKGROUND = 0.3  # that of other photos' regions, which may well hold a new concept
_PENALTY, _REGIONS = 0.6, 1000  # on the squared weights, against the loss of this many regions


def with_lesson(base: SceneModel, lesson: Lesson | None, concepts: Sequence[str]) -> SceneModel:
    """A model that shares ``base``'s parts."""
    parts = (
        base.features,
        base.classifier,
        base.pooling,
        concepts,
        base.categories,
        dict(base.scorers.items()),
        base.method,
    )
    model = SceneModel(*parts, base.embedding, base.scored, base.size, base.floor, lesson, base.note)
    model.trained_on = base.trained_on
    return model.eval()


@torch.no_grad()
def lesson_inputs(base: SceneModel, images: Tensor) -> Tensor:
    """What a lesson on top of ``base`` sees of prepared images."""
    assert base.classifier is not None
    batches = (base.features(batch.to(base.trained_on.device)) for batch in images.split(32))
    return torch.cat([Lesson.inputs(base.classifier(features).softmax(1), features) for features in batches])


def teach(base: SceneModel, images: Tensor, painted: Tensor, concepts: Sequence[str], background: Tensor) -> SceneModel:
    """``base`` with a lesson learned from prepared ``images``.

    ``painted`` ``(N, 10, 10)`` holds places in ``concepts``, which start with ``base``'s, and −1 where a region is not
    painted. There, and in the ``background`` (the :func:`lesson_inputs` of other photos), the model should go on
    saying what it said.
    """
    inputs = torch.cat([lesson_inputs(base, torch.cat([images, images.flip(3)])), background])
    painted = torch.cat([painted, painted.flip(2)]).to(inputs.device)
    known, count = len(base.concepts), len(painted)
    wanted = RegionLabels.of_concepts(painted, len(concepts))
    beside = F.max_pool2d((painted >= 0).float()[:, None], 3, 1, 1)  # people paint roughly, and stop short of an edge
    kept = F.pad(inputs[:, :known], (0, 0, 0, 0, 0, len(concepts) - known))
    shares = torch.cat(
        [
            wanted.shares + kept[:count] * (painted < 0)[:, None] * _UNPAINTED * (1 - 0.8 * beside),
            kept[count:] * _BACKGROUND,
        ]
    )
    lesson = Lesson(inputs.shape[1], known, len(concepts), painted[painted >= 0].unique().tolist()).to(inputs.device)
    lesson.calibrate(inputs)
    inputs = inputs.contiguous(memory_format=torch.channels_last)

    def fit(photos: int) -> None:
        """The problem is small and nearly convex, so it is solved whole."""
        labels = RegionLabels(shares[:photos], wanted.allowed)
        optimizer = torch.optim.LBFGS(lesson.parameters(), max_iter=25, line_search_fn="strong_wolfe")

        def objective() -> Tensor:
            optimizer.zero_grad()
            loss = region_loss(lesson(inputs[:photos]), labels) * labels.shares.sum() / _REGIONS
            loss = loss + _PENALTY / 2 * lesson.gate.weight.square().sum()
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
