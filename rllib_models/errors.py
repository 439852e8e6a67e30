"""Ways in which training can fail through no mistake in its settings' form."""


class TrainingError(RuntimeError):
    """Training cannot go on. What it had learnt is intact."""


class DivergedError(TrainingError):
    pass


class NoWorkersError(TrainingError):
    pass


class WorkerError(TrainingError):
    pass
