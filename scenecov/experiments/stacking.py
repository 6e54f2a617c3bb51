"""Training the context nets of all folds, and that of the final model, as one batched model."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from scenecov.concepts import ContextNet
from scenecov.experiments.feature_store import has_room, is_fixed
from scenecov.experiments.fitting import Fitter
from scenecov.experiments.settings import Method
from scenecov.model import SceneModel

# Any other key of `training` must be off, since a stack has the region loss alone.
_FREE_TRAINING = "muon learning_rate weight_decay batch_size balance favour temperature features_rate jitter".split()
# A stack has no use for any other value of these, nor for the Trainer's other arguments.
_PLAIN_TRAINER = {
    "max_steps": -1,
    "devices": 1,
    "num_nodes": 1,
    "strategy": "auto",
    "logger": False,
    "checkpoints": False,
}
_PRECISIONS = ("32-true", "bf16-mixed")  # under 16-mixed, an overflow in one fold would cost all of them their step
_COPIES = 16  # a generous guess of what a step holds, in batches of features


def obstacle(fitter: Fitter, method: Method, count: int) -> str | None:
    """Why ``count`` trainings of the method cannot be stacked, or None if they can."""
    parts, trainer = fitter.parts, dict(method.trainer)
    if type(parts.classifier(method)) is not ContextNet or not is_fixed(parts.features(method)):
        return "it is not a context net on fixed features"
    if parts.start is not None or parts.teacher is not None:
        return "it has an init or a teacher"
    if unusual := [key for key, value in method.training.items() if value and key not in _FREE_TRAINING]:
        return f"it sets training.{unusual[0]}"
    epochs, precision = trainer.pop("max_epochs", None), trainer.pop("precision", _PRECISIONS[0])
    if unusual := [key for key, value in trainer.items() if (key, value) not in _PLAIN_TRAINER.items()]:
        return f"it sets trainer.{unusual[0]}"
    if not isinstance(epochs, int) or epochs < 1 or precision not in _PRECISIONS:
        return f"it has trainer.max_epochs={epochs} and trainer.precision={precision}"
    held = fitter.store.hold(parts.features(method), fitter.memory)
    if held is None or not has_room(held[0, 0], _COPIES * count * method.training["batch_size"], fitter.memory):
        return "its features do not fit in memory"
    return None


def train_together(
    fitter: Fitter, method: Method, trainings: Sequence[Tensor], graphed: bool, tick: Callable[[float], None]
) -> None:
    """Train a classifier on each set of photos, and leave it with ``fitter`` for the fold that has those photos."""
    from scenecov.training import train
    from scenecov.training.stacked import StackedModule

    parts, store, photos = fitter.parts, fitter.store, fitter.photos
    features = parts.features(method)
    held, sample = store.held(features), store.gather(features, trainings[0][:1])
    assert held is not None
    parts.check_features(method, features, sample)
    members = []
    for training in trainings:
        model = SceneModel(features, parts.classifier(method, sample.shape[1]), concepts=photos.concepts)
        members.append(fitter.trainer(method, training).scene_module(model.to(store.device).eval(), sample, tick))
        model.features = nn.Identity()  # so that an encoder's weights are not stacked

    shares = torch.stack([photos.labels(view).shares for view in range(photos.views.count)]).to(store.device)
    stack = StackedModule(members, trainings, held, shares, method.trainer["max_epochs"], graphed)
    options = {key: value for key, value in method.trainer.items() if key not in _PLAIN_TRAINER}
    train(stack, store.device, tick=tick, **options)
    for training, member in zip(trainings, members, strict=True):
        assert member.model.classifier is not None
        fitter.adopt(method, training, member.model.classifier)
