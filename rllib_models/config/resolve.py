"""From layers of values to a run's settings. Each is spelt out in full names first, so a later one always wins."""

import inspect
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from commgscan.errors import UsageError, validated
from commgscan.games.base import require_game
from commgscan.games.files import sha256
from commgscan.presets import PRESETS, preset_under, require_game_of
from rllib_models.config.checks import check_together
from rllib_models.config.components import BUILT_IN, TERMS, checked_name, find
from rllib_models.config.components.options import REQUIRED, Derived, Option, arguments_for, savable
from rllib_models.config.components.terms import KEYS
from rllib_models.config.defaults import ANY, DERIVED, FOR, OWN, PRESET, WHEN, Defaults, defaults_for, labels_of
from rllib_models.config.names import SHORT_NAMES, flattened, key_of, require_agreement, root_of, table_of
from rllib_models.config.paths import user_path
from rllib_models.config.routing import is_bare, is_option, option_in, paths_of, takes, unknown_option
from rllib_models.config.settings import Part, Settings, with_checked_terms

Values = Mapping[str, Any]

# One round finds the components, the next their options, and the last the defaults that depend on those.
_ROUNDS = 3


class Resolution(NamedTuple):
    """A run's settings, and the layer that gave each value, by its full name."""

    settings: Settings
    layers: dict[str, str]


class _Given(NamedTuple):
    value: Any
    spelling: str
    layer: str


def resolve_layers(*layers: Values, defaults: Defaults | None = None) -> Settings:
    """Checked settings, with no folder read. `storage.borrowed.resolve` adds what a run takes from others."""
    return explained({f"layer {number}": layer for number, layer in enumerate(layers)}, defaults).settings


def explained(layers: Mapping[str, Values], defaults: Defaults | None = None) -> Resolution:
    """`resolve_layers` for named layers. `defaults` stand in for today's."""
    resolution = _settled({name: flattened(layer) for name, layer in layers.items()}, defaults)
    check_together(resolution.settings)
    return resolution


def unchecked(*layers: Values) -> Settings:
    """Layers over no preset's or method's values, and with no check that their components go together."""
    flat = {f"layer {number}": flattened(layer) for number, layer in enumerate(layers)}
    return _settled(flat, Defaults(*labels_of(merged(*flat.values())), {})).settings


def merged(*layers: Values) -> dict[str, Any]:
    """Layers as one that means the same: each value as it was spelt, unless a later layer has it under any name."""
    values: dict[str, Any] = {}
    for layer in map(flattened, layers):
        paths = {SHORT_NAMES.get(name, name) for name in layer}
        keys = {key_of(path) for path in paths if is_option(path)}
        kept: dict[str, Any] = {}
        for name, value in values.items():
            path = SHORT_NAMES.get(name, name)
            if path in paths or (is_option(path) and is_bare(key_of(path)) and key_of(path) in layer):
                continue
            reached = _paths_among(name, values, layer) if is_bare(name) and name in keys else []
            if paths.isdisjoint(reached):
                kept[name] = value
            else:
                kept |= dict.fromkeys(set(reached) - paths, value)
        values = kept | layer
    return values


def pinned(values: Values, meant: Settings) -> dict[str, Any]:
    """`values`, and whatever else today's defaults need to be told so that they resolve to `meant`."""
    wanted, pins = flattened(meant.model_dump(mode="json")), dict(values)
    for _ in range(_ROUNDS):  # To pin one value can change the default of another.
        names = _settled({"pins": flattened(pins)}, None).settings.differences(meant)
        pins |= {meant.short_name(name): wanted[name] for name in names if name in wanted}
    return pins


def completed(settings: Settings) -> Settings:
    """A saved run's settings as `resolve` would give them: with just the options that its components have."""
    values, parts = settings.flat(), {part.table: part for part in settings.parts(idle=True)}
    had = {
        path: each for path, each in values.items() if not is_option(path) or takes(parts[table_of(path)], key_of(path))
    }
    return unchecked(had)


def _paths_among(name: str, earlier: dict[str, Any], later: dict[str, Any]) -> list[str]:
    """Where a bare name reaches. If that depends on an arm that is yet to come, wherever `later` has it."""
    with suppress(UsageError):
        draft, _ = _round({"earlier": earlier, "later": later}, defaults_for(earlier | later), None)
        if paths := paths_of(name, draft):
            return paths
    return [path for path in later if key_of(path) == name]


def _settled(layers: dict[str, dict[str, Any]], defaults: Defaults | None) -> Resolution:
    defaults = defaults or defaults_for({name: value for layer in layers.values() for name, value in layer.items()})
    resolution = _round(layers, defaults, None)
    for _ in range(_ROUNDS - 1):
        resolution = _round(layers, defaults, resolution.settings)
    return resolution


def _round(layers: dict[str, dict[str, Any]], defaults: Defaults, draft: Settings | None) -> Resolution:
    """The settings, given a `draft` that says which components the run has. With none, only the game has options."""
    given, game = dict[str, _Given](), _game_in(layers, defaults)
    for name, layer in layers.items():
        given |= _spelt_out(name, layer, draft, game)
    usual: dict[str, _Given] = {}
    for name, table in _default_layers(defaults, {path: each.value for path, each in given.items()}, draft):
        usual |= _spelt_out(name, table, draft, game)
    values = _without_replaced_terms(usual, given) | given
    plain = {path: each.value for path, each in values.items() if not is_option(path)}
    plain = {"preset": defaults.preset} | plain | _game_values(game, values, defaults)
    settings = validated(Settings, with_checked_terms(plain, {path: each.spelling for path, each in values.items()}))
    settings.derive()
    origins = {name: DERIVED for name, field in Settings.model_fields.items() if field.default is None}
    origins |= {f"{game.table}.{name}": DERIVED for name, each in game.options.items() if each.default is None}
    if draft:
        origins |= dict.fromkeys(_add_options(settings, values, defaults), DERIVED)
    origins |= {path: each.layer for path, each in values.items()}
    return Resolution(settings, {path: origins.get(path, OWN) for path in settings.flat()})


def _game_in(layers: dict[str, dict[str, Any]], defaults: Defaults) -> Part:
    """It comes before the other components, whose defaults follow from it."""
    named = {"game": "grid"} | PRESETS[defaults.preset]
    named |= {name: value for layer in layers.values() for name, value in layer.items()}
    try:
        name = checked_name("game", str(named["game"]))
    except ValueError as error:
        raise UsageError(f"game = {named['game']!r}: {error}") from None
    kind = require_game(find("game", name, str(named.get("plugin_folder") or "")))
    require_game_of(defaults.preset, kind)
    return Part("game", name, name, kind)


def _game_values(game: Part, values: dict[str, _Given], defaults: Defaults) -> dict[str, Any]:
    """Its table, with whole paths, and the digests of those that are files: as they were noted, or as they are."""
    table, _ = _table_of(game, values, defaults)
    noted = values["data_sha256"].value if "data_sha256" in values else {}
    digests = {}
    for name, value in arguments_for("game", game.component, table).items():
        if isinstance(value, Path):
            table[name] = path = str(user_path(value, saved=True))
            if digest := (isinstance(noted, dict) and noted.get(path)) or sha256(Path(path)):
                digests[path] = digest
    return {game.table: table, "data_sha256": digests}


def _spelt_out(layer: str, values: Values, draft: Settings | None, game: Part) -> dict[str, _Given]:
    spelt: dict[str, _Given] = {}
    for name, value in values.items():
        paths = [SHORT_NAMES.get(name, name)]
        if is_bare(name) and name in game.options:
            paths = [f"{game.table}.{name}"]
        elif is_bare(name):
            paths = paths_of(name, draft) if draft else []
        for path in paths:
            if path in spelt:
                require_agreement((spelt[path].spelling, spelt[path].value), (name, value))
            spelt[path] = _Given(value, name, layer)
    return spelt


def _default_layers(defaults: Defaults, given: Values, draft: Settings | None) -> Iterator[tuple[str, Values]]:
    parts = draft.parts(idle=True) if draft else []
    tables: dict[str, Values] = {OWN: {}, PRESET: {}, **defaults.layers}
    for layer, table in tables.items():
        if layer == PRESET:
            bare = {name.removeprefix("game_options."): value for name, value in given.items()}
            yield layer, flattened(preset_under(bare, defaults.preset))
        yield layer, flattened({name: value for name, value in table.items() if name != FOR})
        for part in parts:
            for name, values in table.get(FOR, {}).get(part.role, {}).items():
                if draft and _is_for(name, values.get(WHEN, {}), part, draft, exactly=layer == OWN):
                    yield layer, {f"{part.table}.{key}": each for key, each in values.items() if key in part.options}
                    of_run = Settings.model_fields.keys() - part.options.keys()
                    yield layer, flattened({key: each for key, each in values.items() if key in of_run})
        for part in draft.parts() if draft and layer == OWN else ():
            for name, default in part.declared.defaults.items():
                yield (DERIVED, {name: default(draft)}) if callable(default) else (OWN, flattened({name: default}))


def _is_for(name: str, options: Values, part: Part, draft: Settings, exactly: bool) -> bool:
    if name != ANY:
        if name not in BUILT_IN[part.role]:  # Saved defaults may come from anyone, and must import nothing.
            return False
        kind = find(part.role, name)
        is_heir = inspect.isclass(kind) and inspect.isclass(part.component) and issubclass(part.component, kind)
        if not (part.component is kind or (is_heir and not exactly)):  # A subclass may have defaults of its own.
            return False
    return all(draft.value(f"{part.table}.{key}") == value for key, value in options.items())


def _without_replaced_terms(usual: dict[str, _Given], given: dict[str, _Given]) -> dict[str, _Given]:
    """A term's defaults suit its component, so they go when the user gives the term another."""
    replaced = set()
    for path, use in given.items():
        if root_of(path) in TERMS and key_of(path) == "use":
            before = usual[path].value if path in usual else key_of(table_of(path))
            if str(use.value).strip().lower() not in ("", str(before).lower()):
                replaced.add(table_of(path))
    return {path: each for path, each in usual.items() if table_of(path) not in replaced}


def _add_options(settings: Settings, values: dict[str, _Given], defaults: Defaults) -> list[str]:
    """Fill in each component's table, and return the names of the options that were derived."""
    derived: dict[str, tuple[dict[str, Any], Option]] = {}
    for part in (part for part in settings.parts(idle=True) if part.role != "game"):
        table = getattr(settings, part.role)[part.name] if part.role in TERMS else getattr(settings, part.table)
        plain, following = _table_of(part, values, defaults)
        table.update(plain)
        derived |= {f"{part.table}.{name}": (table, option) for name, option in following.items()}
    for path, (table, option) in derived.items():
        table[key_of(path)] = savable(option.usual(settings), path)
    return list(derived)


def _table_of(part: Part, values: dict[str, _Given], defaults: Defaults) -> tuple[dict[str, Any], dict[str, Option]]:
    """A component's options that have a value, and those that are yet to be derived."""
    table, derived = {}, {}
    given = {key_of(path): each for path, each in values.items() if table_of(path) == part.table}
    for name, option in part.options.items():
        if name in given or name in KEYS.get(part.role, ()):
            continue
        if option.default is REQUIRED:
            owner = part.component.__name__
            raise UsageError(f"{owner} has no default for its option {name}. Give {part.table}.{name}.")
        if isinstance(option.default, Derived):
            derived[name] = option
        elif option.saved_default is not None:
            table[name] = option.saved_default
    for name, each in given.items():
        if name not in KEYS.get(part.role, ()):
            table[name] = _checked(part, name, each, defaults)
    return table, derived


def _checked(part: Part, name: str, given: _Given, defaults: Defaults) -> Any:
    is_default = given.layer in defaults.layers and given.layer != OWN
    if option := option_in(part, name, or_built_in=not is_default):
        return option.saved(given.value, given.spelling)
    if is_default:
        raise UsageError(
            f"The method {defaults.method} needs the option {name}, which the "
            f"{TERMS.get(part.role, part.role)} {part.use} does not have. Choose another of the two."
        )
    raise unknown_option(part, name)
