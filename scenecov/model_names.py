"""From a model's name to its folder: a shipped model, a path, or a repository on the Hugging Face hub."""

import os
import re
from pathlib import Path

from scenecov import hub
from scenecov.errors import InputError
from scenecov.saving import CONFIG, WEIGHTS, read_config

SHIPPED = Path(__file__).parent / "shipped"
_HUB_PREFIXES = ("hf-hub:", "hf_hub:")  # timm takes both
_HUB_NAME = re.compile(r"hf[-_]hub:(?P<repository>[\w.-]+/[\w.-]+)(@(?P<revision>[^@\s]+))?")


def model_folder(name: str | os.PathLike[str]) -> Path:
    """The folder of a shipped model's name, of ``hf-hub:OWNER/NAME[@REVISION]``, or ``name`` itself.

    A shipped name wins; write ``./fast`` for a folder.
    """
    if os.fspath(name).startswith(_HUB_PREFIXES):
        return _hub_folder(os.fspath(name))
    shipped = sorted(path.parent.name for path in SHIPPED.glob(f"*/{CONFIG}"))
    folder = SHIPPED / name if name in shipped else Path(name).expanduser()
    if (folder / "model" / CONFIG).is_file():  # a run's output folder
        folder = folder / "model"
    if not folder.is_dir():
        raise InputError(
            f"{name} is not a model folder or one of the models {', '.join(shipped)}. "
            "For a model on the Hugging Face hub, write hf-hub:OWNER/NAME."
        )
    return folder


def _hub_folder(name: str) -> Path:
    """Only the config and the weights are fetched, both from one commit."""
    parts = _HUB_NAME.fullmatch(name)
    if parts is None:
        raise InputError(f"{name} does not name a model on the hub. Write hf-hub:OWNER/NAME, or end it in @REVISION.")

    def fetch(filename: str, revision: str | None) -> tuple[Path, str]:
        try:
            return hub.fetch(parts["repository"], filename, revision)
        except Exception as error:  # the hub's client raises its own types, and those of the HTTP library beneath it
            raise InputError(f"Cannot fetch {filename} of {name}: {hub.cause_of(error)}") from error

    config, commit = fetch(CONFIG, parts["revision"])
    read_config(config.parent)  # another library's model is refused before its weights are downloaded
    fetch(WEIGHTS, commit)
    return config.parent
