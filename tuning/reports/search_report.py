"""A search's tables and plot."""

from pathlib import Path
from typing import Any

from rllib_models.config.ignored import WHY_IDLE
from rllib_models.storage import folders
from tuning.reports.tables import Table, cell_text
from tuning.search.exploration import OUTCOME_FILE, TRIALS_FILE, Trial
from tuning.studies.estimates import Estimate

_METRICS = ("score", "validation_success", "train_success", "topsim", "distinct_messages", "collapsed", "episodes")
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
    lines = [f"Best: trial {winner['number']} ({point})." + (f" {_test_line(test)}" if test else "")]
    if winner["status"] != "finished":
        lines.append("Every finalist failed on a fresh seed, so this one is best only by its first trial.")
    elif winner["collapsed"]:
        lines.append("Every language collapsed on fresh seeds, so the best is a poor one. Try more episodes.")
    lines += [f"{name} has no effect at the best setting, so it was not tuned. {WHY_IDLE}" for name in idle]
    lines += [_effect_line(name, effect, name in idle) for name, effect in outcome.get("effects", {}).items()]
    return lines


def _test_line(test: dict[str, Any]) -> str:
    interval = "" if test["low"] is None else f", 95% interval {test['low']:.3f} to {test['high']:.3f}"
    failed = f" ({test['failed']} failed and count as 0)" if test["failed"] else ""
    seeds = f"{len(test['zero_shot_success'])} seed" + "s" * (len(test["zero_shot_success"]) > 1)
    return f"Zero-shot success on the test split: {test['value']:.3f}{interval}, over {seeds}{failed}."


def _effect_line(name: str, effect: dict[str, Any], idle: bool) -> str:
    change = Estimate(effect["value"], effect["low"], effect["high"])
    verdict = "too few seeds to tell"
    if change.low is not None and change.high is not None:
        verdict = "it helps" if change.low > 0 else "it hurts" if change.high < 0 else "these seeds show no effect"
    setting = f"{name} = {cell_text(effect['at'])}" + " with coverage paid to both" * idle
    return f"Against 0, {setting} changes the score by {change.text('+z.3f')}: {verdict}."


def scores_figure(path: Path) -> Any:
    """The score against each searched setting, or None if no trial has one."""
    from tuning.reports import plots

    scored = [trial for trial in _trials(path) if trial["status"] in ("finished", "stopped")]
    panels = {
        name: {
            state: [
                (trial["point"][name], trial["score"])
                for trial in scored
                if _state(trial) == state and name in trial["point"]
            ]
            for state in dict.fromkeys(map(_state, scored))
        }
        for name in _setting_names(scored)
    }
    return plots.scatters(panels, "score on validation") if panels else None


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
    return sorted(folders.read_lines(path / TRIALS_FILE), key=lambda trial: trial["number"])


def _setting_names(trials: list[Trial]) -> list[str]:
    return sorted({name for trial in trials for name in trial["point"]})


def _state(trial: Trial) -> str:
    return "collapsed" if trial.get("collapsed") and trial["status"] == "finished" else trial["status"]
