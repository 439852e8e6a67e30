"""What the report of each kind of folder holds. Each begins with its outcome in a sentence."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from commgscan.errors import UsageError
from rllib_models.analysis import crossplay
from rllib_models.analysis.evaluation import evaluate_agents
from rllib_models.config.names import flattened
from rllib_models.learning.rollout.scenes import scenes_for
from rllib_models.networks.agents import Agents
from rllib_models.runtime.streams import stream
from rllib_models.storage import folders
from rllib_models.storage.run_folder import RunFolder
from tuning.paper import claims
from tuning.paper.challenge_table import challenge_tables
from tuning.paper.verdicts import claims_tables, reproduction_outcome
from tuning.reports import comparison, curves, outcomes, plots, search_report, sweeps
from tuning.reports.crossplay import crossplay_blocks, crossplay_outcome
from tuning.reports.episodes import episodes_table, gif, record_episode
from tuning.reports.main_result import main_result
from tuning.reports.pages import Block, Films, Plot, resting_on, write_page
from tuning.reports.run_tables import run_outcome, run_tables
from tuning.reports.tables import Table
from tuning.studies.design import require_arm
from tuning.studies.gathering import Gathering, short_names
from tuning.studies.study import COMPARISON, REPRODUCTION, Scores, Study
from tuning.trials.estimates import SIGNED, Estimate, mean_interval
from tuning.trials.measures import Measures, measures_of

_MEANS = "Means over seeds, with Student's 95% intervals from 3 seeds up."
_EPISODES_SHOWN = 2
_POSITIONS_SHOWN = 64  # A heat map of more cannot be read, and takes minutes to draw.
_LANGUAGES_SHOWN = 12


def write_report(path: Path, *others: Path, out: Path | None = None, reference: str | None = None) -> Path:
    """Write the page of one folder, or of several side by side, into `out` or else the first."""
    if len(named := short_names([path, *others])) > 1:
        blocks = _of_arms(_several, Gathering(list(named.values())), reference)
        return write_page(out or path, "report", f"{len(named)} folders side by side", blocks)
    kind = folders.read_manifest(path, "run", "search", COMPARISON, REPRODUCTION)["kind"]
    if kind in (COMPARISON, REPRODUCTION):
        blocks = _of_arms(_comparison if kind == COMPARISON else _reproduction, Study(path), reference)
    elif reference is not None:
        raise UsageError(f"A reference is one arm of several, and {path} is a {kind}.")
    else:
        blocks = _run(path) if kind == "run" else _search(path)
    return write_page(out or path, "report", f"{kind.capitalize()}: {path.resolve().name}", blocks)


def _of_arms(make: Callable[[Any], Iterator[Block]], study: Scores, reference: str | None) -> Iterator[Block]:
    require_arm(reference, study.arms)
    study.reference = reference or study.reference
    return resting_on(comparison.basis_of(study, study.arms), make(study))


def _run(path: Path) -> Iterator[Block]:
    run = RunFolder(path)
    agents, episodes = run.agents()
    return resting_on(_one_seed(agents.settings.seed, episodes), _of_run(run, agents, episodes))


def _one_seed(seed: int, episodes: int) -> str:
    return f"From seed {seed} alone, after {episodes:,} episodes."


def _of_run(run: RunFolder, agents: Agents, episodes: int) -> Iterator[Block]:
    records, evaluation = run.records(), evaluate_agents(agents, episodes)
    yield run_outcome(evaluation)
    panels = {}
    for key, title in (
        curves.curve_titles(measures_of([evaluation])) | {name: name for name in agents.settings.metrics}
    ).items():
        logged = [record for record in records if record.get(key) is not None]
        values = [Estimate(record[key], None, None) for record in logged]
        panels[title] = {agents.settings.method: ([record["episodes"] for record in logged], values)}
    floor = evaluation["scripted_floor"]
    yield Plot("Learning curves", plots.curves(panels, None if floor is None else curves.success_levels(floor)))
    yield from _generations({agents.settings.method: [run]}, measures_of([evaluation]))
    if rates := evaluation.get("success_by_clauses"):
        points = {int(count): Estimate(rate, None, None) for count, rate in rates.items()}
        yield Plot("Success by clauses", plots.error_bars({"success": {agents.settings.method: points}}, "clauses"))
    yield from reversed(run_tables(evaluation, evidence=True))
    yield from _language_at_work(run, evaluation, "")
    yield _settings_table({"value": dict(agents.settings)})


def _search(path: Path) -> Iterator[Block]:
    manifest = folders.read_manifest(path, "search")
    yield from search_report.outcome_lines(path)
    basis = search_report.basis_of(path)
    if figure := search_report.scores_figure(path):
        yield Plot("Scores", figure, "Intervals hold 95%.", basis)
    tables = [*search_report.response_tables(path), *search_report.search_tables(path)]
    yield from resting_on(basis, tables)
    yield _settings_table({"value": manifest["values"] | manifest["options"]})


def _comparison(study: Study) -> Iterator[Block]:
    if not (challenge := challenge_tables(study)):  # Its tasks differ, so no one arm leads.
        yield outcomes.comparison_outcome(study)
    yield from challenge
    for label in study.arms if study.manifest.get("crossplay") else ():
        runs = {f"seed {run.settings().seed}": run for run in study.run_folders(label)[: crossplay.MAX_RUNS]}
        if len(runs) < 2:
            yield f"Cross-play needs two finished seeds, and “{label}” has {len(runs)}."
            continue
        yield f"“{label}”: {crossplay_outcome(scores := crossplay.cross_play(runs))}"
        yield from crossplay_blocks(scores, f" of {label}")
    yield from _side_by_side(study)
    yield from comparison.tuning_tables(study)
    yield from _particulars(study)


def _several(gathering: Gathering) -> Iterator[Block]:
    yield outcomes.comparison_outcome(gathering)
    yield from _side_by_side(gathering)
    yield Table("Folders", ["arm", "from"], [[label, ", ".join(each)] for label, each in gathering.sources.items()])
    yield from _particulars(gathering)


def _reproduction(study: Study) -> Iterator[Block]:
    judged = claims.verdicts(study)
    yield reproduction_outcome(study, judged)
    yield from claims_tables(judged)
    for preset, labels in _by_preset(study).items():
        yield from _preset(study, preset, {label.removeprefix(f"{preset}/"): label for label in labels})
    yield from _particulars(study)


def _side_by_side(study: Scores) -> Iterator[Block]:
    if unlike := outcomes.unlike_conditions(study):
        yield unlike
    yield from (Plot(title, figure, _MEANS) for title, figure in sweeps.sweep_plots(study))
    if len(groups := _by_preset(study)) > 1:
        yield comparison.summary_table(study, {label: label for label in study.arms})
    for preset, labels in groups.items():
        yield from _preset(study, preset, {label: label for label in labels})
    yield from _generations({label: study.run_folders(label) for label in study.arms}, study.measures())
    yield from _first_seeds(study)


def _by_preset(study: Scores) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for label in filter(study.results, study.arms):
        groups.setdefault(study.arms[label].settings.preset, []).append(label)
    return groups


def _preset(study: Scores, preset: str, names: comparison.Names) -> Iterator[Block]:
    blocks: list[Block] = []
    if len(names) <= comparison.MOST_TOGETHER:
        blocks += main_result(study, names, f" on {preset}")
        blocks.append(Plot(f"Learning curves on {preset}", curves.learning_curves(study, names), _MEANS))
        if figure := curves.success_by_clauses(study, names):
            blocks.append(Plot(f"Success by clauses on {preset}", figure, _MEANS))
    for table in comparison.comparison_tables(study, names):
        table.title += f" on {preset}"
        blocks.append(table)
    return resting_on(comparison.basis_of(study, names.values()), blocks)


def _generations(arms: dict[str, list[RunFolder]], measures: Measures) -> Iterator[Block]:
    """Each generation's topsim as it ended, for the arms that have generations."""
    series, title = {}, measures.topsims["topsim_hamming"]
    for label, runs in arms.items():
        ends = [
            {each["generation"]: each["topsim_hamming"] for each in run.records() if "generation" in each}
            for run in runs
        ]
        defined = {
            number: [end[number] for end in ends if end.get(number) is not None] for end in ends for number in end
        }
        if points := {number: mean_interval(values, SIGNED) for number, values in defined.items() if values}:
            series[label] = points
    if series:
        yield Plot("Topsim by generation", plots.error_bars({title: series}, "generation"), _MEANS)


def _first_seeds(study: Scores) -> Iterator[Block]:
    firsts = [(label, runs[0]) for label in study.arms if (runs := study.run_folders(label))]
    for label, run in firsts[:_LANGUAGES_SHOWN]:
        evaluation, whose = folders.read_json(run.evaluation_file), f" of {label}, seed {run.settings().seed}"
        lexicon = run_tables(evaluation, evidence=False)[0]
        lexicon.title += whose
        basis = _one_seed(run.settings().seed, evaluation["episodes_trained"])
        yield from resting_on(basis, [lexicon, *_language_at_work(run, evaluation, whose)])
    if len(firsts) > _LANGUAGES_SHOWN:
        yield f"Those are the first {_LANGUAGES_SHOWN} arms' languages. For another's, report on one of its runs."


def _language_at_work(run: RunFolder, evaluation: dict[str, Any], whose: str) -> Iterator[Block]:
    if 0 < len(information := evaluation["slot_information"] or ()) <= _POSITIONS_SHOWN:
        positions = [f"position {place + 1}" for place in range(len(information))]
        heat = plots.heat_map(information, positions, evaluation["attributes"], "mutual information, bits")
        yield Plot(f"Slots and attributes{whose}", heat)
    agents, _ = run.agents()
    rng, episodes = stream(0, "report"), []
    subsets = {"train": "training"} | ({"test": "zero-shot"} if agents.settings.game_instance.has_holdout() else {})
    for subset, name in subsets.items():
        for concept_id in agents.split.draw(getattr(agents.split, subset), _EPISODES_SHOWN, rng):
            episodes.append((name, record_episode(agents, scenes_for(agents, concept_id[None], rng, subset), rng)))
    if all(episode.has_pictures for _, episode in episodes):
        captions = (": ".join(filter(None, (f"{name}, {each.outcome}", each.instruction))) for name, each in episodes)
        yield Films(f"Episodes{whose}", list(zip(captions, (gif(each) for _, each in episodes), strict=True)))
    else:
        yield episodes_table(f"Episodes{whose}", episodes)


def _particulars(study: Scores) -> Iterator[Block]:
    yield comparison.seed_table(study)
    yield _settings_table({label: dict(arm.settings) for label, arm in study.arms.items()})


def _settings_table(columns: dict[str, dict[str, Any]]) -> Table:
    def text(value: Any) -> str:
        return ", ".join(map(str, value)) if isinstance(value, tuple | list) else str(value)

    flat = [flattened(settings) for settings in columns.values()]
    names = dict.fromkeys(name for settings in flat for name in settings)
    rows = [[name, *(text(settings.get(name, "")) for settings in flat)] for name in names]
    return Table("Settings", ["setting", *columns], rows)
