"""One search for the region k-NN of all folds, which would otherwise each compare nearly the same regions again."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from scenecov.concepts import KNNClassifier
from scenecov.concepts.regions import as_regions, pure_regions
from scenecov.data import RegionLabels
from scenecov.ops import knn

_SEARCHED_AT_ONCE = 128  # photos


def copies_needed(sample: Tensor, k: int) -> int:
    """The memory that a search takes, lists included, as a multiple of the features'. ``sample`` is one photo's."""
    _, channels, rows, cols = sample.shape
    return 2 + math.ceil((k + rows * cols) / channels)


class SharedSearch:
    """Lists each region's nearest pure regions among all photos, whose ``features`` and ``labels`` it is given.

    The lists only spare a fold's classifier from looking at those of its own regions that are too far to vote. So its
    logits are exactly what they would be, and owe nothing to the held-out photos.
    """

    def __init__(self, features: Tensor, labels: RegionLabels, k: int, tick: Callable[[float], None]) -> None:
        regions, _, self.owners = pure_regions(features, labels)
        own_regions = features.shape[2] * features.shape[3]
        length = min(k + own_regions, len(regions))
        self.nearest = self.owners.new_empty(len(features), own_regions, length, dtype=torch.int32)
        for photos in torch.arange(len(features)).split(_SEARCHED_AT_ONCE):
            _, nearest = knn(as_regions(features[photos]), regions, length)
            self.nearest[photos] = nearest.view(len(photos), own_regions, length).int()
            tick(int(photos[-1] + 1) / len(features))

    def logits(self, classifier: KNNClassifier, training: Tensor, features: Tensor, photos: Tensor) -> Tensor:
        """Those of ``classifier``, fitted on the ascending ``training`` photos, where no photo votes for itself."""
        in_fold = torch.isin(self.owners, training.to(self.owners.device)[classifier.photos])
        place_in_fold = in_fold.cumsum(0) - 1
        logits = features.new_empty(len(photos), classifier.num_concepts, *features.shape[2:], dtype=torch.float32)
        unsettled = []  # photos that have a region with too few voters on its list
        for place, photo in enumerate(photos.tolist()):
            listed = self.nearest[photo].long()
            may_vote = in_fold[listed] & (self.owners[listed] != photo)
            if may_vote.sum(1).min() < classifier.k:
                unsettled.append(place)
                continue
            voters = listed[may_vote & (may_vote.cumsum(1) <= classifier.k)].unique()
            logits[place] = _cut_down(classifier, place_in_fold[voters])(features[place, None])[0]
        if unsettled:
            some = photos[unsettled]
            places = torch.where(torch.isin(some, training), torch.searchsorted(training, some), -1)
            logits[unsettled] = classifier.training_logits(features[unsettled], places)
        return logits


def _cut_down(classifier: KNNClassifier, regions: Tensor) -> KNNClassifier:
    """The classifier with only those of its regions."""
    small = KNNClassifier(classifier.num_concepts, classifier.k)
    small.regions, small.concepts = classifier.regions[regions], classifier.concepts[regions]
    return small
