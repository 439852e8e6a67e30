import os
import shutil
import sys
import warnings

# Set before Ray is imported: a test that forgets the launcher must fail, not start a bare Ray.
os.environ["RAY_ENABLE_AUTO_CONNECT"] = "0"
os.environ.pop("RAY_ADDRESS", None)

import helpers
import pytest
from helpers import DATA
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="module")
def ray_running():
    from rllib_models.runs.launcher import ray_session

    with ray_session(cpus=2):
        yield


@pytest.fixture
def build(ray_running):
    """Builds RLlib algorithms from a config or from settings, and stops them after the test."""
    from rllib_models import rllib_config

    built = []

    def build_one(config=None, **values):
        built.append((config or rllib_config(**{"curriculum_warmup": 0} | values)).build_algo())
        return built[-1]

    yield build_one
    for algorithm in built:
        algorithm.stop()


@pytest.fixture
def command(capfd):
    """Runs the command line in this process, and returns its status, output and errors."""
    import signal

    from tuning.cli import main

    def run(*arguments):
        handler = signal.getsignal(signal.SIGTERM)
        status = main([str(argument) for argument in arguments])
        signal.signal(signal.SIGTERM, handler)
        return status, *capfd.readouterr()

    return run


@pytest.fixture
def lab(tmp_path, monkeypatch):
    """The present folder, which holds modules of plug-ins that nothing has imported yet."""
    from rllib_models.config import plugins

    folder = tmp_path / "lab"
    folder.mkdir()
    for module in DATA.glob("lab_*.py"):
        shutil.copy(module, folder)
    monkeypatch.chdir(folder)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield folder
    for module in DATA.glob("lab_*.py"):
        sys.modules.pop(module.stem, None)
    plugins.load.cache_clear()


@pytest.fixture
def made_up(monkeypatch):
    """Jobs end at once, with no Ray and no training. Returns the runs that were asked for."""
    from rllib_models.storage import folders
    from tuning.trials.jobs import Report

    trained, evaluation = [], folders.read_json(DATA / "release-0.2.0" / "population" / "evaluation.json")

    def run_campaign(campaign, parallel, later, alike):
        while campaign:
            while job := campaign.next_job():
                for index, run in enumerate(job.runs):
                    trained.append(run)
                    score = helpers.made_up_score(run)
                    record = {"episodes": run.episodes, "seconds": 1, "topsim": 1}
                    record["train_success"] = helpers.made_up_train_success(run)
                    record |= {"validation_success": score, "distinct_messages": 16, "mine": -100 * score}
                    scored = (evaluation | {"zero_shot_success": score}, {"none": 1}) if job.evaluate else ()
                    if campaign.receive(job, Report(index, [record], *scored)):
                        break
            campaign = next(later, None)

    monkeypatch.setattr("tuning.trials.campaign.run_campaign", run_campaign)
    monkeypatch.setattr("rllib_models.storage.run_folder.RunFolder.write_whole", lambda *_, **__: None)
    for module in ("search.search", "studies.running"):
        monkeypatch.setattr(f"tuning.{module}.started_ray", lambda *_, **__: warnings.catch_warnings())
    return trained
