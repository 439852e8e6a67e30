"""Ways in which training can fail through no mistake in its settings' form."""

RUNTIME_ENV_FAILED = "Failed to set up runtime environment"  # Ray's words.
_LONGEST_CAUSE = 300


class TrainingError(RuntimeError):
    """Training cannot go on. What it had learnt is intact."""


class DivergedError(TrainingError):
    """A loss stopped being a finite number."""


class NoWorkersError(TrainingError):
    """No rollout worker answered in time."""


class WorkerError(TrainingError):
    """A rollout worker raised an exception."""


class NoRoomError(TrainingError):
    """A cluster did not free or add the resources for a run in time."""


def runtime_env_text(error: str) -> str:
    """The last line of one of Ray's long errors about a runtime environment, with the remedy."""
    if error.startswith(f"{RUNTIME_ENV_FAILED}:"):
        return error
    cause = error.strip().splitlines()[-1].strip()[:_LONGEST_CAUSE]
    return (
        f"{RUNTIME_ENV_FAILED}: {cause}\nRay could not send this project's code and your plug-ins to a node. "
        "Check their size, the node's free disk, and any runtime_env of your own."
    )
