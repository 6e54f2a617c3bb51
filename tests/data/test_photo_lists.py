"""Categories and fixed splits, from folders and from files."""

import pytest
from labelled_files import photo, put

from scenecov import InputError, data


def folder_of(root, names, **options):
    for name in names:
        put(root / name, photo())
    return {sample.name: (sample.category, sample.test) for sample in data.folder(root, **options).samples}


@pytest.mark.parametrize(("train", "test"), [("train", "test"), ("Training", "Testing"), ("train", "val")])
def test_train_and_test_folders_are_that_split(tmp_path, train, test):
    names = [f"{split}/{category}/1.jpg" for split in (train, test) for category in ("coast", "forest")]
    expected = [("coast", False), ("forest", False), ("coast", True), ("forest", True)]
    assert folder_of(tmp_path, names) == dict(zip(names, expected, strict=True))
    assert not any(tested for _, tested in folder_of(tmp_path, [], test_list="none").values())


def test_val_is_held_out_only_when_test_has_no_labels(tmp_path):
    found = folder_of(tmp_path, ["train/coast/1.jpg", "val/coast/1.jpg", "test/1.jpg"])
    assert found == {"train/coast/1.jpg": ("coast", False), "val/coast/1.jpg": ("coast", True)}
    assert "left out: test/1.jpg" in data.folder(tmp_path).notices[0]
    found = folder_of(tmp_path, ["test/coast/1.jpg"])
    assert [name for name, (_, tested) in found.items() if tested] == ["test/coast/1.jpg"]


def test_a_train_may_be_a_category(tmp_path):
    found = folder_of(tmp_path, ["train/1.jpg", "bus/1.jpg"])
    assert found == {"train/1.jpg": ("train", False), "bus/1.jpg": ("bus", False)}


def test_split_folders_are_never_categories(tmp_path):
    with pytest.raises(InputError, match="one folder of photos for each category"):
        folder_of(tmp_path, ["train/1.jpg", "test/1.jpg"])


@pytest.mark.parametrize(
    "text",
    [
        "a, b.jpg\n",
        '\ufeffHeld out in June\r\n\r\nFile name\r\n"A, B.JPG"\r\n\r\n',
        "Held out;\r\nNotes;Image\r\n;\r\nblurred;coast\\a, b\r\n",
    ],
)
def test_test_lists(tmp_path, text):
    put(tmp_path / "test.csv", text)
    found = folder_of(tmp_path, ["coast/a, b.jpg", "coast/c.jpg"], test_list="test.csv")
    assert [name for name, (_, tested) in found.items() if tested] == ["coast/a, b.jpg"]


def test_categories_from_a_spreadsheet(tmp_path):
    put(tmp_path / "labels.csv", "image,row,col,concept\na,0,0,sky\nb,0,0,sky\n")
    put(tmp_path / "kinds.csv", "\ufeffJune trip;\r\n;\r\nIMAGE;Category\r\nA.JPG;Coast\r\n;\r\nb;coast \r\n")
    for name in "ab":
        put(tmp_path / f"{name}.jpg", photo())
    assert [sample.category for sample in data.grid(tmp_path, categories="kinds.csv").samples] == ["Coast", "Coast"]
