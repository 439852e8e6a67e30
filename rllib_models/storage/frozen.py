"""Weights that a run takes from other runs: a frozen agent's, or a warm start."""

from typing import Any

from commgscan.env import ASKER, LISTENER, SPEAKER
from commgscan.errors import UsageError
from rllib_models.config.components.options import options_of
from rllib_models.config.resolve import completed
from rllib_models.config.settings import Settings
from rllib_models.networks.agents import Agents, owner_of
from rllib_models.storage.borrowed import with_sources
from rllib_models.storage.run_folder import RunFolder
from rllib_models.storage.state import State

_BOTH = (
    "sequences",
    "hidden_size",
    "channel",
    "slots",
    "slot_size",
    "variable_length",
    "rounds",
    "question_size",
    "opens",
)
_MUST_MATCH = {
    SPEAKER: (
        "attributes",
        "speaker",
        "speakers",
        "speaker_model",
        *_BOTH,
    ),
    LISTENER: (
        "listener",
        "listeners",
        "clause_reader",
        "listener_model",
        *_BOTH,
    ),
}
_OF_THE_GRID = {SPEAKER: ("colors", "shapes", "speaker_sees"), LISTENER: ("rules", "observation", "colors", "shapes")}
_OF_TRAINING = ("discriminator_", "asker_")


def frozen_weights(settings: Settings) -> State | None:
    """What `init_from`, `frozen_speaker` and `frozen_listener` bring, under the names that `Agents` has for it."""
    weights: State = {}
    with_sources(settings)  # Refuses a source that has been trained again.
    for role, frozen in ((SPEAKER, settings.frozen_speaker), (LISTENER, settings.frozen_listener)):
        if (folder := frozen or settings.init_from) and not settings.declared(role).fixed:
            weights |= _weights_of(role, folder, settings)
    return weights or None


def load_borrowed_weights(agents: Agents, weights: State | None = None) -> None:
    """Load all of `frozen_weights`, and hold frozen agents still. `weights` stands in for reading their folders."""
    if weights := weights or frozen_weights(agents.settings):
        agents.load_state_dict(weights, strict=False)
    freeze_borrowed(agents)


def freeze_borrowed(agents: Agents) -> None:
    """Hold a `frozen_speaker` and a `frozen_listener` still."""
    frozen = {SPEAKER: agents.settings.frozen_speaker, LISTENER: agents.settings.frozen_listener}
    for name, parameter in agents.named_parameters():
        if frozen.get(owner_of(name)):
            parameter.requires_grad_(False)


def _forming_options(role: str, settings: Settings) -> list[str]:
    """The full names of those that say what a network is, and not how it starts or how it is trained."""
    names = options_of(role, settings.component(role))
    return [f"{role}_options.{name}" for name in names if name != "init_gain" and not name.startswith(_OF_TRAINING)]


def _require_same_game(role: str, folder: str, source: Settings, settings: Settings) -> None:
    def facts(run: Settings) -> dict[str, Any]:
        if run.on_grid:  # The attributes are in order, since each is known by its place.
            options = {name: run.value(name) for name in _OF_THE_GRID[role]}
            if role == SPEAKER and run.world.speaker_sees == "features":
                options["rotation_seed"] = run.world.rotation_seed
            return {"game": "grid"} | options | {"object_attributes": list(run.world.object_words.items())}
        # Where a game keeps its own test apart, any of its options might move that.
        own_test = (
            run.game_options | {"data_sha256": run.data_sha256} if run.game_instance.holds_out == "episodes" else {}
        )
        return {"game": run.game_class().__name__, "attributes": list(run.words.items())} | own_test

    theirs, ours = facts(source), facts(settings)
    for name in (name for name in theirs if theirs[name] != ours.get(name)):
        raise UsageError(f"{folder} has {name} = {theirs[name]!r}, not {ours.get(name)!r}. Give this run the same.")


def _weights_of(role: str, folder: str, settings: Settings) -> State:
    (source, _), trained = RunFolder(folder).agents(), RunFolder(folder).settings()
    source_settings = completed(source.settings)
    _require_same_game(role, folder, source_settings, settings)
    of_asker = [ASKER, *_forming_options(ASKER, settings)] if role == LISTENER and settings.question_size else []
    for name in (*_MUST_MATCH[role], *_forming_options(role, settings), *of_asker):
        theirs, ours = (
            getattr(each, name) if name in _MUST_MATCH[role] else each.value(name)
            for each in (source_settings, settings)
        )
        if theirs != ours and not (name == role and source.settings.component(role) is settings.component(role)):
            remedy = f"preset = {source.settings.preset!r}" if name == "attributes" else "the same"
            if name not in _MUST_MATCH[role]:
                name = settings.short_name(name)
            raise UsageError(f"{folder} has {name} = {theirs!r}, not {ours!r}. Give this run {remedy}.")
    only_speaks = role == SPEAKER and settings.frozen_speaker
    if not only_speaks and trained.algorithm_entry.q_learning != settings.algorithm_entry.q_learning:
        raise UsageError(
            f"{folder} learnt by {source.settings.algorithm}, whose outputs {settings.algorithm} would misread: "
            "one has action values, and the other a policy."
        )
    owners = {role}
    # A fresh discriminator would pay the speaker at random while it caught up.
    alike = all(
        source_settings.value(name) == settings.value(name)
        for name in ("discriminator", "discriminators", *_forming_options("discriminator", settings))
    )
    if role == SPEAKER and not only_speaks and alike and source.settings.discriminator == trained.discriminator:
        owners.add("discriminator")
    weights = {name: tensor for name, tensor in source.state_dict().items() if owner_of(name) in owners}
    wanted = {
        name: each.shape for name, each in Agents.build(settings).state_dict().items() if owner_of(name) in owners
    }
    if wanted != {name: each.shape for name, each in weights.items()}:
        raise UsageError(f"The {role} of {folder} does not fit this run's world. Give this run the same world.")
    return weights
