"""Codes, scans and calibration, on made-up vectors. Nothing here needs SigLIP."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from scenecov.concepts import AnyWord, Choice
from scenecov.concepts.segments import segment_patches
from scenecov.errors import InputError
from scenecov.model_names import SHIPPED
from scenecov.saving import build_unfetched, read_config
from scenecov.words.calibration import Calibration
from scenecov.words.phrases import Vocabulary
from scenecov.words.stored import LEAD_SCALE, Segments


@pytest.fixture(scope="module")
def words() -> AnyWord:
    from safetensors.torch import load_file

    part = build_unfetched(read_config(SHIPPED / "open")["model"]["words"])
    weights = load_file(SHIPPED / "open" / "model.safetensors")
    part.load_state_dict(
        {key.removeprefix("words."): value for key, value in weights.items() if key.startswith("words.")}
    )
    return part


def photos_of(words, count=40):
    """Each vector is one of the common words', pushed towards where photos' vectors lie."""
    chosen = words.vocabulary[torch.randint(len(words.phrases), (count, 13))].float()
    vectors = words.image_mean + 0.3 * (chosen - words.text_mean) + 0.01 * torch.randn(count, 13, 768)
    parts = *words.coded(vectors), torch.randint(12, (count, 196), dtype=torch.uint8), torch.zeros(count)
    return vectors, Segments(*(part.numpy() for part in parts))


def test_coded_leads_are_near_the_exact_ones(words):
    vectors, photos = photos_of(words)
    rivals = words.vocabulary[: words.rivals].float()
    bar = (vectors @ rivals.T).sort(descending=True).values[..., :8].mean(2)
    for vector in words.vectors(["dog", "waterfall", "sunset"]):
        exact = LEAD_SCALE * (vectors @ vector - bar)
        error = torch.from_numpy(words.finder().leads(vector.numpy(), photos)).T - exact
        assert error.std() < 0.15 and error.mean().abs() < 0.05 and exact.std() > 3 * error.std()


@pytest.mark.parametrize("seed", range(3))
def test_the_compiled_scans_give_what_the_plain_ones_do(words, seed):
    torch.manual_seed(seed)
    finder, photos = words.finder(), photos_of(words, 200)[1]
    vector, where = finder.vocabulary.vectors(["tree"])[0], (np.arange(196) % 14 < 5).astype(np.float32)
    # The worst case for 16 bits: every value is at the end that the word's weight favours.
    signs = (finder._in_code_space(vector)[0] > 0).reshape(4, -1) ^ bool(seed % 2)
    photos.word_codes[0, 1] = sum(3 * quarter.astype(np.uint8) << 2 * n for n, quarter in enumerate(signs))
    plain, plain_shares = finder.leads(vector, photos), finder.find(vector, photos).shares(where)
    np.testing.assert_allclose(finder.leads(vector, photos, compiled=True), plain, atol=1e-5)
    np.testing.assert_allclose(finder.find(vector, photos, compiled=True).shares(where), plain_shares, atol=1e-5)
    assert plain_shares.max() > 0.05


def test_a_share_is_the_mean_of_the_map_and_chances_fall_with_the_amount(words):
    finder = words.finder()
    sighting = finder.find(finder.vocabulary.vectors(["tree"])[0], photos_of(words, 200)[1])
    top = (np.arange(196) < 42).astype(np.float32)
    np.testing.assert_allclose(sighting.shares(), sighting.maps().mean((1, 2)), atol=1e-6)
    np.testing.assert_allclose(sighting.shares(top), sighting.maps()[:, :3].mean((1, 2)), atol=1e-6)
    for where in (top, np.ones(196, np.float32), np.eye(196, dtype=np.float32)[0]):
        chances = np.stack([sighting.presence, *(sighting.chances(least, where) for least in (0.02, 0.3, 0.9))])
        assert (np.diff(chances, axis=0) <= 0).all() and chances[1].max() > 0.2


def test_a_general_word_is_found_wherever_one_of_its_kinds_is(words):
    finder, vectors = words.finder(), words.image_mean + 0.3 * (words.vectors(["cow", "bus"]) - words.text_mean)
    photos = Segments(*(part.numpy() for part in words.coded(vectors[:, None])), None, None)
    cow, bus, animal, vehicle = (
        finder.leads(v, photos)[0] for v in finder.vocabulary.vectors(["cow", "bus", "animals", "vehicle"])
    )
    assert animal[0] == pytest.approx(cow[0], abs=0.2) and vehicle[1] == pytest.approx(bus[1], abs=0.2)
    assert animal[1] < 0 and vehicle[0] < 0


def test_presence_by_hand():
    calibration = Calibration(np.array([2, 1, 0.5, -3], np.float32), None, None, None)
    leads = np.array([[1.0], [-2.0], [0.5], [1.5], [0.0]], np.float32)  # the whole photo's, then four segments'
    assert calibration.presence(leads) == pytest.approx(1 / (1 + np.exp(-(2 * 1.5 + 0.5 + 0.5 * 1 - 3))))


def test_a_small_thing_gets_a_segment_of_its_own(device):
    kinds = torch.zeros(196, dtype=torch.long)
    kinds[98:], kinds[[20, 21]] = 1, 2
    looks, vectors = (F.normalize(torch.randn(3, 32)[kinds] + 0.1 * torch.randn(196, 32))[None] for _ in range(2))
    segments, averaging = segment_patches(vectors.to(device), vectors.mean(1).to(device), looks.to(device), 3)
    assert len(set(zip(segments[0].tolist(), kinds.tolist(), strict=True))) == 3 == len(segments.unique())
    torch.testing.assert_close(averaging.sum(2).cpu(), torch.ones(1, 3))


def test_patches_that_are_all_alike_leave_no_segment_undefined():
    alike = F.normalize(torch.ones(1, 196, 8), dim=2)
    averaging = segment_patches(alike, alike[:, 0], alike, 12)[1]
    torch.testing.assert_close(averaging.sum(2), torch.ones(1, 12))


def test_common_words_and_their_plurals_need_no_text_tower(monkeypatch):
    monkeypatch.setattr("scenecov.words.text_tower.text_tower", lambda: lambda texts: np.full((len(texts), 4), 9))
    vocabulary = Vocabulary(["person", "glass", "glasses", "city"], np.eye(4, dtype=np.float32))
    found = vocabulary.vectors(["people", "glasses", "cities", "quokka"])
    assert found.tolist() == [[1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1], [9, 9, 9, 9]]


def test_a_choice_by_hand():
    choice = Choice(["sky", "rocks", "other"], ["Dog", "rock", "other", "puppy", " dog "])
    known, free = torch.tensor([[0.5, 0.1, 0.4], [0, 0, 1]]), torch.tensor([[0.2, 0.1], [0.9, 0.8]])
    assert (choice.chosen, choice.free) == (["Dog", "rock", "puppy"], ["Dog", "puppy"])
    torch.testing.assert_close(choice(known, free), torch.tensor([[0.2, 0.1, 0.1, 0.6], [0.9, 0, 0.8, 0]]))


@pytest.mark.parametrize("names", [None, "dog", [], ["other"], ["dog", ""], ["?"], [3], ["x" * 300]])
def test_a_bad_choice_is_refused(names):
    with pytest.raises(InputError):
        Choice(["sky"], names)
