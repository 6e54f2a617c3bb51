"""Hold a concept out of the accurate model's training, then teach it from ten photos.

python benchmarks/teaching.py DATA OUT    (from the checkout; models that are already in OUT are used again)
"""

import random
import shutil
import sys
import time
from pathlib import Path
from statistics import fmean

import torch
from held_out import Labelled, labelled, print_markdown
from hydra import compose, initialize_config_dir
from omegaconf import open_dict
from torch import Tensor

import scenecov
from scenecov.data.formats.siftflow_archive import CLASSES
from scenecov.experiments.launch import CONF
from scenecov.train import train

CONCEPTS = ("water", "sand", "building", "road")
DRAWS = 3


def model_without(concept: str, root: Path, folder: Path) -> Path:
    """The shipped recipe in six epochs and with no teacher, with the concept's pixels unlabelled."""
    if not (folder / "model").exists():
        with initialize_config_dir(str(CONF), version_base="1.3"):
            config = compose("train", ["+experiment=ship_accurate", "trainer.max_epochs=6", "decoder=none"])
        config.data.root, config.output_dir = str(root), str(folder)
        config.data.concepts = [name for name in config.data.concepts if name != concept]
        with open_dict(config.training.favour):
            config.training.favour.pop(concept, None)
        for source, dataset in config.data.sets.items():
            with open_dict(dataset):
                for name, targets in dataset.get("mapping", {}).items():
                    dataset.mapping[name] = [
                        t for t in ([targets] if isinstance(targets, str) else targets or []) if t != concept
                    ]
                if {
                    "siftflow": concept in CLASSES,
                    "msrc21": concept != "sand",
                    "cocostuff": concept in ("sand", "road"),
                }.get(source):
                    dataset.mapping[concept] = None
        train(config)
    return folder / "model"


def share_of(photo: Labelled, concept: str) -> Tensor:
    return photo.shares[[meaning == (concept,) for meaning in photo.sample.meanings]].sum(0)


def score(photos: list[Labelled], maps: Tensor, concepts: list[str], concept: str) -> tuple[float, float]:
    """On regions that one class fills to 75%: the concept's F1, and the accuracy on all of the others."""
    truth, found, right = [], [], []
    for photo, concept_map in zip(photos, maps, strict=True):
        shares, classes = photo.shares.flatten(1).max(0)
        for share, number, top in zip(
            shares.tolist(), classes.tolist(), concept_map.argmax(0).flatten().tolist(), strict=True
        ):
            allowed = photo.sample.meanings[number]
            if share >= 0.75 and allowed and (allowed == (concept,) or concept not in allowed):
                truth.append(allowed == (concept,))
                found.append(concepts[top] == concept)
                right += [] if truth[-1] else [concepts[top] in allowed]
    return 2 * sum(a and b for a, b in zip(truth, found, strict=True)) / (sum(truth) + sum(found)), fmean(right)


def main(root: Path, out: Path) -> None:
    tested, others = labelled(root, "siftflow"), labelled(root, "siftflow", held_out=False)
    rows = []
    for concept in CONCEPTS:
        folder, draw = model_without(concept, root, out / concept), random.Random(0)
        candidates = [photo for photo in others if share_of(photo, concept).mean() >= 0.1]
        lessons = [draw.sample(candidates, 10) for _ in range(DRAWS)]
        (album := out / concept / "album").mkdir(exist_ok=True)
        for photo in [*draw.sample(others, 200), *(photo for lesson in lessons for photo in lesson)]:
            shutil.copy(photo.sample.path, album)
        library = scenecov.Library(out / concept / "index")
        library.index(album, folder)
        base = library.copies.predictor(library.model_info()).model
        with torch.no_grad():
            batches = scenecov.data.read_batches([photo.sample.path for photo in tested], base.size, base.device)
            features = torch.cat([base.features(batch) for batch in batches])
            before = score(tested, base.describe_features(features).concept_map, base.concepts, concept)[1]
        results = []
        for lesson in lessons:
            for photo in library.teacher.labelled():
                library.teacher.label(photo, {})
            for photo in lesson:  # only the new concept is painted, as a user would
                painted = (share_of(photo, concept) > 0.5).nonzero().tolist()
                library.teacher.label(album / photo.sample.path.name, dict.fromkeys(map(tuple, painted), concept))
            started = time.perf_counter()
            model = library.teacher.train().model
            seconds = time.perf_counter() - started
            with torch.no_grad():
                f1, after = score(tested, model.describe_features(features).concept_map, model.concepts, concept)
            results.append((f1, 100 * (before - after), seconds))
        rows.append([concept, *map(fmean, zip(*results, strict=True))])
    rows.append(["Mean", *map(fmean, list(zip(*rows, strict=True))[1:])])
    print_markdown(["Concept", "F1", "Points lost on the others", "Seconds to a preview"], rows)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
