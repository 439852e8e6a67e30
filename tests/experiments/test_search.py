import csv
import json
import os
import signal
from types import SimpleNamespace

import pytest

from commgscan.errors import UsageError
from rllib_models import resolve
from rllib_models.config.components.options import options_of
from rllib_models.config.components.terms import STANDING_TERMS
from rllib_models.config.defaults import PRESETS
from rllib_models.runs.launcher import ray_session
from rllib_models.runs.start import started_ray
from rllib_models.storage import folders
from tuning import api
from tuning.search.exploration import Exploration
from tuning.search.plan import Plan
from tuning.search.scoring import judge
from tuning.trials.campaign import _JobSource, _Stages, run_campaign
from tuning.trials.jobs import Job, Report
from tuning.trials.ledger import Ledger, _Backlog
from tuning.trials.stages import run_stages

TINY = {"seeds": 1, "finalists": 1, "finalist_seeds": 1, "test_seeds": 0, "response_seeds": 0}


def record(success, messages=16, episodes=100):
    names = ("validation_success", "train_success", "topsim", "distinct_messages", "episodes")
    return dict(zip(names, (success, success, 0.5, messages, episodes), strict=True))


def test_a_collapsed_language_never_beats_a_working_one():
    def objective(success, messages):
        return judge([record(success, messages)], resolve({}), "success").objective

    assert objective(0.1, 4) > objective(0, 16) > objective(1, 3) > objective(1, 1)


@pytest.mark.parametrize("method", ["intrinsic", "aligned"])
def test_the_controls_always_come_first(method):
    plan = Plan({"method": method, "preset": "numeral"}, {"trials": 3})
    assert [(bool(point["lambda1"]), bool(point["lambda3"])) for _, point in plan.listed] == [
        (False, False),
        (True, False),
        (False, True),
    ]


def test_lambda2_is_searched_only_where_it_acts():
    points = [point for role, point in Plan({}, {"grid": 2}).listed if role == "grid"]
    offsets = {
        paid: {each["lambda2"] for each in points if each["coverage_to"] == paid} for paid in ("speaker", "both")
    }
    assert (offsets, len(points)) == ({"speaker": {resolve({}).lambda2}, "both": {0, 6}}, 4 + 8)
    with pytest.raises(UsageError, match="baseline removes"):
        Plan({"coverage_to": "speaker"}, {"ranges": {"lambda2": "1:2"}})


def test_a_search_keeps_the_defaults_that_it_began_with(monkeypatch):
    began = Plan({"preset": "visual"}, {})
    monkeypatch.setitem(PRESETS, "visual", {"gamma": 0.5})
    monkeypatch.setitem(STANDING_TERMS["rewards"]["length"], "paid_to", "both")
    monkeypatch.setitem(vars(options_of("listener", began.base.component("listener"))["init_gain"]), "saved_default", 3)
    resumed = Plan(began.values, {}, json.loads(json.dumps(began.defaults)))
    assert resumed.base == began.base
    changed = Plan(began.values | {"listener": "hierarchical"}, {}).base.differences(began.base)
    assert set(changed) == {"gamma", "rewards.length.paid_to", "listener_options.init_gain"}


def test_only_the_last_stage_sees_the_test_split_and_no_stages_share_a_seed():
    stages = [Plan({}, {}).runs({}, stage) for stage in ("trials", "finalists", "test")]
    assert [{run.validation for run in runs} for runs in stages] == [{True}, {True}, {False}]
    seeds = [run.seed for runs in stages for run in runs]
    assert len(set(seeds)) == len(seeds)


def test_a_lagging_trial_is_stopped_only_after_its_grace_period(tmp_path, monkeypatch):
    plan = Plan({"episodes": 300, "grace_episodes": 200}, TINY | {"grid": 2})
    exploration = Exploration(plan, tmp_path, lambda trials: None)
    monkeypatch.setattr(exploration, "_teach", lambda trial: None)

    def stops(success):
        job = exploration.next_job()
        return [exploration.receive(job, Report(0, [record(success, episodes=at)])) for at in (100, 200)]

    assert [stops(success) for success in (0.9, 0.8, 0.1, 0.85)] == [[False, False]] * 4
    assert stops(0.1) == [False, True]


@pytest.mark.slow
@pytest.mark.long
def test_a_search_reports_divergence_and_no_trial_depends_on_the_one_before(tmp_path, ray_running, command):
    ranges = {"lambda1": [1e30, 0.5], "lambda2": [100], "lambda3": [0.01], "coverage_to": ["both"]}
    path = api.search(
        tmp_path / "search", options=TINY | {"grid": 1, "ranges": ranges}, parallel=1, episodes=600, preset="walk"
    )
    trials = list(csv.DictReader((path / "trials.csv").open()))
    assert [trial["status"] for trial in trials] == ["finished"] * 3 + ["diverged", "finished"]

    rerun, *_ = Ledger(path).results.values()
    flags = ("--seed", rerun["settings"]["seed"], "--validation", "--out", tmp_path / "alone")
    assert command("train", "--config", path / "best.toml", *flags)[0] == 0
    alone = folders.read_json(tmp_path / "alone" / "evaluation.json")
    assert alone["weights_sha256"] == rerun["evaluation"]["weights_sha256"]
    api.report(path)
    [finalists] = (path / "report").glob("finalists*.csv")
    winner = folders.read_json(path / "outcome.json")["winner"]
    assert [int(row["trial"]) for row in csv.DictReader(finalists.open(encoding="utf-8-sig"))] == [winner["number"]]


@pytest.mark.slow
def test_every_cpu_gets_a_job_at_once_and_one_more_job_waits(ray_running):
    settings, events = resolve({"episodes": 1}), []
    jobs = (events.append("asked") or Job(number, (settings,), evaluate=False) for number in range(5))
    run_campaign(SimpleNamespace(next_job=lambda: next(jobs, None), receive=lambda *_: events.append("heard")))
    assert (events[:4], events.count("heard")) == (["asked"] * 3 + ["heard"], 5)


def test_the_scarcest_resource_limits_the_jobs_that_are_out(monkeypatch):
    monkeypatch.setattr("ray.cluster_resources", lambda: {"CPU": 16, "GPU": 1})
    source = _JobSource(_Stages(SimpleNamespace(next_job=lambda: Job(0, (resolve({"device": "cuda"}),), False)), None))
    assert [bool(source.suggest(name)) for name in "abc"] == [True, True, False]
    source.on_trial_complete("a")
    assert source.suggest("c")


@pytest.mark.slow
@pytest.mark.long
def test_a_lost_trial_is_retried_and_one_that_always_fails_shows_its_error(ray_running, lab, monkeypatch):
    monkeypatch.setattr("tuning.trials.campaign._RETRIES", 1)
    rewards = ["lab_plugins:signs_the_visitors_book", "lab_plugins:fails_on_a_worker"]
    plan = Plan(
        {"method": "simple", "episodes": 768, "log_every": 256},
        TINY | {"grid": 1, "ranges": {"rewards.own.use": rewards}},
    )
    killed = []

    def kill_once(trials):
        if trials[0]["episodes"] and not killed:
            killed.extend(int(visit.stem.split("-")[1]) for visit in lab.glob("*.visit"))
            os.kill(*killed, signal.SIGKILL)

    run_stages([Exploration(plan, lab, kill_once).campaign()], None, alike=True)
    lost, broken = sorted(folders.read_lines(lab / "trials.jsonl"), key=lambda trial: trial["number"])
    assert (lost["status"], lost["episodes"], len(list(lab.glob("*.visit")))) == ("finished", 768, 2)
    assert (broken["status"], "\x1b" in broken["error"]) == ("crashed", False)
    assert broken["error"].endswith("ZeroDivisionError: a bug of the user's")


def test_a_run_that_is_lost_after_its_report_keeps_its_result(tmp_path):
    heard = []
    backlog = _Backlog(Ledger(tmp_path), [resolve({})], lambda *count: heard.append(count))
    job = backlog.next_job()
    backlog.receive(job, Report(0, [], diverged="nan"))
    backlog.crashed(job, "its node is gone")
    assert ([result["status"] for result in Ledger(tmp_path).results.values()], heard) == (["diverged"], [(1, 1)])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"workers": 2}, "3 CPUs.* has 2"),
        ({"workers": 1, "worker_resource": "far"}, "'far' have 0 CPUs"),
        ({"frozen_speaker": "nowhere"}, "nowhere"),
    ],
)
def test_every_run_is_checked_before_any_starts(values, cause, ray_running, tmp_path):
    runs = [resolve({}), resolve(values)]
    with pytest.raises(UsageError, match=cause), started_ray(tmp_path, None, runs, new=False, learner_cpus=1):
        pass


@pytest.mark.slow
def test_cpus_for_a_running_ray_get_a_warning(ray_running):
    with pytest.warns(UserWarning, match="cpus=5 has no effect"), ray_session(cpus=5):
        pass
