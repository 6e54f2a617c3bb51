"""Tools' exports load as they come, and masks and photos are kept apart."""

import struct
import zlib

import numpy as np
import pytest
from labelled_files import bands, concept_mask, photo, put, top_to_bottom
from PIL import Image

from scenecov import InputError, data

VOC_COLORS = {0: (0, 0, 0), 1: (128, 0, 0), 2: (0, 128, 0), 15: (192, 128, 128), 20: (0, 64, 128), 255: (224, 224, 192)}


def voc_mask(*values):
    image = Image.fromarray(bands(*values))
    image.putpalette([channel for value in range(256) for channel in VOC_COLORS.get(value, (9, 9, 9))])
    return image


def seen(dataset):
    return {sample.name: top_to_bottom(sample) for sample in dataset.samples if sample.mask}


def held_out(dataset):
    return [sample.name for sample in dataset.samples if sample.test]


@pytest.mark.parametrize("folder", ["SegmentationClass", "SegmentationClassPNG"])
def test_labelme_as_voc(tmp_path, folder):
    put(tmp_path / "JPEGImages/a.jpg", photo())
    put(tmp_path / folder / "a.png", voc_mask(1, 255, 2, 0))
    put(tmp_path / "SegmentationClass/a.npy", "an array")
    put(tmp_path / "SegmentationClassVisualization/a.jpg", photo())
    put(tmp_path / "class_names.txt", "_background_\nlava\nash")
    put(tmp_path / "labels.txt", "__ignore__\n_background_\nlava\nash\n")
    assert seen(data.masks(tmp_path)) == {"a.jpg": ["lava", "", "ash", ""]}
    put(tmp_path / "labels.txt", "__ignore__\n_background_\nash\nlava\n")
    with pytest.raises(InputError, match=r"disagree.*data\.labelmap"):
        data.masks(tmp_path)
    assert seen(data.masks(tmp_path, labelmap="class_names.txt")) == {"a.jpg": ["lava", "", "ash", ""]}


def test_labelme_numbers_each_photo_anew(tmp_path):
    for folder, names in (("a_json", "sky\nsea"), ("b_json", "sea\nsand")):
        put(tmp_path / folder / "img.png", photo())
        put(tmp_path / folder / "label_viz.png", photo())
        put(tmp_path / folder / "label.png", voc_mask(1, 2))
        put(tmp_path / folder / "label_names.txt", f"_background_\n{names}\n")
    dataset = data.masks(tmp_path)
    assert seen(dataset) == {"a_json/img.png": ["sky", "sea"], "b_json/img.png": ["sea", "sand"]}
    assert (len(dataset.samples), dataset.concepts) == (2, ["sky", "sea", "sand"])


def test_cvat(tmp_path):
    put(tmp_path / "JPEGImages/day/a.jpg", photo())
    put(tmp_path / "SegmentationClass/day/a.png", bands((50, 183, 250), (0, 0, 0)))
    put(tmp_path / "SegmentationObject/day/a.png", voc_mask(1, 0))
    put(tmp_path / "labelmap.txt", "# label:color_rgb:parts:actions\nbackground:0,0,0::\nsky:50,183,250::\n")
    assert seen(data.masks(tmp_path)) == {"day/a.jpg": ["sky", ""]}


def test_roboflow(tmp_path):
    for split in ("train", "valid", "test"):
        put(tmp_path / split / "a_jpg.rf.01.jpg", photo())
        put(tmp_path / split / "a_jpg.rf.01_mask.png", bands(1, 2))
        put(tmp_path / split / "_classes.csv", "Pixel Value, Class\n0, background\n1, sky\n2, sea")
    dataset = data.masks(tmp_path)
    assert [top_to_bottom(sample) for sample in dataset.samples] == [["sky", "sea"]] * 3
    assert held_out(dataset) == ["test/a_jpg.rf.01.jpg"]
    for one_split in (data.masks(tmp_path / "train"), data.masks(tmp_path, "train", "train", "train/_classes.csv")):
        assert [top_to_bottom(sample) for sample in one_split.samples] == [["sky", "sea"]]


def test_train_and_test_folders_that_each_hold_images_and_masks(tmp_path):
    for split, names in (("train", "sky\nsea"), ("Test", "sea\nsky")):
        put(tmp_path / split / "images/coast/a.jpg", photo())
        put(tmp_path / split / "masks/coast/a.png", bands(1, 2))
        put(tmp_path / split / "labelmap.txt", f"background\n{names}")
    dataset = data.masks(tmp_path, categories="folder")
    assert seen(dataset) == {"train/coast/a.jpg": ["sky", "sea"], "Test/coast/a.jpg": ["sea", "sky"]}
    assert held_out(dataset) == ["Test/coast/a.jpg"] and dataset.categories == ["coast"]
    put(tmp_path / "labelmap.txt", "background\nsand\nsky")
    assert list(seen(data.masks(tmp_path)).values()) == [["sand", "sky"]] * 2


@pytest.mark.parametrize("mode", ["P", "RGB"])
def test_pascal_voc(tmp_path, mode):
    home = tmp_path / "VOCdevkit/VOC2012"
    put(home / "JPEGImages/a.jpg", photo())
    put(home / "JPEGImages/no_mask.jpg", photo())
    put(home / "SegmentationClass/a.png", voc_mask(15, 255, 20, 0, 1).convert(mode))
    for root in (tmp_path, home):
        assert seen(data.masks(root)) == {"a.jpg": ["person", "", "tvmonitor", "", "aeroplane"]}
    for folder in ("JPEGImages", "SegmentationClass"):
        (tmp_path / "VOCdevkit/VOC2007" / folder).mkdir(parents=True)
    with pytest.raises(InputError, match=r"several sets of masks.*VOC2007.*VOC2012"):
        data.masks(tmp_path)


def test_cityscapes(tmp_path):
    for split in ("train", "val", "test"):
        put(tmp_path / f"leftImg8bit/{split}/ulm/ulm_1_leftImg8bit.png", photo())
        stem = f"gtFine/{split}/ulm/ulm_1_gtFine"
        put(tmp_path / f"{stem}_labelIds.png", bands(3, 1) if split == "test" else bands(23, 21, 33, 7, 1))
        put(tmp_path / f"{stem}_labelTrainIds.png", bands(10, 8, 18, 0, 255))
        put(tmp_path / f"{stem}_instanceIds.png", bands(23, 33001, dtype=np.uint16))
        put(tmp_path / f"{stem}_color.png", bands((70, 130, 180, 255), (128, 64, 128, 255)))
    dataset = data.masks(tmp_path, groups="folder")
    assert list(seen(dataset).values()) == [["sky", "vegetation", "bicycle", "road", ""]] * 2
    assert held_out(dataset) == ["val/ulm/ulm_1_leftImg8bit.png"]
    assert {sample.group for sample in dataset.samples} == {"ulm"}
    assert len(seen(data.masks(tmp_path, "leftImg8bit/val", "gtFine/val"))) == 1
    assert "test/ are left out" in dataset.notices[0]

    put(tmp_path / "gtFine/test/ulm/ulm_1_gtFine_labelIds.png", bands(2, 1, 99))  # as CVAT exports it
    (tmp_path / "imgsFine").mkdir()
    (tmp_path / "leftImg8bit").rename(tmp_path / "imgsFine/leftImg8bit")
    put(tmp_path / "label_colors.txt", "0 0 0 background\n128 64 128 lane\n70 130 180 open sky\n")
    assert list(seen(data.masks(tmp_path)).values()) == [["open sky", "lane"]] * 3


def test_ade20k(tmp_path):
    home = tmp_path / "ADEChallengeData2016"
    for split in ("training", "validation"):
        put(home / f"images/{split}/{split}.jpg", photo())
        put(home / f"annotations/{split}/{split}.png", bands(2, 0, 1))
    put(home / "objectInfo150.txt", "Idx\tRatio\tTrain\tVal\tName\n1\t0.2\t90\t9\trock, stone \n2 \t0.1\t40\t4\tsky\n")
    dataset = data.masks(tmp_path)
    assert list(seen(dataset).values()) == [["sky", "", "rock"]] * 2
    assert held_out(dataset) == ["validation/validation.jpg"]


@pytest.mark.parametrize(
    ("photo_file", "mask_file", "images", "masks"),
    [("a.jpg", "a.png", ".", "."), ("a.png", "gt/a.png", ".", "gt"), ("in/a.png", "a.png", "in", ".")],
)
def test_masks_are_not_taken_for_photos(tmp_path, photo_file, mask_file, images, masks):
    put(tmp_path / photo_file, photo())
    put(tmp_path / mask_file, bands(1))
    (sample,) = data.masks(tmp_path, images, masks, {"sky": 1}).samples
    assert (sample.path, top_to_bottom(sample)) == (tmp_path / photo_file, ["sky"])


def test_what_is_missing_is_named(tmp_path):
    put(tmp_path / "images/a.jpg", photo())
    with pytest.raises(InputError, match=r"data\.images= and data\.masks="):
        data.masks(tmp_path)
    put(tmp_path / "masks/b.png", bands(1))
    with pytest.raises(InputError, match=r"No mask .* has the name of a photo"):
        data.masks(tmp_path)
    put(tmp_path / "masks/a.png", bands(1))
    with pytest.raises(InputError, match=r"no label map.*labelmap\.txt"):
        data.masks(tmp_path)


def png_header(width, height):
    """A PNG with no pixels, which can only be refused for its size before it is decoded."""

    def chunk(content):
        return struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))

    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR" + struct.pack(">II5B", width, height, 8, 0, 0, 0, 0)) + chunk(b"IDAT")


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize(
    ("content", "message"),
    [
        (png_header(20_000, 20_000), "limit of 128 megapixels"),
        (png_header(12_000, 12_000), "limit of 128 megapixels"),
        (png_header(10, 2_000_000), "65,535 pixels a side"),
        (png_header(60, 40), "cannot be read"),
        (b"text", "cannot be read"),
    ],
    ids=["400 MP", "144 MP", "long", "cut short", "text"],
)
def test_bad_mask_files(tmp_path, content, message):
    put(tmp_path / "images/a.jpg", photo())
    put(tmp_path / "masks/a.png", "").write_bytes(content)
    with pytest.raises(InputError, match=rf"a\.png.* {message}"):
        data.masks(tmp_path, labelmap={"sky": 1}).samples[0].mask()


def test_a_huge_file_is_not_read(tmp_path):
    put(tmp_path / "images/a.jpg", photo())
    with put(tmp_path / "masks/a.png", "").open("wb") as file:
        file.truncate(513 * 2**20)
    with pytest.raises(InputError, match=r"a\.png is past the limit of 512 MB"):
        data.masks(tmp_path, labelmap={"sky": 1}).samples[0].mask()


def test_a_large_mask_is_thinned(tmp_path):
    put(tmp_path / "images/a.jpg", photo())
    put(tmp_path / "masks/a.png", voc_mask(1, 2, 2, 2).resize((3000, 2000)))
    mask = concept_mask(data.masks(tmp_path, labelmap={"sky": 1, "sea": 2}).samples[0])
    assert mask.shape == (1000, 1500) and (mask[:250] == "sky").all() and (mask[250:] == "sea").all()
