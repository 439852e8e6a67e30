"""The private names of Ray's that starting it and running trials need, where Ray has no option for the job."""

import subprocess
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any

from ray._private import ray_constants, services, utils
from ray._raylet import AuthenticationTokenLoader, Config  # type: ignore[attr-defined]

from rllib_models.runtime.process import environment


@contextmanager
def loopback_addresses() -> Iterator[None]:
    """Have Ray take loopback for this machine's address."""
    # Child processes read the variable. This process read it when Ray was imported.
    variables = {ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR: "0"}
    with environment(variables), _replaced(ray_constants, ENABLE_RAY_CLUSTER=False):
        yield


@contextmanager
def plain_start() -> Iterator[None]:
    """Keep `ray.init` from taking over SIGTERM, which it treats as a crash, and from its hook for `uv run`.

    That hook uploads the present folder, and has every worker build an environment of its own from it.
    """
    with (
        _replaced(ray_constants, RAY_DISABLE_FAILURE_SIGNAL_HANDLER=True, RAY_ENABLE_UV_RUN_RUNTIME_ENV=False),
        _replaced(utils, set_sigterm_handler=lambda handler: None),
    ):
        yield


def reread_authentication() -> None:
    """Have Ray read its mode and its token from the environment again. It keeps both for the life of a process."""
    Config.initialize("")  # First, or a thread of the last session could look for a token that is no longer there.
    AuthenticationTokenLoader.instance().reset_cache()


def workers_environment(variables: Mapping[str, str]) -> AbstractContextManager[None]:
    """Start the raylet, whose environment all workers inherit, with these variables."""
    start = services.start_raylet

    def start_with_variables(*arguments: Any, **options: Any) -> Any:
        with environment(variables):
            return start(*arguments, **options)

    return _replaced(services, start_raylet=start_with_variables)


def few_join_attempts() -> AbstractContextManager[None]:
    """Have `ray.init` try an address twice, not twenty times."""
    return _replaced(ray_constants, NUM_REDIS_GET_RETRIES=2)


def prompt_shutdown() -> AbstractContextManager[None]:
    """Have `ray.shutdown` kill its processes outright. It would give each a second to heed SIGTERM."""
    return _replaced(services.ConsolePopen, terminate=subprocess.Popen.kill)


def found_address() -> str:
    """The address that Ray means by "auto". Raises ConnectionError if it finds no cluster."""
    return services.get_ray_address_from_environment("auto", None)


def placed_trials(controller: Any) -> int:
    """How many of Tune's actors hold resources. Unlike a trial's status, this counts those that are still starting."""
    return controller._tune_controller._actor_manager.num_live_actors


def keep_idle_actors(controller: Any, trial: Any) -> None:
    """Have Tune keep a trial's kind of actor when no trial waits for it. A new one takes seconds to import RLlib."""
    controller._tune_controller._actor_cache.increase_max(trial.placement_group_factory, by=2**20)


@contextmanager
def _replaced(owner: Any, **values: Any) -> Iterator[None]:
    with ExitStack() as stack:
        for name, value in values.items():
            stack.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, value)
        yield
