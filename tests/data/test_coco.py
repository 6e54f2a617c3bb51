"""COCO files as tools export them, and damaged ones. pycocotools is the reference for sound shapes."""

import json

import numpy as np
import pytest
from labelled_files import photo, put, top_to_bottom
from pycocotools import mask as rle

from scenecov import InputError, data

WHOLE = [[0, 0, 60, 0, 60, 40, 0, 40]]


def coco_text(names, segmentation=WHOLE, concept="sky", width=60, height=40):
    images = [{"id": n, "file_name": name, "width": width, "height": height} for n, name in enumerate(names)]
    notes = [{"id": 70 + n, "image_id": n, "category_id": 1, "segmentation": segmentation} for n in range(len(names))]
    return json.dumps({"images": images, "categories": [{"id": 1, "name": concept}], "annotations": notes})


def painted(root, segmentation, **size):
    put(root / "a.jpg", photo())
    put(root / "a.json", coco_text(["a.jpg"], segmentation, **size))
    return data.coco(root).samples[0].mask()


def packed(covered):
    return {"size": [40, 60], "counts": rle.encode(np.asfortranarray(covered))["counts"].decode()}


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("seed", range(8))
def test_shapes_are_painted_as_pycocotools_does(tmp_path, seed):
    random = np.random.default_rng(seed)
    covered = random.random((40, 60)) < [0, 0.002, 0.02, 0.5, 0.5, 0.98, 0.998, 1][seed]
    assert np.array_equal(painted(tmp_path, packed(covered)), covered)
    polygons = random.uniform(-10, 70, (2, 10)).tolist()
    assert np.array_equal(painted(tmp_path, polygons), rle.decode(rle.merge(rle.frPyObjects(polygons, 40, 60))))


def test_a_large_image_is_painted_thinned(tmp_path):
    mask = painted(tmp_path, [[0, 0, 6000, 0, 6000, 2000, 0, 2000]], width=12_000, height=8000)
    assert mask.shape == (1600, 2400) and mask[:400, :1200].all() and mask.sum() == 400 * 1200


@pytest.mark.parametrize(
    ("segmentation", "message"),
    [
        ([[0, 0, 60, None, 60, 40]], "coordinate null"),
        ([[0, 0, 60, float("nan"), 60, 40]], "coordinate nan"),
        ([[0, 0, float("inf"), 0, 60, 40]], "coordinate inf"),
        ([[0, 0, 60, 0, -3e8, 40]], "coordinate -300000000"),
        ([[0, 0, 60, "top", 60, 40]], "'top'"),
        ([[0, 0, 60, 0, 60, 40, 0]], "x and y in turn"),
        ([None], "x and y in turn"),
        ([[0, 0, 60, 40] * 20_000], "limit of 2,000,000 pixels"),
        ({"size": [40, 60], "counts": [5, 7]}, "add up to 12 pixels, and its image has 2400"),
        ({"size": [40, 60], "counts": [2500, -100]}, "a run of 2500"),
        ({"size": [40, 60], "counts": [2400, None]}, "NoneType"),
        ({"size": [40, 60], "counts": "57"}, "add up to 12 pixels"),
        ({"size": [40, 60], "counts": "5P"}, "cut short"),
        ({"size": [40, 60], "counts": "o" * 99 + "0"}, "longer than any image"),
        ({"size": [10**5, 10**5], "counts": [10**10]}, r"size is \[100000, 100000\]"),
    ],
)
def test_a_damaged_shape_is_named(tmp_path, segmentation, message):
    with pytest.raises(InputError, match=rf"a\.json: annotation 70 .*{message}.*remove it"):
        painted(tmp_path, segmentation)


@pytest.mark.parametrize(
    ("side", "message"), [(50_000, "limit of 128 megapixels"), (0, "0×0"), (None, "None"), (float("nan"), "nan")]
)
def test_a_wrong_image_size_is_named(tmp_path, side, message):
    with pytest.raises(InputError, match=rf"the image a\.jpg.*{message}"):
        painted(tmp_path, WHOLE, width=side, height=side)


def test_a_category_needs_a_name_and_loses_its_spaces(tmp_path):
    put(tmp_path / "a.jpg", photo())
    put(tmp_path / "a.json", coco_text(["a.jpg"], concept=" sky "))
    assert data.coco(tmp_path).concepts == ["sky"]
    put(tmp_path / "a.json", coco_text(["a.jpg"], concept=None))
    with pytest.raises(InputError, match="category 1 has no name"):
        data.coco(tmp_path)


def test_the_labellers_folders_and_other_json_files(tmp_path):
    for name in ("photos/a.jpg", "photos/june/b.jpg", "photos/july/b.jpg", "photos/july/c.jpg"):
        put(tmp_path / name, photo())
    typed = ["C:\\Users\\me\\todo\\a.jpg", "/home/me/todo/june/b.jpg", "../june/c.jpg"]
    put(tmp_path / "result.json", coco_text(typed))
    put(tmp_path / "annotations/notes.json", "[1, 2]")
    put(tmp_path / "settings.json", "{ // not even JSON")
    put(tmp_path / "a.json", '{"shapes": [], "annotations": 3}')
    dataset = data.coco(tmp_path)
    assert [sample.name for sample in dataset.samples] == ["photos/a.jpg", "photos/june/b.jpg"]
    assert "missing: ../june/c.jpg" in dataset.notices[0] and "settings.json" in dataset.notices[1]

    put(tmp_path / "result.json", coco_text(["monday/a.jpg", "tuesday/a.jpg"]))
    with pytest.raises(InputError, match=r"photos/a\.jpg could be any of monday/a\.jpg, tuesday/a\.jpg"):
        data.coco(tmp_path)
    put(tmp_path / "result.json", coco_text(typed)[:-9])
    with pytest.raises(InputError, match=r"result\.json is not valid JSON"):
        data.coco(tmp_path)


@pytest.mark.parametrize(
    ("file", "image"),
    [("{}/_annotations.coco.json", "{}/a.jpg"), ("annotations/instances_{}.json", "images/{}/a.jpg")],
    ids=["Roboflow", "CVAT"],
)
def test_subsets_may_repeat_a_name(tmp_path, file, image):
    for subset, concept in (("test", "sea"), ("train", "sky")):
        put(tmp_path / image.format(subset), photo())
        put(tmp_path / file.format(subset), coco_text(["a.jpg"], concept=concept))
    assert [top_to_bottom(sample) for sample in data.coco(tmp_path).samples] == [["sea"], ["sky"]]
