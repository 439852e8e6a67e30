"""Ways in which training can fail through no mistake in its settings' form."""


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
