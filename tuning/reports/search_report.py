"""A search's tables and plot."""

from pathlib import Path
from typing import Any

from rllib_models.config.ignored import WHY_IDLE
from rllib_models.storage import folders
from rllib_models.storage.borrowed import seen_text
from tuning.reports.response_lines import SYMBOLS, number, response_lines
from tuning.reports.tables import Table, cell_text
from tuning.search.exploration import OUTCOME_FILE, TRIALS_FILE, Trial, ranked
from tuning.search.finalists import CENTRE
from tuning.search.plan import TUNED_ON_TEST
from tuning.search.responses import ENTROPY_HELD, LEAST_ENTROPY, SPEAKER_ALONE, Response
from tuning.studies.design import USUAL_THRESHOLD
from tuning.trials.estimates import Estimate
from tuning.trials.failures import shareable

_METRICS = ("score", "validation_success", "train_success", "topsim", "distinct_messages", "collapsed", "episodes")
# The setting that each control belongs to, and its label.
_CONTROLS = {
    ENTROPY_HELD: ("lambda1", "λ1 with the winner's entropy bonus"),
    LEAST_ENTROPY: ("lambda1", "λ1 with the entropy bonus of λ1 = 0"),
    SPEAKER_ALONE: ("lambda3", "λ3 paid to the speaker alone"),
}
_SHORT = {"score": "score", "train_success": "train", "topsim": "topsim", "distinct_messages": "messages"}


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


def _outcome(path: Path) -> dict[str, Any] | None:
    return folders.read_json(path / OUTCOME_FILE) if (path / OUTCOME_FILE).exists() else None


def outcome_lines(path: Path) -> list[str]:
    """Sentences that name the winner and give its test score."""
    if not (outcome := _outcome(path)):
        return ["This search has not finished."]
    winner, test = outcome["winner"], outcome["test"]
    idle = outcome.get("idle", ())
    point = ", ".join(f"{name} = {cell_text(value)}" for name, value in winner["point"].items() if name not in idle)
    name = "the centre of the good trials" if winner["role"] == CENTRE else f"trial {winner['number']}"
    lines = [f"Best: {name} ({point})." + (f" {_test_line(test)}" if test else "")]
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
    lines += [f"{name} was not tuned. {WHY_IDLE}" for name in idle if name not in outcome.get("responses", ())]
    lines += outcome.get("notes", ())
    if found := outcome.get("responses"):
        seeds = len(next(iter(found.values()))["scores"][0])
        lines.append(f"Each setting alone, scored by {outcome['score']} on {seeds} further seeds, with 95% intervals:")
        lines += response_lines(outcome)
    return lines


def response_tables(path: Path) -> list[Table]:
    """The score at each value of each setting."""
    outcome = _outcome(path) or {}
    rows = [
        [_CONTROLS[name][1] if name in _CONTROLS else name, number(value), estimate]
        for name, response in (outcome.get("responses", {}) | outcome.get("controls", {})).items()
        for value, estimate in _estimates(response).items()
    ]
    return [Table("Each setting alone", ["setting", "value", "score"], rows)] if rows else []


def _estimates(response: Response) -> dict[Any, Estimate]:
    columns = (response[key] for key in ("values", "mean", "low", "high"))
    return {value: Estimate(*figures) for value, *figures in zip(*columns, strict=True)}


def _test_line(test: dict[str, Any]) -> str:
    interval = "" if test["low"] is None else f", 95% interval {test['low']:.3f} to {test['high']:.3f}"
    failed = f" ({test['failed']} failed and count as 0)" if test["failed"] else ""
    seeds = f"{len(test['zero_shot_success'])} seed" + ("s" if len(test["zero_shot_success"]) > 1 else "")
    reached = sum(score >= USUAL_THRESHOLD for score in test["zero_shot_success"])
    worst = f"The worst has {min(test['zero_shot_success']):.3f}, and {reached} reached {USUAL_THRESHOLD}."
    return f"Zero-shot success on the test split: {test['value']:.3f}{interval}, over {seeds}{failed}. {worst}"


def scores_figure(path: Path) -> Any:
    """Each setting's response; or until there are any, the trials' scores. None if no trial has one."""
    from tuning.reports import plots

    scored, outcome = [trial for trial in ranked(_trials(path)) if trial["score"] is not None], _outcome(path) or {}
    if outcome.get("responses"):
        return _responses_figure(outcome, scored)
    paid = folders.read_manifest(path, "search")["values"].get("coverage_to", "both")
    panels = {
        name: {
            state: [
                (trial["point"][name], trial["score"])
                for trial in scored
                if _state(trial) == state and name in trial["point"] and _acts(name, trial["point"], paid)
            ]
            for state in dict.fromkeys(map(_state, scored))
        }
        for name in _setting_names(scored)
    }
    return plots.scatters(panels, "score on validation") if panels else None


def _acts(name: str, point: dict[str, Any], paid: str) -> bool:
    covered = point.get("lambda1", True)
    return {"lambda2": covered and point.get("coverage_to", paid) == "both", "coverage_to": covered}.get(name, True)


def _responses_figure(outcome: dict[str, Any], trials: list[Trial]) -> Any:
    from tuning.reports import plots

    found, winner, panels = outcome["responses"], outcome["winner"]["point"], {}
    for name, response in found.items():
        curves = {"the others at their best": _estimates(response)}
        for control, own in outcome["controls"].items():
            curves |= {_CONTROLS[control][1]: _estimates(own)} if _CONTROLS[control][0] == name else {}
        title = "λ2, with coverage paid to both" if name == "lambda2" else SYMBOLS.get(name, name)
        panels[title] = plots.Response(curves, response["good"], None if name in outcome["idle"] else winner[name])
    if "lambda2" in found:
        panels.pop("coverage_to", None)  # λ2's line has its answer.
    both, trial_map = ("lambda1", "lambda3"), None
    if set(both) <= found.keys():
        # Who is paid coverage changes the score more than either λ, and would pass for their effect.
        alike = [trial for trial in trials if trial["point"].get("coverage_to") == winner.get("coverage_to")]
        points = [(*(trial["point"][name] for name in both), trial["score"]) for trial in reversed(alike)]
        trial_map = plots.TrialMap(("λ1", "λ3"), points, (winner["lambda1"], winner["lambda3"]))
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
        figure.savefig(path / "scores.svg")


def _trials(path: Path) -> list[Trial]:
    trials = (trial | {"error": shareable(trial["error"])} for trial in folders.read_lines(path / TRIALS_FILE))
    return sorted(trials, key=lambda trial: trial["number"])


def _setting_names(trials: list[Trial]) -> list[str]:
    return sorted({name for trial in trials for name in trial["point"]})


def _state(trial: Trial) -> str:
    return "collapsed" if trial.get("collapsed") and trial["status"] == "finished" else trial["status"]
