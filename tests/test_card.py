import re

import pytest
import yaml
from helpers import blots, tiny_model
from markdown_it import MarkdownIt
from torch import nn

from scenecov import SceneModel


def test_the_card_follows_the_model_and_has_the_hubs_metadata(tmp_path):
    model = tiny_model()
    model.save(tmp_path)
    model.concepts = ["lava", "ash"]
    model.save(tmp_path)
    _, metadata, text = (tmp_path / "README.md").read_text("utf-8").split("---\n")
    assert yaml.safe_load(metadata)["library_name"] == "scenecov"
    assert "`lava`, `ash`" in text and "`up`" not in text and "40×40" in text and "ContextNet" in text


@pytest.mark.parametrize("model", [tiny_model, lambda: SceneModel(nn.ZeroPad2d(1), size=(10, 10))])
def test_its_example_runs(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model().save("FOLDER")
    blots(0).save("photo.jpg")
    example = re.search("```python\n(.*?)```", (tmp_path / "FOLDER/README.md").read_text("utf-8"), re.DOTALL)
    exec(example[1], names := {})
    assert len(names["found"].embedding) == 1


@pytest.mark.parametrize(
    "edit",
    [
        lambda card: b"Mine \xff",
        lambda card: b"",
        lambda card: card + b"More.",
        lambda card: card.replace(b"up", b"UP"),
    ],
    ids=["written", "emptied", "added to", "reworded"],
)
def test_a_users_readme_is_never_overwritten(edit, tmp_path):
    tiny_model().save(tmp_path)
    file = tmp_path / "README.md"
    file.write_bytes(theirs := edit(file.read_bytes()))
    tiny_model(seed=1).save(tmp_path)
    assert file.read_bytes() == theirs


def test_a_link_is_left_alone(tmp_path):
    (tmp_path / "README.md").symlink_to("docs/not written yet.md")
    tiny_model().save(tmp_path)
    assert (tmp_path / "README.md").is_symlink()


def test_names_stay_text(tmp_path):
    model = tiny_model()
    model.concepts, model.note = ["<img src=x>", "`a` *b* ``c"], "[link](x)\n\n# title \udcff"
    model.save(tmp_path)
    blocks = MarkdownIt().parse((tmp_path / "README.md").read_text("utf-8"))
    code = {span.content for block in blocks for span in block.children or [] if span.type == "code_inline"}
    assert code >= {*model.concepts, "[link](x) # title \\udcff"}
