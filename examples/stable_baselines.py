"""Stable-Baselines3's PPO on `walk`, through SuperSuit. It needs `pip install stable-baselines3 supersuit`.

Run it as `python examples/stable_baselines.py [SEED] [EPISODES]`. One network plays both agents.
"""

import sys
from itertools import count

import numpy as np
import supersuit
import torch
from gymnasium.spaces import Box, Discrete
from pettingzoo.utils import BaseParallelWrapper
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import StopTrainingOnMaxEpisodes
from stable_baselines3.common.utils import set_random_seed

from commgscan import parallel_env

COPIES, SCENES = 64, 2048


class Alike(BaseParallelWrapper):
    """The game on the same spaces for both agents. SuperSuit's padding does this too, but takes most of the time."""

    def __init__(self, subset: str = "train") -> None:
        super().__init__(env := parallel_env(flat=True, observation="objects", subset=subset))
        self.blanks = {agent: np.zeros(env.observation_space(agent).shape, np.float32) for agent in env.possible_agents}
        size = sum(map(len, self.blanks.values()))
        self.seen, self.choices = Box(0, 3, (size,)), env.action_space("speaker")

    def observation_space(self, agent: str) -> Box:
        """Each agent has its own part of one vector."""
        return self.seen

    def action_space(self, agent: str) -> Discrete:
        """The 16 messages. For the listener they wrap round its 7 actions."""
        return self.choices

    def reset(self, seed: int | None = None, options: dict | None = None) -> tuple:
        """Start an episode."""
        seen, infos = self.env.reset(seed)
        return self._padded(seen), infos

    def step(self, actions: dict) -> tuple:
        """Send the message, or take the listener's action."""
        seen, *rest = self.env.step(actions | {"listener": actions["listener"] % 7})
        return self._padded(seen), *rest

    def _padded(self, seen: dict) -> dict:
        return {agent: np.concatenate(list((self.blanks | {agent: own}).values())) for agent, own in seen.items()}


def trained(seed: int, episodes: int) -> PPO:
    """PPO after about so many episodes."""
    set_random_seed(seed)
    rows = supersuit.pettingzoo_env_to_vec_env_v1(Alike())
    envs = supersuit.concat_vec_envs_v1(rows, COPIES, base_class="stable_baselines3")
    envs.venv.reset(seed=COPIES * seed)  # SuperSuit's adapter has no `seed` for PPO to call.
    model = PPO("MlpPolicy", envs, 0.003, n_steps=32, batch_size=1024, n_epochs=4, gamma=0.9, ent_coef=0.01)
    return model.learn(10**9, StopTrainingOnMaxEpisodes(episodes // COPIES))


def success(model: PPO, subset: str, shuffled: bool = False) -> float:
    """Greedy success on fresh scenes. With `shuffled`, the listener gets the message of the episode before."""
    env, solved, earlier = Alike(subset), 0.0, 0
    for scene in range(SCENES):
        seen, _ = env.reset(seed=10**6 + scene)
        for step in count():
            message, action = model.predict(np.stack([seen["speaker"], seen["listener"]]), deterministic=True)[0]
            if shuffled and not step:
                message, earlier = earlier, message
            seen, rewards, *_ = env.step({"speaker": message, "listener": action})
            if not env.agents:
                break
        solved += rewards["listener"]
    return solved / SCENES


if __name__ == "__main__":
    torch.set_num_threads(1)
    model = trained(int(sys.argv[1]) if sys.argv[1:] else 0, int(sys.argv[2]) if sys.argv[2:] else 50_000)
    rates = success(model, "train"), success(model, "test"), success(model, "train", shuffled=True)
    print("training {:.3f}, zero-shot {:.3f}, shuffled {:.3f}".format(*rates))
