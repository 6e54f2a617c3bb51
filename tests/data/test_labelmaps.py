"""Label maps give the right numbering, or name the doubt."""

import re

import numpy as np
import pytest
from labelled_files import bands, photo, put, top_to_bottom

from scenecov import InputError, data
from scenecov.data.formats.labelmap import read_labelmap

CVAT = "# label:color_rgb:parts:actions\nvoid:0,0,0::\nsky:128,128,128::\nopen water:0,0,200::\nmountain:64,0,0::\n"
NAMES = "void\nsky\nopen water\nmountain\n"


def read(root, text, mask, **options):
    put(root / "images/a.jpg", photo())
    put(root / "masks/a.png", mask)
    put(root / "labelmap.txt", text)
    return top_to_bottom(data.masks(root, **options).samples[0])


@pytest.mark.parametrize(
    "text",
    [
        CVAT,
        "\ufeff" + CVAT.replace("\n", "\r\n") + "\r\n",
        "Survey 2024\n" + CVAT,
        NAMES,
        "My classes\n==========\n\n" + NAMES,
        "Label map 2024\nname\n" + NAMES,
        "0 void\n1 sky\n2 open water\n3 mountain\n",
        "Survey 2024\n0 void\n1 sky\n1 sky\n2 open water\n3 mountain\n",
        "Survey\nof the coast\nvoid 0\nsky 1\nopen water 2\nmountain 3\n",
        "My classes\n\nname;id\nvoid;0\nsky;1\n;\nopen water;2\nmountain;3\n",
        "0 0 0 void\n128 128 128\tsky\n0 0 200 open water\n64 0 0 mountain",
        "B G R name\n0 0 0 void\n128 128 128 sky\n200 0 0 open water\n0 0 64 mountain",
        'id,name,colour\n0,"void",#000000\n1,"sky",#808080\n2,"open water",#0000c8\n3,"mountain",#400000',
        'name,rgb\nvoid,0,0,0\nsky,128,128,128\nopen water,"(0, 0, 200)"\nmountain,64 0 0',
        "B;G;R;Name;Id\n0;0;0;void;0\n128;128;128;sky;1\n200;0;0;open water;2\n0;0;64;mountain;3",
        "Pixel Value, Class\n0, void\n1, sky\n2, open water\n3, mountain",
        "Idx Ratio Train Name\n0 .1 9 void\n1 .2 8 sky\n2 .3 7 open water, sea\n3 .4 6 mountain, mount",
        '{"void": 0, "sky": 1, "open water": 2, "mountain": 3}',
        '{"0": "void", "1": "sky", "2": "open water", "3": "mountain"}',
        '{"void": [0, 0, 0], "sky": "#808080", "open water": [0, 0, 200], "mountain": [64, 0, 0]}',
    ],
)
def test_forms(text, tmp_path):
    labels = read_labelmap(put(tmp_path / "map.txt", text))
    assert labels.classes == ["void", "sky", "open water", "mountain"]
    assert labels.values == {0: 0, 1: 1, 2: 2, 3: 3}
    assert labels.colors in ({}, {0: 0, 0x808080: 1, 200: 2, 0x400000: 3})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"0 void\n1 sky\n1 sea\n", "line 3: 'sea' has the same value"),
        (b"a:0,0,0\nb:1,1,1\nc:2,2\n", "line 3"),
        (b"a:0,0\nb:1,1,1\nc:2,2,2\n", "line 1"),
        (b"background\nsky:1,1,1\nsea:2,2,2\n", "line 1: 'background' has no value or colour"),
        (b"void\nsky\nroute 66\nsea\n", "line 3: 'route' has the number 66"),
        (b"sky\n__ignore__\nsea\n", "line 2: __ignore__ .* in doubt"),
        (b"name,id,trainId\nroad,7,0\nsky,23,10\n", "several columns .* id, trainid"),
        (b"id,name\n1,sky\n,sea\n", "line 3 lacks the value"),
        (b'{"id2label": {"0": "sky"}}', "must pair a name"),
        (CVAT.encode("utf-16"), "not UTF-8"),
        pytest.param(b"sky\n" * 2**21, "limit of 4 MB", id="large"),
    ],
)
def test_bad_label_maps(content, message, tmp_path):
    (tmp_path / "map.txt").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_labelmap(tmp_path / "map.txt")


@pytest.mark.parametrize(
    ("text", "mask"),
    [
        ("__ignore__\n_background_\nlava\nash\n", bands(1, 255, 2, 0)),
        ("Etna\n__ignore__\n_background_\nlava\nash\n", bands(1, 65535, 2, 0, dtype=np.uint16)),
        ("background\nlava\nash\n255 void\n", bands(1, 255, 2, 0)),
        ("Classes:\nlava\nash\n", bands(0, 255, 1, 255)),
        ("nr,name,r,g,b\n2,ash,9,0,0\n0,void,0,0,0\n1,lava,0,9,0\n", bands(1, 0, 2, 0)),
        ("void:0,0,0\nash:2,2,2\nlava:1,1,1\n", bands(1, 0, 2, 0)),
        ("void:0,0,0\nash:9,0,0\nlava:255,255,255\n", bands((255, 255, 255), (0, 0, 0), (9, 0, 0), (224, 224, 192))),
        ("0 void\n7 ash\n255 lava\n", bands(255, 0, 7, 0)),
    ],
)
def test_numbering(text, mask, tmp_path):
    assert read(tmp_path, text, mask) == ["lava", "", "ash", ""]


def test_a_white_class_is_not_taken_for_255(tmp_path):
    assert read(tmp_path, "void:0,0,0\nash:9,0,0\nsnow:255,255,255\n", bands(255, 0)) == ["snow", ""]


@pytest.mark.parametrize("title", ["Etna", "etna", "Etna\nin June", "Klassen:"])
@pytest.mark.parametrize("names", ["lava\nash\n", "background\nlava\nash\n"])
def test_a_title_never_shifts_a_list(title, names, tmp_path):
    count = len(names.split())
    mask = bands(count - 2, count - 1)
    with pytest.raises(InputError, match=r"numbering .* is in doubt.* may be a title"):
        read(tmp_path, f"{title}\n{names}", mask)
    assert read(tmp_path, names, mask) == ["lava", "ash"]


def test_a_list_may_end_with_a_class_that_no_mask_has(tmp_path):
    assert read(tmp_path, "sky\nlava\nash\n", bands(0, 1)) == ["sky", "lava"]
    assert read(tmp_path, "lava\nash\nsmoke\n", bands(0, 1), concepts=["lava", "ash"]) == ["lava", "ash"]
    assert read(tmp_path, "0 lava\n1 ash\n2 smoke\n", bands(0, 1)) == ["lava", "ash"]


@pytest.mark.parametrize(
    ("text", "mask"),
    [
        ("background\nsky\n", bands(1, 99)),
        ("1 sky\n2 sea\n", bands(1, 0)),
        ("void:0,0,0::\nsky:0,0,9::\n", bands(1, 99)),
        ("void:0,0,0::\nsky:0,0,9::\n", bands((0, 0, 9), (1, 2, 3))),
        ("Pixel Value, Class\n0, background\n1, sky\n", bands(1, 99)),
        ("name;id;r;g;b\nsky;1;0;0;9\n", bands((0, 0, 9), (1, 2, 3))),
    ],
)
def test_the_advice_for_an_unknown_value_works(text, mask, tmp_path):
    with pytest.raises(InputError, match=r"a\.png holds the") as refusal:
        read(tmp_path, text, mask)
    line = re.search(r'as in "(.*?)"', str(refusal.value))[1]
    assert read(tmp_path, f"{text}{line}\n", mask) == ["sky", ""]


def test_masks_that_count_from_one(tmp_path):
    with pytest.raises(InputError, match='add the line "background" above'):
        read(tmp_path, "sky\nsea\n", bands(1, 2, 0))
    assert read(tmp_path, "background\nsky\nsea\n", bands(1, 2, 0)) == ["sky", "sea", ""]


def test_a_label_map_in_the_config(tmp_path):
    for labelmap in ({"sky": 1, "sea": 2}, {1: "sky", 2: "sea"}, ["void", "sky", "sea"]):
        assert read(tmp_path, "", bands(1, 2), labelmap=labelmap) == ["sky", "sea"]
