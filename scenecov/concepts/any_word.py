"""The part of a model that knows any word: it cuts a photo into segments, and codes a vector for each."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from scenecov.concepts.segments import segment_patches
from scenecov.features.siglip import image_tower
from scenecov.fitted import Fitted
from scenecov.ops.products import full_precision
from scenecov.words.calibration import Calibration
from scenecov.words.stored import LEAD_SCALE, PATCHES, RIVAL_STEP, Segments
from scenecov.words.word_finder import WordFinder

_BEST_RIVALS = 8  # a word is measured against the mean of so many, which a synonym among them hardly raises


class AnyWord(Fitted):
    """``phrases`` are the common ones, and the first ``rivals`` of them are what every word is measured against.

    The last ``of_whole`` are said of whole photos. ``kinds`` has the rivals that are kinds of a general phrase. The
    first ``looks`` channels of the model's region features draw the borders of the ``segments``.
    """

    vocabulary: Tensor  # (phrases, 768)
    text_mean: Tensor
    image_mean: Tensor
    basis: Tensor  # (768, dimensions): the directions that a code keeps
    hints: Tensor  # (concepts, 768): what each of the model's own concepts adds to a segment that it fills

    def __init__(
        self,
        phrases: Sequence[str],
        rivals: int,
        of_whole: int,
        kinds: Mapping[str, Sequence[str]],
        looks: int,
        segments: int = 12,
    ) -> None:
        super().__init__("vocabulary", "text_mean", "image_mean", "basis", "hints", *Calibration._fields)
        self.phrases, self.rivals, self.of_whole = list(phrases), rivals, of_whole
        self.kinds, self.looks, self.segments = kinds, looks, segments

    @torch.no_grad()
    def forward(self, pixels: Tensor, features: Tensor, concept_map: Tensor) -> Segments:
        vectors, patches = self.segment_vectors(pixels, features, concept_map)
        return Segments(*self.coded(vectors), patches, _chroma(pixels))

    def segment_vectors(self, pixels: Tensor, features: Tensor, concept_map: Tensor) -> tuple[Tensor, Tensor]:
        """The whole photo's vector and its segments', ``(B, 1 + segments, 768)``, and each patch's segment."""
        tower = image_tower(pixels.device)
        states = tower(pixels)
        patches, whole = tower.alone(states), tower.whole(states)
        with full_precision(pixels):
            segments, averaging = segment_patches(patches, whole, _by_patch(features[:, : self.looks]), self.segments)
            vectors = F.normalize(averaging @ patches, dim=2) + averaging @ _by_patch(concept_map) @ self.hints
        return torch.cat([whole[:, None], vectors], 1), segments.to(torch.uint8)

    def coded(self, vectors: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Two bits a dimension, with a scale that keeps a vector's product with itself, and so its strong matches."""
        with full_precision(vectors):
            turned = (vectors - self.image_mean) @ self.basis.float()
            best, numbers = (vectors @ self.vocabulary[: self.rivals].float().T).topk(_BEST_RIVALS)
            bar = best.mean(2)
            offset = LEAD_SCALE * (vectors @ self.text_mean - bar)
        steps = (LEAD_SCALE * (best[..., 0] - bar) / RIVAL_STEP).round().clamp(max=255)
        best_rival = torch.stack([numbers[..., 0], steps.long()], 2).to(torch.uint8)
        spread = turned.square().mean(2, keepdim=True).sqrt()
        levels = (turned / spread).floor().clamp(-2, 1)
        scale = turned.square().sum(2) / ((levels + 0.5) * turned).sum(2)
        quarters = (levels + 2).to(torch.uint8).chunk(4, 2)
        codes = quarters[0] | quarters[1] << 2 | quarters[2] << 4 | quarters[3] << 6
        return codes, torch.stack([scale, offset], 2), best_rival

    def finder(self) -> WordFinder:
        self.require_fitted()
        return WordFinder(vars(self), {name: buffer.cpu().numpy() for name, buffer in self.named_buffers()})

    def vectors(self, phrases: Sequence[str]) -> Tensor:
        """``(len(phrases), 768)``."""
        found = self.finder().vocabulary.vectors([" ".join(phrase.lower().split()) for phrase in phrases])
        return torch.from_numpy(found).to(self.basis.device)

    def maps(self, vectors: Tensor, photos: Segments) -> Tensor:
        """``(B, words, 14, 14)`` shares, as a search finds them. Each word's are its own, whatever the others are."""
        finder, on_host = self.finder(), Segments(*(part.cpu().numpy() for part in photos))
        maps = [finder.find(vector, on_host).maps() for vector in vectors.cpu().numpy()]
        return torch.from_numpy(np.stack(maps, 1)).to(vectors.device)


def _chroma(pixels: Tensor) -> Tensor:
    some = pixels[:, :, ::4, ::4]
    from_grey = (some.amax(1) - some.amin(1)).flatten(1).float()
    return from_grey.topk(from_grey.shape[1] // 50 + 1).values[:, -1]


def _by_patch(maps: Tensor) -> Tensor:
    """``(B, D, rows, cols)`` as ``(B, 196, D)``."""
    return F.interpolate(maps.float(), (PATCHES, PATCHES), mode="bilinear").flatten(2).mT
