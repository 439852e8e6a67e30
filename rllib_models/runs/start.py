"""The last checks before training, and the Ray session of an output folder."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numpy as np

from commgscan.concepts.product import MOST_LISTED
from commgscan.errors import UsageError
from rllib_models.analysis.own_metrics import own_metrics
from rllib_models.config import plugins
from rllib_models.config.data_files import as_packages
from rllib_models.config.settings import Settings
from rllib_models.errors import DivergedError, NoRoomError
from rllib_models.learning.algorithms.base import algorithm_of
from rllib_models.learning.rollout.sampling import SampleRequest, greedy_episodes
from rllib_models.learning.terms.checks import require_saveable_state
from rllib_models.learning.trainer import collect
from rllib_models.networks.agents import Agents
from rllib_models.networks.checks import check_game, check_outputs, warn_if_random
from rllib_models.storage import folders
from rllib_models.storage.frozen import frozen_weights

_REHEARSAL_EPISODES = 5


@contextmanager
def started_ray(
    path: Path, address: str | None, runs: Sequence[Settings], new: bool, learner_cpus: int = 0, cpus: int | None = None
) -> Iterator[None]:
    """Ray, ready for `runs`: trials with `learner_cpus` each, or else a run whose learner is this process.

    If the start is refused, a `new` folder is left free for another try. If it is only cut short, it can be resumed.
    """
    address = address or os.environ.get("RAY_ADDRESS") or None
    distinct = dict.fromkeys(run.model_copy(update={"seed": 0}) for run in runs)
    with ExitStack() as stack:
        try:
            for settings in distinct:
                _rehearse(settings)
            if new or learner_cpus:  # A resumed run may have them in its own checkpoint, but a trial never does.
                for settings in runs:
                    frozen_weights(settings)

            from rllib_models.runs import launcher, room  # Reading folders never imports Ray.

            if cpus and address not in launcher.PRIVATE:
                raise UsageError(
                    f"--cpus sizes a private Ray, but --address or RAY_ADDRESS names the cluster at {address}. "
                    "Limit your share of it with --workers and --parallel, or leave it alone with --address local."
                )
            code = {
                each for run in runs for name in run.plugins for each in plugins.code_to_ship(name, run.plugin_folder)
            }
            if address not in launcher.PRIVATE:
                code.update(
                    stack.enter_context(as_packages({k: v for run in runs for k, v in run.data_sha256.items()}))
                )
            stack.enter_context(launcher.ray_session(address, path / folders.RAY_LOG, cpus, sorted(code)))
            if launcher.is_private():
                for settings in distinct:
                    room.require_room(settings, learner_cpus)
            if not learner_cpus:  # Trials wait in Tune's queue.
                room.wait_for_workers(runs[0])
            folders.update_format(path)
        except BaseException as error:
            if new and not isinstance(error, KeyboardInterrupt | NoRoomError):
                (path / folders.MANIFEST).unlink()
            raise
        yield


def _rehearse(settings: Settings) -> None:
    """Some worlds have room for their objects but no scene that can be solved, and some plug-ins do not fit."""
    rng, split = np.random.default_rng(0), settings.concept_split
    if settings.on_grid:
        settings.referee.reset(split.rows(split.sample(MOST_LISTED)), rng, "train")
    check_game(settings)
    if settings.plugins:
        agents = Agents.build(settings)
        check_outputs(agents)
        warn_if_random(agents)
        with suppress(DivergedError):  # The run itself reports that, and a search goes on.
            algorithm_of(agents).learn(collect(agents, SampleRequest(_REHEARSAL_EPISODES, split.train)), 0, rng)
        require_saveable_state(settings)
        if agents.metrics:
            own_metrics(agents, greedy_episodes(agents, split.train, _REHEARSAL_EPISODES, rng), rng)
