"""A figure that was never measured is not a score, and an interval allows for the luck of its scenes."""

import numpy as np
import pytest
from helpers import DATA, trainer_of

from rllib_models import resolve
from rllib_models.analysis.evaluation import scene_stream
from rllib_models.errors import TrainingError
from rllib_models.storage import folders
from tuning import api
from tuning.reports.comparison import _full_protocol
from tuning.search.exploration import ranked
from tuning.search.scoring import judge
from tuning.studies.study import Study
from tuning.trials import campaign, estimates
from tuning.trials.failures import is_lost

KILLED = (
    "1 worker(s) were killed due to the node running low on memory. Memory on the node was 23GB used / 24GB limit\n"
    "Top 10 memory users: PID\tMEM(GB)\tCOMMAND\n77\t9.1\tpsql --password=hunter2"
)


@pytest.fixture
def losing(made_up, monkeypatch):
    """Made-up jobs, of which those whose first run passes a test are killed."""
    run_made_up, tests = campaign.run_campaign, []

    class Unlucky:
        def __init__(self, inner):
            self.inner, self.receive = inner, inner.receive

        def next_job(self):
            while (job := self.inner.next_job()) and any(test(job.runs[0]) for test in tests):
                self.inner.crashed(job, KILLED)
            return job

    def run(first, parallel, later, alike):
        run_made_up(Unlucky(first), parallel, map(Unlucky, later), alike)

    monkeypatch.setattr(campaign, "run_campaign", run)
    return tests


def assert_no_command_lines(folder):
    assert not [file for file in folder.rglob("*") if file.is_file() and b"hunter2" in file.read_bytes()]


def test_a_killed_run_is_missing_from_a_comparison_until_it_is_run_again(losing, tmp_path):
    losing.append(lambda run: run.seed == 1)
    study = Study(api.compare(["intrinsic"], tmp_path, seeds=4))
    assert (len(study.values("intrinsic", "zero_shot_success")), len(study.lost("intrinsic"))) == (3, 1)
    assert study.mean("intrinsic", "zero_shot_success").value > 0.75
    assert "3, 1 missing" in (tmp_path / "report.html").read_text()
    assert api.load(tmp_path).status.tolist().count("crashed") == 1
    assert_no_command_lines(tmp_path)
    losing.clear()
    assert len(Study(api.compare(out=tmp_path)).values("intrinsic", "zero_shot_success")) == 4


@pytest.mark.parametrize("seed", [2001, 3001, 4001])
def test_a_search_gives_no_verdict_while_a_run_behind_it_is_missing(losing, tmp_path, seed):
    losing += [lambda run: run.seed == seed, lambda run: run.seed == 1000 and not run.lambda1]
    with pytest.raises(TrainingError, match=r"missing.*memory"):
        api.search(tmp_path, options={"trials": 5, "response_seeds": 2, "response_points": 2})
    assert not (tmp_path / "outcome.json").exists()
    assert_no_command_lines(tmp_path)
    losing.clear()
    api.search(tmp_path, resume=True)
    assert min(folders.read_json(tmp_path / "outcome.json")["test"]["zero_shot_success"]) > 0.4


@pytest.mark.parametrize(
    ("error", "lost"),
    [
        (KILLED, True),
        ("The actor died unexpectedly before finishing this task.\n\tclass_name: ImplicitFunc", True),
        ("ray::ImplicitFunc.train()\n  File ...\nrllib_models.errors.NoWorkersError: No rollout worker answered", True),
        ("ray::ImplicitFunc.train()\n  File ...\nZeroDivisionError: a bug of the user's", False),
    ],
)
def test_only_the_machines_faults_count_as_missing(error, lost):
    assert is_lost({"status": "crashed", "error": error}) is lost


@pytest.mark.parametrize(("score", "defined"), [("-mine", 50.0), ("mine", -50.0), ("-topsim", 0.9), ("topsim", -0.2)])
def test_a_null_figure_ranks_below_any_other(score, defined):
    def trial(number, *figures):
        record = {"validation_success": 1, "train_success": 1, "topsim": 1, "distinct_messages": 16}
        records = [record | {score.removeprefix("-"): each} for each in figures]
        return {"number": number, "status": "finished"} | judge(records, resolve({}), score)._asdict()

    trials = [trial(0, None, None), trial(1, None, 0.0), trial(2, defined, defined)]
    assert ranked(trials)[0]["number"] == 2
    assert trials[2]["objective"] > max(trials[0]["objective"], trials[1]["objective"])


def test_a_search_by_a_figure_that_is_always_null_says_so(made_up, tmp_path, command):
    status, output, _ = command("tune", "--score=-posdis", "--trials", 4, "--response-seeds", 0, "--out", tmp_path)
    assert (status, "No finalist has the figure" in output) == (0, True)


def test_a_full_protocol_in_a_large_world_is_judged_on_all_that_was_counted():
    sampled = {"concepts": 50_000, "language_sample": {"instructions": 512}, "distinct_messages": 512}
    assert [_full_protocol({"evaluation": sampled | {"distinct_share": each}}) for each in (0.98, 1)] == [False, True]


def test_each_seed_has_its_own_scenes_and_every_arm_the_same(tmp_path):
    def scenes(name, **values):
        lines = folders.read_lines(api.export(trainer_of(**values), tmp_path / name, episodes=8))
        return [line["scene"] for line in lines]

    first = scenes("first", seed=1)
    assert first == scenes("other arm", seed=1, method="mute", slots=3)
    assert all(ours != theirs for ours, theirs in zip(first, scenes("other seed", seed=2), strict=True))


@pytest.mark.parametrize("truth", [0.5, 0.9, 0.99])
@pytest.mark.parametrize("seeds", [3, 5, 10])
def test_intervals_cover_the_true_mean_where_the_scene_decides_the_outcome(truth, seeds):
    """The hardest case: all seeds fail on the same scenes, so that only their draws of scenes tell them apart."""
    runs, covered = [resolve({}).model_copy(update={"seed": seed}) for seed in range(seeds)], 0
    for comparison in range(500):
        rates = [(scene_stream(run, comparison, "test").random(2048) < truth).mean() for run in runs]
        _, low, high = estimates.mean_interval(rates, estimates.RATE)
        covered += low <= truth <= high
    assert 0.93 <= covered / 500 < 1


def test_seeds_that_shared_their_scenes_get_the_interval_of_those_scenes():
    rates = np.random.default_rng(0).binomial(2048, 0.99, 400) / 2048
    intervals = [estimates.mean_interval(estimates.Sample([rate] * 5, 2048), estimates.RATE) for rate in rates]
    assert np.mean([low <= 0.99 <= high for _, low, high in intervals]) >= 0.93
    study = Study(DATA.parents[1] / "results")
    assert study.values("strict-visual/intrinsic", "zero_shot_success").scenes == 5 * 2048
    for result in study.results("strict-visual/intrinsic"):
        del result["evaluation"]["scene_seed"]
    assert study.values("strict-visual/intrinsic", "zero_shot_success").scenes == 2048
