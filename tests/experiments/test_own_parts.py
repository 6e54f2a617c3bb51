"""A feature and a classifier from a package outside the checkout, as docs/own-parts.md shows."""

import json
import re
from pathlib import Path

from helpers import QUICK, masks_data, python

PAGE = Path(__file__).parents[2] / "docs" / "own-parts.md"


def test_the_documented_package_trains_saves_loads_and_is_never_stale(scenes, tmp_path):
    for name, content in re.findall(r"```\w+\n# (\S+\.(?:py|yaml))\n(.*?)```", PAGE.read_text(), re.DOTALL):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)

    def accuracy(output):
        arguments = "--config-dir", "myconf", "+experiment=mine", f"output_dir={output}", "grid=[6,8]"
        arguments += *QUICK, *masks_data(scenes)
        result = python("-B", "-m", "scenecov.train", *arguments, cwd=tmp_path)
        assert result.returncode == 0, result.stderr
        return json.loads((tmp_path / output / "metrics.json").read_text())["rows"]["mine"]["share_error"]

    first = accuracy("first")
    use = "import scenecov, torch; print(scenecov.load('first/model'{})(torch.rand(1, 3, 40, 40)).shape)"
    assert "trust=['myparts']" in python("-B", "-c", use.format(""), cwd=tmp_path).stderr
    assert python("-B", "-c", use.format(", trust=['myparts']"), cwd=tmp_path).stdout == "torch.Size([1, 27])\n"
    helper = tmp_path / "myparts" / "indices.py"  # not even the file that defines the feature
    helper.write_text(helper.read_text().replace("2 * green", "9 * blue"))
    assert accuracy("second") != first
