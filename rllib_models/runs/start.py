"""The last checks before training, and the Ray session of an output folder."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np

from commgscan.splits import split_of
from commgscan.world.batch import World
from rllib_models.config import plugins
from rllib_models.config.settings import Settings
from rllib_models.learning.sampling import SampleRequest
from rllib_models.learning.trainer import collect
from rllib_models.networks.agents import Agents, check_outputs
from rllib_models.storage import folders
from rllib_models.storage.frozen import frozen_weights

_REHEARSAL_EPISODES = 5


@contextmanager
def started_ray(
    path: Path, address: str | None, runs: Sequence[Settings], new: bool, learner_cpus: int = 0, cpus: int | None = None
) -> Iterator[None]:
    """Ray, with room for any of `runs`. If the start is refused, a `new` folder is left free for another try."""
    with ExitStack() as stack:
        try:
            for settings in dict.fromkeys(run.model_copy(update={"seed": 0}) for run in runs):
                _rehearse(settings)
                if new:  # Later the speaker may be in a checkpoint of this folder's own.
                    frozen_weights(settings)

            from rllib_models.runs.launcher import ray_session, require_room  # Reading folders never imports Ray.

            code = {
                each for run in runs for name in run.plugins for each in plugins.code_to_ship(name, run.plugin_folder)
            }
            stack.enter_context(ray_session(address, path / folders.RAY_LOG, cpus, sorted(code)))
            require_room(runs[0], learner_cpus)
        except BaseException:
            if new:
                (path / folders.MANIFEST).unlink()
            raise
        yield


def _rehearse(settings: Settings) -> None:
    """Some worlds have room for their objects but no scene that can be solved, and some plug-ins do not fit."""
    rng = np.random.default_rng(0)
    world = World.generate(settings, split_of(settings).table, rng)
    if settings.plugins:
        agents = Agents.build(settings)
        check_outputs(agents, world.view(np.arange(_REHEARSAL_EPISODES)))
        collect(agents, SampleRequest(_REHEARSAL_EPISODES, agents.split.train))
