"""What a search says of each setting, on scores of a known shape, and the tuning of a comparison's arms."""

import csv
import re

import pytest
from helpers import DATA, made_up_score, numbers_in

from commgscan.errors import UsageError
from rllib_models.storage import folders
from tuning import api
from tuning.reports.search_report import outcome_lines, scores_figure
from tuning.search.plan import Plan, with_usual_task
from tuning.studies.design import Design
from tuning.studies.request import read_design
from tuning.studies.study import Study


def line_with(pattern, path):
    """The one line of a search's outcome that matches."""
    [line] = [line for line in outcome_lines(path) if re.search(pattern, line)]
    return line


def estimates_in(line):
    """The figures that have an interval, or a note in its place."""
    return [float(figure) for figure in re.findall(r"([-+]?\d\.\d+) [\[(]", line)]


def test_the_good_range_is_found_and_a_setting_with_no_effect_is_called_that(made_up, tmp_path):
    path = api.search(tmp_path)
    outcome = folders.read_json(path / "outcome.json")
    responses = outcome["responses"]
    low, high = responses["lambda1"]["good"]  # The winner's own value may lie a little beyond the evenly spread ones.
    assert (0.12 < low <= 0.14, 1.4 <= high < 2, responses["lambda3"]["good"]) == (True, True, [0, 0.3])
    assert {0.095, 2.0} & set(responses["lambda1"]["values"])  # Halfway to the poor values, on a log scale.
    assert (outcome["winner"]["role"], 0.25 < outcome["winner"]["point"]["lambda1"] < 1) == ("centre", True)
    assert responses["lambda1"]["mean"][0] == pytest.approx(0.52, abs=0.01)

    lambda1, lambda3 = line_with("^λ1", path), line_with("^λ3", path)
    assert ("no effect" in lambda1, "no effect" in lambda3) == (False, True)
    assert numbers_in(lambda1)[:3] == pytest.approx([low, high, 0], rel=0.01)
    assert numbers_in(lambda1)[6] in (2, 3)  # The worst value above the range, after the fall at 0 and its interval.
    assert estimates_in(lambda1) == pytest.approx([0.3, 0.2], abs=0.02)
    assert numbers_in(lambda3)[:2] == [0, 0.3]
    assert "no effect" in line_with("λ2", path)
    # Without λ1 the score falls, and without the entropy bonus it does not.
    assert estimates_in(line_with("entropy", path)) == pytest.approx([-0.3, 0], abs=0.005)
    assert "not clearly" in line_with("λ3.*speaker alone", path)

    table = api.load(path)
    seeds = table.groupby("arm").seed.unique().map(set)
    assert (len(seeds["responses"]), seeds["responses"] & (seeds["finalists"] | seeds["test"])) == (5, set())
    assert set(table[table.coverage_to == "speaker"].lambda2) == {3.87}  # It keeps its default where it cannot act.
    assert {run.seed for run in made_up if not run.validation} == seeds["test"]
    labels = [each.get_xlabel() for each in scores_figure(path).axes[:4]]
    assert ([label[:2] for label in labels], "both" in labels[1]) == (["λ1", "λ2", "λ3", "λ1"], True)
    assert b"/Type3" not in (path / "report" / "scores.pdf").read_bytes()
    points = [
        tuple(f"{value:.3g}" for value in (each["point"]["lambda1"], each["point"]["lambda3"]))
        for each in folders.read_lines(path / "trials.jsonl")
    ]
    assert len(set(points)) == len(points) == 20

    made_up.clear()
    api.search(path, resume=True)
    assert (made_up, folders.read_json(path / "outcome.json")) == ([], outcome)


def test_the_centre_of_the_good_trials_loses_if_it_lies_in_a_valley(made_up, tmp_path, monkeypatch):
    monkeypatch.setattr("helpers.made_up_score", lambda run: 0.3 if 0.01 < run.learning_rate < 0.09 else 0.8)
    options = {"ranges": {"learning_rate": "0.001:1:log"}, "grid": 4, "response_seeds": 0}
    outcome = folders.read_json(api.search(tmp_path, options=options, method="simple") / "outcome.json")
    assert [(each["role"], each["score"]) for each in outcome["finalists"]][1:] == [("grid", 0.8), ("centre", 0.3)]
    assert outcome["finalists"][-1]["point"] == {"learning_rate": 0.0316}


@pytest.mark.parametrize(("luck", "role"), [(0.3, "centre"), (0.01, "grid")])
def test_the_centre_wins_unless_another_finalist_is_clearly_better(made_up, tmp_path, monkeypatch, luck, role):
    def score(run):  # The centre lies 0.1 lower, give or take each seed's luck.
        return 0.5 + luck * (run.seed % 3 - 1) if 0.01 < run.learning_rate < 0.09 else 0.6

    monkeypatch.setattr("helpers.made_up_score", score)
    options = {"ranges": {"learning_rate": "0.001:1:log"}, "grid": 4, "response_seeds": 0, "finalist_seeds": 3}
    outcome = folders.read_json(api.search(tmp_path, options=options, method="simple") / "outcome.json")
    assert outcome["winner"]["role"] == role


def test_a_best_value_at_the_edge_of_its_range_is_named_and_any_metric_can_be_the_score(made_up, tmp_path):
    options = {"score": "-mine", "ranges": {"lambda1": "0.02:0.13"}, "trials": 6, "response_points": 3}
    path = api.search(tmp_path, options=options, lambda2=1, lambda3=0.01, metrics={"mine": lambda batch: 0})
    assert re.search("edge.*higher", line_with("^λ1", path))
    assert max(folders.read_json(path / "outcome.json")["responses"]["lambda1"]["mean"]) == pytest.approx(82, abs=1)
    with pytest.raises(UsageError, match=r"'arae'.*mean 'area'"):
        Plan({}, {"score": "arae"})


def test_only_a_search_that_describes_no_task_gets_the_usual_one():
    assert with_usual_task({"seed": 3}, {}) == {"preset": "visual", "episodes": 30_000, "seed": 3}
    for values in ({"preset": "walk"}, {"slots": 2}, {"speaker": "lab:Mine"}):
        assert with_usual_task(values, {}) == values


def test_each_arm_gets_its_trials_on_validation_and_then_its_best_on_fresh_test_seeds(made_up, tmp_path):
    arms = {
        "intrinsic": {"lambda1": 0.05, "ranges": {"lambda1": "0.2:1"}},
        "simple": {"method": "simple", "speaker_rate": 0.001},
    }
    given = {
        "arms": arms | {"iql": {"method": "iql"}},
        "search": {"seeds": 1, "ranges": {"listener_entropy": "0.01:0.02"}},
    }
    study = Study(path := api.compare(out=tmp_path, tune=4, seeds=3, **given))
    assert [(run.validation, run.seed) for run in made_up] == [(True, 1000)] * 12 + [
        (False, seed) for seed in range(3)
    ] * 3
    assert {label: set(arm.tuning["best"]) for label, arm in study.arms.items()} == {
        "intrinsic": {"learning_rate", "speaker_rate", "listener_entropy", "speaker_entropy", "lambda1", "lambda3"},
        "simple": {"learning_rate", "listener_entropy", "speaker_entropy"},
        "iql": {"learning_rate", "speaker_rate", "exploration_share", "final_epsilon"}
        | {"replay_batches", "target_period", "td_lambda"},
    }
    chosen = study.arms["intrinsic"].tuning["best"]["lambda1"]
    assert 0.2 <= chosen <= 1
    assert api.load(path).query("arm == 'intrinsic'").lambda1.tolist() == [chosen] * 3
    rows = csv.DictReader((path / "report" / "tuning.csv").open())
    assert [float(row["chosen"]) for row in rows if row["setting"] == "lambda1"] == [chosen]
    assert len(folders.read_lines(path / "results.jsonl")) == 21

    made_up.clear()
    api.compare(out=path, tune=4, seeds=3, **given)
    api.compare(["ippo"], path)
    assert [run.algorithm for run in made_up] == ["ppo"] * (4 * 2 + 3)
    with pytest.raises(UsageError, match="tune = 4, not 5"):
        api.compare(out=path, tune=5, seeds=3, **given)


def test_a_tuning_that_is_stopped_keeps_its_trials(made_up, tmp_path, monkeypatch):
    def until_the_fifth(run, score=made_up_score):
        if len(made_up) == 5:
            raise KeyboardInterrupt
        return score(run)

    monkeypatch.setattr("helpers.made_up_score", until_the_fifth)
    with pytest.raises(KeyboardInterrupt):
        api.compare(["simple", "ippo"], tmp_path, tune=3, seeds=1, search={"seeds": 1})
    api.compare(out=tmp_path)
    assert [run.algorithm for run in made_up[5:]] == ["ppo", "ppo", "reinforce", "ppo"]


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"search": {}}, "with --tune N"),
        ({"tune": 2, "search": {"grid": 2}}, "got 'grid'"),
        ({"tune": 2, "search": {"ranges": {"lamda1": "1:2"}}}, "Did you mean 'lambda1'"),
        ({"tune": 2, "search": {"ranges": {"losses.none.weight": "1:2"}}}, "No arm.*losses.none.weight"),
        ({"tune": 2, "validation": True}, "leave validation out"),
    ],
)
def test_a_mistake_in_the_tuning_is_refused(given, cause):
    with pytest.raises(UsageError, match=cause):
        read_design(None, ["simple"], given).planned()


@pytest.mark.slow
def test_a_search_and_a_tuned_comparison_run_to_their_ends_on_the_same_processes(ray_running, lab, command):
    tiny = (
        "--episodes",
        32,
        "--preset",
        "walk",
        "--set",
        "rewards.own=lab_plugins:signs_the_visitors_book",
        "--max-steps",
        2,
    )
    flags = (
        "--trials",
        4,
        "--seeds",
        1,
        "--finalists",
        1,
        "--finalist-seeds",
        1,
        "--test-seeds",
        1,
        "--score",
        "posdis",
    )
    status, output, errors = command("tune", *tiny, *flags, "--response-seeds", 1, "--response-points", 2, "--out", "s")
    assert (status, "min left" in errors, "λ3: " in output) == (0, True, True), errors
    assert len(list(lab.glob("*.visit"))) == 1 + 2  # This process's rehearsal, and one for each CPU.
    assert api.load("s", curves=True).query("episodes == budget").posdis.notna().any()
    status, output, errors = command("compare", "--methods", "simple", *tiny, "--tune", 2, "--seeds", 1, "--out", "c")
    assert (status, "Tuning" in output, api.load("c").status.tolist()) == (0, True, ["finished"]), errors


def test_results_load_as_tables_of_numbers():
    table = api.load(DATA / "release-0.2.0" / "sweep")
    assert table[["arm", "seed", "ppo_clip"]].to_numpy().tolist() == [
        [f"simple, ppo_clip = {clip}", 0, clip] for clip in (0.1, 0.3)
    ]
    assert table["zero_shot_by_task.walk"].tolist() == table.zero_shot_success.tolist()
    curves = api.load(run := DATA / "run-format-1", curves=True)
    assert curves.train_success.tolist() == [
        line["train_success"] for line in folders.read_lines(run / "metrics.jsonl")
    ]
    assert len(api.load(DATA / "search-format-1")) == 2


def test_tuning_never_changes_who_a_method_pays():
    design = Design.of({"tune": 2, "arms": {"literal": {"method": "literal", "ranges": {"lambda2": "0:6"}}}})
    plan = Plan(**design.planned()["literal"].tuning, only_ranges=True)
    assert ("lambda2" in plan.ranges, "coverage_to" in plan.ranges) == (True, False)
