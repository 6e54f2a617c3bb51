"""Random histories of a collection, after each step of which the index equals a simple model of it."""

import itertools
import random
import shutil
import sys

import numpy as np
import pytest
from helpers import blots, contents, rate, tiny_model

import scenecov
from scenecov.library.store import columns
from scenecov.library.store.database import Database

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs links")
FOLDERS = ["P", "P/a", "P/b", "P/a/c", "P/link", "P/link/d", "Q", "Q/e"]
DRIVES = {"P/link": "drive", "Q": "Q"}  # where each is seen, and the folder that goes when it is unplugged


class Killed(BaseException):
    pass


class History:
    """``files`` maps each path on the disks to its picture's seed. ``known`` is what the index last saw of them."""

    def __init__(self, home, seed, models):
        self.home, self.draw, self.models, self.model = home, random.Random(seed), models, models[0]
        self.files, self.known, self.labels, self.away, self.out = {}, {}, {}, set(), set()
        self.seeds, self.names = itertools.count(), itertools.count()
        for folder in ("P", "Q", "drive"):
            (home / folder).mkdir()
        (home / "P/link").symlink_to(home / "drive")
        self.anchors = [self.write(f"{folder}/anchor.jpg", next(self.seeds)) for folder in ("P", "Q", "P/link")]
        self.library = scenecov.Library(home / "index", "cpu")
        self.library.index([home / "P", home / "Q"], self.model)
        self.known = dict(self.files)

    @staticmethod
    def under(path, folders):
        return any(path.startswith(f"{folder}/") for folder in folders)

    def write(self, path, seed, content=None):
        (self.home / path).parent.mkdir(parents=True, exist_ok=True)
        (self.home / path).write_bytes(content) if content else blots(seed).save(self.home / path)
        self.files[path] = seed
        return path

    def new_path(self):
        folders = [folder for folder in FOLDERS if not self.under(f"{folder}/", self.away)]
        return f"{self.draw.choice(folders)}/{next(self.names)}.jpg"

    def some_file(self):
        here = [path for path in self.files if not self.under(path, self.away) and path not in self.anchors]
        return self.draw.choice(here) if here else self.add()

    def add(self):
        return self.write(self.new_path(), next(self.seeds))

    def edit(self):
        self.write(self.some_file(), next(self.seeds))

    def rate(self):
        path = self.some_file()
        if not self.under(path, self.out):  # labels follow a file that the index sees
            rate(self.home / path, self.draw.randrange(6))

    def copy(self):
        path = self.some_file()
        self.write(self.new_path(), self.files[path], (self.home / path).read_bytes())
        return path

    def move(self):
        self.delete(self.copy())

    def delete(self, path=None):
        path = path or self.some_file()
        (self.home / path).unlink()
        del self.files[path]

    def unplug_or_replug(self):
        seen_as, folder = self.draw.choice(list(DRIVES.items()))
        places = [self.home / folder, self.home / f"{folder} is away"]
        shutil.move(*(places[::-1] if seen_as in self.away else places))
        self.away ^= {seen_as}

    def exclude_or_include(self):
        folder = self.draw.choice(["P/a", "P/b", "P/a/c", "Q/e"])
        choice = "include" if folder in self.out else "exclude"
        self.out ^= {folder}
        return {choice: self.home / folder}

    def forget(self):
        folder = self.draw.choice(["P/b", "P/link/d", "Q/e"])
        if any(self.under(path, [folder]) for path in self.known):
            self.out.add(folder)
            kept = self.library.store.labels.kept_paths()
            ids = {row[0]: [] for row in contents(self.library).values()}
            for path, (digest, _, _) in contents(self.library).items():
                ids[digest].append(path)
            for digest in list(self.labels):  # those that lie, or last lay, only there
                if all(path.is_relative_to(self.home / folder) for path in ids.get(digest, [kept[digest]])):
                    del self.labels[digest]
            return {"forget": self.home / folder, "force": True}

    def label(self):
        path = self.draw.choice(sorted(self.known))
        cells = {(self.draw.randrange(10), self.draw.randrange(10)): f"seed{self.known[path]}"}
        self.library.teacher.label(self.home / path, cells)
        self.labels[self.library.photo(self.home / path).id] = cells

    def switch_model(self):
        self.model = self.draw.choice(self.models)
        return {"model": self.model}

    def index(self, choices, monkeypatch):
        """One run in three is first stopped at a random statement. Its transaction is then lost, as at a kill."""
        if self.draw.random() < 1 / 3 and not {"include", "forget"} & set(choices):
            run, left = Database.run, itertools.count(self.draw.randrange(60), -1)

            def doomed(*arguments, **named):
                if next(left) == 0:
                    raise Killed
                return run(*arguments, **named)

            with monkeypatch.context() as patch, pytest.raises(Killed):
                patch.setattr(Database, "run", doomed)
                self.library.index(**choices)
                raise Killed
            self.library = scenecov.Library(self.home / "index", "cpu")
        self.library.index(**choices)
        seen = {path: seed for path, seed in self.files.items() if not self.under(path, self.away)}
        seen |= {path: seed for path, seed in self.known.items() if self.under(path, self.away)}
        self.known = {path: seed for path, seed in seen.items() if not self.under(path, self.out)}

    def check(self, expected_covs):
        library, stored = self.library, contents(self.library)
        assert sorted(stored) == sorted(self.home / path for path in self.known)
        assert len(library) == len({digest for digest, _, _ in stored.values()}) == library.search(k=1).total
        for path, seed in self.known.items():
            match = library.photo(self.home / path)
            assert not match.from_thumbnail or self.under(path, self.away)
            tolerance = 0.05 if match.from_thumbnail else 1e-4
            assert match.concepts["up"] == pytest.approx(expected_covs(self.model, seed), abs=tolerance)
        self.check_labels({path: stored[self.home / path][0] for path in self.known})

    def check_labels(self, digests):
        """Labels may pass to a rated version of their picture, but are never lost, and never reach another picture."""
        now = {digest: self.library.teacher.labels(digest) for digest in self.library.teacher.labelled()}
        assert {str(cells) for cells in now.values()} == {str(cells) for cells in self.labels.values()}
        for path, digest in digests.items():
            assert set(now.get(digest, {}).values()) <= {f"seed{self.known[path]}"}
            before = getattr(self, "digests", {}).get(path)
            if f"seed{self.known[path]}" in self.labels.get(before, {}).values():
                assert digest in now, path
        self.labels, self.digests = now, digests


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folders = [tmp_path_factory.mktemp("model") for _ in range(2)]
    for seed, folder in enumerate(folders):
        tiny_model(seed=seed).save(folder)
    return folders


@pytest.fixture(scope="module")
def expected_covs(models, tmp_path_factory):
    loaded, scratch, found = {folder: scenecov.load(folder) for folder in models}, tmp_path_factory.mktemp("x"), {}

    def share_of_up(model, seed):
        if (model, seed) not in found:
            blots(seed).save(scratch / "a.jpg")
            concept_map = loaded[model].forward_features([scenecov.read_image(scratch / "a.jpg")])
            found[model, seed] = float(np.mean(concept_map[0, 0].detach().numpy()))
        return found[model, seed]

    return share_of_up


STEPS = ["add"] * 3 + ["edit", "rate", "rate", "copy", "move", "delete", "unplug_or_replug", "label", "label"]
STEPS += ["exclude_or_include", "forget", "switch_model"]


@pytest.mark.parametrize("seed", range(6))
def test_the_index_follows_any_history(seed, tmp_path, models, expected_covs, monkeypatch):
    monkeypatch.setattr(columns, "LOOSE", 2)
    monkeypatch.setattr(columns, "SEGMENT", 8)
    history = History(tmp_path, seed, models)
    for _ in range(50):
        step = history.draw.choice(STEPS)
        choices = getattr(history, step)()
        print(step, choices)
        history.index(choices if isinstance(choices, dict) else {}, monkeypatch)
        history.check(expected_covs)
