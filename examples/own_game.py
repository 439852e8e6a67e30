"""A game of one's own: the listener must pick, from a few candidates, the thing that the speaker has in mind."""

import numpy as np
from gymnasium.spaces import Box

from commgscan import Game


class Match(Game):
    """A thing is a colour and a shape."""

    def __init__(self, candidates: int = 4):
        self.attributes = {"color": 5, "shape": ["cup", "key", "hat", "pen", "box"]}
        self.view_space = Box(0, 1, (candidates, 10))
        self.action_count, self.max_steps = candidates, 1
        self.no_message_success = 1 / candidates

    def reset(self, concepts, rng, subset):
        """Hide each episode's concept among other things."""
        count, wanted = len(concepts), concepts @ [5, 1]
        steps = 1 + rng.random((count, 24)).argsort(1)[:, : self.action_count]
        self.target = rng.integers(self.action_count, size=count)
        steps[np.arange(count), self.target] = 0
        self.things = (wanted[:, None] + steps) % 25

    def view(self, rows):
        """Each candidate's colour and shape, one-hot."""
        colors, shapes = np.divmod(self.things[rows], 5)
        return np.concatenate([np.eye(5)[colors], np.eye(5)[shapes]], axis=-1)

    def step(self, rows, actions):
        """Rewards, and statuses: 1 is solved, and 2 is failed."""
        right = actions == self.target[rows]
        return right, np.where(right, 1, 2)
