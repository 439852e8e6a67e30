"""The one place where Ray is started or joined.

Left to itself, Ray listens on the machine's public address and queries cloud metadata addresses.
"""

import secrets
import site
import socket
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from ipaddress import ip_address
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import psutil
import ray
from ray._private import ray_constants
from ray.exceptions import AuthenticationError

from commgscan.errors import UsageError
from rllib_models.config.settings import Settings
from rllib_models.runtime.process import environment, stderr_to
from rllib_models.storage.folders import writing

_PACKAGES = [str(Path(__file__).parents[2] / name) for name in ("commgscan", "rllib_models", "tuning")]
_CONNECT_SECONDS = 3
_OBJECT_STORE_BYTES = 500 * 2**20
# Ray caches its token for the life of a process, so all of a process's sessions share one.
_TOKEN = secrets.token_hex(32)


@contextmanager
def ray_session(
    address: str | None = None, log: Path | None = None, cpus: int | None = None, code: Sequence[str] = ()
) -> Iterator[None]:
    """Run a block on a private Ray that stays on loopback, or on the cluster at `address`.

    Standard error, where Ray chatters, goes to `log`. A cluster gets this project's packages, and those in `code`.
    If this process is already connected to Ray, the block just uses it.
    """
    with ExitStack() as stack:
        if log:
            with writing(log):
                stack.enter_context(stderr_to(log))
        if not ray.is_initialized():
            stack.enter_context(_joined(str(address), code) if address not in (None, "local") else _embedded(cpus))
        yield


@contextmanager
def loopback_only() -> Iterator[dict[str, str]]:
    """The environment for Ray nodes that listen on loopback alone and connect to nothing else."""
    with tempfile.TemporaryDirectory() as home, _loopback_addresses():
        # A Ray head skips its cloud metadata queries only if it finds this file in the home folder.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        yield {
            "HOME": home,
            "PYTHONUSERBASE": site.getuserbase(),
            "RAY_AUTH_TOKEN": _TOKEN,
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
        }


def require_room(settings: Settings, learner_cpus: int = 0) -> None:
    """Refuse a run that the connected Ray could never place, since it would wait for ever."""
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    cpus = sum(int(node.get("CPU", 0)) for node in nodes)
    if settings.workers + learner_cpus > cpus:
        learner = " and its learner" if learner_cpus else ""
        raise UsageError(
            f"A run with {settings.workers} workers{learner} needs {settings.workers + learner_cpus} CPUs, "
            f"but Ray has {cpus}. Lower --workers, or join a larger cluster with --address."
        )
    if settings.device == "cuda" and learner_cpus and not any(node.get("GPU") for node in nodes):
        raise UsageError("device = 'cuda', but Ray has no GPU. Use --device cpu.")
    name = settings.worker_resource
    if name and settings.workers > (marked := sum(int(node.get("CPU", 0)) for node in nodes if name in node)):
        raise UsageError(
            f"Nodes with the resource {name!r} have {marked} CPUs, too few for {settings.workers} workers."
        )


@contextmanager
def _loopback_addresses() -> Iterator[None]:
    # Child processes read the variable. This process read it when Ray was imported.
    before, ray_constants.ENABLE_RAY_CLUSTER = ray_constants.ENABLE_RAY_CLUSTER, False
    try:
        with environment({ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR: "0"}):
            yield
    finally:
        ray_constants.ENABLE_RAY_CLUSTER = before


@contextmanager
def _embedded(cpus: int | None) -> Iterator[None]:
    earlier = set(psutil.Process().children())
    with loopback_only() as variables:
        try:
            with environment(variables):
                _init(address="local", num_cpus=cpus, include_dashboard=False, object_store_memory=_OBJECT_STORE_BYTES)
            yield
        finally:
            started = _ray_processes(earlier)
            ray.shutdown()
            # Ray's agents and busy workers can outlive its own shutdown.
            for process in started:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            psutil.wait_procs(started, timeout=1)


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
        if address != "auto" and _reach(address):
            stack.enter_context(_loopback_addresses())
        stack.callback(ray.shutdown)
        try:
            _init(address=address, runtime_env={"py_modules": list(dict.fromkeys([*_PACKAGES, *code]))})
        except (ConnectionError, AuthenticationError) as error:
            raise UsageError(f"Could not join a Ray cluster at {address!r}: {error}") from None
        yield


def _reach(address: str) -> bool:
    """Whether a cluster's address is on loopback. Fails at once if nothing listens there; Ray retries for minutes."""
    try:
        parts = urlsplit(f"//{address}")
        if "/" in address or not (parts.hostname and parts.port):
            raise ValueError
        with socket.create_connection((parts.hostname, parts.port), _CONNECT_SECONDS) as connection:
            return ip_address(connection.getpeername()[0]).is_loopback
    except ValueError:
        raise UsageError(f"An address is HOST:PORT, as `ray start --head` prints it; got {address!r}.") from None
    except OSError as error:
        raise UsageError(f"No Ray cluster answers at {address} ({error}). Check --address and RAY_ADDRESS.") from None


def _init(**options: Any) -> None:
    ray.init(log_to_driver=False, configure_logging=False, **options)
