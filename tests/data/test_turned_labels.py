"""Labels of photos that have an EXIF orientation. Pillow's own ``exif_transpose`` is the reference."""

import json

import numpy as np
import pytest
from labelled_files import photo, put
from PIL import Image, ImageOps

from scenecov import InputError, data

NAMES = ["a", "b", "c", "d"]


def exif(turn):
    tags = Image.Exif()
    tags[274] = turn
    return tags


def corners(width, height, turn):
    """A mask with a class in each corner: as stored, and upright."""
    stored = Image.fromarray(np.array([[0, 1], [2, 3]], np.uint8)).resize((width, height), Image.Resampling.NEAREST)
    stored.getexif()[274] = turn
    return np.asarray(stored), np.asarray(ImageOps.exif_transpose(stored))


def read(root, mask, orientation=None, **saving):
    put(root / "masks/a.png", mask, **saving)
    return data.masks(root, labelmap=NAMES, orientation=orientation).samples[0].mask()


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
@pytest.mark.parametrize("turn", [5, 6, 7, 8])
def test_the_shape_settles_a_quarter_turn(tmp_path, turn, suffix):
    put(tmp_path / f"images/a.{suffix}", photo(60, 40), exif=exif(turn))
    stored, upright = corners(30, 20, turn)
    assert np.array_equal(read(tmp_path, stored), upright)
    assert np.array_equal(read(tmp_path, upright), upright)


@pytest.mark.parametrize(
    ("turn", "photo_size", "mask_size"),
    [
        *((turn, (60, 40), (60, 40)) for turn in (2, 3, 4)),
        *((turn, (40, 40), (40, 40)) for turn in (5, 6, 7, 8)),
        (6, (60, 40), (32, 32)),
    ],
)
def test_a_doubt_is_named_and_its_advice_works(tmp_path, turn, photo_size, mask_size):
    put(tmp_path / "images/a.jpg", photo(*photo_size), exif=exif(turn))
    stored, upright = corners(*mask_size, turn)
    with pytest.raises(InputError, match=r"a\.jpg .*a\.png may or may not.*orientation=upright.*orientation=stored"):
        read(tmp_path, stored)
    assert np.array_equal(read(tmp_path, stored, "stored"), upright)
    assert np.array_equal(read(tmp_path, upright, "upright"), upright)
    assert np.array_equal(read(tmp_path, stored, exif=exif(turn)), upright)
    assert not read(tmp_path, stored * 0).any()  # the same either way


def test_a_photo_with_no_turn_leaves_its_mask_alone(tmp_path):
    put(tmp_path / "images/a.jpg", photo())
    mask, _ = corners(60, 40, 1)
    assert np.array_equal(read(tmp_path, mask, "stored"), mask)
    with pytest.raises(InputError, match="Did you mean stored"):
        read(tmp_path, mask, "store")


def test_coco_shapes_are_turned_too(tmp_path):
    content = {
        "images": [{"id": 1, "file_name": "a.jpg", "width": 60, "height": 40}],
        "categories": [{"id": 1, "name": "sky"}],
        "annotations": [{"id": 5, "image_id": 1, "category_id": 1, "segmentation": [[0, 0, 30, 0, 30, 20, 0, 20]]}],
    }
    put(tmp_path / "a.json", json.dumps(content))
    put(tmp_path / "a.jpg", photo(), exif=exif(6))
    assert np.array_equal(data.coco(tmp_path).samples[0].mask(), corners(60, 40, 6)[1] == 0)
    put(tmp_path / "a.jpg", photo(), exif=exif(3))
    with pytest.raises(InputError, match="annotation 5 may or may not"):
        data.coco(tmp_path).samples[0].mask()
    assert np.array_equal(data.coco(tmp_path, orientation="stored").samples[0].mask(), corners(60, 40, 3)[1] == 0)


def test_a_turn_in_a_sidecar_counts(tmp_path):
    put(tmp_path / "images/a.jpg", photo())
    put(
        tmp_path / "images/a.xmp",
        '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        '<rdf:Description xmlns:tiff="http://ns.adobe.com/tiff/1.0/" tiff:Orientation="3"/></rdf:RDF></x:xmpmeta>',
    )
    stored, upright = corners(60, 40, 3)
    with pytest.raises(InputError, match="may or may not"):
        read(tmp_path, stored)
    assert np.array_equal(read(tmp_path, stored, "stored"), upright)
