"""The examples in the manual of commit fbf44c2 still run. They are in tests/released/manual.txt.

Commands run as they are written, on drawn scenes, with settings added that make them short. Those that install
something, or need a cluster or a GPU, do not run here; Ray and DDP have tests of their own.
"""

import json
import re
import runpy
import shlex
import shutil
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from helpers import QUICK, blots
from PIL import Image
from scipy.io import savemat

import scenecov
from scenecov.cli import app
from scenecov.data.formats.siftflow_archive import CLASSES
from scenecov.web import server

MANUAL = (Path(__file__).parent / "released/manual.txt").read_text()
PAGES = dict(re.findall(r"^## (\S+)\n(.*?)(?=^## |\Z)", MANUAL, re.DOTALL | re.MULTILINE))
NOT_HERE = ("make ", "pip ", "-m venv", "-m pytest", "--ray", "trainer=ddp", "only=[…]")
SHORT_RUN = [*QUICK, "max_folds=1", "trainer.max_epochs=1", "trainer.max_steps=2"]


@pytest.fixture(scope="module")
def folders(scenes, tmp_path_factory):
    """What the examples name: photos, and a small set in each format."""
    home = tmp_path_factory.mktemp("manual")
    photos = sorted(scenes.glob("images/*/*"))
    (home / "named").mkdir()
    for name, photo in zip(["lake", "pool", "falls", "a", "b", "c"], photos[::6], strict=True):
        shutil.copy(photo, home / "named" / f"{name}.jpg")
    (home / "Pictures").mkdir()
    for name in ("lake.jpg", "pool.jpg"):  # no more, since the default model indexes them
        shutil.copy(home / "named" / name, home / "Pictures")
    shutil.copytree(scenes, home / "masks")
    trips = "".join(f"{photo.name},trip {number // 2}\n" for number, photo in enumerate(photos))
    (home / "masks/trips.csv").write_text(f"image,group\n{trips}")
    for folder in ("siftflow/Images/all", "siftflow/SemanticLabels/all", "coco/val2017", "coco/annotations", "grid"):
        (home / folder).mkdir(parents=True)
    mask = np.full((64, 96), CLASSES.index("sky"))
    mask[32:] = CLASSES.index("sea")
    for number in range(24):
        name = f"{['coast', 'forest', 'mountain', 'opencountry'][number % 4]}_{number}"
        blots(number).save(home / f"siftflow/Images/all/{name}.jpg")
        savemat(home / f"siftflow/SemanticLabels/all/{name}.mat", {"S": mask})
    for number in range(4):
        blots(30 + number).save(home / f"coco/val2017/{number}.jpg")
        blots(40 + number).save(home / f"grid/{number}.jpg")
    shape = [[0, 0, 96, 0, 96, 30, 0, 30]]
    coco = {
        "images": [{"id": n, "file_name": f"{n}.jpg", "width": 96, "height": 64} for n in range(4)],
        "categories": [{"id": n, "name": name} for n, name in enumerate(["clouds", "sky-other", "sea"])],
        "annotations": [{"image_id": n, "category_id": n % 3, "segmentation": shape} for n in range(4)],
    }
    (home / "coco/annotations/stuff.json").write_text(json.dumps(coco))
    (home / "grid/labels.csv").write_text("image,row,col,concept\n" + "".join(f"{n}.jpg,0,0,sky\n" for n in range(4)))
    return home


@cache
def hub_answers():
    try:
        scenecov.load("accurate")
    except scenecov.InputError:
        return False
    return True


class Reader:
    """Someone who types a page's examples in order."""

    def __init__(self, folders, monkeypatch):
        self.folders, self.monkeypatch, self.commands = folders, monkeypatch, 0
        self.names = {"scenecov": scenecov, "images": torch.rand(2, 3, 48, 64)}

    def read(self, language, text):
        if file := re.match(r"# (\S+\.(?:py|yaml))\n", text):
            Path(file[1]).parent.mkdir(parents=True, exist_ok=True)
            Path(file[1]).write_text(text[file.end() :])
        elif language == "python":
            exec(text, self.names)
        elif language == "yaml":
            self.use_mapping(yaml.safe_load(text))
        else:
            for line in text.replace("\\\n", "").splitlines():
                if not any(part in line for part in NOT_HERE):
                    self.type(shlex.split(line.partition("|")[0], comments=True))

    def use_mapping(self, settings):
        root = Path("mapped")
        for part, picture in (("images", blots(0)), ("masks", Image.new("L", (96, 64), 1))):
            (root / part).mkdir(parents=True)
            picture.save(root / part / "a.png")
        (root / "labelmap.txt").write_text("tree\nmountain\nfog\n")
        (sample,) = scenecov.data.masks(str(root), **settings).samples
        assert sample.meanings[sample.mask()[0, 0]] == ("foliage", "rocks", "snow")

    def type(self, words):
        self.commands += 1
        if words[0] == "scenecov":
            arguments = [word.replace("~", str(self.folders)) for word in words[1:]]
            assert app([*arguments, *["--port", "0"] * (words[1] == "serve")], standalone_mode=False) in (None, 0)
            return
        module, arguments = words[2], [self.filled_in(word, words) for word in words[3:]]
        if module == "scenecov.train":
            arguments += [setting for setting in SHORT_RUN if not (setting == "folds=2" and "folds=3" in words)]
            arguments += ["data.per_category=4"] * (not any(word.startswith("data=") for word in words))
        if module == "scenecov.benchmark" and "compare=[BEFORE,AFTER]" not in words:
            arguments += ["only=cov_pool", "repeats=1", "seconds=0"]
        self.monkeypatch.setattr(sys, "argv", [module, *arguments])
        try:
            runpy.run_module(module, run_name="__main__")
        except SystemExit as stop:
            assert not stop.code, words

    def filled_in(self, word, words):
        kind = next((kind for kind in ("masks", "coco") if f"data={kind}" in words), "siftflow")
        values = {
            "=DIR2": f"={self.folders / 'grid'}",
            "photos=DIR": f"photos={self.folders / 'Pictures'}",
            "=DIR": f"={self.folders / kind}",
            "=NAME": "=cov_knn",
            "BEFORE,AFTER": "outputs/benchmark-1,outputs/benchmark-2",
            "seed=0,1,2": "seed=0",
        }
        for placeholder, value in values.items():
            word = word.replace(placeholder, value)
        return word


@pytest.mark.filterwarnings("ignore::RuntimeWarning:runpy")
@pytest.mark.parametrize("page", [page for page in PAGES if page != "scale.md"])
def test_a_pages_examples_run(page, folders, tmp_path, monkeypatch):
    if page in ("README.md", "library.md") and not hub_answers():
        pytest.skip("the model hub cannot be reached")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("SCENECOV_INDEX", str(tmp_path / "index"))
    monkeypatch.setattr(server.uvicorn.Server, "run", lambda self, listeners: listeners[0].close())
    for photo in (folders / "named").iterdir():
        shutil.copy(photo, tmp_path)
    if page == "web.md":
        scenecov.Library().index(tmp_path, "fast")
    reader = Reader(folders, monkeypatch)
    blocks = re.findall(r"^```(\w+)\n(.*?)^```", PAGES[page], re.DOTALL | re.MULTILINE)
    for language, text in blocks:
        reader.read(language, text.replace('"~/', f'"{folders}/'))
    assert reader.commands or len(reader.names) > 3
