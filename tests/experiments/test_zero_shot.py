"""Small stand-ins take the place of SigLIP 2's towers here. tests/words/test_towers.py checks the real ones."""

import shutil
import zlib

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from helpers import compose, experiment, masks_data
from PIL import Image

import scenecov
from scenecov import InputError
from scenecov.concepts import TextClassifier, text
from scenecov.concepts.concept_words import concept_words
from scenecov.data import drawing
from scenecov.data.demo import write_demo
from scenecov.features import siglip
from scenecov.words import text_tower

pytestmark = pytest.mark.filterwarnings("ignore:GPU available but not used")
ALONE = ["+experiment=cov_zero_shot", "only=cov_zero_shot", "pixel_metrics=false"]


def drawn_vectors(texts):
    draws = [np.random.default_rng(zlib.crc32(words.encode())).normal(size=768) for words in texts]
    return F.normalize(torch.tensor(np.array(draws))).float().numpy()


class ColorTower:
    def __init__(self):
        self.photos, self.weights = 0, torch.from_numpy(drawn_vectors(["red", "green", "blue"]))

    def __call__(self, images):
        self.photos += int(images.flatten(1).any(1).sum())  # a run tries its features on a blank
        return F.adaptive_avg_pool2d(images / 127.5 - 1, 14).flatten(2).mT @ self.weights

    def alone(self, states):
        return F.normalize(states, dim=-1)

    def whole(self, states):
        return F.normalize(states.mean(1))


@pytest.fixture(autouse=True)
def tower(monkeypatch, tmp_path):
    tower = ColorTower()
    monkeypatch.setattr(siglip, "image_tower", lambda device: tower)
    monkeypatch.setattr(text_tower, "text_tower", lambda: drawn_vectors)
    monkeypatch.setattr(text, "_mean_vector", text._mean_vector.__wrapped__)  # nothing made up is cached
    monkeypatch.setenv("SCENECOV_CACHE", str(tmp_path / "cache"))
    return tower


@pytest.fixture(autouse=True)
def no_report(monkeypatch, request):
    """Drawing it is most of a small run's time."""
    if "report" not in request.node.name:
        monkeypatch.setattr("scenecov.experiments.report.render", lambda *arguments: "")


@pytest.fixture(scope="module")
def few(tmp_path_factory):
    """Four drawn scenes in each of three categories."""
    write_demo(folder := tmp_path_factory.mktemp("few"), per_category=4)
    for category in list(drawing.SCENES)[3:]:
        shutil.rmtree(folder / "images" / category)
        shutil.rmtree(folder / "masks" / category)
    return folder


def folders_data(root):
    return ["data=folder", f"data.root={root / 'images'}", f"concepts=[{','.join(drawing.LOOKS)}]"]


def test_a_logit_is_the_cosine_with_the_mean_of_the_concepts_texts():
    classifier = TextClassifier(["dog", "Cat"], {"dog": ["puppy"]}, prompts=["{}", "a {}"], temperature=0.5).fit()
    features = torch.randn(2, 768, 3, 4)

    def cosine(*texts):
        return F.cosine_similarity(features, torch.from_numpy(drawn_vectors(texts).sum(0))[:, None, None])

    expected = 2 * torch.stack([cosine("dog", "a dog", "puppy", "a puppy"), cosine("cat", "a cat")], 1)
    torch.testing.assert_close(classifier(features), expected)
    assert classifier(features[:0]).shape == (0, 2, 3, 4)


def test_a_built_in_word_never_takes_the_place_of_another_concepts():
    assert concept_words(["_background_", "rocks", "misc"]) == [["other"], ["rocks", "mountain"], ["misc"]]
    assert concept_words(["rest", "rocks", "Mountains", "Other"]) == [["rest"], ["rocks"], ["mountains"], ["other"]]
    assert concept_words(["rocks", "hill"], {"hill": "mountain"}) == [["rocks"], ["hill", "mountain"]]
    assert concept_words(["rocks"], usual=False) == concept_words(["rocks"], {"rocks": []}) == [["rocks"]]


def test_shuffled_or_absent_masks_change_nothing_but_the_region_scores(few, tmp_path):
    shuffled = shutil.copytree(few, tmp_path / "shuffled")
    masks = sorted(few.glob("masks/*/*"))
    for source, target in zip(masks, reversed(masks), strict=True):
        with Image.open(source) as mask:
            mask.resize((90, 90), Image.Resampling.NEAREST).save(shuffled / target.relative_to(few))
    sets = {"true": masks_data(few), "wrong": masks_data(shuffled), "absent": folders_data(few)}
    runs = {name: experiment(tmp_path / name, *ALONE, *data) for name, data in sets.items()}

    rows = {name: run["rows"]["cov_zero_shot"] for name, run in runs.items()}
    assert len({(row["map"], row["eer_svm"]) for row in rows.values()}) == 1
    assert len({(tmp_path / name / "model/model.safetensors").read_bytes() for name in sets}) == 1
    assert rows["true"]["share_error"] != rows["wrong"]["share_error"] and "share_error" not in rows["absent"]


def test_every_row_shares_one_pass_of_the_tower(few, tmp_path, tower):
    quick = "max_folds=1", "parts.svm.landmarks=16", "trainer.max_epochs=1"
    rows = experiment(tmp_path / "out", "+experiment=cov_zero_shot", *masks_data(few), *quick)["rows"]
    assert list(rows) == list(compose("+experiment=cov_zero_shot").rows)
    assert rows["whole_photo"]["dimensions"] == 768 and "miou" in rows["cov_zero_shot"]
    assert tower.photos == 12


def test_category_folders_give_a_report_and_a_model_that_needs_no_text_tower(few, tmp_path, monkeypatch, fresh):
    run = experiment(tmp_path / "out", "+experiment=cov_zero_shot", *folders_data(few))
    assert not {"trained", "paper"} & set(run["rows"]) and not run["notices"]

    monkeypatch.delattr(text_tower, "text_tower")
    model, photo = scenecov.load(tmp_path / "out/model"), min(few.glob("images/*/*"))
    described = model.describe([scenecov.read_image(photo)])
    assert described.concept_map.shape == (1, 9, 10, 10) and described.category_scores.shape == (1, 3)
    fresh.index(few / "images", tmp_path / "out/model")
    assert len(fresh) == 12 and fresh.search(like=photo)[0].path == photo


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["features=hsi_edge"], "HSIEdgeHistogram cannot be. Set features=siglip"),
        (["concepts=null"], r"needs the names of concepts.*concepts=\["),
        (["concepts=sky"], "concepts is a list of words"),
        (["concepts=[sky,Sky]"], "different words"),
        (["data=demo", "data.per_category=1"], "chosen by data.concepts"),
        (["+classifier.concepts=[dog]"], "Leave classifier.concepts out"),
        (["classifier.synonyms={skyy:[clouds]}"], "Did you mean sky"),
        (["classifier.synonyms={sky:3}"], "must be a list of words"),
        (["classifier.prompts=[photo]"], "each with {} for the word"),
        (["classifier.temperature=0"], "above 0"),
        (["decoder=light"], "needs region labels"),
    ],
)
def test_a_mistake_is_named_before_any_photo_is_encoded(few, tmp_path, tower, overrides, message):
    data = [] if "data=demo" in overrides else ["data=folder", f"data.root={few / 'images'}"]
    with pytest.raises(InputError, match=message):
        experiment(tmp_path / "out", *ALONE, *data, "concepts=[sky,water]", *overrides)
    assert tower.photos == 0


def test_a_trained_model_cannot_stand_in_for_the_words(few, tmp_path, tiny):
    with pytest.raises(InputError, match="takes no init"):
        experiment(tmp_path / "out", *ALONE, *folders_data(few), "concepts=[up,down]", f"init={tiny}")
