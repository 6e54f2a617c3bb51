"""Models by their ``hf-hub:`` names, from a hub of the test's own on this machine."""

import hashlib
import json
from http.server import BaseHTTPRequestHandler
from urllib.parse import unquote

import huggingface_hub.constants
import pytest
import torch
from helpers import fill, noise, tiny_model
from local_hub import local_hub
from typer.testing import CliRunner

import scenecov
from scenecov import InputError
from scenecov.cli import app

NAME, NEW, OLD = "hf-hub:someone/scenes", "b" * 40, "a" * 40
COMMITS = {"main": NEW, NEW: NEW, "refs/pr/1": OLD, "v1": OLD, OLD: OLD}


class Hub(BaseHTTPRequestHandler):
    """One repository, with a folder for each of its commits."""

    def do_HEAD(self):
        self.server.asked.append(self.path)
        repository, _, rest = self.path.partition("/resolve/")
        revision, _, filename = rest.partition("/")
        commit = COMMITS.get(unquote(revision))
        if repository != "/someone/scenes":
            return self.answer(404, {"X-Error-Code": "RepoNotFound"})
        if commit is None:
            return self.answer(404, {"X-Error-Code": "RevisionNotFound"})
        if not (file := self.server.home / commit / filename).is_file():
            return self.answer(404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": commit})
        content = file.read_bytes()
        self.answer(200, {"X-Repo-Commit": commit, "ETag": hashlib.sha256(content).hexdigest()}, content)

    do_GET = do_HEAD

    def answer(self, status, headers, content=b""):
        self.send_response(status)
        for header in (headers | {"Content-Length": len(content)}).items():
            self.send_header(*header)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(content)

    def log_message(self, *args):
        pass


@pytest.fixture
def server(monkeypatch, tmp_path):
    tiny_model(seed=1).save(tmp_path / NEW)
    tiny_model(seed=2).save(tmp_path / OLD)
    with local_hub(Hub, tmp_path / "hub", monkeypatch) as server:
        server.home = tmp_path
        yield server


def files_asked(server):
    return {path.rpartition("/")[2] for path in server.asked}


@pytest.mark.parametrize(("revision", "seed"), [("", 1), ("@v1", 2), ("@refs/pr/1", 2), (f"@{OLD}", 2)])
def test_a_revision_loads_and_then_needs_no_network(revision, seed, server):
    images = noise(2, 3, 40, 40)
    expected = tiny_model(seed=seed)(images)
    assert torch.equal(scenecov.load(NAME + revision)(images), expected)
    assert files_asked(server) == {"config.json", "model.safetensors"}
    server.asked.clear()
    assert torch.equal(scenecov.Predictor(NAME + revision, "cpu")(images).cov, expected)
    assert server.asked == []


def test_commands_take_the_name(server, tmp_path):
    (photo,) = fill(tmp_path / "album", [0])
    described = CliRunner().invoke(app, ["describe", str(photo), "--model", NAME])
    assert described.exit_code == 0 and "down" in described.output
    indexed = CliRunner().invoke(app, ["index", str(photo.parent), "--index", str(tmp_path / "i"), "--model", NAME])
    assert indexed.exit_code == 0 and scenecov.Library(tmp_path / "i", "cpu").concepts == ["up", "down"]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("hf-hub:someone/else", "no such repository"),
        (f"{NAME}@v9", "no such branch"),
        ("hf-hub:scenes", "OWNER/NAME"),
        (f"{NAME}@", "OWNER/NAME"),
        ("someone/scenes", "hf-hub:OWNER/NAME"),
    ],
)
def test_a_wrong_name_is_explained(name, message, server):
    with pytest.raises(InputError, match=message):
        scenecov.load(name)


def test_missing_weights_and_being_offline_are_explained(server, tmp_path, monkeypatch):
    (tmp_path / NEW / "model.safetensors").unlink()
    with pytest.raises(InputError, match=r"model\.safetensors.*no such file"):
        scenecov.load(NAME)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(InputError, match="HF_HUB_OFFLINE"):
        scenecov.load(f"{NAME}@v1")


def test_another_librarys_weights_are_not_downloaded(server, tmp_path):
    (tmp_path / NEW / "config.json").write_text('{"architecture": "resnet18"}')
    with pytest.raises(InputError, match="not a saved model"):
        scenecov.load(NAME)
    assert files_asked(server) == {"config.json"}


def test_a_repositorys_code_is_neither_fetched_nor_run(server, tmp_path):
    config = json.loads((tmp_path / NEW / "config.json").read_text())
    config["model"]["features"] = {"_target_": "theirs.Feature"}
    (tmp_path / NEW / "config.json").write_text(json.dumps(config))
    (tmp_path / NEW / "theirs.py").write_text("raise SystemExit")
    with pytest.raises(InputError, match=r"trust=\['theirs'\]"):
        scenecov.load(NAME)
    with pytest.raises(InputError, match="Is its package installed"):
        scenecov.load(NAME, trust=["theirs"])
    assert "theirs.py" not in files_asked(server)
