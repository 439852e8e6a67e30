"""A comparison's main result: every seed's score, and each arm's difference from a reference."""

from collections.abc import Iterator
from contextlib import suppress

from commgscan.errors import UsageError
from commgscan.scripted import floor
from rllib_models.config.components import BUILT_IN
from rllib_models.config.settings import Settings
from tuning.reports import plots
from tuning.reports.comparison import Names
from tuning.reports.curves import UNSEEN_BY_SCRIPTS, share_a_world
from tuning.reports.pages import Block, Plot
from tuning.reports.tables import Table
from tuning.studies.study import Scores
from tuning.trials import estimates
from tuning.trials.estimates import SCENES, Estimate
from tuning.trials.measures import Measures

_INTERVALS = (
    "A difference is the mean over pairs of runs with one seed, with Student's 95% interval; "
    "between arms with other seeds it is unpaired, with Welch's."
)


def main_result(study: Scores, names: Names, where: str = "") -> Iterator[Block]:
    """The figure, and the table of differences. The reference is the first arm, unless the study's is among these."""
    measures = study.measures(names.values())
    scores = {name: seeds for name, label in names.items() if (seeds := study.by_seed(label, measures.main))}
    if not scores:
        return
    reference = next((name for name in scores if names[name] == study.reference), next(iter(scores)))
    gaps = {name: _difference(own, scores[reference], measures) for name, own in scores.items() if name != reference}
    means = {name: mean for name, label in names.items() if (mean := study.mean(label, measures.main))}
    arms = {name: plots.Strip(scores[name], means[name], gaps.get(name)) for name in scores}
    figure = plots.strips(arms, measures.title, _floor_and_ceiling(study, names, measures), reference)
    note = "Each seed at its final checkpoint, and their mean with Student's 95% interval."
    yield Plot(f"{measures.title.capitalize()}{where}", figure, f"{note} {_INTERVALS}" if gaps else note)
    if gaps:
        rows = [[name, means[name], gap, scores[name].keys() == scores[reference].keys()] for name, gap in gaps.items()]
        note = f"Each arm's {measures.title} minus that of “{reference}”, which is {means[reference]}. {_INTERVALS}"
        yield Table(f"Differences{where}", ["method", measures.title, "difference", "paired"], rows, note)


def _difference(own: dict[int, float], reference: dict[int, float], measures: Measures) -> Estimate:
    bounds = estimates.bounds_of(measures.main)
    if own.keys() != reference.keys():  # To pair just some would drop the others.
        return estimates.difference(list(own.values()), list(reference.values()), bounds)
    return estimates.paired_difference(list(own.values()), [reference[seed] for seed in own], bounds)


def _floor_and_ceiling(study: Scores, names: Names, measures: Measures) -> dict[str, float]:
    """Those that the arms' game has, if they share one."""
    if not (measures.is_success and share_a_world(study, names, UNSEEN_BY_SCRIPTS)):
        return {}
    label = next(iter(names.values()))
    settings = study.arms[label].settings
    levels = {"no-message script": next(iter(study.values(label, "scripted_floor")), None)}
    # A report never builds a game of the user's own, and does without one whose data has gone.
    with suppress(UsageError):
        if settings.game in BUILT_IN["game"] and settings.game != "pettingzoo":
            if settings.on_grid:
                levels["no-message script"] = floor(settings.world, SCENES, 0, "test")
            if all(_can_be_solved_by_naming(study.arms[each].settings) for each in names.values()):
                levels["perfect speaker and solver"] = 1.0
    if perfect := _perfect_arm(study, names):
        levels.pop("perfect speaker and solver", None)
        levels["perfect speaker"] = (mean := study.mean(perfect, measures.main)) and mean.value
    return {f"{name}: {level:.2f}": level for name, level in levels.items() if level is not None}


def _perfect_arm(study: Scores, names: Names) -> str | None:
    """One with the method `perfect`, if it has the channel of all the others."""
    perfect = (label for label in names.values() if study.arms[label].settings.method == "perfect")
    return next(perfect, None) if share_a_world(study, names, ()) else None


def _can_be_solved_by_naming(settings: Settings) -> bool:
    """Whether the channel carries a whole concept without loss, to a game that then has a sure solution."""
    is_exact = not (settings.channel_noise or settings.channel_erasure)
    has_solver = settings.on_grid or settings.game_instance.offers("solution")
    has_room = settings.labelled and settings.symbolic and settings.full_messages >= settings.space.count
    return is_exact and has_solver and has_room
