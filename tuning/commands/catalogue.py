"""List the presets, methods and components that there are to choose from."""

import inspect
import json
from argparse import ArgumentParser, Namespace

from rllib_models.config.components import BUILT_IN, ROLES, find
from rllib_models.config.defaults import METHODS, PRESETS
from tuning.commands import flags

USAGE = "[KIND] [--json]"
_ROLES = {f"{role}s" if role in ROLES else role: role for role, names in BUILT_IN.items() if names}
_KINDS = ("presets", "methods", *_ROLES)


def configure(parser: ArgumentParser) -> None:
    """Add this command's flags."""
    parser.add_argument("kind", nargs="?", choices=_KINDS, type=str.lower, metavar="KIND", help=", ".join(_KINDS))
    flags.add_json(parser)


def run(given: Namespace) -> None:
    """Do what the flags ask."""
    found = {kind: described(kind) for kind in _KINDS if given.kind in (None, kind)}
    if given.json:
        print(json.dumps(found))
        return
    width = max(len(name) for lines in found.values() for name in lines)
    sections = (
        "\n".join([kind.capitalize(), *(f"  {name:{width}}  {text}" for name, text in lines.items())])
        for kind, lines in found.items()
    )
    print(*sections, sep="\n\n")


def described(kind: str) -> dict[str, str]:
    """A line for each name of a kind."""
    if kind in _ROLES:
        texts = {name: inspect.getdoc(find(_ROLES[kind], name)) or "" for name in BUILT_IN[_ROLES[kind]]}
        return {name: text.partition("\n")[0].removesuffix(".") for name, text in texts.items()}
    return {name: table["description"] for name, table in (PRESETS if kind == "presets" else METHODS).items()}
