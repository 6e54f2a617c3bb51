import csv
import json
import shutil

import pytest
import torch
from helpers import experiment, masks_data

import scenecov
from scenecov import InputError
from scenecov.data import Views
from scenecov.data.views import exposed
from scenecov.experiments.fold_trainer import FoldTrainer
from scenecov.experiments.launch import launch

DECODER = ["decoder=light", "+decoder.network.pretrained=false", "decoder.network.size=80", "decoder.network.width=8"]


@pytest.fixture(scope="module")
def data(scenes, tmp_path_factory):
    """The drawn scenes, with one photo of each category held out."""
    root = shutil.copytree(scenes, tmp_path_factory.mktemp("taught") / "scenes")
    held_out = [sorted(folder.iterdir())[0].name for folder in sorted((root / "images").iterdir())]
    (root / "test.txt").write_text("\n".join(held_out))
    return [*masks_data(root), "data.test_list=test.txt", "views.count=3"]


@pytest.fixture(scope="module")
def teacher(data, tmp_path_factory):
    experiment(
        folder := tmp_path_factory.mktemp("teacher") / "run", *data, "trainer.max_epochs=8", "training.batch_size=5"
    )
    return folder


def test_a_decoder_draws_better_masks_and_changes_nothing_else(data, teacher, tmp_path, photos):
    again = [f"init={teacher}", "trainer.max_epochs=0", "decoder.max_epochs=10", "decoder.training.batch_size=8"]
    (found,) = experiment(tmp_path / "run", *data, *DECODER, *again)["rows"].values()
    (before,) = json.loads((teacher / "metrics.json").read_text())["rows"].values()
    assert found["pixel_accuracy"] > before["pixel_accuracy"] + 0.01
    with_decoder, without = scenecov.load(tmp_path / "run"), scenecov.load(teacher)
    torch.testing.assert_close(with_decoder(photos), without(photos))
    assert with_decoder.segment(photos).shape == (12, len(without.concepts), 96, 128)


def test_a_teachers_labels_move_with_each_view_and_obey_the_masks(data, teacher, tmp_path, monkeypatch):
    seen, original = [], FoldTrainer._labels_of_views
    monkeypatch.setattr(FoldTrainer, "_labels_of_views", lambda self: seen.append(original(self)) or seen[-1])
    experiment(tmp_path / "run", *data, f"teacher={teacher}", "trainer.max_epochs=1")
    for labels in seen[0][1:]:  # these masks label every pixel with one concept, which leaves a teacher nothing to add
        own, taught = labels.shares.chunk(2, 1)
        own_concepts = torch.einsum("nkyx,kc->ncyx", own, labels.allowed[: own.shape[1]].float())
        torch.testing.assert_close(taught, own_concepts, atol=1e-4, rtol=0)


def test_a_small_network_learns_from_a_teacher_with_hardly_any_masks(data, teacher, tmp_path):
    student = ["features=small_net", "features.size=48", "+features.feature.parts.0.pretrained=false"]
    student += ["classifier.root=false", "region_labels=0.01", "training.features_rate=1e-3", "training.batch_size=5"]
    student += ["features.feature.parts.0.blocks=1", "trainer.max_epochs=10"]
    taught = [f"teacher={teacher}", "training.imitation=1", "training.jitter=0.3"]
    (alone,) = experiment(tmp_path / "alone", *data, *student)["rows"].values()
    (helped,) = experiment(tmp_path / "helped", *data, *student, *taught)["rows"].values()
    assert helped["region_accuracy"] > alone["region_accuracy"] + 0.1


def test_photos_that_the_teacher_learned_from_are_not_scored(data, teacher, tmp_path):
    experiment(tmp_path / "run", *data, f"teacher={teacher}", "data.test_list=none", "save_model=false")
    with (tmp_path / "run" / "predictions.csv").open(encoding="utf-8") as file:
        assert len(list(csv.DictReader(file))) == 6


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("size=[64,64]", "works at size"),
        ("classifier=knn", "by gradients"),
        ("teacher=null", "needs a teacher"),
    ],
)
def test_a_teacher_that_does_not_fit_is_refused(data, teacher, tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        experiment(tmp_path / "run", *data, f"teacher={teacher}", "training.imitation=1", change)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("+decoder.training.learning_rat=1", "Did you mean learning_rate"),
        ("+decoder.epochs=1", "Did you mean max_epochs"),
        ("+decoder.network.depth=1", "It takes"),
        ("decoder.network=null", "decoder=none"),
        ("decoder.network.size=0", "size must be"),
        ("decoder.training=null", "group of settings"),
        ("decoder.training.batch_size=0", "batch_size must be"),
        ("decoder.max_epochs=many", "whole number"),
        ("decoder.training.learning_rate=fast", "must be a number"),
        ("grid=[1,1]", "two or more regions"),
        ("training.batch_size=0", "batch_size must be"),
        ("training=null", "group of settings"),
        ("+training.favour.skye=1", "'skye', which is not a concept"),
        ("+training.favour.sky=nan", "must be a number"),
        ("training.steadiness=1", "needs views.twins"),
        ("training.steadiness=-1", "0 or more"),
        ("+views.twin=true", "Did you mean twins"),
        ("pooling.hard=no", "true or false"),
        ("trainer.checkpoints=no", "true or false"),
        ("+trainer.enable_progress_bar=off", "true or false"),
        ("trainer.logger=true", "trainer=logged"),
    ],
)
def test_a_mistake_in_the_settings_is_found_before_any_training(data, tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        experiment(tmp_path / "run", *data, *DECODER, change)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(("argument", "hint"), [("decoder=null", "light, none"), ("embedding=null", "~embedding")])
def test_null_for_a_group_gets_its_choices(argument, hint, monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["train", argument])
    with pytest.raises(SystemExit):
        launch(pytest.fail, "train")
    assert hint in capsys.readouterr().err


def test_a_run_that_is_stopped_in_its_decoder_keeps_its_logs(data, tmp_path, monkeypatch):
    settings = [*data, *DECODER, "decoder.max_epochs=1", "trainer=logged", "trainer.log_every_n_steps=1"]
    settings += ["trainer.max_epochs=1", "views.count=1", "save_model=false"]
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(FoldTrainer, "trained_decoder", lambda *arguments: 1 / 0)
        experiment(tmp_path / "run", *settings)
    (log,) = (tmp_path / "run" / "logs").rglob("metrics.csv")
    written = log.read_text()
    experiment(tmp_path / "run", *settings)
    assert log.read_text() == written


def test_a_stop_doubles_the_light_and_shade_is_darker_and_bluer():
    assert float(exposed(torch.tensor(0.2 ** (1 / 2.2)), 1) ** 2.2) == pytest.approx(0.4)
    snow = torch.full((3, 40, 40), 230, dtype=torch.uint8)
    red, _, blue = Views(3, color=0, shade=1).pixels(snow, "photo", 2).float().mean((1, 2))
    assert red < blue < 230


def test_twins_differ_in_light_alone():
    views, mask = Views(6, crop=0.5, twins=True), torch.arange(64 * 64).view(64, 64)
    photo = torch.linspace(20, 120, 64).byte().expand(3, 64, 64)
    assert views.twin_of_each().tolist() == [2, 3, 0, 1, -1, -1]
    for view, twin in ((0, 2), (1, 3)):
        assert views.mask(mask, "photo", view).equal(views.mask(mask, "photo", twin))
        assert not views.pixels(photo, "photo", view).equal(views.pixels(photo, "photo", twin))
    assert (views.pixels(photo, "photo", 2) > photo).all()
    assert not views.mask(mask, "photo", 4).equal(mask)
