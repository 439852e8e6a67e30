"""The one place where Ray is started or joined.

Left to itself, Ray listens on the machine's public address and queries cloud metadata addresses.
"""

import os
import secrets
import shutil
import signal
import site
import tempfile
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
import ray
from ray.exceptions import AuthenticationError, RayError

from commgscan.errors import UsageError
from rllib_models.errors import RUNTIME_ENV_FAILED, TrainingError, runtime_env_text
from rllib_models.runs import ray_internals
from rllib_models.runs.addresses import FROM_OUTSIDE, WHICH_PORT, reach
from rllib_models.runtime.cpus import cpu_allowance
from rllib_models.runtime.process import environment, stderr_to
from rllib_models.runtime.signals import handled, stops_held
from rllib_models.storage.folders import writing

PRIVATE = (None, "local")  # The addresses that ask for a private Ray.

_PACKAGES = [str(Path(__file__).parents[2] / name) for name in ("commgscan", "rllib_models", "tuning")]
_OBJECT_STORE_BYTES = 500 * 2**20
# An update's weights and episodes travel inside its calls, far faster than through the object store. No dashboard
# runs, so nothing is recorded for one.
_LEAN = {"max_direct_call_object_size": 2**20, "task_events_report_interval_ms": 0, "enable_metrics_collection": False}
# Tune gives each trial a new thread, and glibc would spread those over pools that each keep a whole run's freed memory.
_FEW_MEMORY_POOLS = {"MALLOC_ARENA_MAX": "2"}
# Ray gives its workers the lowest priority, so on a busy machine a trial would take minutes to start.
_FAIR = {"worker_niceness": 0}
_PRIVATE_LABEL = "commgscan-private"
_LONGEST_TEMP_PATH = 34  # A socket's path holds 103 bytes, and Ray adds up to 69 to its folder's.


@contextmanager
def ray_session(
    address: str | None = None, log: Path | None = None, cpus: int | None = None, code: Sequence[str] = ()
) -> Iterator[None]:
    """Run a block on a private Ray that stays on loopback, or on the cluster at `address`.

    A private Ray has `cpus` CPUs, or else all that this process may use. Standard error, where Ray chatters, goes to
    `log`. A cluster gets this project's packages, and those in `code`. If this process is already connected to Ray,
    the block just uses it. SIGTERM acts as Ctrl-C does, unless it has a handler.
    """
    if cpus and (ray.cluster_resources().get("CPU") != cpus if ray.is_initialized() else address not in PRIVATE):
        warnings.warn(f"cpus={cpus} has no effect on a Ray that is already running.", stacklevel=3)
    with ExitStack() as stack:
        if signal.getsignal(signal.SIGTERM) is signal.SIG_DFL:
            stack.enter_context(handled([signal.SIGTERM], signal.default_int_handler))
        if log:
            with writing(log):
                stack.enter_context(stderr_to(log))
        stack.enter_context(_short_setup_errors())
        if not ray.is_initialized():
            stack.enter_context(_embedded(cpus) if address in PRIVATE else _joined(str(address), code))
        yield


def is_private() -> bool:
    """Whether the connected Ray is one that `ray_session` started, which no node will ever join."""
    return any(_PRIVATE_LABEL in node["Labels"] for node in ray.nodes())


@contextmanager
def loopback_only() -> Iterator[dict[str, str]]:
    """The environment for Ray nodes that listen on loopback alone and connect to nothing else."""
    with tempfile.TemporaryDirectory() as home, ray_internals.loopback_addresses():
        # A Ray head skips its cloud metadata queries only if it finds this file in the home folder.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        yield {
            "HOME": home,
            "PYTHONUSERBASE": site.getuserbase(),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
        }


@contextmanager
def own_token() -> Iterator[None]:
    """A new secret token, without which nobody can join a Ray that a block starts, whatever the user's own mode is."""
    variables = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32), "RAY_ENABLE_K8S_TOKEN_AUTH": "0"}
    try:
        with environment(variables):
            ray_internals.reread_authentication()
            yield
    finally:
        ray_internals.reread_authentication()


@contextmanager
def _short_setup_errors() -> Iterator[None]:
    try:
        yield
    except RayError as error:
        if RUNTIME_ENV_FAILED in str(error):
            raise TrainingError(runtime_env_text(str(error))) from None
        raise


@contextmanager
def _embedded(cpus: int | None) -> Iterator[None]:
    earlier, users_home = set(psutil.Process().children()), {"HOME": str(Path.home())}
    with loopback_only() as variables, own_token(), _private_folder() as temp:
        try:
            # A scheduler signals all of a job's processes, and Ray's must last until this one has saved its work.
            with (
                stops_held(),
                environment(variables | _FEW_MEMORY_POOLS),
                ray_internals.workers_environment(users_home),
            ):
                _init(
                    address="local",
                    num_cpus=cpus or cpu_allowance(),
                    labels={_PRIVATE_LABEL: "true"},
                    include_dashboard=False,
                    object_store_memory=_OBJECT_STORE_BYTES,
                    _system_config=_LEAN | _FAIR,
                    _temp_dir=temp,
                )
            yield
        finally:
            with stops_held(), ray_internals.prompt_shutdown():
                started = _ray_processes(earlier)
                ray.shutdown()
                # Ray's agents and busy workers can outlive its own shutdown.
                for process in started:
                    with suppress(psutil.NoSuchProcess):
                        process.kill()
                deadline = time.monotonic() + 1
                while any(map(_lives, started)) and time.monotonic() < deadline:
                    time.sleep(0.01)


def _lives(process: psutil.Process) -> bool:
    # `psutil.wait_procs` would also wait for zombies, which only their new parent can clear away.
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


@contextmanager
def _private_folder() -> Iterator[str]:
    """One that only the user can read. It is removed, unless something crashed: Ray's logs may say why."""
    parent, crashed = Path(os.environ.get("RAY_TMPDIR") or tempfile.gettempdir()).absolute(), False
    with writing(parent):
        parent.mkdir(parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp(prefix="ray-", dir=parent))
    try:
        (inner := folder / "ray").mkdir()  # Ray opens the folder that it is given to everyone.
        with _short_path(inner) as path:
            yield path
    except Exception as error:
        if crashed := not isinstance(error, UsageError):
            error.add_note(f"Ray's logs are in {folder}")
        raise
    finally:
        if not crashed:
            with stops_held():
                shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def _short_path(folder: Path) -> Iterator[str]:
    """A folder, through a link if its own path would overflow those of Ray's sockets."""
    with ExitStack() as stack:
        if len(bytes(folder)) > _LONGEST_TEMP_PATH and os.name == "posix":
            try:
                link = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp")), "tmp")
                link.symlink_to(folder)
            except OSError as error:
                raise UsageError(
                    f"{folder} is too long a path for Ray's sockets, and no link to it can be made ({error}). "
                    "Set RAY_TMPDIR to a folder with a short path."
                ) from None
            folder = link
        yield str(folder)


def _ray_processes(earlier: set[psutil.Process]) -> list[psutil.Process]:
    """This process's new descendants that belong to Ray. The caller's own children are left alone."""
    found = []
    for child in set(psutil.Process().children()) - earlier:
        with suppress(psutil.NoSuchProcess):
            if str(Path(ray.__file__).parent) in " ".join(child.cmdline()):
                found += [child, *child.children(recursive=True)]
    return found


@contextmanager
def _joined(address: str, code: Sequence[str]) -> Iterator[None]:
    with ExitStack() as stack:
        try:
            address = ray_internals.found_address() if address == "auto" else address
            if reach(address):
                stack.enter_context(ray_internals.loopback_addresses())
            ray_internals.reread_authentication()
            stack.callback(ray.shutdown)
            with ray_internals.few_join_attempts():
                _init(address=address, runtime_env={"py_modules": list(dict.fromkeys([*_PACKAGES, *code]))})
        except AuthenticationError as error:
            raise UsageError(f"Could not join a Ray cluster at {address!r}: {error}") from None
        except ConnectionError as error:
            raise UsageError(
                f"Could not join a Ray cluster at {address!r}: {error}\n{WHICH_PORT} {FROM_OUTSIDE}"
            ) from None
        except RuntimeError as error:
            if not str(error).startswith("Version mismatch"):
                raise
            raise UsageError(f"{error}Install the cluster's versions of Ray and Python here.") from None
        yield


def _init(**options: Any) -> None:
    with ray_internals.plain_start():
        ray.init(log_to_driver=False, configure_logging=False, **options)
