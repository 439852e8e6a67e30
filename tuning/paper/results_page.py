"""The reproduction's Markdown page. Its text needs only the study's two small files."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

from rllib_models.config.ignored import ignored
from rllib_models.config.resolve import completed
from rllib_models.storage import folders
from tuning.paper import claims
from tuning.paper.experiments import GCOMM_METHODS, PARTS, TUNED, arms
from tuning.paper.figures import paper_plots
from tuning.paper.verdicts import claims_tables, verdict_counts
from tuning.reports import comparison
from tuning.reports.pages import templates
from tuning.reports.plots import for_screen, svg
from tuning.reports.tables import Table
from tuning.studies.design import Arm
from tuning.studies.study import Study
from tuning.trials.estimates import RATE, mean_interval

_FIGURES = "figures"
_TABLE_1_ROWS = (
    *("literal", "literal, no intrinsic reward", "intrinsic", "intrinsic, no slot prior, tuned", "simple"),
    *("aligned", "perfect", "mute"),
)
_LENGTH_COLUMNS = {
    "train_success": "training",
    "train_success_alike": "training, uniform over concepts",
    "zero_shot_success": "zero-shot",
    "mean_message_length": "mean length",
    "optimal_message_length": "optimal mean length",
    "length_frequency_correlation": "length against frequency",
}
_SEQUENCE_COLUMNS = {
    "train_success": "1 to 3 clauses",
    "zero_shot_success": "4 to 6 clauses",
    "zero_shot_shuffled_success": "shuffled",
    "zero_shot_scripted_floor": "no-message script",
}
_WITHHELD_PAIRS = (4, 8, 11)


def write_results_page(study: Study, page: Path) -> Path:
    """Its figures go into a folder beside it."""
    with folders.writing(page.parent):
        (page.parent / _FIGURES).mkdir(parents=True, exist_ok=True)
        for name, figure in paper_plots(study):
            folders.write_atomically(page.parent / _FIGURES / f"{name}.svg", for_screen(svg(figure)).encode())
        folders.write_atomically(page, results_text(study, page.parent).encode())
    return page


def results_text(study: Study, folder: Path) -> str:
    """The page's Markdown, with links to those figures that `folder` has."""

    def names(preset: str, methods: Iterable[str]) -> dict[str, str]:
        labels = {method: f"{preset}/{method}" for method in methods}
        return comparison.started(study, {_marked(study, name, label): label for name, label in labels.items()})

    def summary(preset: str, methods: Iterable[str]) -> str:
        return comparison.summary_table(study, names(preset, methods)).markdown()

    def in_part(part: str, preset: str) -> list[str]:
        return [label.removeprefix(f"{preset}/") for label in PARTS[part] if label.startswith(f"{preset}/")]

    def figure(name: str, caption: str) -> str:
        return f"![{caption}]({_FIGURES}/{name}.svg)" if (folder / _FIGURES / f"{name}.svg").exists() else ""

    judged = claims.verdicts(study)
    lexicons = [result.get("lexicon_sha256") for result in study.results("strict-visual/aligned")]
    results = [result for label in study.arms for result in study.results(label)]
    planned = [label for part in PARTS.values() for label in part]
    others = comparison.started(study, {label: label for label in study.arms if label not in planned})
    return templates.get_template("results.md").render(
        versions=study.manifest["versions"],
        outdated=[f"`{name}`" for name in outdated_settings(study)],
        overrides=study.manifest["values"],
        runs=len(results),
        failed=sum("evaluation" not in result for result in results),
        shared_scenes=sum(
            bool(study.values(label, "episodes_trained")) and not study.values(label, "scene_seed")
            for label in study.arms
        ),
        budgets=_budgets(study).markdown(),
        claims=[table.markdown() for table in claims_tables(judged)],
        table_1=table_1(study, _TABLE_1_ROWS).markdown(),
        birds_eye=_birds_eye(study).markdown(),
        every_seed=all(len(study.results(label)) >= arm.seeds for label, arm in _todays_arms(()).items()),
        not_run=[f"`{label}`" for label in planned if not study.results(label)],
        lengths=_means(study, "lengths", _LENGTH_COLUMNS).markdown(),
        sequences=_means(study, "sequences", _SEQUENCE_COLUMNS).markdown(),
        holdouts=_holdouts(study).markdown(),
        attention=_attention(study).markdown(),
        other_arms=others and comparison.summary_table(study, others).markdown(),
        verdicts=verdict_counts(judged),
        score=lambda label, key="zero_shot_success": mean.text() if (mean := study.mean(label, key)) else "–",
        lexicons=len(set(lexicons) - {None}),
        aligned_seeds=len(lexicons),
        tuned=TUNED,
        summary=summary,
        in_part=in_part,
        figure=figure,
        against=lambda preset, methods: _against(study, names(preset, methods)).markdown(),
    )


def outdated_settings(study: Study, *labels: str) -> list[str]:
    """The settings in which these arms, or any, differ from what `reproduce` would train today, and that they read."""
    today, found = _todays_arms(tuple(study.manifest["values"].items())), set()
    for label in study.arms.keys() & today.keys() & set(labels or today):
        then = completed(study.arms[label].settings)
        names = then.differences(
            today[label].settings, [*ignored(then), *ignored(today[label].settings), "parallelism", "log_every"]
        )
        found |= set(map(then.short_name, names))
    return sorted(found)


@cache
def _todays_arms(values: tuple) -> dict[str, Arm]:
    return arms(PARTS, dict(values))


def _marked(study: Study, name: str, *labels: str) -> str:
    return f"{name} †" if outdated_settings(study, *labels) else name


def _budgets(study: Study) -> Table:
    rows = [
        [label.split("/")[0], arm.settings.episodes, floors[0]]
        for label, arm in study.arms.items()
        if label.endswith("/mute") and (floors := study.values(label, "scripted_floor"))
    ]
    return Table("Budgets", ["preset", "episodes in a run", "no-message script"], rows)


def headline_table(study: Study) -> Table:
    """The README's table: the equally tuned methods on `strict-visual`, and the script with no message."""
    labels = comparison.started(study, {name.removesuffix(", tuned"): f"strict-visual/{name}" for name in TUNED})
    rows: list[list] = [
        [
            name,
            *(study.mean(label, key) for key in ("train_success", "zero_shot_success")),
            study.reliability(study.values(label, "zero_shot_success")),
            study.mean(label, "topsim_hamming"),
        ]
        for name, label in labels.items()
    ]
    script = ["no-message script", study.values(labels["simple"], "scripted_floor")[0], None, None, None]
    header = ["method", "training", "zero-shot", comparison.reliability_title(study), "Hamming topsim"]
    return Table("Success", header, [*rows, script])


def table_1(study: Study, methods: Iterable[str]) -> Table:
    """The paper's Table 1, and under it the same rows for these methods."""
    rows = [
        [f"{method}, in the paper", *(row.paper[method] for row in claims.TABLE_1.values())]
        for method in ("intrinsic", "simple")
    ]
    for method in methods:
        scores = [claims.row_scores(study, row, method) for row in claims.TABLE_1.values()]
        name = _marked(study, method, f"visual/{method}", f"numeral/{method}")
        rows.append([name, *(mean_interval(each, RATE) if each else None for each in scores)])
        rows.append([f"  {comparison.reliability_title(study)}", *map(study.reliability, scores)])
    return Table("Table 1", ["method", *claims.TABLE_1], rows)


def _birds_eye(study: Study) -> Table:
    rows: list[list] = []
    for tasks, published in claims.GCOMM.items():
        labels = [f"walk/{GCOMM_METHODS[name]}, bird's-eye, {tasks}" for name in published]
        ours = (study.mean(label, "train_success") for label in labels)
        rows += [[f"{tasks}, in gComm", *published.values()], [_marked(study, tasks, *labels), *ours]]
    return Table("The bird's-eye listener", ["tasks", *GCOMM_METHODS], rows)


def _means(study: Study, part: str, columns: dict[str, str]) -> Table:
    rows = [
        [_marked(study, name, label), comparison.seeds_text(study, label), *(study.mean(label, key) for key in columns)]
        for name, label in comparison.started(study, {each.split("/")[1]: each for each in PARTS[part]}).items()
    ]
    return Table(part, ["method", "seeds", *columns.values()], rows)


def _holdouts(study: Study) -> Table:
    rows = []
    for method in dict.fromkeys(arm["method"] for arm in PARTS["holdouts"].values()):
        labels = [f"strict-visual/{method}", *(f"strict-visual/{method}, {n} of 16 withheld" for n in _WITHHELD_PAIRS)]
        seeds = ", ".join(str(len(study.results(label))) for label in labels)
        rows.append(
            [_marked(study, method, *labels), seeds, *(study.mean(label, "zero_shot_success") for label in labels)]
        )
    return Table("Holdouts", ["method", "seeds", "1", *map(str, _WITHHELD_PAIRS)], rows)


def _attention(study: Study) -> Table:
    rows = []
    for concepts, name in (("train", "training"), ("zero_shot", "zero-shot")):
        shares = [claims.attention_shares(study, concepts, end) for end in ("successes", "failures")]
        rows.append([name, *(mean_interval(each, RATE) if each else None for each in shares)])
    return Table("Attention", ["concepts", "on target in successes", "on target in failures"], rows)


def _against(study: Study, names: comparison.Names) -> Table:
    """Without seconds, which depend on the machine and on what else it ran."""
    table = comparison.robust_table(study, names)
    return Table(table.title, table.header[:-1], [row[:-1] for row in table.rows])
