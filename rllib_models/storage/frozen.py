"""The trained speaker that a new listener learns from."""

from commgscan.errors import UsageError
from rllib_models.config.settings import Settings
from rllib_models.networks.agents import Agents
from rllib_models.storage.run_folder import RunFolder
from rllib_models.storage.state import State

_MUST_MATCH = (
    "attributes",
    "colors",
    "shapes",
    "speaker",
    "speaker_reads",
    "hidden_size",
    "channel",
    "slots",
    "slot_size",
)


def frozen_weights(settings: Settings) -> State | None:
    """The speaker's weights in the run that `settings.frozen_speaker` names, if it names one."""
    if not settings.frozen_speaker:
        return None
    agents, _ = RunFolder(settings.frozen_speaker).agents()
    for name in _MUST_MATCH:
        if (theirs := getattr(agents.settings, name)) != (ours := getattr(settings, name)):
            remedy = f"preset = {agents.settings.preset!r}" if name == "attributes" else "the same"
            raise UsageError(
                f"{settings.frozen_speaker} has {name} = {theirs!r}, not {ours!r}. Give this run {remedy}."
            )
    return agents.speaker.state_dict()


def load_frozen_speaker(agents: Agents, weights: State | None = None) -> None:
    """Give a frozen speaker its weights. `weights` serves a process that cannot read them from their folder."""
    if agents.settings.frozen_speaker:
        agents.speaker.load_state_dict(weights or frozen_weights(agents.settings) or {})
