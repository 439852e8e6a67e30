"""The learning-progress curriculum of the paper's Section 4.2."""

import numpy as np

# The weight of the newest measurement in a task's running mean.
MEAN_STEP = 0.2


class Curriculum:
    """Draws each task in proportion to LP = |r − running mean|, after an even share that keeps all of them alive."""

    def __init__(self, tasks: int, floor: float) -> None:
        self.floor = floor
        self.mean = np.zeros(tasks)
        self.progress = np.zeros(tasks)

    def observe(self, success: np.ndarray) -> None:
        """Take a new measurement of each task's success."""
        self.progress = abs(success - self.mean)
        self.mean = self.mean + MEAN_STEP * (success - self.mean)

    def shares(self) -> np.ndarray:
        """Each task's share of the coming episodes."""
        even = np.full(len(self.progress), 1 / len(self.progress))
        total = self.progress.sum()
        return self.floor * even + (1 - self.floor) * self.progress / total if total else even
