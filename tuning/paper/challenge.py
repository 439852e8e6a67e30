"""The challenge: each of a comparison's arms on fixed tasks, with one set of settings for each of two tracks."""

from collections.abc import Iterable, Mapping
from typing import Any

from commgscan.config import GridOptions
from commgscan.errors import UsageError, warn
from rllib_models.config.defaults import METHODS
from rllib_models.config.fields import GameSettings
from rllib_models.config.hints import hints_of, priors_of
from rllib_models.config.names import flattened, root_of
from rllib_models.config.settings import Settings
from rllib_models.storage.borrowed import resolve
from tuning.studies.design import Arm, Design

# Each track's presets, with what the challenge changes in them. A speaker that saw the words would be their label.
TRACKS: dict[str, dict[str, dict[str, Any]]] = {
    "labelled": {"strict-numeral": {}, "strict-wide": {}, "strict-large": {}, "strict-sequence": {}},
    "unlabelled": {
        "strict-mixed": {},
        "strict-pictures": {},
        "strict-asking": {"labels": False, "speaker_sees": "features"},
    },
}
TASKS = tuple(task for tasks in TRACKS.values() for task in tasks)
BUDGET = {"episodes": 300_000, "log_every": 10_000}

_OF_THE_TASK = {"preset", "labels", *BUDGET, *GameSettings.model_fields, *GridOptions.model_fields} - {"validation"}


def challenge_arms(design: Design, parts: Iterable[str] | None, seeds: int | None) -> dict[str, Arm]:
    """Each entry on each task where it can run, labelled "TASK/ENTRY". A part that names a track runs on it alone."""
    if design.tune:
        raise UsageError("An entry has one set of settings for all tasks, so tune it first, without --challenge.")
    own = (name for part in design.parts.values() for values in part.values() for name in values)
    for name in _OF_THE_TASK.intersection(map(root_of, [*design.values, *design.sweep, *own])):
        raise UsageError(f"Each task of the challenge fixes its world, its channel and its episodes. Leave {name} out.")
    design.require_few_runs(parts, seeds, len(TASKS))
    arms: dict[str, Arm] = {}
    for name in design.names(parts):
        part = design.arms[name].get("part", "")
        tracks = [TRACKS[part]] if part in TRACKS else TRACKS.values()
        arms |= _on_each_task(design.model_copy(update={"arms": {name: design.arms[name]}}), tracks, seeds)
    return arms


def _on_each_task(
    design: Design, tracks: Iterable[Mapping[str, Mapping[str, Any]]], seeds: int | None
) -> dict[str, Arm]:
    arms: dict[str, Arm] = {}
    firsts: dict[tuple[str, bool], Settings] = {}
    refusals = {}
    for task, changes in (each for track in tracks for each in track.items()):
        # No preset brings its own method.
        values = (
            {"method": Settings.model_fields["method"].default} | design.values | BUDGET | {"preset": task, **changes}
        )
        on_task = design.model_copy(update={"values": values})
        try:
            for entry, arm in on_task.planned(seeds=seeds).items():
                _require_fixed_world(arm.settings)
                settings = _like(arm.settings, firsts.setdefault((entry, arm.settings.labels), arm.settings))
                chosen = tuple(name for name in arm.chosen if settings.sequences or name != "clause_reader")
                given = {"entry": entry, "hints": hints_of(settings), "priors": priors_of(settings)}
                arms[f"{task}/{entry}"] = Arm(settings, arm.seeds, chosen, challenge=given)
        except UsageError as error:
            refusals[task] = error
    if not arms:
        raise next(iter(refusals.values()))
    for task, refusal in refusals.items():
        warn(f"{task} is left out. {refusal}")
    return arms


def _require_fixed_world(settings: Settings) -> None:
    own = map(settings.short_name, flattened(METHODS[settings.method]))
    for name in sorted(set(own) & settings.conditions().keys()):
        raise UsageError(f"Each task fixes its world and its channel, but {settings.method} has its own {name}.")


def _like(settings: Settings, first: Settings) -> Settings:
    """This task's settings, with all the others of its track's first task, so that no preset's own default applies."""
    # The default discriminator follows from the channel, and one that is never used must not rule a task out.
    unused = set() if first.trains_discriminator else {"discriminator", "discriminator_options"}
    shared = first.model_dump(exclude=_OF_THE_TASK | unused)
    return settings if shared.items() <= dict(settings).items() else resolve(settings.model_dump() | shared)
