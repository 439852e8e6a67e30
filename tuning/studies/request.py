"""From a comparison's file, its flags and what its folder already holds, to the arms that are to be trained."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from commgscan.errors import UsageError
from rllib_models.config.defaults import METHODS, labels_of
from rllib_models.config.labels import is_resolved
from rllib_models.config.names import flattened
from rllib_models.config.resolve import merged
from rllib_models.storage import folders
from rllib_models.storage.settings_file import SettingsFile
from tuning.studies.design import USUAL_SEEDS, Arm, Design


def read_design(config: Path | None, methods: Sequence[str], given: Mapping[str, Any]) -> Design:
    """The file's design, with `given` on top and an arm for each of `methods`."""
    file = SettingsFile(config) if config else None
    given = flattened(given)
    search = {"search": file.search} if file and file.search is not None else {}
    design = Design.of(merged(file.values if file else {}, search, given))
    named = {method: {"method": method} for method in methods}
    if twice := named.keys() & design.arms.keys():
        raise UsageError(f"{min(twice)!r} is both an arm and one of --methods. Leave one out.")
    if design.sweep and not (named or design.arms):
        named = {"sweep" if "method" in design.sweep else labels_of(design.values)[1]: {}}
    design = design.model_copy(update={"arms": design.arms | named})
    if file:
        _require_shareable(file, design, {name: given[name] for name in design.values if name in given})
    if "method" in design.values and (methods or not design.arms):
        raise UsageError("The settings name a method, and they go to all methods. Remove that line.")
    return design


def _require_shareable(file: SettingsFile, design: Design, flags: Mapping[str, Any]) -> None:
    if is_resolved(file.values):
        raise UsageError(
            f"{file.path} holds all the settings of one run, so every method would train that run. "
            "Copy just the settings that the methods share into a new file."
        )
    file.values = {name: value for name, value in flattened(file.values).items() if name in design.values}
    for name, own in (arm for part in design.parts.values() for arm in part.items()):
        # Either way round, a flag would be ignored or an arm would lose what its name stands for.
        for owner, layer in ((f"arm {name!r}", own), ("the sweep", design.sweep)):
            if both := flags.keys() - merged(flags, layer).keys() | flags.keys() & layer.keys():
                raise UsageError(
                    f"{min(both)} is given for all arms, but {owner} has its own. Change it in {file.path}."
                )
        file.under(merged(flags, own))


def saved_arms(path: Path | None) -> list[dict[str, Any]]:
    """Those in a comparison's manifest, if it has begun."""
    if not (path and (path / folders.MANIFEST).exists()):
        return []
    return list(folders.read_manifest(path, "comparison", "reproduction")["arms"].values())


def requested_arms(
    design: Design, methods: Sequence[str], path: Path | None, seeds: int | None, parts: Sequence[str] | None
) -> tuple[dict[str, Arm], dict[str, Any]]:
    """The arms to train, and the settings that they share. Only bare methods inherit those from the folder."""
    saved = saved_arms(path)
    if not design.tune:  # Every arm gets the same number of trials.
        trials = max((arm["tuning"]["options"]["trials"] for arm in saved if arm.get("tuning")), default=None)
        design = design.model_copy(update={"tune": trials})
    if design.sweep or design.arms.keys() - set(methods):
        design.require_few_runs(parts, seeds)
        return design.planned(parts, seeds), to_jsonable_python(design.values)

    from rllib_models.storage.run_folder import refuse_code_in_values
    from tuning.studies.running import shared_values  # Imports torch.
    from tuning.studies.study import COMPARISON, Study

    study = Study(path) if path and (path / folders.MANIFEST).exists() else None
    if not (methods or study):
        raise UsageError(
            "Name what to compare: --config with [arms.NAME] tables, or --methods intrinsic simple. "
            f"Known: {', '.join(METHODS)}."
        )
    old = study.arms if study else {}
    if study:
        refuse_code_in_values(study.path, study.manifest["values"])
    # A file's shared settings may be valid only with each arm's own, so merely resuming does not check them.
    values = study.manifest["values"] if study and not design.values else shared_values(path, COMPARISON, design.values)
    usual = design.seeds or max((arm.seeds for arm in old.values()), default=USUAL_SEEDS)
    new = design.model_copy(update={"values": values}).planned(parts, usual)
    for label in (
        label for label, arm in old.items() if design.tune and label not in new and arm.trials != design.tune
    ):
        raise UsageError(
            f"Arm {label!r} was started with tune = {old[label].trials}, not {design.tune}. Use a new --out."
        )
    return {label: arm._replace(seeds=design.seeds or arm.seeds) for label, arm in old.items()} | new, values
