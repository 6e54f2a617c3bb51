"""The model `open` on a few held-out photos, through each way in."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import python
from PIL import Image
from typer.testing import CliRunner

import scenecov
from scenecov import hub
from scenecov.cli import app
from scenecov.data.interest import RegionOfInterest
from scenecov.describing import describe_files
from scenecov.features.siglip import ImageTower

PHOTOS = {"cow": "5_12_s", "dog": "16_12_s", "bicycle": "8_12_s"}


@pytest.fixture(scope="module")
def album(real_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("album")
    for name, stem in PHOTOS.items():
        shutil.copy(real_data / "msrc21" / "images" / f"{stem}.jpg", folder / f"{name}.jpg")
    Image.open(folder / "bicycle.jpg").convert("L").save(folder / "grey.jpg")
    return folder


@pytest.fixture(scope="module")
def opened(album, tmp_path_factory):
    with scenecov.Library(tmp_path_factory.mktemp("open"), "cpu") as library:
        library.index(album)
        yield library


@pytest.fixture(scope="module")
def model():
    return scenecov.load("open")


def found(library, words, **options):
    return sorted(match.path.stem for match in library.search(words, **options))


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("dogs", ["dog"]),
        ("grass without cows, no bicycle, no dog", []),
        ("no animals", ["bicycle", "grey"]),
        ("black and white", ["grey"]),
        ("bicycle, not black and white", ["bicycle"]),
        ("bovine in the centre", ["cow"]),
        ("giraffe", []),
    ],
)
def test_it_is_the_default_and_finds_any_word(opened, words, expected):
    assert opened.model_info().name == "open" and found(opened, words) == expected


def test_a_photo_adds_under_two_kilobytes_to_its_row(opened):
    record = opened.store.vectors.record(opened.model_info())
    assert 0 < sum(record[name].itemsize for name in record.names if name.startswith("word_")) <= 2000


def test_a_common_word_needs_neither_torch_nor_the_hub(opened):
    code = f"import sys, scenecov; assert scenecov.Library({str(opened.folder)!r}).search('cows'); print(*sys.modules)"
    result = python("-c", code)
    assert result.returncode == 0 and not {"torch", "huggingface_hub", "tokenizers"} & set(result.stdout.split())


def test_its_concepts_are_those_of_accurate():
    from safetensors.torch import load_file

    from scenecov.model_names import SHIPPED

    accurate, ours = (load_file(SHIPPED / name / "model.safetensors") for name in ("accurate", "open"))
    assert all(torch.equal(ours[key], weight) for key, weight in accurate.items())


def test_chosen_words_keep_their_own_shares_and_agree_with_the_index(model, opened, album, tmp_path):
    photo = scenecov.read_image(album / "cow.jpg")
    model.with_concepts(["cow", "cattle", "grass"]).save(tmp_path)
    together = scenecov.load(tmp_path)
    assert together.concepts == ["cow", "cattle", "grass", "other"] and together.feature_names[0] == "cow_top"
    cow, cattle, grass, _ = together.forward_features([photo])[0].detach()
    assert cow.mean() > 0.1 and (cow - cattle).abs().mean() < 0.1
    assert float(cow.mean()) == pytest.approx(opened.word_map(album / "cow.jpg", "Cows").mean(), abs=0.01)
    torch.testing.assert_close(grass, model.forward_features([photo])[0, model.concepts.index("grass")].detach())
    alone = together.with_concepts(["cow"]).segment(photo[None])[0].detach()
    torch.testing.assert_close(alone.sum(0), torch.ones(photo.shape[1:]))
    assert float(alone[0].mean()) == pytest.approx(float(cow.mean()), abs=0.02)
    with pytest.raises(scenecov.InputError, match="ONNX"):
        together.export_onnx(tmp_path / "model.onnx")


def test_describe_takes_words_and_a_closed_model_says_how_to_switch(album):
    arguments = ["describe", str(album / "dog.jpg"), "--json", "--concepts", "dog, giraffe;"]
    shares = json.loads(CliRunner().invoke(app, arguments).stdout)["concepts"]
    assert list(shares) == ["dog", "giraffe", "other"] and shares["dog"] > 0.1 and shares["giraffe"] < 0.01
    refused = CliRunner().invoke(app, [*arguments, "--model", "fast"])
    assert refused.exit_code != 0 and '"open"' in refused.stderr


def test_words_are_found_once_for_a_description_and_a_mask(model, album, tmp_path):
    predictor, seen = scenecov.Predictor(model.with_concepts(["dog"]), "cpu"), []
    predictor.model.words.register_forward_hook(lambda *call: seen.append(len(call[1][0])))
    Image.new("L", Image.open(album / "dog.jpg").size, 255).save(tmp_path / "all.png")
    (report,) = describe_files(predictor, [album / "dog.jpg"], region=RegionOfInterest(tmp_path / "all.png"))
    assert seen == [1] and report.concepts["dog"] == pytest.approx(report.arrays["concept_map"][0].mean(), abs=0.02)


def test_keywords_have_the_sure_words(opened, tmp_path):
    opened.export(tmp_path / "keywords.csv", keywords=True)
    rows = {Path(name).name: words.split("//") for name, words in csv.reader((tmp_path / "keywords.csv").open())}
    assert len({"cow", "cattle"} & set(rows["cow.jpg"])) == 1 and "cow" not in rows["bicycle.jpg"]
    assert len({"bicycle", "bike"} & set(rows["bicycle.jpg"])) == 1


def test_a_dashed_word_is_no_option(opened):
    result = CliRunner().invoke(app, ["search", "-animals", "-k", "1", "--index", str(opened.folder), "-dog"])
    assert 'no "animals" and no "dog"' in result.stderr and len(result.stdout.splitlines()) == 1


def test_a_damaged_copy_of_the_model_gives_no_wrong_answer(opened, tmp_path):
    opened.backup(tmp_path / "backup")
    (library := scenecov.Library(tmp_path / "index")).restore(tmp_path / "backup")
    with next(library.folder.glob("models/*/model.safetensors")).open("r+b") as weights:
        weights.seek(-1000, 2)
        weights.write(bytes(1000))
    with pytest.raises(scenecov.InputError, match="--model open"):
        library.search("dog")
    assert library.search("grass")


def test_a_lesson_refines_a_word_without_running_siglip_again(opened, album, tmp_path, monkeypatch):
    opened.backup(tmp_path / "backup")
    library = scenecov.Library(tmp_path / "index", "cpu")
    library.restore(tmp_path / "backup")
    cow = torch.from_numpy(library.word_map(album / "cow.jpg", "cow"))
    regions = (torch.nn.functional.adaptive_avg_pool2d(cow[None], 10)[0] > 0.5).nonzero().tolist()
    library.teacher.label(album / "cow.jpg", dict.fromkeys(map(tuple, regions), "animal"))
    library.teacher.label(album / "bicycle.jpg", {(0, 0): "giraffe"})
    monkeypatch.setattr(ImageTower, "forward", None)
    draft = library.teacher.train()
    library.teacher.apply(draft)
    assert [draft.model.concepts[number] for number in draft.model.lesson.words] == ["animal"]
    assert library.photo(album / "dog.jpg").concepts["animal"] > 0.1  # which no label says
    assert library.photo(album / "grey.jpg").concepts["animal"] < 0.02
    assert found(library, "dog") == ["dog"]


def test_without_a_network_the_error_names_fast_and_fast_works(album, fresh, monkeypatch):
    real = hub.fetch

    def fetch(repository, *rest):
        if "SigLIP" in repository:
            raise ConnectionError("no route")
        return real(repository, *rest)

    monkeypatch.setattr(hub, "fetch", fetch)
    with pytest.raises(scenecov.InputError, match='"fast"'):
        fresh.index(album)
    assert fresh.index(album, "fast").added == 4
    assert fresh.common_words() == []
    with pytest.raises(scenecov.InputError, match="--model open"):
        fresh.word_map(album / "dog.jpg", "dog")


def test_flat_photos_give_finite_segments(model):
    pixels = torch.zeros(1, 3, 256, 256, dtype=torch.uint8)
    with torch.no_grad():
        segments = model.word_segments(pixels, model.features(pixels))
    assert np.isfinite(segments.word_terms.numpy()).all()
