"""Games and envs as users would write them."""

from pathlib import Path

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from commgscan import Game


class Match(Game):
    """Pick the candidate that has the speaker's colour and shape."""

    def __init__(self, candidates: int = 4):
        self.attributes = {"color": 5, "shape": ["cup", "<b>key</b> & =1"]}
        self.view_space = spaces.Box(0, 1, (candidates, 7))
        self.action_count, self.max_steps = candidates, 1

    def reset(self, concepts, rng, subset):
        others = rng.random((len(concepts), 9)).argsort(1)[:, : self.action_count]
        self.things = (concepts @ [2, 1] + 1 + others.T).T % 10
        self.target = rng.integers(self.action_count, size=len(concepts))
        self.things[np.arange(len(concepts)), self.target] = concepts @ [2, 1]

    def view(self, rows):
        return np.concatenate([np.eye(5)[self.things[rows] // 2], np.eye(2)[self.things[rows] % 2]], axis=-1)

    def step(self, rows, actions):
        right = actions == self.target[rows]
        return right, np.where(right, 1, 2)


class FromFile(Match):
    """Its reward is the number in a file."""

    def __init__(self, prize: Path):
        super().__init__()
        self.prize = float(prize.read_text())

    def step(self, rows, actions):
        rewards, statuses = super().step(rows, actions)
        return self.prize * rewards, statuses


class Corridor(ParallelEnv):
    """Walk to the end that the guide is shown. Every step costs, and the guide has a channel of its own."""

    metadata = {"name": "corridor"}  # noqa: RUF012
    possible_agents = ("guide", "walker")

    def __init__(self, limit=6):
        self.limit = limit

    def observation_space(self, agent):
        return spaces.Discrete(2) if agent == "guide" else spaces.Box(-9, 9, (3,))

    def action_space(self, agent):
        return spaces.Discrete(2) if agent == "guide" else spaces.Discrete(2, start=1)

    def reset(self, seed=None, options=None):
        self.agents, self.place, self.steps, self.said = list(self.possible_agents), 0, 0, 0
        self.goal = int(np.random.default_rng(seed).integers(2))
        return self.observe(), {}

    def observe(self):
        # The last number gives the goal away, so it must be hidden.
        return {"guide": self.goal, "walker": np.array([self.place, self.said, self.goal], np.float32)}

    def step(self, actions):
        self.place, self.steps, self.said = self.place + 2 * actions["walker"] - 3, self.steps + 1, actions["guide"]
        ended, cut, arrived = abs(self.place) == 2, self.steps == self.limit, self.place == 4 * self.goal - 2
        both = [-1 - 5 * (ended and not arrived), ended, cut, {"arrived": arrived}]
        results = [dict.fromkeys(self.agents, each) for each in both]
        self.agents = [] if ended or cut else self.agents
        return self.observe(), *results


def side(observation):
    return {"side": ("left", "right")[observation]}
