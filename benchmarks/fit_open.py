"""Make the model `open` from `accurate` and SigLIP 2: python benchmarks/fit_open.py DATA OUT

It sees training photos only, and of their masks only half of the classes.
"""

import random
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from held_out import Labelled, labelled
from sklearn.linear_model import LogisticRegression
from torch import Tensor
from word_classes import true_patches

import scenecov
from scenecov.concepts import AnyWord
from scenecov.library.search.areas import Place
from scenecov.photos.reader import Reader, whole
from scenecov.words import calibration
from scenecov.words.scanning import shares_of
from scenecov.words.stored import CODE_BYTES, PATCHES, Floats, Segments
from scenecov.words.text_tower import text_tower
from scenecov.words.word_finder import EVERYWHERE

LABELS = Path(__file__).parents[1] / "labels"
SETS = {"cocostuff": 1.0, "msrc21": 0.25, "siftflow": 0.4}  # a photo's weight: COCO's few are the most varied
SIFT_FLOW_PHOTOS, DIMENSIONS, DINO_CHANNELS = 450, 4 * CODE_BYTES, 384
HINT = 0.5  # how far a concept moves a segment's vector towards its name
HINT_NAMES = {"trunks": "tree trunk", "rocks": "rock", "flowers": "flower"}
THERE = 0.02  # of the photo. A thing that has less, but some, is left out as unclear.
SUBJECT = 0.15  # from this share, the photo as a whole is of the thing
AMOUNTS = (0.02, 0.05, 0.15, 0.3, 0.5, 0.7)


class Sample(NamedTuple):
    """One word in the photos of one set."""

    leads: Floats  # (1 + segments, n)
    photos: Segments
    truth: Floats  # (n, 196)
    weight: float


def common_words() -> list[list[str]]:
    return [
        [phrase for line in paragraph.splitlines() if not line.startswith("#") for phrase in line.split(", ")]
        for paragraph in (LABELS / "common_words.txt").read_text().split("\n\n")[1:]
    ]


def kinds() -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for line in (LABELS / "kinds.txt").read_text().splitlines()[1:]:
        general, rivals = line.split(": ")
        found.setdefault(general, []).extend(rivals.split(", "))
    return found


def with_words(model: scenecov.SceneModel) -> AnyWord:
    paragraphs = common_words()
    phrases = [phrase for paragraph in paragraphs for phrase in paragraph]
    words = AnyWord(phrases, len(paragraphs[0]), len(paragraphs[-1]), {}, DINO_CHANNELS)
    vectors = torch.from_numpy(text_tower()(phrases))
    words.vocabulary, words.text_mean = vectors.half(), vectors.mean(0)
    names = torch.from_numpy(text_tower()([HINT_NAMES.get(name, name) for name in model.concepts]))
    is_named = torch.tensor([name != "other" for name in model.concepts])
    words.hints = HINT * (names - words.text_mean) * is_named[:, None]
    return words


def training_photos(root: Path, source: str) -> list[Labelled]:
    photos = sorted(labelled(root, source, held_out=False), key=lambda photo: photo.sample.path)
    if source == "siftflow":
        random.Random(0).shuffle(photos)
        return photos[:SIFT_FLOW_PHOTOS]
    return photos


def segment_vectors(model: scenecov.SceneModel, words: AnyWord, photos: list[Labelled]) -> list[Tensor]:
    found = []
    for batch in Reader(model.size).batches([photo.sample.path for photo in photos], 16):
        pixels = whole(batch)
        features = model.features(pixels)
        found.append(words.segment_vectors(pixels, features, model.classifier(features).softmax(1)))
    return [torch.cat(parts) for parts in zip(*found, strict=True)]


def fit_basis(words: AnyWord, vectors: Tensor) -> None:
    """The directions in which texts and segments vary most, turned at random so that each needs as many bits."""
    texts, segments = torch.cov(words.vocabulary.float().T), torch.cov(vectors.T)
    directions = torch.linalg.eigh(texts / texts.trace() + segments / segments.trace()).eigenvectors[:, -DIMENSIONS:]
    turn = torch.linalg.qr(torch.randn(DIMENSIONS, DIMENSIONS, generator=torch.Generator().manual_seed(0))).Q
    words.basis, words.image_mean = (directions @ turn).half(), vectors.mean(0)


def samples_of(words: AnyWord, photos: list[Labelled], found: list[Tensor], weight: float) -> Iterator[Sample]:
    finder, masks, (vectors, patches) = words.finder(), [true_patches(photo) for photo in photos], found
    coded = Segments(*(part.numpy() for part in (*words.coded(vectors), patches)), word_chroma=None)
    names = sorted({name for mask in masks for name in mask})
    for name, vector in zip(names, finder.vocabulary.vectors(names), strict=True):
        truth = torch.stack([mask.get(name, torch.zeros(PATCHES**2)) for mask in masks]).numpy()
        yield Sample(finder.leads(vector, coded), coded, truth, weight)


def regress(cases: list[tuple[list[Floats], Floats, Floats]]) -> Tensor:
    """Weights and a bias from cases of inputs, targets from 0 to 1, and weights, which broadcast together."""
    tables = [np.stack(np.broadcast_arrays(*inputs, target, weight), -1) for inputs, target, weight in cases]
    table = np.concatenate([table.reshape(-1, table.shape[-1]) for table in tables])
    table = table[table[:, -1] > 0]
    inputs, targets, weights = table[:, :-2], table[:, -2], table[:, -1]
    both_ways = np.concatenate([weights * targets, weights * (1 - targets)])
    labels = np.repeat([1, 0], len(inputs))
    fitted = LogisticRegression(C=100, tol=1e-6, max_iter=1000).fit(np.tile(inputs, (2, 1)), labels, both_ways)
    return torch.tensor([*fitted.coef_[0], *fitted.intercept_], dtype=torch.float32)


def presence_case(sample: Sample) -> tuple[list[Floats], Floats, Floats]:
    share = sample.truth.mean(1)
    is_clear = (share >= THERE) | (share == 0)
    return calibration.presence_inputs(sample.leads), share >= THERE, sample.weight * is_clear


def subject_case(sample: Sample) -> tuple[list[Floats], Floats, Floats]:
    share = sample.truth.mean(1)
    return [sample.leads[0]], share >= SUBJECT, sample.weight * ((share >= SUBJECT) | (share == 0))


def cover_case(sample: Sample) -> tuple[list[Floats], Floats, Floats]:
    members = F.one_hot(torch.from_numpy(sample.photos.word_patches).long(), len(sample.leads) - 1).numpy()
    sizes, covered = members.sum(1).T, np.einsum("nps,np->sn", members, sample.truth)
    weights = sample.weight * sizes / PATCHES**2 * (sample.truth.mean(1) >= THERE)
    return calibration.cover_inputs(sample.leads), (covered / sizes.clip(min=1)).clip(0, 1), weights


def amount_cases(sample: Sample, fitted: calibration.Calibration) -> Iterator[tuple[list[Floats], Floats, Floats]]:
    there = np.flatnonzero(sample.truth.mean(1) >= THERE)
    thirds = [Place.band(side).overlaps((PATCHES, PATCHES)) / 3 for side in ("top", "bottom", "left", "right")]
    for where in [EVERYWHERE, *thirds]:
        weights = (where / where.sum()).astype(np.float32)
        shares = shares_of(fitted.covers(sample.leads[:, there]), there, weights, sample.photos)
        for least in AMOUNTS:
            inputs = calibration.amount_inputs(shares, least, where.mean())
            yield inputs, sample.truth[there] @ weights >= least, np.float32(sample.weight)


@torch.no_grad()
def main(root: Path, out: Path) -> None:
    model = scenecov.load("accurate")
    words = model.words = with_words(model)
    photos = {source: training_photos(root, source) for source in SETS}
    found = {source: segment_vectors(model, words, some) for source, some in photos.items()}
    fit_basis(words, torch.cat([vectors.flatten(0, 1) for vectors, _ in found.values()]))
    samples = [
        sample for source, weight in SETS.items() for sample in samples_of(words, photos[source], found[source], weight)
    ]
    words.presence_weights = regress([presence_case(sample) for sample in samples])
    words.subject_weights = regress([subject_case(sample) for sample in samples])
    words.cover_weights = regress([cover_case(sample) for sample in samples])
    fitted = words.finder().calibration
    words.amount_weights = regress([case for sample in samples for case in amount_cases(sample, fitted)])
    words.kinds = kinds()  # only now, so that every word is calibrated alike
    print(words.finder().calibration)
    model.save(out)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
