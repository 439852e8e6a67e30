"""A reward of your own. Run it as `python examples/custom_reward.py [DIR]`."""

import sys

import numpy as np

from rllib_models.learning.plugin_reward import Trajectories
from tuning import api


def fewer_turns(batch: Trajectories) -> np.ndarray:
    """One number for each of the listener's decisions: a cost for turning left or right."""
    return -1.0 * (batch.actions < 2)


if __name__ == "__main__":
    out = sys.argv[1] if len(sys.argv) > 1 else None
    run = api.train(out, method="perfect", reward="custom_reward:fewer_turns", reward_weight=0.01, episodes=30_000)
    print(f"{run}: training success {api.evaluate(run)['train_success']:.2f}")
