"""What a search says of each setting, on scores of a known shape, and the tuning of a comparison's arms."""

import csv
import re

import numpy as np
import pytest
from helpers import DATA, ROOT, made_up_score, numbers_in
from search_simulation import place, simulated, tally

from commgscan.errors import UsageError
from rllib_models.storage import folders
from tuning import api
from tuning.reports.response_lines import response_lines
from tuning.reports.search_report import outcome_lines, scores_figure
from tuning.search.finalists import by_model
from tuning.search.plan import Plan, with_usual_task
from tuning.search.stages import Stages
from tuning.studies.design import Design
from tuning.studies.request import read_design
from tuning.studies.study import Study

ON_A_GRID = {"grid": 2, "response_points": 3}
_UNBROKEN = []


@pytest.fixture
def unbroken(made_up, tmp_path, monkeypatch):
    """The outcome of a search on a grid, and how many runs it had."""
    monkeypatch.setattr("tuning.api.report", lambda path: None)
    monkeypatch.setattr("tuning.reports.search_report.write_search_files", lambda path: None)

    def search():
        if not _UNBROKEN:
            path = api.search(tmp_path / "unbroken", options=ON_A_GRID, lambda2=1)
            _UNBROKEN.extend((folders.read_json(path / "outcome.json"), len(made_up)))
            made_up.clear()
        return _UNBROKEN

    return search


def line_with(pattern, path):
    """The one line of a search's outcome that matches."""
    [line] = [line for line in outcome_lines(path) if re.search(pattern, line)]
    return line


def estimates_in(line):
    """The figures that have an interval, or a note in its place."""
    return [float(figure) for figure in re.findall(r"([-+]?\d\.\d+) [\[(]", line)]


def test_the_good_range_is_found_and_a_setting_with_no_effect_is_called_that(made_up, tmp_path, command):
    status, output, progress = command("tune", "--out", path := tmp_path)
    assert (status, len(output.splitlines()), len(progress.splitlines()) < 15, len(made_up) < 80) == (0, 7, True, True)
    outcome = folders.read_json(path / "outcome.json")
    responses, winner = outcome["responses"], outcome["winner"]
    low, high = responses["lambda1"]["good"]
    assert (0.08 < low < 0.25, 1 < high < 2.4, responses["lambda3"]["good"]) == (True, True, [0, 0.3])
    assert (winner["role"], 0.25 < winner["point"]["lambda1"] < 1) == ("model", True)
    assert [each["verdict"] for each in responses.values()] == ["matters", *["no effect"] * 3]
    assert responses["lambda1"]["mean"][0] == pytest.approx(0.52, abs=0.03)

    lambda1, lambda3 = line_with("^λ1: matters", path), line_with("^λ3: no effect", path)
    assert numbers_in(lambda1)[:3] == pytest.approx([low, high, 0], rel=0.01)
    # Without λ1 the score falls, whatever the entropy bonus is. Who is paid λ3 changes nothing.
    assert estimates_in(lambda1) == pytest.approx([0.3, -0.3], abs=0.04)
    assert (numbers_in(lambda3)[:2], estimates_in(lambda3)) == ([0, 0.3], pytest.approx([0], abs=0.02))

    table = api.load(path)
    seeds = table.groupby("arm").seed.unique().map(set)
    assert (len(seeds["responses"]), seeds["responses"] & (seeds["finalists"] | seeds["test"])) == (5, set())
    assert set(table[table.coverage_to == "speaker"].lambda2) == {3.87}  # It keeps its default where it cannot act.
    assert {run.seed for run in made_up if not run.validation} == seeds["test"]
    labels = [each.get_xlabel() for each in scores_figure(path).axes[:5]]
    assert ([label[:2] for label in labels], "both" in labels[1]) == (["λ1", "λ2", "λ3", "co", "λ1"], True)
    assert b"/Type3" not in (path / "report" / "scores.pdf").read_bytes()
    points = [
        tuple(f"{value:.3g}" for value in (each["point"]["lambda1"], each["point"]["lambda3"]))
        for each in folders.read_lines(path / "trials.jsonl")
    ]
    assert len(set(points)) == len(points) == 12

    made_up.clear()
    api.search(path, resume=True)
    assert (made_up, folders.read_json(path / "outcome.json")) == ([], outcome)


def test_simulated_searches_find_falls_and_not_noise():
    """A small share of the searches behind the figures of docs/search.md."""
    flat = tally("flat", range(6))
    assert (flat["a flat setting matters"], flat["flat: no effect"] > flat["flat: unclear"]) == (0, True)
    for shape in ("peak", "cliff"):
        found = tally(shape, range(5))
        assert min(found["the fall: matters"], found["the good range holds the best"]) >= 4
        assert found["the fall: no effect"] == 0


def test_an_unclear_setting_names_the_flag_that_narrows_its_interval():
    def lambda1(**options):
        outcome = simulated(lambda run: 0.7 - 0.07 * place(run, "lambda1"), 1, ranges={"lambda3": [0]}, **options)
        return outcome["responses"]["lambda1"], response_lines(outcome)[0]

    few, line = lambda1(response_seeds=3, refine=False)
    assert (few["verdict"], line.endswith(f"--response-seeds {few['seeds_needed']}.")) == ("unclear", True)
    more, _ = lambda1(response_seeds=few["seeds_needed"])
    assert more["fall"]["high"] - more["fall"]["low"] < 0.8 * (few["fall"]["high"] - few["fall"]["low"])


def test_an_idle_setting_is_judged_at_the_same_place_wherever_the_trials_end():
    def truth(run):  # A large λ1 does best, but paid to both it leaves no score for λ2 to change.
        if run["coverage_to"] == "speaker" or not run["lambda1"]:
            return 0.3 + 0.5 * place(run, "lambda1")
        return 0.06 * run["lambda2"] * (run["lambda1"] < 1)

    outcome = simulated(truth, 0)
    lambda2 = outcome["responses"]["lambda2"]
    assert outcome["winner"]["point"]["lambda1"] > 1
    assert (lambda2["others"]["lambda1"], lambda2["verdict"]) == (0.65, "matters")


@pytest.mark.parametrize(("seeds", "trained", "reason"), [(1, 1.0, "too few seeds"), (5, 0.3, "no-message script")])
def test_one_seed_gives_no_verdict_and_nor_do_agents_that_learnt_nothing(
    made_up, tmp_path, monkeypatch, seeds, trained, reason
):
    monkeypatch.setattr("helpers.made_up_train_success", lambda run: trained)
    path = api.search(tmp_path, options={"response_seeds": seeds, "trials": 4, "response_points": 2, "refine": False})
    assert {each["verdict"] for each in folders.read_json(path / "outcome.json")["responses"].values()} == {None}
    assert line_with(reason, path)
    assert not re.search("matters|no effect|good", " ".join(outcome_lines(path)))


def test_any_setting_is_searched_as_the_lambdas_are_and_a_valley_does_not_win(made_up, tmp_path, monkeypatch):
    monkeypatch.setattr("helpers.made_up_score", lambda run: 0.3 if 0.01 < run.learning_rate < 0.09 else 0.8)
    options = {"ranges": {"learning_rate": "0.001:1:log", "speaker": "lstm,mlp"}, "grid": 4}
    outcome = folders.read_json(api.search(tmp_path, options=options, method="simple") / "outcome.json")
    assert (outcome["winner"]["score"], outcome["controls"]) == (0.8, {})
    rate = outcome["responses"]["learning_rate"]
    assert (rate["verdict"], 0.01 < rate["worst"] < 0.09, rate["worst"] in rate["good_values"]) == (
        "matters",
        True,
        False,
    )
    assert outcome["responses"]["speaker"]["verdict"] == "no effect"


def test_a_lucky_trial_does_not_win_and_a_stopped_run_is_no_evidence(tmp_path):
    plan = Plan({"method": "simple"}, {"ranges": {"gamma": "0.1:0.9"}, "seeds": 2})
    stages = Stages(plan, tmp_path, None, None)
    trials = [
        {"point": {"gamma": gamma}, "status": "finished", "objective": 0, "score": score, "scores": [score]}
        for gamma, score in zip(
            np.linspace(0.1, 0.9, 9), (0.4, 0.42, 0.75, 0.38, 0.4, 0.6, 0.7, 0.68, 0.7), strict=True
        )
    ]
    stopped = {"point": {"gamma": 0.8}, "status": "stopped", "objective": 0, "score": 0.0, "scores": []}
    stages.observations = stages._of_trials([*trials, stopped])
    assert len(stages.observations) == len(trials)
    assert by_model(stages._model(), [stopped, *trials])[0]["point"]["gamma"] > 0.65


@pytest.mark.parametrize("runs", [7, 14, 25, 28, 31, 34])
def test_a_search_that_is_stopped_at_any_stage_ends_as_an_unbroken_one(made_up, tmp_path, monkeypatch, unbroken, runs):
    def until_stopped(run, score=made_up_score):
        if len(made_up) == runs:
            raise KeyboardInterrupt
        return score(run)

    expected, count = unbroken()
    monkeypatch.setattr("helpers.made_up_score", until_stopped)
    with pytest.raises(KeyboardInterrupt):
        api.search(tmp_path / "broken", options=ON_A_GRID, lambda2=1)
    api.search(tmp_path / "broken", resume=True)
    assert (folders.read_json(tmp_path / "broken" / "outcome.json"), len(made_up)) == (expected, count + 1)


def test_only_one_file_of_the_search_knows_the_lambdas():
    files = [*(ROOT / "tuning" / "search").glob("*.py"), *(ROOT / "tuning" / "reports").glob("*.py")]
    knowing = [file.name for file in files if re.search(r"(lambda|λ)[123]|λs|coverage", file.read_text())]
    assert knowing == ["lambdas.py"]


def test_a_best_value_at_the_edge_of_its_range_is_named_and_any_metric_can_be_the_score(made_up, tmp_path, monkeypatch):
    options = {"score": "-mine", "ranges": {"gamma": "0.1:0.9"}, "trials": 6}
    monkeypatch.setattr("helpers.made_up_score", lambda run: run.gamma)
    path = api.search(tmp_path, options=options, method="simple", metrics={"mine": lambda batch: 0})
    assert re.search("edge.*higher", line_with("^gamma", path))
    assert max(folders.read_json(path / "outcome.json")["responses"]["gamma"]["mean"]) == pytest.approx(90, abs=3)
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
        "iql": {"learning_rate", "speaker_rate", "listener_temperature", "speaker_temperature", "optimism"}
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
    saved = design.planned()["literal"].tuning
    plan = Plan(saved["values"], saved["options"], saved["defaults"], only_ranges=True)
    assert ("lambda2" in plan.ranges, "coverage_to" in plan.ranges) == (True, False)
