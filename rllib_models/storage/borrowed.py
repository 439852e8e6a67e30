"""Agents that a run takes from other runs: which weights they have, what they were trained on, and their holdout."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file

from commgscan.config import HoldoutConfig
from commgscan.errors import UsageError
from commgscan.games.config import GameConfig
from commgscan.presets import RUN_SEED
from rllib_models.config.components.options import arguments_for
from rllib_models.config.defaults import Defaults, defaults_for
from rllib_models.config.resolve import resolve_layers
from rllib_models.config.settings import Settings
from rllib_models.storage import folders, migrations

BORROWED = "borrowed agent"  # The layer of defaults that holds its holdout.
SOURCES = ("init_from", "frozen_speaker", "frozen_listener")

_ROLES = ("speaker", "listener")
_HOLDOUT = ("withheld", "withheld_share", "withheld_seed", "validation_share")
_LONGEST_CHAIN = 32
# Such a folder is reported when it is opened.
_UNREADABLE = (OSError, ValueError, LookupError, TypeError, AttributeError, SafetensorError)


def resolve(*layers: Mapping[str, Any], defaults: Defaults | None = None) -> Settings:
    """Checked settings from a user's values, of which later layers win. Raises UsageError, naming the mistake."""
    return with_sources(resolve_layers(*layers, defaults=defaults or defaults_under(*layers)))


def defaults_under(*layers: Mapping[str, Any]) -> Defaults:
    """Today's defaults for a user's values. A borrowed agent's holdout replaces the preset's."""
    given = {name: value for layer in layers for name, value in layer.items()}
    defaults = defaults_for(given)
    if "withheld" in given or not any(map(given.get, SOURCES)):
        return defaults
    settings = with_sources(resolve_layers(*layers, defaults=defaults))
    if not (holdout := _borrowed_holdout(settings, given)):
        return defaults
    return defaults._replace(layers=defaults.layers | {BORROWED: holdout})


def _borrowed_holdout(settings: Settings, given: Mapping[str, Any]) -> dict[str, Any]:
    worlds = {}
    for noted in settings.borrowed.values():
        with suppress(*_UNREADABLE):
            world = _like(settings, noted["worlds"][0])
            if (kinds := _withheld_from(world)) and kinds == _withheld_from(settings):
                worlds[noted["folder"]] = world
    holdouts = {}
    for folder, world in worlds.items():
        if world.withheld_share:
            holdouts[folder] = world.model_dump(mode="json", include=set(_HOLDOUT) - {"withheld", *given})
        elif "withheld_share" not in given:
            holdouts[folder] = world.model_dump(mode="json", include={"withheld", "withheld_share"})
    if len({json.dumps(each | {"validation_share": None}) for each in holdouts.values()}) > 1:
        raise UsageError(
            f"{' and '.join(holdouts)} withheld different concepts, so each was trained on some of the other's test. "
            "Borrow from runs with one holdout, or give this run withheld, or withheld_share and withheld_seed."
        )
    return next(iter(holdouts.values()), {})


def _like(settings: Settings, noted: Mapping[str, Any]) -> GameConfig:
    """A run's game, with the options and the holdout that were noted of another run."""
    holdout = {name: value for name, value in noted.items() if name in HoldoutConfig.model_fields}
    options = {name: value for name, value in noted.items() if name not in holdout}
    kind = settings.game_class()
    if not settings.game_instance.withholds_concepts():
        raise UsageError("Nothing is withheld from this game, so nothing can have been seen.")
    return GameConfig(game=kind, game_options=arguments_for("game", kind, options), **holdout)


def _withheld_from(config: GameConfig) -> Mapping[str, tuple[str, ...]] | None:
    """The attributes whose combinations `withheld` or `withheld_share` picks from, if either is read."""
    if config.on_grid:
        return config.world.object_words if config.world.split == "visual" else None
    return config.words if config.withheld or config.withheld_share else None


def with_sources(settings: Settings) -> Settings:
    """Settings that note what their borrowed agents are now. Refuses a source that has changed since it was noted."""
    borrowed = _borrowed_now(settings)
    return settings if borrowed == settings.borrowed else settings.model_copy(update={"borrowed": borrowed})


def _borrowed_now(settings: Settings) -> dict[str, Any]:
    """For each borrowed agent: its folder, its weights' digest, and the worlds that it and its sources trained on."""
    found = {}
    for role in _ROLES:
        folder, noted = _source(dict(settings), role), settings.borrowed.get(role, {})
        if not folder or settings.declared(role).fixed:
            continue
        if same_folder := isinstance(noted, dict) and noted.get("folder") == folder:
            found[role] = noted  # It stands if the folder is out of reach, as on another node.
        with suppress(*_UNREADABLE):
            found[role] = {"folder": folder, "weights": _digest(folder, role), "worlds": _worlds_of(folder)}
        if same_folder and found[role].get("weights") != noted.get("weights"):
            raise UsageError(
                f"The {role} of {folder} has changed since these settings were saved, so runs would not be alike. "
                "Restore that run, or start anew without the table `borrowed`."
            )
    return found


def seen_before(settings: Settings) -> np.ndarray:
    """A mask, laid out as the split's `test`, of what a borrowed agent was trained on."""
    split = settings.concept_split
    seen = np.zeros(len(split.test), bool)
    for world in _inherited_worlds(dict(settings), _LONGEST_CHAIN):
        with suppress(*_UNREADABLE):
            theirs = _like(settings, world).concept_split
            if settings.sequences:
                seen |= theirs.train
            else:
                seen |= split.space.translated(theirs.train, theirs.space)
    return seen


def seen_share(settings: Settings) -> float:
    """The share of the withheld concepts that a borrowed agent was trained on."""
    if not (settings.borrowed or any(getattr(settings, name) for name in SOURCES)):  # Then no game need be built.
        return 0.0
    test = settings.concept_split.test
    return np.count_nonzero(seen_before(settings) & test) / np.count_nonzero(test)


def seen_text(share: float) -> str:
    """What to say beside a zero-shot score."""
    return f"This is not zero-shot: a borrowed agent was trained on {share:.0%} of the withheld concepts."


def _source(values: Mapping[str, Any], role: str) -> str:
    return values.get(f"frozen_{role}") or values.get("init_from") or ""


def _digest(folder: str, role: str) -> str:
    frozen = load_file(apart) if (apart := Path(folder, folders.FROZEN_WEIGHTS)).exists() else {}
    tensors = sorted((frozen | load_file(Path(folder, "checkpoint.safetensors"))).items())
    prefixes = (f"agents.{role}", "agents.asker") if role == "listener" else (f"agents.{role}",)
    own = (name.encode() + each.tobytes() for name, each in tensors if name.startswith(prefixes))
    return hashlib.sha256(b"".join(own)).hexdigest()[:16]


def _worlds_of(folder: str, depth: int = _LONGEST_CHAIN) -> list[dict[str, Any]]:
    saved = migrations.settings(json.loads(Path(folder, "commgscan.json").read_bytes())["settings"])
    own = saved["game_options"] | {name: saved[name] for name in HoldoutConfig.model_fields if name in saved}
    if own.get("withheld_seed") == RUN_SEED:
        own["withheld_seed"] = saved["seed"]
    worlds = [own, *_inherited_worlds(saved, depth - 1)]
    return list({json.dumps(world): world for world in worlds}.values())


def _inherited_worlds(values: Mapping[str, Any], depth: int) -> list[dict[str, Any]]:
    worlds = []
    for role in _ROLES if depth else ():
        with suppress(*_UNREADABLE):
            if noted := values.get("borrowed", {}).get(role):
                worlds += noted["worlds"]
            elif (folder := _source(values, role)) and (role == _ROLES[0] or folder != _source(values, _ROLES[0])):
                worlds += _worlds_of(folder, depth)  # With nothing noted, the source itself is read.
    return worlds
