"""From a comparison's file, its flags and what its folder already holds, to the arms that are to be trained."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from commgscan.errors import UsageError
from rllib_models.config.labels import is_resolved
from rllib_models.config.methods import METHODS
from rllib_models.storage import folders
from rllib_models.storage.settings_file import SettingsFile
from tuning.studies.design import USUAL_SEEDS, Arm, Design


def read_design(config: Path | None, methods: Sequence[str], given: Mapping[str, Any]) -> Design:
    """The file's design, with `given` on top and an arm for each of `methods`."""
    file = SettingsFile(config) if config else None
    design = Design.of((file.values if file else {}) | dict(given))
    if file:
        _require_shareable(file, methods, {name: given[name] for name in given.keys() & design.values.keys()})
    if "method" in design.values and (methods or not (design.arms or design.sweep)):
        raise UsageError("The settings name a method, and they go to all methods. Remove that line.")
    for setting in design.values.keys() & given.keys() if file else ():
        # Either way round, a flag would be ignored or an arm would lose what its name stands for.
        owners = [f"arm {name!r}" for name, own in design.arms.items() if setting in own]
        if owners := owners + ["the sweep"] * (setting in design.sweep):
            raise UsageError(f"{setting} is given for all arms, but {owners[0]} has its own. Change it in {config}.")
    named = {method: {"method": method} for method in methods}
    if twice := named.keys() & design.arms.keys():
        raise UsageError(f"{min(twice)!r} is both an arm and one of --methods. Leave one out.")
    if design.sweep and not (named or design.arms):
        named = {"sweep" if "method" in design.sweep else str(design.values.get("method", "intrinsic")): {}}
    return design.model_copy(update={"arms": design.arms | named})


def _require_shareable(file: SettingsFile, methods: Sequence[str], flags: Mapping[str, Any]) -> None:
    if file.search is not None:
        raise UsageError(f"{file.path} has a [search] table, which is for commgscan tune. Remove it to compare.")
    if is_resolved(file.values):
        raise UsageError(
            f"{file.path} holds all the settings of one run, so every method would train that run. "
            "Copy just the settings that the methods share into a new file."
        )
    file.values = Design.of(file.values).values
    for method in methods:
        file.under(dict(flags) | {"method": method})


def requested_arms(
    design: Design, methods: Sequence[str], path: Path | None, seeds: int | None, parts: Sequence[str] | None
) -> tuple[dict[str, Arm], dict[str, Any]]:
    """The arms to train, and the settings that they share. Only bare methods inherit those from the folder."""
    if design.sweep or design.arms.keys() - set(methods):
        design.require_few_runs(parts, seeds)
        return design.planned(parts, seeds), to_jsonable_python(design.values)

    from tuning.studies.study import COMPARISON, Study, shared_values  # Imports torch.

    old = Study(path).arms if path and (path / folders.MANIFEST).exists() else {}
    if not methods and not old:
        raise UsageError(
            "Name what to compare: --config with [arms.NAME] tables, or --methods intrinsic simple. "
            f"Known: {', '.join(METHODS)}."
        )
    values = shared_values(path, COMPARISON, design.values)
    usual = design.seeds or max((arm.seeds for arm in old.values()), default=USUAL_SEEDS)
    new = design.model_copy(update={"values": values}).planned(parts, usual)
    return {label: arm._replace(seeds=design.seeds or arm.seeds) for label, arm in old.items()} | new, values
