"""What a run asks of Ray, and the wait until a cluster has it free."""

import time
from collections import Counter
from collections.abc import Iterable

import ray
from ray.util import placement_group, remove_placement_group

from commgscan.errors import UsageError
from rllib_models.config.settings import Settings
from rllib_models.errors import NoRoomError
from rllib_models.runtime.process import tell_user

Bundle = dict[str, float]

_QUIET_SECONDS = 3  # Even an idle cluster takes a moment.
_POLL_SECONDS = 0.2
_MARK = 0.001  # So little of a worker's custom resource that only its presence counts.


def bundles_of(settings: Settings, learner_cpus: int = 0) -> list[Bundle]:
    """The resources of each of a run's processes that Ray places: its learner, if that is a trial, and its workers."""
    learner: Bundle = {"CPU": learner_cpus} | ({"GPU": 1} if settings.device == "cuda" else {})
    worker: Bundle = {"CPU": 1.0} | ({settings.worker_resource: _MARK} if settings.worker_resource else {})
    workers = [worker] * settings.workers
    return [learner, *workers] if learner_cpus else workers


def total_of(bundles: Iterable[Bundle]) -> Bundle:
    """The sum of each resource."""
    total: Counter[str] = Counter()
    for bundle in bundles:
        total.update(bundle)
    return dict(total)


def require_room(settings: Settings, learner_cpus: int = 0) -> None:
    """Refuse a run that the connected Ray could never place, unless it grew."""
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    cpus = sum(int(node.get("CPU", 0)) for node in nodes)
    if settings.workers + learner_cpus > cpus:
        learner = " and its learner" if learner_cpus else ""
        raise UsageError(
            f"A run with {settings.workers} workers{learner} needs {settings.workers + learner_cpus} CPUs, "
            f"but Ray has {cpus}. Lower --workers, raise --cpus, or join a larger cluster with --address."
        )
    if settings.device == "cuda" and learner_cpus and not any(node.get("GPU") for node in nodes):
        raise UsageError("device = 'cuda', but Ray has no GPU. Use --device cpu.")
    name = settings.worker_resource
    if name and settings.workers > (marked := sum(int(node.get("CPU", 0)) for node in nodes if name in node)):
        raise UsageError(
            f"Nodes with the resource {name!r} have {marked} CPUs, too few for {settings.workers} workers."
        )


def wait_for_workers(settings: Settings) -> None:
    """Return once the cluster has room for a run's workers. The request is what makes an autoscaler add nodes."""
    if bundles := bundles_of(settings):
        request, wait = placement_group(bundles), Wait(settings)
        try:
            while not request.wait(_POLL_SECONDS):
                wait.go_on()
        finally:
            remove_placement_group(request)


class Wait:
    """One wait for room for a run, which the user is told of, and which ends after its `worker_patience`."""

    def __init__(self, settings: Settings, learner_cpus: int = 0) -> None:
        self.settings, self.needs = settings, total_of(bundles_of(settings, learner_cpus))
        self.began, self.told = time.monotonic(), False

    def go_on(self) -> None:
        """Call this for as long as there is no room. Raises NoRoomError when the time is up."""
        patience, waited = self.settings.worker_patience, time.monotonic() - self.began
        if not self.told and waited > _QUIET_SECONDS:
            tell_user(f"Waiting up to {patience:g} seconds for room on the cluster. {self._shortage()}")
            self.began, self.told = time.monotonic(), True
        elif self.told and waited > patience:
            raise NoRoomError(
                f"The cluster had no room for {patience:g} seconds (--worker-patience). {self._shortage()} "
                "Add or free nodes, or ask for less."
            )

    def _shortage(self) -> str:
        total, free, name = ray.cluster_resources(), ray.available_resources(), self.settings.worker_resource
        counts = [
            f"{self.needs[kind]:g} {kind} ({free.get(kind, 0):g} of {total.get(kind, 0):g} free)"
            for kind in ("CPU", "GPU")
            if kind in self.needs
        ]
        nodes = sum(node["Alive"] and name in node["Resources"] for node in ray.nodes())
        where = (
            f", with its workers on nodes that have the resource {name!r} ({nodes} up)" if name in self.needs else ""
        )
        return f"A run needs {' and '.join(counts)}{where}."
