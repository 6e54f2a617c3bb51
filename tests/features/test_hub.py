"""Borrowed encoders, with a hub of the test's own on this machine."""

import json
import threading
from http.server import BaseHTTPRequestHandler

import huggingface_hub.constants
import pytest
import safetensors.torch
import timm
import torch
from helpers import noise
from local_hub import local_hub

import scenecov
from scenecov import InputError, SceneModel, hub
from scenecov.features import Encoder

NAME, COMMIT = "test_vit.r160_in1k", "c0ffee" + "0" * 34


class Hub(BaseHTTPRequestHandler):
    """Serves one file of weights for every address, or never answers."""

    def do_HEAD(self):
        self.server.asked.append(self.path)
        if self.server.silent:
            self.server.closing.wait()
            return
        self.send_response(200)
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("ETag", '"abc"')
        self.send_header("Content-Length", len(self.server.weights))
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        if not self.server.silent:
            self.wfile.write(self.server.weights)

    def log_message(self, *args):
        pass


@pytest.fixture
def server(monkeypatch, tmp_path):
    with local_hub(Hub, tmp_path / "hub", monkeypatch) as server:
        server.silent, server.closing = False, threading.Event()
        server.weights = safetensors.torch.save(timm.create_model(NAME).state_dict())
        yield server
        server.closing.set()


@pytest.fixture
def model(server):
    return SceneModel(Encoder(NAME, 80, stored=False), size=(80, 80)).eval()


def saved_encoder(folder):
    return json.loads((folder / "config.json").read_text())["model"]["features"]


@pytest.mark.parametrize("revision", [COMMIT, None], ids=["pinned", "as the first release saved it"])
def test_cached_weights_load_without_asking(revision, model, server, tmp_path):
    model.features.revision = model.features.revision if revision else None
    model.save(tmp_path / "model")
    assert saved_encoder(tmp_path / "model")["revision"] == revision
    assert (tmp_path / "model" / "model.safetensors").stat().st_size < 1000
    server.asked.clear()
    images = noise(2, 3, 80, 80)
    assert torch.equal(scenecov.load(tmp_path / "model")(images), model(images))
    assert server.asked == []


def test_a_saved_model_downloads_its_own_commit(model, server, tmp_path, monkeypatch):
    model.save(tmp_path / "model")
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "another machine"))
    server.asked.clear()
    scenecov.load(tmp_path / "model")
    assert set(server.asked) == {f"/timm/{NAME}/resolve/{COMMIT}/model.safetensors"}


def test_a_silent_hub_is_asked_once_for_the_pinned_commit(server, monkeypatch):
    server.silent = True
    monkeypatch.setattr(hub, "ANSWER_SECONDS", 0.5)
    with pytest.raises(InputError, match=r'could not be fetched.*"fast"'):
        scenecov.load("accurate")
    commit = "4610ca143709d58a633b6397a74412c2c3842454"
    assert server.asked == [f"/timm/vit_small_patch14_dinov2.lvd142m/resolve/{commit}/model.safetensors"]


@pytest.mark.parametrize(
    "change",
    [
        lambda network: network.pos_embed.data.mul_(2),
        lambda network: network.norm.bias.data[1].add_(1),
        lambda network: network.bfloat16(),
        lambda network: network.half().float(),
    ],
    ids=["positions", "one number", "cast", "cast and back"],
)
def test_a_changed_encoder_is_saved_with_the_model(change, model, tmp_path):
    change(model.features.network)
    model.save(tmp_path / "model")
    assert saved_encoder(tmp_path / "model")["stored"]
    images = noise(2, 3, 80, 80)
    torch.testing.assert_close(scenecov.load(tmp_path / "model")(images), model(images), atol=0, rtol=0)
