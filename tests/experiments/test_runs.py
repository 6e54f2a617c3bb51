import csv
import json
import re
import shutil

import numpy as np
import pytest
import torch
import yaml
from helpers import QUICK, experiment, masks_data, python
from PIL import Image
from sklearn.metrics import accuracy_score, confusion_matrix

import scenecov
from scenecov import InputError
from scenecov.data.drawing import draw_scene
from scenecov.experiments import cross_validation
from scenecov.experiments.comparison import compare
from scenecov.experiments.cross_validation import CrossValidation
from scenecov.experiments.feature_store import FeatureStore

pytestmark = pytest.mark.filterwarnings("ignore:GPU available but not used")


def predictions(folder):
    with (folder / "predictions.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    """Two seeds of the main job, from the command line, in a folder with an awkward name."""
    home = tmp_path_factory.mktemp("sweep")
    arguments = "--multirun", "+experiment=cov_svm", "data.per_category=4", "seed=0,1", "output_dir=été (2) [a=b]'s"
    result = python("-m", "scenecov.train", *arguments, *QUICK, cwd=home)
    assert result.returncode == 0, result.stderr
    assert all(word in result.stdout for word in ("eer_svm", "miou", "category_accuracy", "synthetic"))
    assert [path.name for path in home.iterdir()] == ["été (2) [a=b]'s"]
    return home / "été (2) [a=b]'s"


def test_every_output_of_the_demo_says_that_it_is_synthetic(sweep):
    files = [path for path in (sweep / "0").rglob("*") if path.is_file() and path.suffix != ".safetensors"]
    assert {path.name for path in files} == {
        "config.yaml",
        "versions.json",
        "metrics.json",
        "predictions.csv",
        "report.html",
        "config.json",
        "README.md",
    }
    assert all("synthetic" in path.read_text() and "data.root=DIR" in path.read_text() for path in files)
    assert not re.search(r"""(src|href)=["'](?!data:)""", (sweep / "0/report.html").read_text())
    assert scenecov.load(sweep / "0/model").describe(torch.rand(1, 3, 50, 70)).category_scores.shape == (1, 6)


def test_the_metrics_follow_from_the_predictions(sweep):
    metrics, lines = json.loads((sweep / "0/metrics.json").read_text())["rows"]["cov_svm"], predictions(sweep / "0")
    rates, precisions = [], []
    for category in metrics["per_category"]:
        best = sorted(lines, key=lambda line: -float(line[f"svm:{category}"]))[:4]
        rates.append(np.mean([line["category"] == category for line in best]))
        precisions.append(np.mean([float(line["average_precision"]) for line in lines if line["category"] == category]))
    right, pure = (sum(int(line[key]) for line in lines) for key in ("right_regions", "pure_regions"))
    assert (metrics["eer_svm"], metrics["map"], metrics["region_accuracy"]) == pytest.approx(
        (np.mean(rates), np.mean(precisions), right / pure)
    )
    assert len(metrics["per_fold"]) == 2
    right, labelled = (sum(int(line[key]) for line in lines) for key in ("right_pixels", "labelled_pixels"))
    assert metrics["pixel_accuracy"] == pytest.approx(right / labelled)
    true, named = ([line[key] for line in lines] for key in ("category", "predicted_category"))
    assert metrics["category_accuracy"] == pytest.approx(accuracy_score(true, named))
    assert metrics["category_confusion"]["counts"] == confusion_matrix(true, named).tolist()


def test_the_same_seed_gives_the_same_figures_held_or_streamed(sweep, tmp_path):
    first, second = (json.loads((sweep / job / "metrics.json").read_text())["rows"] for job in "01")
    assert experiment(tmp_path / "a", "+experiment=cov_svm", "data.per_category=4", report=False)["rows"] == first
    assert first != second
    streamed = "+experiment=cov_svm", "data.per_category=4", "memory_gb=0", "save_model=false"
    assert experiment(tmp_path / "b", *streamed)["rows"] == first


@pytest.mark.parametrize("classifier", ["svm", "knn"])
def test_fitted_classifiers_read_features_that_outgrow_memory_from_a_file(classifier, tmp_path, monkeypatch, device):
    settings = "data.per_category=4", f"classifier={classifier}", "save_model=false", f"device={device}"
    held, mapped, sizes = experiment(tmp_path / "a", *settings, report=False)["rows"], FeatureStore.mapped, []
    monkeypatch.setattr(FeatureStore, "mapped", lambda *args: (sizes.append(len(args[2])), mapped(*args))[1])
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (0, 0))
    assert experiment(tmp_path / "b", *settings, "memory_gb=0")["rows"] == held and sizes == [12, 12]


def test_a_sweep_becomes_one_table(sweep, tmp_path):
    experiment(tmp_path / "five", "+experiment=cov_svm", "data.per_category=4", "pooling.areas=5", "save_model=false")
    values = [json.loads((sweep / job / "metrics.json").read_text())["rows"]["cov_svm"]["map"] for job in "01"]
    lines = list(csv.DictReader(compare([sweep, tmp_path], "csv").splitlines()))
    assert [(line["pooling.areas"], line["seeds"]) for line in lines] == [("3", "2"), ("5", "1")]
    assert (float(lines[0]["map"]), float(lines[0]["map_std"])) == pytest.approx(
        (np.mean(values), np.std(values, ddof=1))
    )
    assert rf"cov\_svm & 2 & {np.mean(values):.3f} $\pm$" in compare([sweep], "latex", ["map"])
    assert "| cov_svm | 2 |" in python("-m", "scenecov.compare", sweep).stdout


def test_compare_names_a_group_by_its_file_and_marks_the_best(sweep, tmp_path):
    recorded = json.loads((sweep / "0/metrics.json").read_text())
    assert {"features": "hsi_edge", "pooling": "soft"}.items() <= recorded["choices"].items()

    def copy(name, choices, values, **settings):
        (tmp_path / name).mkdir()
        config = yaml.safe_load((sweep / "0/config.yaml").read_bytes()) | settings
        (tmp_path / name / "config.yaml").write_text(yaml.safe_dump(config))
        metrics = recorded | {"choices": choices, "rows": {"a_b": values}, "note": ""}
        (tmp_path / name / "metrics.json").write_text(json.dumps(metrics))

    joined = {"_target_": "scenecov.features.Join"}
    copy("1", {"features": "hsi_edge"}, {"share_error": 0.1, "miou": 0.5})
    copy("2", {"features": "fast"}, {"share_error": 0.2, "miou": 0.6}, features=joined)
    copy("3", {}, {"share_error": 0.2, "miou": 0.8}, features=joined, seed=5)  # it recorded no choices
    assert compare([tmp_path]).splitlines()[2:] == [
        "| a_b | hsi_edge | 1 | **0.100** | 0.500 |",
        "| a_b | fast | 2 | 0.200 ± 0.000 | **0.700 ± 0.141** |",
    ]
    assert compare([tmp_path], "latex", ["share_error"]).splitlines()[1:-1] == [
        r"\toprule",
        r"row & features & seeds & share\_error \\",
        r"\midrule",
        r"a\_b & hsi\_edge & 1 & \textbf{0.100} \\",
        r"a\_b & fast & 2 & 0.200 $\pm$ 0.000 \\",
        r"\bottomrule",
    ]
    assert "*" not in compare([tmp_path], "csv")
    copy("4", {}, {"miou": 0.9}, data={"name": "easier"})
    assert "**0.700" in compare([tmp_path]) and "**0.900" not in compare([tmp_path])


def test_a_long_table_on_many_photos_has_pixel_metrics_on_request(scenes, tmp_path, monkeypatch):
    monkeypatch.setattr(cross_validation, "_FEW_CLASSIFIERS", 0)
    monkeypatch.setattr(cross_validation, "_FEW_PHOTOS", 5)
    settings = "+experiment=bow_regions", *masks_data(scenes), "only=[COV,ColMom]", "classifier=knn", "max_folds=1"
    plain = experiment(tmp_path / "plain", *settings)
    assert "miou" not in plain["rows"]["ColMom"] and "pixel_metrics=true" in plain["notices"][-1]
    rows = experiment(tmp_path / "asked", *settings, "pixel_metrics=true")["rows"]
    assert "miou" in rows["ColMom"] and "miou" not in rows["COV"]


def test_compare_drops_no_run_but_an_exact_repeat(scenes, tmp_path):
    root, runs = shutil.copytree(scenes, tmp_path / "data"), tmp_path / "runs"
    settings = "+experiment=vogel2004", "only=annotated", *masks_data(root)
    maps = [experiment(runs / "a", *settings)["rows"]["annotated"]["map"]]
    shutil.copytree(runs / "a", runs / "again")
    mask = root / "masks/coasts/coasts_001.png"
    Image.open(mask).rotate(180).save(mask)
    maps.append(experiment(runs / "b", *settings, report=False)["rows"]["annotated"]["map"])
    first, second = csv.DictReader(compare([runs], "csv").splitlines())
    assert [float(first["map"]), float(second["map"])] == maps
    assert first["photos"] != second["photos"] and first["seeds"] == "1" and "run" not in first

    for name in ("a", "b"):  # nothing that these runs recorded tells them apart
        metrics = json.loads((runs / name / "metrics.json").read_text())
        del metrics["data_digest"]
        (runs / name / "metrics.json").write_text(json.dumps(metrics))
    lines = csv.DictReader(compare([runs / "a", runs / "b"], "csv").splitlines())
    assert {line["run"]: float(line["map"]) for line in lines} == {str(runs / "a"): maps[0], str(runs / "b"): maps[1]}


def test_one_device_trains_and_logs_as_any_task_of_a_slurm_job(scenes, tmp_path):
    arguments = "-m", "scenecov.train", *QUICK, *masks_data(scenes), "max_folds=1", "output_dir=out"
    logged = "trainer=logged", "trainer.log_every_n_steps=1"
    slurm = {"SLURM_NTASKS": 4, "SLURM_JOB_NAME": "job", "SLURM_PROCID": 2, "SLURM_LOCALID": 2, "SLURM_NODEID": 0}
    result = python(*arguments, *logged, cwd=tmp_path, **slurm)
    assert result.returncode == 0, result.stderr
    assert "region_loss" in (tmp_path / "out/logs/cov_svm/fold-0/metrics.csv").read_text()
    assert (tmp_path / "out/checkpoints/cov_svm/all/last.ckpt").exists()


def test_no_run_overwrites_another(sweep, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="no run overwrites"):
        experiment(sweep / "0")
    monkeypatch.chdir(tmp_path)
    for _ in range(2):
        experiment("null", "+experiment=vogel2004", "only=global_156", "data.per_category=4", report=False)
    assert sorted(path.parent.name for path in tmp_path.glob("outputs/*/metrics.json")) == [
        "vogel2004-demo-1",
        "vogel2004-demo-2",
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["data=siftflow_natural", "data.root=/no/such"], "/no/such is not a folder"),
        (["data=folder"], "data.root=FOLDER"),
        (
            ["data.per_category=4", "classifier._target_=scenecov.concepts.ContexNet", "folds=2"],
            "Did you mean ContextNet",
        ),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_nothing(arguments, message, tmp_path):
    result = python("-m", "scenecov.train", *arguments, cwd=tmp_path)
    assert result.returncode == 1 and message in result.stderr and "Traceback" not in result.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "method",
    [
        [
            "+experiment=cov_fast",
            "embedding=joint",
            "search.expand=3",
            "+search.most=0.5",
            "views.count=3",
            "training.retrieval=1",
        ],
        ["+experiment=vogel2004"],
        ["+experiment=bow_regions", "only=IBOW+ColHist", "words=8"],
    ],
    ids=lambda method: method[0][12:],
)
def test_nothing_leaks_from_the_held_out_fold(method, scenes, tmp_path):
    root = shutil.copytree(scenes, tmp_path / "data")
    (root / "test.txt").write_text(
        "\n".join(f"{category.name}_00{n}" for category in (root / "images").iterdir() for n in (0, 1))
    )
    (root / "categories.csv").write_text(
        "image,category\n" + "".join(f"{p.name},{p.parent.name}\n" for p in root.glob("images/*/*"))
    )
    settings = (
        *masks_data(root),
        "data.categories=categories.csv",
        "data.test_list=test.txt",
        "save_model=false",
        *method,
    )
    experiment(tmp_path / "before", *settings)
    for number, path in enumerate(sorted(root.glob("images/*/*_00[01].jpg"))):
        pixels, mask = draw_scene(np.random.default_rng(number), "plains")
        if number:
            Image.fromarray(pixels).save(path)
            (root / "categories.csv").write_text(
                (root / "categories.csv").read_text().replace(f"{path.name},{path.parent.name}", f"{path.name},forests")
            )
        if "vogel" not in method[0] or number:  # an annotated row is made from the photo's own labels
            Image.fromarray(mask).resize(Image.open(path).size, 0).save(
                root / "masks" / path.parent.name / f"{path.stem}.png"
            )
    experiment(tmp_path / "after", *settings, report=False)

    def scores(run, image):
        lines = [line for line in predictions(tmp_path / run) if line["image"] == image]
        return [
            {key: value for key, value in line.items() if ":" in key or key == "average_precision"} for line in lines
        ]

    assert scores("before", "coasts/coasts_000.jpg") == scores("after", "coasts/coasts_000.jpg") != []
    assert scores("before", "coasts/coasts_001.jpg") != scores("after", "coasts/coasts_001.jpg")


def test_a_stopped_run_resumes(scenes, tmp_path, monkeypatch):
    settings = "+experiment=vogel2004", *masks_data(scenes), "only=[annotated,global_468]"
    scored, score = [], CrossValidation.score
    whole = experiment(tmp_path / "whole", *settings, report=False)

    def stop_once(validation, method, *others):
        scored.append(method.name)
        if len(scored) == 4:
            raise KeyboardInterrupt
        return score(validation, method, *others)

    monkeypatch.setattr(CrossValidation, "score", stop_once)
    with pytest.raises(KeyboardInterrupt):
        experiment(tmp_path / "stopped", *settings)
    with pytest.raises(InputError, match="stopped run with other settings"):
        experiment(tmp_path / "stopped", *settings, "seed=1")
    assert experiment(tmp_path / "stopped", *settings)["rows"] == whole["rows"]
    assert scored[4:] == ["global_468"]


def test_bow_images_has_the_papers_rows_and_sizes(scenes, tmp_path):
    rows = experiment(tmp_path / "out", "+experiment=bow_images", *masks_data(scenes), "max_folds=1")["rows"]
    words = [200, 1200, 1000, 4200, 4326, 6000, 25200, 25326, 25326]
    assert [row["dimensions"] for row in rows.values()] == [9, 84, 6, 18, 102, 126, *words]
    alone = experiment(
        tmp_path / "one", "+experiment=bow_images", *masks_data(scenes), "max_folds=1", "only=PIBOW_L2+WPColMom_L2"
    )
    assert alone["rows"] == {"PIBOW_L2+WPColMom_L2": rows["PIBOW_L2+WPColMom_L2"]}
    assert scenecov.load(tmp_path / "one/model")(torch.rand(2, 1, 99, 77)).shape == (2, 25326)


def test_grey_photos_of_mixed_sizes_with_awkward_names(scenes, tmp_path):
    for number, path in enumerate(sorted(scenes.glob("images/[cf]*/*"))):
        folder = tmp_path / "grey" / {"coasts": "<b>$x^$", "forests": "=1+1 森"}[path.parent.name]
        folder.mkdir(parents=True, exist_ok=True)
        Image.open(path).convert("L").resize((90 + 9 * number, 120)).save(folder / path.name)
    data = "data=folder", f"data.root={tmp_path / 'grey'}"
    rows = experiment(tmp_path / "out", "+experiment=bow_images", *data, "words=5", "points=opencv")["rows"]
    assert len(rows) == 14 and [rows[name]["dimensions"] for name in ("ColHist", "PColMom_L0", "DWT")] == [36, 2, 6]
    assert "<b>" not in (tmp_path / "out/report.html").read_text()
    assert {line["category"] for line in predictions(tmp_path / "out")} == {"<b>$x^$", "'=1+1 森"}
    with pytest.raises(InputError, match=r"needs region labels.*bow_images"):
        experiment(tmp_path / "other", *data)


def test_without_categories_the_concept_stage_is_scored(scenes, tmp_path, device):
    row = experiment(tmp_path / "out", "data=masks", f"data.root={scenes}", "classifier=svm", f"device={device}")[
        "rows"
    ]["cov_svm"]
    assert row["region_accuracy"] > 0.4 and "map" not in row
    assert scenecov.load(tmp_path / "out").describe(torch.rand(1, 3, 50, 50)).category_scores is None


def test_end_to_end_from_a_saved_model_never_scores_what_it_saw(sweep, tmp_path, device):
    settings = (
        "+experiment=end_to_end",
        f"init={sweep / '0/model'}",
        "trainer.max_steps=10",
        "training.batch_size=8",
        "trainer.max_epochs=-1",
        f"device={device}",
    )
    with pytest.raises(InputError, match="trained on every photo"):
        experiment(tmp_path / "same", *settings, "data.per_category=4")
    metrics = experiment(
        tmp_path / "out", *settings, "data.per_category=6", "region_labels=0.5", "trainer.precision=bf16-mixed"
    )
    assert (metrics["photos"], metrics["scored_photos"]) == (36, 12)
    assert "retrieval_loss" in (tmp_path / "out/logs/end_to_end/fold-0/metrics.csv").read_text()
    assert torch.load(tmp_path / "out/checkpoints/end_to_end/all/last.ckpt", weights_only=True)["global_step"] == 10


def test_a_finetuned_encoder_is_saved_with_its_new_weights(scenes, tmp_path):
    settings = (
        "+experiment=cov_accurate",
        *masks_data(scenes),
        "features.name=test_vit",
        "features.size=80",
        "features.pretrained=false",
        "max_folds=1",
    )
    rows = experiment(tmp_path / "frozen", *settings)["rows"]
    assert len(rows) == 5
    assert "eer_svm" in rows["encoder"] and "region_accuracy" not in rows["encoder"]
    experiment(tmp_path / "tuned", *settings, "features.finetune=1", "only=cov_accurate")
    frozen, tuned = (scenecov.load(tmp_path / name).features.network for name in ("frozen", "tuned"))
    assert torch.equal(frozen.blocks[0].mlp.fc1.weight, tuned.blocks[0].mlp.fc1.weight)
    assert not torch.equal(frozen.blocks[-1].mlp.fc1.weight, tuned.blocks[-1].mlp.fc1.weight)


def test_two_processes_train_as_well_as_one(scenes, tmp_path):
    settings = *masks_data(scenes), "trainer.max_epochs=15", "classifier.depth=1"
    one = experiment(tmp_path / "one", *settings, "training.batch_size=8", report=False)["rows"]["cov_svm"]
    arguments = *QUICK, *settings, "trainer=ddp", "training.batch_size=4"
    result = python(
        "-m",
        "scenecov.train",
        *arguments,
        cwd=tmp_path,
        MASTER_ADDR="127.0.0.1",
        GLOO_SOCKET_IFNAME="lo",
        OMP_NUM_THREADS=1,
    )
    assert result.returncode == 0, result.stderr
    (written,) = tmp_path.glob("outputs/*")
    assert result.stdout.count("eer_svm") == 1
    assert (
        json.loads((written / "metrics.json").read_text())["rows"]["cov_svm"]["region_accuracy"]
        > one["region_accuracy"] - 0.04
    )
