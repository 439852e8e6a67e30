"""A search's tables and plot."""

from pathlib import Path
from typing import Any

from rllib_models.storage import folders
from rllib_models.storage.borrowed import seen_text
from tuning.reports.response_lines import Response, number, response_lines
from tuning.reports.tables import Table
from tuning.search.exploration import OUTCOME_FILE, TRIALS_FILE, Trial, ranked
from tuning.search.plan import TUNED_ON_TEST
from tuning.studies.design import USUAL_THRESHOLD
from tuning.trials.estimates import Estimate
from tuning.trials.failures import shareable

_METRICS = ("score", "validation_success", "train_success", "topsim", "distinct_messages", "collapsed", "episodes")
_SHORT = {"score": "score", "train_success": "train", "topsim": "edit topsim", "distinct_messages": "messages"}


def trials_table(trials: list[Trial], title: str = "Trials") -> Table:
    """One row for each trial."""
    names = _setting_names(trials)
    rows = [
        [trial["number"], trial["role"], *map(trial["point"].get, names), *map(trial.get, _SHORT), _state(trial)]
        for trial in trials
    ]
    return Table(title, ["trial", "role", *names, *_SHORT.values(), "status"], rows)


def search_tables(path: Path) -> list[Table]:
    """The trials, and the finalists once there are any."""
    tables = [trials_table(_trials(path))]
    if outcome := _outcome(path):
        tables.append(trials_table(outcome["finalists"], "Finalists on fresh seeds"))
    return tables


def basis_of(path: Path) -> str:
    """The seeds and the budget of a search's trials, as a sentence."""
    options = folders.read_manifest(path, "search")["options"]
    ended = [trial for trial in _trials(path) if trial["status"] == "finished"]
    if not ended:
        return ""
    seeds, episodes = options["seeds"], max(trial["episodes"] for trial in ended)
    return f"A trial has {seeds} seed{'s' * (seeds > 1)} of up to {episodes // seeds:,} episodes."


def _outcome(path: Path) -> dict[str, Any] | None:
    return folders.read_json(path / OUTCOME_FILE) if (path / OUTCOME_FILE).exists() else None


def outcome_lines(path: Path) -> list[str]:
    """The winner with its test score, and a line for each setting."""
    if not (outcome := _outcome(path)):
        return ["This search has not finished."]
    winner, test = outcome["winner"], outcome["test"]
    point = ", ".join(
        f"{name} = {number(value)}" for name, value in winner["point"].items() if name not in outcome["idle"]
    )
    lines = [f"Best: {point}." + (f" {_test_line(test)}" if test else "")]
    if test and test.get("seen_before"):
        lines.append(seen_text(test["seen_before"]))
    if test and test.get("tuned_on"):
        lines.append(TUNED_ON_TEST)
    if winner["status"] != "finished":
        lines.append("Every finalist failed on a fresh seed, so this one is best only by its first trial.")
    elif winner["collapsed"]:
        lines.append("Every language collapsed on fresh seeds, so the best is a poor one. Try more episodes.")
    elif winner["score"] is None:
        lines.append(f"No finalist has the figure {outcome['score']} on every seed, so none is better than another.")
    untuned = (name for name in outcome["idle"] if name not in outcome["responses"])
    lines += [*(f"{name} was not tuned: it has no effect there." for name in untuned), *outcome.get("notes", ())]
    if outcome["responses"]:
        lines.append(f"Each setting alone, scored by {outcome['score']} on validation, with 95% intervals:")
        lines += response_lines(outcome)
    return lines


def response_tables(path: Path) -> list[Table]:
    """The score at each value of each setting."""
    outcome = _outcome(path) or {"responses": {}, "controls": {}}
    rows = [
        [response["label"], number(value), estimate, len(scores)]
        for response in (outcome["responses"] | outcome["controls"]).values()
        for (value, estimate), scores in zip(_estimates(response).items(), response["scores"], strict=True)
    ]
    note = ""
    if "noise" in outcome:
        note = (
            f"A setting's scores come from one model of {outcome['runs']} runs, which scatter about it by "
            f"{outcome['noise']:.3f}. The last column counts the runs that were made for that value."
        )
    return [Table("Each setting alone", ["setting", "value", "score", "runs"], rows, note)] if rows else []


def _estimates(response: Response) -> dict[Any, Estimate]:
    columns = (response[key] for key in ("values", "mean", "low", "high"))
    return {value: Estimate(*figures) for value, *figures in zip(*columns, strict=True)}


def _test_line(test: dict[str, Any]) -> str:
    interval = "" if test["low"] is None else f", 95% interval {test['low']:.3f} to {test['high']:.3f}"
    scores, is_rate = test[key := test["measure"]], key.endswith("success")
    failed = f" ({test['failed']} failed and count as {0 if is_rate else 'the worst'})" if test["failed"] else ""
    seeds = f"{len(scores)} seed" + ("s" if len(scores) > 1 else "")
    reached = f", and {sum(score >= USUAL_THRESHOLD for score in scores)} reached {USUAL_THRESHOLD}" if is_rate else ""
    kind = key.rpartition("_")[2]
    title = f"Zero-shot {kind} on the test split" if key.startswith("zero_shot") else f"Its {kind} on fresh seeds"
    return f"{title}: {test['value']:.3f}{interval}, over {seeds}{failed}. The worst has {min(scores):.3f}{reached}."


def scores_figure(path: Path) -> Any:
    """Each setting's response; or until there are any, the trials' scores. None if no trial has one."""
    from tuning.reports import plots

    scored, outcome = [trial for trial in ranked(_trials(path)) if trial["score"] is not None], _outcome(path) or {}
    if outcome.get("responses"):
        return _responses_figure(outcome, scored)
    panels = {
        name: {
            state: [
                (trial["point"][name], trial["score"])
                for trial in scored
                if _state(trial) == state and name in trial["point"] and name not in trial["idle"]
            ]
            for state in dict.fromkeys(map(_state, scored))
        }
        for name in _setting_names(scored)
    }
    return plots.scatters(panels, "score on validation") if panels else None


def _responses_figure(outcome: dict[str, Any], trials: list[Trial]) -> Any:
    from tuning.reports import plots

    found, winner, panels = outcome["responses"], outcome["winner"]["point"], {}
    for name, response in found.items():
        runs = [
            (value, score) for value, own in zip(response["values"], response["scores"], strict=True) for score in own
        ]
        controls = {each["label"]: _estimates(each) for each in outcome["controls"].values() if each["setting"] == name}
        good = response["good"] if response["verdict"] else None
        marked = None if name in outcome["idle"] else winner[name]
        panels[response["label"]] = plots.Response(_estimates(response), runs, controls, good, marked)
    numeric = [name for name in found if name not in outcome["idle"] and type(winner[name]) in (int, float)]
    trial_map = None
    if len(numeric) == 2:
        # Trials that differ in another setting would pass its effect off as that of these two.
        others = winner.keys() - {*numeric, *outcome["idle"]}
        alike = [trial for trial in trials if all(trial["point"].get(name) == winner[name] for name in others)]
        (across, up), points = numeric, [(each["point"], each["score"]) for each in reversed(alike)]
        labels, placed = (
            (found[across]["label"], found[up]["label"]),
            [(at[across], at[up], score) for at, score in points],
        )
        trial_map = plots.TrialMap(labels, placed, (winner[across], winner[up])) if placed else None
    return plots.responses(panels, f"{outcome['score']} on validation", trial_map)


def write_search_files(path: Path) -> None:
    """Write trials.csv and scores.svg."""
    if not (trials := _trials(path)):
        return
    names = _setting_names(trials)
    rows = [
        [
            trial["number"],
            trial["role"],
            *map(trial["point"].get, names),
            *map(trial.get, (*_METRICS, "status", "error")),
        ]
        for trial in trials
    ]
    table = Table("Trials", ["trial", "role", *names, *_METRICS, "status", "error"], rows)
    folders.write_atomically(path / "trials.csv", table.csv().encode())
    if figure := scores_figure(path):
        from tuning.reports.plots import for_screen, svg

        folders.write_atomically(path / "scores.svg", for_screen(svg(figure)).encode())


def _trials(path: Path) -> list[Trial]:
    trials = (trial | {"error": shareable(trial["error"])} for trial in folders.read_lines(path / TRIALS_FILE))
    return sorted(trials, key=lambda trial: trial["number"])


def _setting_names(trials: list[Trial]) -> list[str]:
    return sorted({name for trial in trials for name in trial["point"]})


def _state(trial: Trial) -> str:
    return "collapsed" if trial.get("collapsed") and trial["status"] == "finished" else trial["status"]
