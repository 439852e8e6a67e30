"""Flags made from the settings and from the components' options."""

import re
from argparse import SUPPRESS, Action, ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from commgscan.config import ChannelConfig, HoldoutConfig
from commgscan.errors import UsageError
from rllib_models.config.components import BUILT_IN, TERMS, find
from rllib_models.config.components.options import REQUIRED, Derived, built_in_options, options_of
from rllib_models.config.components.terms import STANDING_TERMS
from rllib_models.config.defaults import METHODS, PRESETS
from rllib_models.config.fields import (
    AgentSettings,
    GameSettings,
    LearningSettings,
    ResetSettings,
    RewardSettings,
    RunSettings,
)
from rllib_models.config.names import SHORT_NAMES, TABLES, require_agreement
from rllib_models.config.paths import user_path
from rllib_models.config.settings import Settings
from rllib_models.storage.folders import parse_toml
from rllib_models.storage.settings_file import SettingsFile

SETTINGS_GROUPS = (
    RunSettings,
    GameSettings,
    HoldoutConfig,
    ChannelConfig,
    AgentSettings,
    RewardSettings,
    LearningSettings,
    ResetSettings,
)
_SHORT_MEANINGS = {
    "lambda1": "the reward for messages that reveal the concept",
    "coverage_to": "who is paid for that: both, speaker, listener or dialogue",
    "lambda3": "the reward for moving the listener's policy",
    "length_cost": "what the speaker pays for each symbol before a message's end",
    "sparsity": "the penalty on each input that modular, per-action and bilinear networks read",
    "policy_sparsity": "a group-lasso penalty on each slot that a policy reads",
    "imitation": "the listener's cross-entropy with the game's right actions",
    "barrier": "the pull on actions that the listener has made very unlikely",
}
_USUAL_SETTINGS = ("preset", "method", "seed", "episodes", "workers")
# These would be taken for the arguments of the same names in `tuning.api`.
_NO_SETTINGS = {
    "out",
    "resume",
    "address",
    "cpus",
    "parallel",
    "seeds",
    "methods",
    "options",
    "config",
    "tune",
    "parts",
    "tracker",
}


def own_fields(model: type[BaseModel]) -> dict[str, Any]:
    """A model's documented fields, without those that it inherits."""
    return {
        name: field for name, field in model.model_fields.items() if name in model.__annotations__ and field.description
    }


def choices(name: str, field: Any) -> tuple[str, ...]:
    """The names that a setting takes, if it has a list of them."""
    named = {"preset": tuple(PRESETS), "method": tuple(METHODS)} | BUILT_IN
    return get_args(field.annotation) if get_origin(field.annotation) is Literal else tuple(named.get(name, ()))


def add_model(parser: ArgumentParser, model: type[BaseModel], without: tuple[str, ...] = ()) -> list[Action]:
    """One flag for each field. Values stay text, so flags and TOML get the same checks and the same messages."""
    fields = {
        name: field
        for name, field in own_fields(model).items()
        if name not in (*without, *TABLES, "borrowed", "data_sha256")
    }
    group = parser.add_argument_group(model.__doc__)
    actions = [_add_field(group, name, field, choices(name, field)) for name, field in fields.items()]
    for name in (name for name, field in fields.items() if bool in get_args(field.annotation)):
        group.add_argument(_flag(f"no_{name}"), dest=name, action="store_false", default=SUPPRESS, help=SUPPRESS)
    return actions


def _add_field(group: Any, name: str, field: FieldInfo, names: tuple[str, ...] = ()) -> Action:
    default = ",".join(field.default) if isinstance(field.default, tuple) else field.default
    text = (field.description or "") + (f": {', '.join(names)}" if names else "")
    shape: dict[str, Any] = {"metavar": "N" if field.annotation in (int, float, int | str) else "NAME"}
    if field.annotation is bool:
        shape = {"action": BooleanOptionalAction}
    elif bool in get_args(field.annotation):  # A switch that also takes a name.
        shape = {"metavar": "NAME", "nargs": "?", "const": True}
    elif get_origin(field.annotation) is tuple:
        shape = {"metavar": "A[,B]", "nargs": "+"}
    elif get_origin(field.annotation) is dict:
        shape = {"metavar": "NAME=VALUES", "nargs": "+"}
    text += "" if default in (None, "", {}) else f" ({default})"
    return group.add_argument(_flag(name), default=SUPPRESS, help=text, **shape)


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def add_settings(parser: ArgumentParser, without: tuple[str, ...] = ()) -> None:
    """--config and the usual settings, among the command's own flags. --help-all shows the others too."""
    for name in _USUAL_SETTINGS:
        if name not in without:
            _add_field(parser, name, Settings.model_fields[name])
    parser.add_argument("--config", type=Path, metavar="F.toml", help="settings from a file; flags override them")
    text = "a setting by its dotted name, as in speaker_options.layers=3 or losses.spread.use=my_lab:spread; repeatable"
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE", help=text)
    others = [action for model in SETTINGS_GROUPS for action in add_model(parser, model, (*without, *_USUAL_SETTINGS))]
    parser.add_argument("--help-all", action=_FullHelp, hidden=others, help="show every setting and option, and exit")
    parser.epilog = (
        "Every setting and every component's option is a flag too, as in --grid-size 6, --lambda1 0.5 or --ppo-clip "
        "0.1. `commgscan list` shows the presets, methods and components."
    )
    parser.set_defaults(bare_names={})


class _FullHelp(Action):
    """Keeps some flags out of --help, and shows them with the components' options, which take seconds to load."""

    def __init__(self, option_strings: list[str], dest: str, hidden: list[Action], help: str) -> None:
        super().__init__(option_strings, dest, nargs=0, default=SUPPRESS, help=help)
        self.texts = [(action, action.help) for action in hidden]
        for action in hidden:
            action.help = SUPPRESS

    def __call__(self, parser: ArgumentParser, *unused: Any) -> None:  # type: ignore[override]
        for action, text in self.texts:
            action.help = text
        group = parser.add_argument_group("Weights of the built-in terms, and who is paid")
        for name, field in short_name_fields().items():
            _add_field(group, name, field)
        parser.conflict_handler = "resolve"  # Two components may have an option of one name.
        for title, fields in option_fields().items():
            group = parser.add_argument_group(f"Options of the {title}")
            for name, field in fields.items():
                if name in Settings.model_fields:  # A bare name would reach the setting.
                    group.add_argument(f"--set game_options.{name}=", metavar="NAME", help=field.description)
                else:
                    _add_field(group, name, field, choices(name, field))
        parser.print_help()
        parser.exit()


def short_name_fields() -> dict[str, FieldInfo]:
    """The keys of the standing terms that have names of their own."""
    fields = {}
    for name, path in SHORT_NAMES.items():
        kind, term, key = path.split(".")
        if key in STANDING_TERMS[kind][term]:
            default = STANDING_TERMS[kind][term][key]
            fields[name] = FieldInfo(annotation=type(default), default=default, description=_SHORT_MEANINGS[name])
    return fields


def option_fields() -> dict[str, dict[str, FieldInfo]]:
    """The built-in components' options, under the words for those that have them."""
    found: dict[str, dict[str, FieldInfo]] = {}
    for role, options in built_in_options().items():
        for name, (_, owners) in options.items():
            own = {use: options_of(role, find(role, use))[name] for use in owners}
            for option in own.values():  # One name may have other defaults in other components.
                alike = ", ".join(use for use, each in own.items() if each == option)
                default = None if isinstance(option.default, Derived) or option.default is REQUIRED else option.default
                field = FieldInfo.from_annotated_attribute(option.annotation, default)
                found.setdefault(f"{TERMS.get(role, role)} {alike}", {})[name] = field
    return found


def bare_names(parser: ArgumentParser, words: list[str]) -> dict[str, Any]:
    """The values of flags that no parser knows, since only a run's components can say which options there are."""
    given: dict[str, list[str]] = {}
    for word in words:
        if flag := re.fullmatch(r"--([^\W\d][\w-]*)(?:=(.*))?", word, re.S):
            latest = given[flag[1].replace("-", "_")] = [] if flag[2] is None else [flag[2]]
        elif given:
            latest.append(word)
        else:
            parser.error(f"unrecognized arguments: {word}")
    own = [flag for flag in parser._option_string_actions if flag[2:].replace("-", "_") not in Settings.model_fields]
    values: dict[str, Any] = {}
    for name, texts in given.items():
        mistyped = get_close_matches(_flag(name), own, n=1, cutoff=0.85)
        if mistyped or name in (*_NO_SETTINGS, *Settings.model_fields):
            parser.error(
                f"unrecognized arguments: {_flag(name)}" + "".join(f". Did you mean {each}?" for each in mistyped)
            )
        values |= {name: ",".join(texts)} if texts else {name.removeprefix("no_"): not name.startswith("no_")}
    return values


def flag_values(given: Namespace, model: type[BaseModel] = Settings) -> dict[str, Any]:
    """The values of a model's fields that were given as flags."""
    values = {name: value for name, value in vars(given).items() if name in model.model_fields}
    values = {name: ",".join(value) if isinstance(value, list) else value for name, value in values.items()}
    if model is not Settings:
        return values
    values |= given.bare_names
    for name, text in assignments("--set", given.set, "speaker_options.layers=3").items():
        if name in _NO_SETTINGS:
            raise UsageError(f"--set takes a setting, and {name!r} is none.")
        value = parse_toml(f"v = {text}", Path(f"--set {name}"))["v"] if text.startswith(tuple("[{\"'")) else text
        require_agreement((_flag(name), values.get(name, value)), (f"--set {name}", value))
        values[name] = value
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
