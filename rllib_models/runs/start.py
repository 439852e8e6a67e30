"""The last checks before training, and the Ray session of an output folder."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np

from commgscan.errors import UsageError
from commgscan.splits import split_of
from commgscan.world.batch import World
from rllib_models.runs import folders
from rllib_models.settings import Settings


@contextmanager
def started_ray(
    path: Path, address: str | None, settings: Settings, new: bool, learner_cpus: int = 0
) -> Iterator[None]:
    """Ray, with room for a run of `settings`. If the start is refused, a `new` folder is left free for another try."""
    from rllib_models.launcher import ray_session, require_room  # Reading folders never imports Ray.

    with ExitStack() as stack:
        try:
            # Some worlds have room for their objects, but no scene that can be solved.
            World.generate(settings, split_of(settings).table, np.random.default_rng(0))
            stack.enter_context(ray_session(address, path / folders.RAY_LOG))
            require_room(settings, learner_cpus)
        except UsageError:
            if new:
                (path / folders.MANIFEST).unlink()
            raise
        yield
