"""Training what a study lacks. Its folder can be added to without rerunning anything."""

from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from commgscan.errors import UsageError
from rllib_models.config.settings import Settings
from rllib_models.runs.start import started_ray
from rllib_models.storage import folders
from rllib_models.storage.borrowed import resolve
from rllib_models.storage.run_folder import refuse_code_in_plan, refuse_code_in_values
from tuning.search.exploration import Exploration, Trial, ranked
from tuning.search.plan import Plan
from tuning.studies.design import Arm, require_arm
from tuning.studies.study import Study
from tuning.trials.jobs import Campaign
from tuning.trials.ledger import Ledger, digest
from tuning.trials.stages import run_stages
from tuning.trials.trackers import Tracker

_REPORT_OPTIONS = ("threshold", "crossplay", "reference")


def run_study(
    path: Path,
    kind: str,
    arms: Mapping[str, Arm],
    values: Mapping[str, Any],
    address: str | None = None,
    parallel: int | None = None,
    watch: Callable[..., None] = lambda *progress: None,
    cpus: int | None = None,
    announce: Callable[[int, int], None] = lambda missing, total: None,
    tracker: Tracker | None = None,
    **options: Any,
) -> Study:
    """Train whatever is missing of `arms`, after telling `announce` how much that is. `options` are the report's."""
    with folders.claimed(path, kind, resume=(path / folders.MANIFEST).exists()), ExitStack() as stack:
        old = Study(path) if (path / folders.MANIFEST).exists() else None
        merged = _merged(old, arms) if old else dict(arms)
        contents = {name: old.manifest[name] for name in _REPORT_OPTIONS if name in old.manifest} if old else {}
        contents |= {name: value for name, value in options.items() if value is not None}
        require_arm(contents.get("reference"), merged)

        def save() -> None:
            saved = {label: _saved(arm) for label, arm in merged.items()}
            folders.write_manifest(path, kind, values=dict(values), arms=saved, **contents)

        def runs() -> dict[Settings, str]:
            return {run: label for label in arms for run in merged[label].runs()}

        def stages() -> Iterator[Campaign | None]:
            for label, plan in plans.items():
                merged[label] = yield from _tuned(label, merged[label], plan, ledger, watch)
                save()
            ledger.arms = runs()
            yield ledger.backlog(ledger.arms, watch)

        plans = {
            label: _plan(path, merged[label]) for label in arms if "best" not in (merged[label].tuning or ["best"])
        }
        if not old or merged != old.arms or not contents.items() <= old.manifest.items():
            save()
        ledger = Ledger(path, tracker)
        ledger.send_earlier_runs()
        missing = ledger.missing(runs())
        announce(len(missing), len(runs()))
        if missing := missing + [settings for plan in plans.values() for settings in plan.extremes()]:
            try:
                stack.enter_context(started_ray(path, address, missing, new=not old, learner_cpus=1, cpus=cpus))
            except UsageError:
                if old:  # An arm that cannot start must not stay, or it would stop every later resumption.
                    folders.write_json(path / folders.MANIFEST, old.manifest)
                raise
            run_stages(
                stages(), parallel, alike=len({(run.workers, run.worker_resource, run.device) for run in missing}) == 1
            )
    return Study(path)


def _plan(path: Path, arm: Arm) -> Plan:
    refuse_code_in_plan(path, saved := arm.tuning or {})
    return Plan(saved["values"], saved["options"], saved["defaults"], only_ranges=True)


def _tuned(label: str, arm: Arm, plan: Plan, ledger: Ledger, watch: Callable) -> Generator[Campaign | None, None, Arm]:
    """Explore an arm's ranges, and return it with its best point. If no trial finished, it keeps its own values."""
    with folders.writing(folder := ledger.path / "trials" / digest(label)):
        folder.mkdir(parents=True, exist_ok=True)

    def watch_trials(trials: list[Trial]) -> None:
        watch(sum(trial["status"] != "running" for trial in trials), plan.trials, f"trials of {label}")

    def show(trial: str, *run: Any) -> None:
        ledger.show(f"{label}, {trial}", *run)

    folders.write_lines(ledger.file, ledger.results.values())
    exploration = Exploration(plan, folder, watch_trials, partial(ledger.add, arm=f"{label} (tuning)"), show)
    yield exploration.campaign()
    best: Trial = next(iter(ranked(exploration.trials.values())), {"point": {}, "score": None})
    settings = plan.resolve({"log_every": arm.settings.log_every, "validation": False}, best["point"])
    return arm._replace(settings=settings, tuning=(arm.tuning or {}) | {"best": best["point"], "score": best["score"]})


def _saved(arm: Arm) -> dict[str, Any]:
    return arm._asdict() | {"settings": arm.settings.model_dump(mode="json")}


def _merged(old: Study, arms: Mapping[str, Arm]) -> dict[str, Arm]:
    """An arm that the folder has keeps its seeds and its defaults. Once it has results, its user's values too."""
    ended = {
        label: arm
        for label, arm in old.arms.items()
        if any(each["status"] != "crashed" for each in old.results(label))
        or (old.path / "trials" / digest(label)).exists()
    }
    # A new value of a sweep joins the others on one line of the plot, so it must be the same arm as they are.
    lines = {(arm.name, arm.swept): arm for arm in ended.values() if arm.swept}
    merged, refusals = dict(old.arms), {}
    for label, arm in arms.items():
        if (earlier := ended.get(label) or lines.get((arm.name, arm.swept))) and (changes := _changes(earlier, arm)):
            refusals[arm.name or label] = f"Arm {arm.name or label!r} was started with {'; '.join(changes)}."
        kept = old.arms.get(label, arm)
        merged[label] = arm if _changes(kept, arm) else kept._replace(seeds=max(kept.seeds, arm.seeds))
    if refusals:
        remedy = f"Undo the change, rename the arm, or use another --out than {old.path}."
        raise UsageError("\n".join([*refusals.values(), remedy]))
    return merged


def _changes(kept: Arm, arm: Arm) -> list[str]:
    chosen = sorted({"preset", "method", *kept.chosen, *arm.chosen} - {"plugin_folder", *arm.swept})
    for role, old in kept.settings.borrowed.items():
        if (new := arm.settings.borrowed.get(role, old))["folder"] == old["folder"] and new["weights"] != old[
            "weights"
        ]:
            return [f"another {role}: {old['folder']} has been trained again since"]
    for file, noted in kept.settings.data_sha256.items():
        if arm.settings.data_sha256.get(file, noted) != noted:
            return [f"other data: {file} has changed since"]
    then, now = (each.settings.saved_values(chosen) | _start(each, chosen) for each in (kept, arm))
    for values, each in ((then, kept), (now, arm)):
        options = each.tuning and {name: each.tuning["options"][name] for name in ("score", "seeds")}
        ranges = {name: each.ranges.get(name) for name in sorted(kept.given_ranges | arm.given_ranges)}
        values |= {"tune": each.trials, "search": options and options | {"ranges": ranges}}
    return [f"{key} = {then[key]!r}, not {now[key]!r}" for key in then if then[key] != now[key]]


def _start(arm: Arm, names: list[str]) -> dict[str, Any]:
    """Tuning may have moved a value that the user gave as its start."""
    starts = {arm.settings.full_name(name): value for name, value in (arm.tuning or {}).get("values", {}).items()}
    return {name: starts[path] for name in names if (path := arm.settings.full_name(name)) in starts}


def shared_values(path: Path | None, kind: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """The user's settings for all of a study's arms. An existing study's cannot change."""
    settings = resolve(given)
    checked = settings.saved_values(given)
    if not (path and (path / folders.MANIFEST).exists()):
        return checked | ({"plugin_folder": settings.plugin_folder} if settings.plugins else {})
    saved = folders.read_manifest(path, kind)["values"]
    refuse_code_in_values(path, saved)
    before = resolve(saved).saved_values(given)
    for name, value in checked.items():
        if value != before[name]:
            raise UsageError(f"{path} was started with {name} = {before[name]!r}, not {value!r}. Use a new --out.")
    return saved
