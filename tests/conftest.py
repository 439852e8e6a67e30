import os
import shutil
import sys

# Set before Ray is imported: a test that forgets the launcher must fail, not start a bare Ray.
os.environ["RAY_ENABLE_AUTO_CONNECT"] = "0"
os.environ.pop("RAY_ADDRESS", None)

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
