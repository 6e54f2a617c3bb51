"""Makes the files in this folder. It runs at commit fbf44c2, whose formats they pin, and not on later code.

python make_fixtures.py CHECKOUT_OF_FBF44C2    (in this folder)

The photos are drawn scenes. They are indexed as /album, which must not exist, so the tests see an unplugged drive.
"""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from PIL import Image

import scenecov
from scenecov.data.demo import write_demo
from scenecov.library import columns

ALBUM = Path("/album")
SMALL_NET = ["classifier.width=16", "classifier.depth=1"]
MODELS = {
    "context": ["+experiment=cov_svm", *SMALL_NET, "trainer.max_epochs=30", "embedding=joint", "retrieval.floor=-0.7"],
    "knn": ["+experiment=cov_knn", "classifier=knn", "features.bins=[4,2,2]", "features.edge_bins=4"],
    "svm": ["+experiment=cov_prototype", "classifier=svm", "classifier.landmarks=16", "pooling=hard"],
    "rich_features": ["+experiment=cov_fast", *SMALL_NET, "retrieval=combined"],
    "region_words": ["+experiment=bow_regions", "only=IBOW+ColHist+DWT", "words=4", "classifier.landmarks=16"],
    "image_words": ["+experiment=bow_images", "only=PIBOW_L2+WPColMom_L2", "words=4"],
    "encoder": [
        "+experiment=cov_accurate",
        "only=cov_accurate",
        "classifier.width=16",
        *("features.name=test_vit", "features.size=80", "features.pretrained=false"),
    ],
}
SEARCHES = [
    {},
    {"words": "lots of sky, no rocks"},
    {"words": "foliage on the left or water at the bottom"},
    {"words": "sky in the top half"},
    {"words": "lava"},
    {"words": "forests"},
    {"words": "our woods"},
    {"after": "2021", "before": "2024"},
    {"like": "/album/04.jpg", "unlike": "/album/10.jpg"},
]


def draw_album(scenes: Path) -> dict[Path, dict[tuple[int, int], str]]:
    """Eighteen photos, every third with a red patch. Returns the labels for half of the patches."""
    labels = {}
    ALBUM.mkdir()
    for number, source in enumerate(sorted(scenes.glob("images/*/*"))):
        pixels, path = np.array(Image.open(source).resize((120, 90))), ALBUM / f"{number:02}.jpg"
        top, left = number % 5, number % 7
        if number % 3 == 0:
            pixels[9 * top : 9 * top + 36, 12 * left : 12 * left + 36] = 235, 60, 10
        if number % 6 == 0:
            labels[path] = {(row, col): "lava" for row in range(top, top + 4) for col in range(left, left + 3)}
        exif = Image.Exif()
        exif.get_ifd(0x8769)[0x9003] = f"{2010 + number}:06:01 12:00:00"
        Image.fromarray(pixels).save(path, quality=85, exif=exif)
    shutil.copy(ALBUM / "01.jpg", ALBUM / "copy of 01.jpg")
    shutil.copy(ALBUM / "02.jpg", ALBUM / "left out.jpg")
    (ALBUM / "broken.jpg").write_text("not a photo")
    return labels


def answers(library: scenecov.Library, searches: list[dict[str, str]]) -> list[dict[str, object]]:
    found = []
    for search in searches:
        matches = library.search(**search, k=99)
        facts = [[m.id, list(map(str, m.paths)), m.score, m.category, m.concepts, str(m.taken)] for m in matches]
        found.append({"search": search, "matches": facts})
    return found


def make_index(scenes: Path, out: Path) -> dict[str, object]:
    labels = draw_album(scenes)
    with scenecov.Library(out / "index", "cpu") as library:
        library.index(ALBUM, "models/context", exclude="left out.jpg")
        for path, regions in labels.items():
            library.teacher.label(path, regions)
        library.teacher.define_category("our woods", [ALBUM / f"{number:02}.jpg" for number in (3, 4, 5)])
        library.teacher.apply(library.teacher.train())
        columns.write_segments(library.database, library.model_info(), 1)
        (ALBUM / "12.jpg").unlink()  # a labelled photo that has left the collection, and is still in the columns
        library.index()
        painted = {photo: sorted(library.teacher.labels(photo).items()) for photo in library.teacher.labelled()}
        expected = {"taught": answers(library, SEARCHES), "labels": painted}
    with tempfile.TemporaryDirectory() as scratch:
        undone = scenecov.Library(shutil.copytree(out / "index", Path(scratch, "index")), "cpu")
        undone.teacher.undo()
        expected["undone"] = answers(undone, [search for search in SEARCHES if search.get("words") != "lava"])
    shutil.move(ALBUM, out / "album")
    (out / "index" / "index.lock").unlink(missing_ok=True)
    return expected


@torch.no_grad()
def outputs(model: str, photos: list[Path]) -> dict[str, object]:
    found = scenecov.load(model).describe([scenecov.read_image(photo) for photo in photos])._asdict()
    return {name: found[name].tolist() for name in ("cov", "embedding", "category_scores") if found[name] is not None}


def examples(checkout: Path) -> str:
    """The manual's blocks of code, under the names of their pages."""
    text = "# The examples in the manual of commit fbf44c2\n"
    for page in [checkout / "README.md", *sorted(checkout.glob("docs/*.md"))]:
        blocks = re.findall(r"^```(?:python|sh|yaml)\n.*?^```\n", page.read_text(), re.DOTALL | re.MULTILINE)
        text += f"\n## {page.name}\n\n" + "\n".join(blocks)
    return text


def main(checkout: Path, out: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        write_demo(scenes := Path(scratch, "scenes"), per_category=3)
        for name, settings in MODELS.items():
            quick = ["data.per_category=4", "folds=2", "max_folds=1", "trainer.max_epochs=2", "size=[80,80]"]
            command = [sys.executable, "-m", "scenecov.train", *quick, *settings, f"output_dir={scratch}/{name}"]
            subprocess.run(command, check=True)
            shutil.copytree(Path(scratch, name, "model"), out / "models" / name)
        expected = make_index(scenes, out)
    photos = [out / "album" / name for name in ("00.jpg", "07.jpg")]
    expected["models"] = {name: outputs(str(out / "models" / name), photos) for name in MODELS}
    shutil.copytree(Path(scenecov.__file__).parent / "shipped", out / "shipped", dirs_exist_ok=True)
    expected["shipped"] = {name: outputs(name, photos) for name in ("fast", "accurate")}
    (out / "expected.json").write_text(json.dumps(expected) + "\n")
    (out / "manual.txt").write_text(examples(checkout))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path.cwd())
