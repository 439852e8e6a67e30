"""Flags made from the settings models, and the options that several commands share."""

import os
from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel

from commgscan.config import PRESETS, GameConfig, WorldConfig
from commgscan.errors import UsageError
from rllib_models.config.components import BUILT_IN
from rllib_models.config.components.tables import TABLES, root_of
from rllib_models.config.fields import AgentSettings, LearningSettings, ResetSettings, RewardSettings, RunSettings
from rllib_models.config.methods import METHODS, resolve
from rllib_models.config.paths import user_path
from rllib_models.config.settings import Settings
from rllib_models.storage.folders import parse_toml
from rllib_models.storage.settings_file import SettingsFile

MAX_COUNT = 1000
SETTINGS_GROUPS = (RunSettings, WorldConfig, GameConfig, AgentSettings, RewardSettings, LearningSettings, ResetSettings)
_USUAL_SETTINGS = ("preset", "method", "seed", "episodes", "workers")
# These would be taken for the arguments of the same names in `tuning.api`.
_NO_SETTINGS = {"out", "resume", "address", "cpus", "parallel", "seeds", "methods", "options"}


def own_fields(model: type[BaseModel]) -> dict[str, Any]:
    """A model's documented fields, without those that it inherits."""
    return {
        name: field for name, field in model.model_fields.items() if name in model.__annotations__ and field.description
    }


def choices(name: str, field: Any) -> tuple[str, ...]:
    """The names that a setting takes, if it has a list of them."""
    named = {"preset": tuple(PRESETS), "method": tuple(METHODS)} | BUILT_IN
    return get_args(field.annotation) if get_origin(field.annotation) is Literal else tuple(named.get(name, ()))


def add_model(parser: ArgumentParser, model: type[BaseModel], without: tuple[str, ...] = ()) -> None:
    """One flag for each field. Values stay text, so flags and TOML get the same checks and the same messages."""
    fields = {name: field for name, field in own_fields(model).items() if name not in (*without, *TABLES, "borrowed")}
    _add_fields(parser.add_argument_group(model.__doc__), fields)


def _add_fields(group: Any, fields: dict[str, Any]) -> None:
    for name, field in fields.items():
        default = ",".join(field.default) if isinstance(field.default, tuple) else field.default
        text = field.description + (f": {', '.join(options)}" if (options := choices(name, field)) else "")
        shape: dict[str, Any] = {"metavar": "N" if field.annotation in (int, float, int | str) else "NAME"}
        if field.annotation is bool:
            shape = {"action": BooleanOptionalAction}
        elif get_origin(field.annotation) is tuple:
            shape = {"metavar": "A[,B]", "nargs": "+"}
        elif get_origin(field.annotation) is dict:
            shape = {"metavar": "NAME=VALUES", "nargs": "+"}
        flag = f"--{name.replace('_', '-')}"
        group.add_argument(
            flag, default=SUPPRESS, help=text + ("" if default in (None, "", {}) else f" ({default})"), **shape
        )


def add_settings(parser: ArgumentParser, without: tuple[str, ...] = ()) -> None:
    """--config and the usual settings, among the command's own flags, and then all others by subject."""
    parser.add_argument("--config", type=Path, metavar="F.toml", help="settings from a file; flags override them")
    text = "a setting by its dotted name, as in speaker_options.layers=3 or losses.spread.use=my_lab:spread; repeatable"
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE", help=text)
    _add_fields(parser, {name: Settings.model_fields[name] for name in _USUAL_SETTINGS if name not in without})
    for model in SETTINGS_GROUPS:
        add_model(parser, model, (*without, *_USUAL_SETTINGS))


def add_output(parser: ArgumentParser, parallel: bool = True) -> None:
    """Where results go, and which Ray makes them."""
    parser.add_argument("--out", type=Path, metavar="DIR", help="where results go (a new folder in runs/)")
    parser.add_argument("--resume", action="store_true", help="continue what --out holds")
    address = os.environ.get("RAY_ADDRESS") or None
    parser.add_argument("--address", default=address, metavar="ADDR", help="a Ray cluster to use (RAY_ADDRESS)")
    parser.add_argument("--cpus", type=positive, metavar="N", help="CPUs for a private Ray (all that it may use)")
    if parallel:
        parser.add_argument("--parallel", type=positive, metavar="N", help="most trials at once (as many as fit)")


def where(given: Namespace) -> dict[str, Any]:
    """The flags that say which Ray to use, and how much of it, as arguments for `tuning.api`."""
    return {name: getattr(given, name) for name in ("address", "cpus", "parallel") if name in given}


def add_run(parser: ArgumentParser, help: str = "a run's folder", **folder: Any) -> None:
    """A run to read, and a seed for its scenes. `folder` changes how the first is given."""
    parser.add_argument("folder", type=Path, metavar="DIR", help=help, **folder)
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="picks the scenes (0)")


def add_scoring(parser: ArgumentParser, episodes: str = "scenes for each rate (2,048)") -> None:
    """How many episodes trained agents play, and through how much noise."""
    parser.add_argument("--episodes", type=int, metavar="N", help=episodes)
    parser.add_argument(
        "--channel-noise", type=float, metavar="P", help="channel noise to use instead of that of training"
    )


def scoring(given: Namespace) -> dict[str, Any]:
    """The flags of `add_scoring` and the seed, as arguments for `tuning.api`."""
    return {name: getattr(given, name) for name in ("seed", "episodes", "channel_noise")}


def add_json(parser: ArgumentParser) -> None:
    """The flag for output that a program reads."""
    parser.add_argument("--json", action="store_true", help="print one JSON object and nothing else")


def add_seeds(parser: ArgumentParser, default: str) -> None:
    """The flag for how many seeds each arm gets."""
    parser.add_argument("--seeds", type=positive, metavar="N", help=f"seeds for each arm ({default})")


def positive(text: str) -> int:
    """A flag's value as a count."""
    if not text.strip().isdecimal() or not 1 <= int(text) <= MAX_COUNT:
        raise ArgumentTypeError(f"give a whole number from 1 to {MAX_COUNT}, not {text!r}")
    return int(text)


def flag_values(given: Namespace, model: type[BaseModel] = Settings) -> dict[str, Any]:
    """The values of a model's fields that were given as flags."""
    values = {name: value for name, value in vars(given).items() if name in model.model_fields}
    values = {name: ",".join(value) if isinstance(value, list) else value for name, value in values.items()}
    for name, text in assignments("--set", given.set if model is Settings else (), "speaker_options.layers=3").items():
        if root_of(name) not in Settings.model_fields:
            resolve({name: None})  # Raises, with the nearest known name.
        values[name] = (
            parse_toml(f"v = {text}", Path(f"--set {name}"))["v"] if text.startswith(tuple("[{\"'")) else text
        )
    return values


def assignments(flag: str, texts: Iterable[str], example: str) -> dict[str, str]:
    """The names and values of a flag that takes NAME=VALUE."""
    found = {}
    for text in texts:
        name, equals, value = text.partition("=")
        if not equals:
            raise UsageError(f"{flag} takes a name, = and a value, as in {example}; got {text!r}.")
        root, dot, rest = name.strip().partition(".")
        found[root.replace("-", "_") + dot + rest] = value.strip()
    return found


def settings_file(given: Namespace) -> SettingsFile | None:
    """The file that --config names."""
    if not given.config:
        return None
    file = SettingsFile(user_path(given.config))
    if file.values.keys() & {"arms", "sweep"}:
        raise UsageError(f"{given.config} describes a comparison. Give it to commgscan compare.")
    if misplaced := file.values.keys() & _NO_SETTINGS:
        raise UsageError(f"{given.config} has {misplaced.pop()!r}, which is no setting. Give it as a flag.")
    return file


def settings_values(given: Namespace, file: SettingsFile | None) -> dict[str, Any]:
    """The settings file's values, with the flags' on top."""
    return file.under(flag_values(given)) if file else flag_values(given)
