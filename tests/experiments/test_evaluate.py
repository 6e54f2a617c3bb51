import csv
import shutil

import numpy as np
import pytest
import torch
from helpers import compose, experiment, masks_data, tiny_model
from PIL import Image
from scipy.io import savemat
from torchmetrics.functional.classification import multiclass_accuracy, multiclass_jaccard_index

import scenecov
from scenecov import InputError
from scenecov.data.drawing import LOOKS
from scenecov.data.formats.siftflow_archive import CLASSES
from scenecov.evaluate import evaluate
from scenecov.experiments import pixel_scoring, report, scoring
from scenecov.experiments.comparison import compare
from scenecov.ops.images import resize

pytestmark = pytest.mark.filterwarnings("ignore:GPU available but not used")


def scored(output, model, *overrides):
    """All of metrics.json, with its only row's metrics at the top."""
    metrics = evaluate(compose(f"model={model}", f"output_dir={output}", "device=cpu", *overrides, name="evaluate"))
    (row,) = metrics["rows"].values()
    return metrics | row | {"notices": " ".join(metrics["notices"])}


@pytest.fixture
def no_charts(monkeypatch):
    """Drawing them takes most of a small evaluation's time."""
    monkeypatch.setattr(report.figures, "curves_chart", lambda panels: "")
    monkeypatch.setattr(report.figures, "prototypes_chart", lambda result: "")


@pytest.fixture(scope="module")
def split(scenes, tmp_path_factory):
    """Three categories in train and test folders, with masks of several sizes."""
    root = tmp_path_factory.mktemp("split")
    shutil.copy(scenes / "labelmap.txt", root)
    for number, photo in enumerate(sorted(scenes.glob("images/[cfm]*/*"))):
        place = ("train" if number % 3 else "test") + f"/{photo.parent.name}/{photo.stem}"
        mask = np.array(Image.open(scenes / "masks" / photo.parent.name / f"{photo.stem}.png"))
        mask[: number * 3] = 255
        size = mask.shape[1] // (1 + number % 2), mask.shape[0] // (1 + number % 2)
        for part in ("images", "masks"):
            (root / part / place).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(photo, root / f"images/{place}.jpg")
        Image.fromarray(mask).resize(size, Image.Resampling.NEAREST).save(root / f"masks/{place}.png")
    return root


@pytest.fixture(scope="module")
def trained(split, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs") / "mine"
    return folder, experiment(folder, *masks_data(split), "classifier=svm", "grid=[6,8]", "size=[72,96]")


def pixels_of(model, root):
    """The top concept and the class of every pixel of the test photos."""
    tops, classes = [], []
    for photo in sorted(root.glob("images/test/*/*")):
        mask = np.array(Image.open(root / "masks/test" / photo.parent.name / f"{photo.stem}.png"))
        image = scenecov.read_image(photo)[None]
        pixels, at_size = model.prepare(image), resize(scenecov.read_image(photo, mask.shape)[None], mask.shape)
        tops.append(model.segment_features(model.features(pixels), pixels, at_size).argmax(1).flatten())
        classes.append(torch.from_numpy(mask).flatten().long())
    return torch.cat(tops), torch.cat(classes)


def numbered(meanings, concepts):
    """A table from a mask's value to a concept's number, or −1."""
    table = torch.full((256,), -1)
    for value, name in enumerate(LOOKS):
        if meanings.get(name, name) in concepts:
            table[value] = concepts.index(meanings.get(name, name))
    return table


def test_it_agrees_with_a_run_on_that_runs_test_photos(trained, split, tmp_path, monkeypatch):
    folder, run = trained
    monkeypatch.setattr(scoring, "_RANKED", 25)
    found = scored(tmp_path / "out", folder, *masks_data(split), "batch_size=4")
    expected = run["rows"]["cov_svm"]
    figures = {name: value for name, value in expected.items() if isinstance(value, float)}
    assert {"pixel_accuracy", "miou", "category_accuracy", "region_accuracy", "eer_knn", "map"} <= set(figures)
    assert {name: found[name] for name in figures} == pytest.approx(figures, abs=1e-4)
    assert found["category_confusion"] == expected["category_confusion"]
    assert (found["scored_photos"], found["data_digest"]) == (6, run["data_digest"])
    assert "test/ are scored alone" in found["notices"]
    written = {path.name for path in (tmp_path / "out").iterdir()}
    assert written == {path.name for path in folder.iterdir()} - {"model"}
    lines = list(csv.DictReader(compare([folder, tmp_path], "csv").splitlines()))
    assert [line["row"] for line in lines] == ["cov_svm", "mine"] and float(lines[1]["miou"]) == found["miou"]
    with pytest.raises(InputError, match="no run overwrites"):
        scored(folder, folder, *masks_data(split))


@torch.no_grad()
def test_it_agrees_with_torchmetrics_for_a_model_with_other_concepts(split, tmp_path, no_charts, device):
    model, mapping = scenecov.load("fast"), {"trunks": "foliage", "field": None}
    settings = "data=masks", f"data.root={split}", "data.mapping={trunks:foliage,field:null}", f"device={device}"
    found = scored(tmp_path, "fast", *settings)
    top, classes = pixels_of(model, split)
    truth, count = numbered(mapping, model.concepts)[classes], len(model.concepts)
    accuracy = multiclass_accuracy(top, truth, count, "micro", ignore_index=-1)
    miou = multiclass_jaccard_index(top, truth, count, "macro", ignore_index=-1)
    assert (found["pixel_accuracy"], found["miou"]) == pytest.approx((float(accuracy), float(miou)), abs=1e-3)
    assert found["scored_photos"] == 6 and "Concepts that the labels lack" in found["notices"]


@torch.no_grad()
def test_a_class_may_allow_several_concepts(trained, split, tmp_path, no_charts, monkeypatch):
    model = scenecov.load(trained[0])
    settings = "data=masks", f"data.root={split}", "data.mapping={sky:[sky,water]}"
    found = scored(tmp_path / "a", trained[0], *settings)
    top, classes = pixels_of(model, split)
    truth, sky, water = numbered({}, model.concepts)[classes], *map(model.concepts.index, ("sky", "water"))
    either = truth == sky
    truth[either & (top == water)] = water
    missed = either & (top != truth)
    halves = torch.cat([truth, truth.masked_fill(missed, water)])  # every pixel twice, and a miss once for each
    miou = multiclass_jaccard_index(top.repeat(2), halves, len(model.concepts), "macro", ignore_index=-1)
    accuracy = (top == truth)[truth >= 0].double().mean()
    assert missed.any() and found["photos"] == 6  # the training photos are not even opened
    assert (found["pixel_accuracy"], found["miou"]) == pytest.approx((float(accuracy), float(miou)), abs=1e-4)

    monkeypatch.setattr(pixel_scoring, "_MOST_SHARES", 100_000)
    coarse = scored(tmp_path / "b", trained[0], *settings)
    assert 0 < abs(coarse["pixel_accuracy"] - found["pixel_accuracy"]) < 0.02


def test_training_photos_and_their_copies_are_never_scored_silently(trained, split, tmp_path, no_charts):
    root = shutil.copytree(split, tmp_path / "data")
    seen = next(root.glob("images/train/coasts/*"))
    Image.open(seen).reduce(2).save(root / "images/test/coasts/copy.png")
    found = scored(tmp_path / "a", trained[0], "data=masks", f"data.root={root}")
    assert (found["scored_photos"], found["photos_left_out"]) == (6, 1) and "copy.png" in found["notices"]

    settings = "data=folder", f"data.root={root / 'images/train'}"
    with pytest.raises(InputError, match="trained on every photo"):
        scored(tmp_path / "b", trained[0], *settings)
    assert not (tmp_path / "b").exists()
    assert scored(tmp_path / "b", trained[0], *settings, "trained_on=score")["scored_photos"] == 12
    assert "trained on 12 of the 12" in compare([tmp_path / "b"])


def test_categories_are_matched_by_name(trained, split, tmp_path, no_charts):
    for old, new in (("coasts", "Coasts"), ("forests", "woods"), ("mountains", "<peaks>")):
        shutil.copytree(split / "images/test" / old, tmp_path / "data" / new)
    settings = "data=folder", f"data.root={tmp_path / 'data'}"
    found = scored(tmp_path / "a", trained[0], *settings, "category_mapping={woods:forests}")
    expected = trained[1]["rows"]["cov_svm"]
    assert found["category_confusion"]["counts"] == [*expected["category_confusion"]["counts"][:2], [0, 0, 0]]
    assert found["map_unseen"] == pytest.approx(expected["map_unseen"]) and "miou" not in found
    assert "<peaks>" in found["notices"] and "<peaks>" not in (tmp_path / "a/report.html").read_text()
    with pytest.raises(InputError, match="Did you mean forests"):
        scored(tmp_path / "b", trained[0], *settings, "category_mapping={woods:forest}")


def test_a_model_without_concepts_is_scored_on_categories(split, tmp_path, no_charts):
    scenecov.SceneModel(scenecov.features.MeanColor((1, 1))).save(tmp_path / "model")
    found = scored(tmp_path / "a", tmp_path / "model", *masks_data(split))
    assert "map" in found and "miou" not in found and "no record of its training photos" in found["notices"]
    with pytest.raises(InputError, match="nothing to score"):
        scored(tmp_path / "b", tmp_path / "model", "data=masks", f"data.root={split}")


def test_classes_that_match_nothing_are_named(tiny, split, tmp_path, no_charts):
    settings = "data=masks", f"data.root={split}"
    with pytest.raises(InputError, match=r"No class of the data \(sky, .*sand\).*\(up, down\).*data.mapping"):
        scored(tmp_path / "a", tiny, *settings)
    notices = scored(tmp_path / "a", tiny, *settings, "data.mapping={sky:UP}")["notices"]
    assert f"not scored: {', '.join(list(LOOKS)[1:])}." in notices and "lack: down." in notices


@pytest.mark.parametrize(
    ("preset", "labelled", "unmatched"), [("siftflow_natural", 3, "boat"), ("siftflow", 2, "other")]
)
def test_a_preset_serves_a_model_with_other_concepts(preset, labelled, unmatched, scenes, tmp_path, no_charts):
    model = tiny_model((4, 5))
    model.concepts = ["Water", "sidewalk" if preset == "siftflow_natural" else "snow"]
    model.save(tmp_path / "model")
    for part in ("Images", "SemanticLabels"):
        (tmp_path / part).mkdir()
    shutil.copy(scenes / "images/coasts/coasts_000.jpg", tmp_path / "Images/coast_1.jpg")
    stripes = [CLASSES.index(name) for name in ("sky", "sea", "river", "sidewalk", "boat")]
    savemat(tmp_path / "SemanticLabels/coast_1.mat", {"S": np.tile(np.repeat(stripes, 10), (50, 1))})
    found = scored(tmp_path / "out", tmp_path / "model", f"data={preset}", f"data.root={tmp_path}")
    assert sum(concept["pixels"] for concept in found["per_concept_pixels"].values()) == 500 * labelled
    assert unmatched in found["notices"] and "sky" in found["notices"]


def test_the_cells_of_a_grid_are_not_pixels(tiny, scenes, tmp_path, no_charts):
    (tmp_path / "labels.csv").write_text(
        f"image,row,col,concept\n{scenes / 'images/coasts/coasts_000.jpg'},0,0,up\n"
        f"{scenes / 'images/coasts/coasts_000.jpg'},9,9,moss\n"
    )
    found = scored(tmp_path / "out", tiny, "data=grid", f"data.root={tmp_path}")
    assert found["per_concept"]["up"]["regions"] == 1 and "miou" not in found and "moss" in found["notices"]
