"""Which component an option's bare name reaches."""

from typing import Any

from commgscan.errors import UsageError, nearest
from rllib_models.config.components import BUILT_IN, ROLES, TERMS
from rllib_models.config.components.options import Option, built_in_options, takes_any_option
from rllib_models.config.components.terms import KEYS
from rllib_models.config.names import SHORT_NAMES, key_of, root_of, table_of
from rllib_models.config.settings import Part, Settings


def is_bare(name: str) -> bool:
    """Whether a name can only be that of some component's option."""
    return name not in SHORT_NAMES and root_of(name) not in Settings.model_fields


def is_option(path: str) -> bool:
    """Whether a full name is that of an option, and not of a setting or of a term's own key."""
    root = root_of(path)
    return (
        path.count(".") == (2 if root in TERMS else 1)
        and bool(table_of(path))
        and key_of(path) not in KEYS.get(root, ())
    )


def paths_of(name: str, settings: Settings) -> list[str]:
    """The full names that a bare one stands for. A built-in option that the run lacks is kept in its role's table."""
    having = [part for part in settings.parts(idle=True) if name in part.options]
    in_use = settings.parts()
    having = [part for part in having if part.role == "game"] or [part for part in having if part in in_use] or having
    paths = [f"{part.table}.{name}" for part in having]
    if len(having) > 1 and not _share(name, having):
        raise UsageError(f"Several parts of this run have an option {name}. Give {' or '.join(paths)}.")
    if paths:
        return paths
    require_known(name, settings)
    return [f"{role}_options.{name}" for role in ROLES if name in built_in_options()[role]]


def require_known(name: str, settings: Settings | None = None) -> None:
    """Refuse a name that is no setting, and no option of a built-in component or of the run's own."""
    if not is_bare(name):
        return
    options = [name for by_name in built_in_options().values() for name in by_name]
    options += [name for part in (settings.parts(idle=True) if settings else ()) for name in part.options]
    if name not in options:
        known = dict.fromkeys([*Settings.model_fields, *SHORT_NAMES, *options])
        raise UsageError(f"Unknown setting {name!r}. {nearest(name, known, 'setting')}")


def option_in(part: Part, name: str, or_built_in: bool) -> Option | None:
    """A part's option; or one that it lacks, but that the built-in component whose place it takes may have."""
    if name in part.options:
        return part.options[name]
    if takes_any_option(part.component):
        return Option(Any, None)
    built_in = built_in_options()[part.role].get(name) if or_built_in else None
    return built_in.option if built_in and (part.role in ROLES or part.name in built_in.owners) else None


def takes(part: Part, name: str) -> bool:
    """Whether a part's own component can be given an option."""
    return option_in(part, name, or_built_in=False) is not None


def unknown_option(part: Part, name: str) -> UsageError:
    """The error for an option that a part cannot be given."""
    owner = getattr(part.component, "__name__", part.use)
    return UsageError(f"Unknown option {part.table}.{name} of {owner}. {nearest(name, part.options, 'option')}")


def _share(name: str, parts: list[Part]) -> bool:
    """Whether it is one option that several built-in components have, as pseudo_messages is."""
    uses = {part.use for part in parts if part.use in BUILT_IN[part.role]}
    return len(uses) == len(parts) and all(part.options[name] == parts[0].options[name] for part in parts)
