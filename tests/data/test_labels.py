"""Label formats, as tools and people save them."""

import json

import numpy as np
import pytest
import torch
from PIL import Image
from pycocotools import mask as rle

from scenecov import InputError, data
from scenecov.experiments.photo_set import PhotoSet

COLORS = np.array([(0, 0, 0), (128, 128, 128), (0, 0, 200), (64, 0, 0)], np.uint8)
CVAT = "# label:color_rgb:parts:actions\nvoid:0,0,0::\nsky:128,128,128::\nopen water:0,0,200::\nmountain:64,0,0::\n"
MASK = np.zeros((40, 60), np.uint8)
MASK[:18], MASK[18:, :30], MASK[24:, 36:] = 1, 2, 3


@pytest.fixture
def root(tmp_path):
    for folder in ("images", "masks"):
        (tmp_path / folder).mkdir()
    Image.effect_noise((60, 40), 50).save(tmp_path / "images" / "a.jpg")
    Image.fromarray(MASK).save(tmp_path / "masks" / "a.png")
    (tmp_path / "labelmap.txt").write_text(CVAT)
    return tmp_path


@pytest.fixture
def opened(tmp_path_factory):
    return lambda dataset: PhotoSet(dataset, (40, 40), data.Views(), tmp_path_factory.mktemp("cache"))


def expected_shares():
    return torch.nn.functional.avg_pool2d(torch.eye(4)[torch.from_numpy(MASK).long()].permute(2, 0, 1), (4, 6))[1:]


def palette_mask():
    image = Image.fromarray(3 - MASK)  # the palette's order is not the label map's
    image.putpalette(COLORS[::-1].tobytes())
    return image


@pytest.mark.parametrize(
    "mask",
    [
        Image.fromarray(MASK),
        Image.fromarray(MASK.astype(np.uint16)),
        Image.fromarray(MASK).convert("RGB"),
        Image.fromarray(COLORS[MASK]),
        Image.fromarray(
            np.dstack([COLORS[MASK] + 9 * (MASK == 0)[..., None].astype(np.uint8), 255 * (MASK > 0).astype(np.uint8)])
        ),
        palette_mask(),
        Image.fromarray(COLORS[MASK]).resize((180, 120), Image.Resampling.NEAREST),
        Image.fromarray(MASK[::2, ::3]),
    ],
    ids=["index", "16-bit", "grey-rgb", "rgb", "transparent", "palette", "larger", "smaller"],
)
def test_every_kind_of_mask_gives_the_same_labels(root, opened, mask):
    mask.save(root / "masks" / "a.png")
    photos = opened(data.masks(root))
    assert photos.concepts == ["sky", "open water", "mountain"]
    torch.testing.assert_close(photos.labels().certain()[0], expected_shares())


def test_ambiguous_classes_are_not_pure(root, opened):
    mapping = {"Mountain": ["rocks", "foliage"], "open water": "water"}
    labels = opened(data.masks(root, concepts=["sky", "water", "rocks", "foliage"], mapping=mapping)).labels()
    assert labels.pure()[0, [0, 4, 9, 9], [0, 0, 0, 9]].tolist() == [0, -1, 1, -1]
    assert labels.even()[0, :, 9, 9].tolist() == [0, 0, 0.5, 0.5]
    with pytest.raises(InputError, match=r"'montain', which is not a class. Did you mean mountain"):
        data.masks(root, mapping={"montain": "rocks"})


@pytest.mark.parametrize(
    ("mask", "message"),
    [
        (MASK + 9 * (MASK == 3).astype(np.uint8), r"a\.png holds the value 12"),
        (COLORS[MASK] | 1, r"a\.png holds the colour \(1, 1, 1\)"),
        (MASK.T, "EXIF rotation"),
    ],
)
def test_a_wrong_mask_is_named(root, opened, mask, message):
    Image.fromarray(mask).save(root / "masks" / "a.png")
    with pytest.raises(InputError, match=message):
        opened(data.masks(root))


def test_photos_without_labels_are_counted_and_named(root, opened):
    for name in "bc":
        Image.effect_noise((60, 40), 50).save(root / "images" / f"{name}.jpg")
    Image.fromarray(MASK * 0).save(root / "masks" / "c.png")
    (root / "images" / "d.jpg").write_bytes(b"")
    notices = " ".join(opened(data.masks(root, concepts=["sky", "snow"])).notices)
    for part in (
        "no mask, left out of concept training (1)",
        "b.png",
        "no labelled pixel",
        "c.jpg",
        "d.jpg: the file is empty",
        "scored: snow",
        "unlabelled: open water, mountain",
    ):
        assert part in notices


def test_coco_polygons_and_both_kinds_of_runs(root, opened):
    packed = rle.encode(np.asfortranarray(MASK == 2))
    shapes = [
        {"size": [40, 60], "counts": [0, *[18, 22] * 60]},
        {"size": [40, 60], "counts": packed["counts"].decode()},
        [[36, 24, 60, 24, 60, 40, 36, 40], [1, 1, 2, 2]],
    ]
    content = {
        "images": [{"id": 7, "file_name": "a.jpg", "height": 40, "width": 60}],
        "categories": [{"id": 10 * n, "name": name} for n, name in enumerate(["sky", "open water", "mountain"])],
        "annotations": [
            {"id": n, "image_id": 7, "category_id": 10 * n, "segmentation": shape} for n, shape in enumerate(shapes)
        ],
    }
    (root / "labels.json").write_text(json.dumps(content))
    torch.testing.assert_close(opened(data.coco(root)).labels().certain()[0], expected_shares())
    content["annotations"][1]["category_id"] = 99
    (root / "labels.json").write_text(json.dumps(content))
    with pytest.raises(InputError, match=r"labels\.json: annotation 1 has the category_id 99"):
        data.coco(root)


GRID = "image,row,col,concept\na.jpg,0,0,sky\na.jpg,4,2,sky/water\na.jpg,9,9,water\n"


@pytest.mark.parametrize(
    "text",
    [
        GRID,
        "\ufeffMy labels;;;\r\n\r\nImage;Row;Col;Concept\r\nA.JPG;0;0;Sky.\r\n;;;\r\nimages\\a.jpg; 4;2,0;SKY + "
        "water \r\na;9;9;Water",
        "concept\tcol\trow\tfile\tnotes\nsky\t0\t0\ta.jpg\nsky\t2\t4\ta.jpg\nwater\t2\t4\ta.jpg\tshore\nwater\t9\t9\ta.jpg\n",
        "image,row,0,1,2,3,4,5,6,7,8,9\na.jpg,0,sky\na.jpg,4,,,sky/water\na.jpg,9,,,,,,,,,,water\n",
    ],
)
def test_grid_labels(root, opened, text):
    (root / "labels.csv").write_bytes(text.encode())
    photos, expected = opened(data.grid(root, images="images")), torch.zeros(2, 10, 10)
    expected[0, 0, 0], expected[:, 4, 2], expected[1, 9, 9] = 1, 0.5, 1
    assert photos.concepts == ["sky", "water"]
    assert torch.equal(photos.labels().certain()[0], expected)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("a.jpg,10,1,sky", "line 5: row '10'.*count from 0"),
        ("z.jpg,1,1,sky", "line 5: there is no photo named 'z.jpg'"),
        ("a.jpg,1,1,skye", "line 5: 'skye'.*Did you mean sky"),
    ],
)
def test_bad_grid_labels(root, line, message):
    (root / "labels.csv").write_text(GRID + line)
    with pytest.raises(InputError, match=message):
        data.grid(root, images="images", concepts=["sky", "water"])


def test_joined_sets_share_concepts_by_name(root, opened):
    (root / "labels.csv").write_text(GRID)
    photos = opened(data.join({"m": data.masks(root), "g": data.grid(root, images="images", mapping={"sky": "Sky"})}))
    assert photos.concepts == ["sky", "open water", "mountain", "water"]
    assert photos.labels().pure()[:, 0, 0].tolist() == [0, 0]
    assert photos.units[0] == photos.units[1]


def test_the_public_sets(real_data, opened):
    assert (
        len(opened(data.coco(real_data / "cocostuff", concepts=["sky-other", "person"])).labels().pure().unique()) == 3
    )
    msrc = data.masks(real_data / "msrc21", groups=r"^(\d+)_")
    assert (len(msrc.samples), len(msrc.concepts), len({sample.group for sample in msrc.samples})) == (591, 23, 20)
    siftflow = data.siftflow(real_data / "siftflow", test_list="TestSet1.txt")
    assert (len(siftflow.samples), len(siftflow.categories), sum(sample.test for sample in siftflow.samples)) == (
        2688,
        8,
        200,
    )
