"""Starting an entry point under Hydra, with plain messages for plain mistakes."""

import atexit
import gc
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import InstantiationException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from scenecov.errors import InputError
from scenecov.terminal import escape_unencodable, fail

_PACKAGE = Path(__file__).parents[1]
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"  # in a wheel, or in a checkout
_PATH_SETTING = re.compile(
    r"\+*(output_dir|cache_dir|init|teacher|model|photos|siftflow|against|data\.(?:[\w.]+\.)?"
    r"(?:root|images|masks|labels|test_list|groups|categories|(?:labelmap|annotations)(?!=[\[{])))"
    r"=(?!['\"$]|null$)(.+)",
    re.DOTALL,
)
_NOT_A_NAME = re.compile(r"null|true|false|[-+]?[\d.]+|\{.*", re.IGNORECASE)

OmegaConf.register_new_resolver("either", lambda first, second: second if first is None else first, replace=True)


def quote_paths(arguments: list[str]) -> list[str]:
    """Quote path settings, since Hydra's grammar refuses brackets, accents and "=". In a sweep, commas part values."""
    sweep = "--multirun" in arguments or "-m" in arguments

    def quoted(argument: str) -> str:
        if not (match := _PATH_SETTING.fullmatch(argument)):
            return argument
        values = match[2].split(",") if sweep else [match[2]]
        return argument[: match.start(2)] + ",".join(_in_quotes(value) for value in values)

    return [quoted(argument) for argument in arguments]


def _in_quotes(text: str) -> str:
    """In Hydra's grammar, a backslash needs escaping only before a quote, the closing one included."""
    doubled = re.sub(r"(\\+)(?='|$)", r"\1\1", text)
    return "'" + doubled.replace("'", r"\'") + "'"


def _check_group_choices(arguments: list[str]) -> None:
    """Hydra ends in a traceback where a group is given null, a number or a truth value for the name of a file."""
    for argument in arguments:
        group, _, values = argument.lstrip("+").partition("=")
        names = sorted(file.stem for file in CONF.glob("*/*.yaml") if file.parent.name == group)
        if names and any(_NOT_A_NAME.fullmatch(value) for value in values.split(",")):
            without = " To have none, write '~embedding'." if group == "embedding" else ""
            fail(f"{argument}: {group} takes the name of a config. Choose from: {', '.join(names)}.{without}")


def config_choices(settings: dict[str, Any]) -> dict[str, str]:
    """The file that each group of the settings comes from, such as ``fast`` for ``features``, if Hydra runs this job.

    A group is left out if another class has taken the place of its file's.
    """
    if not HydraConfig.initialized():
        return {}
    runtime, found = HydraConfig.get().runtime, {}
    folders = [Path(source.path) for source in runtime.config_sources if source.schema == "file"]
    for group, choice in runtime.choices.items():
        if not isinstance(settings.get(group), dict):
            continue
        files = [file for folder in folders if (file := folder / group / f"{choice}.yaml").is_file()]
        its_class = OmegaConf.select(OmegaConf.load(files[0]), "_target_") if files else None
        if files and its_class in (None, settings[group].get("_target_")):
            found[group] = choice
    return found


def _collect_garbage_seldom() -> None:
    """torch and Lightning make a million objects that stay. Python would search them often, and again as it ends."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)


def launch(
    job: Callable[[DictConfig], Any], config_name: str, stopped: str = "Stopped. The same command goes on from here."
) -> None:
    """Run ``job`` on the config that the command line composes; in a sweep, each in a numbered subfolder."""

    def guarded(config: DictConfig) -> None:
        if (state := HydraConfig.get()).mode == RunMode.MULTIRUN:
            home = Path(state.sweep.dir).parents[1] if config.output_dir is None else Path(str(config.output_dir))
            config.output_dir = str(home / str(state.job.num))
        try:
            job(config)
        except InstantiationException as error:
            if isinstance(error.__cause__, InputError):
                fail(error.__cause__)
            message, _, _ = str(error).partition("\nfull_key")
            fail(message.replace("\n", " "))
        except OmegaConfBaseException as error:
            fail(str(error).splitlines()[0])
        except (InputError, OSError) as error:
            fail(error)
        except MemoryError as error:
            fail(str(error) or "There is not enough memory.")
        except KeyboardInterrupt:
            fail(stopped, 130)

    _collect_garbage_seldom()
    escape_unencodable()
    _check_group_choices(sys.argv[1:])
    sys.argv[1:] = quote_paths(sys.argv[1:])
    guarded.__module__ = "__main__"  # Hydra then takes the config path as a folder, and not as a package
    hydra.main(str(CONF), config_name, version_base="1.3")(guarded)()
