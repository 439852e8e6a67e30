"""A reward of your own. Run it as `python examples/custom_reward.py [DIR]`."""

import sys

import numpy as np

from rllib_models import Batch
from tuning import api


def fewer_turns(batch: Batch) -> np.ndarray:
    """One number for each of the listener's decisions: a cost for turning left or right."""
    return -1.0 * (batch.actions < 2)


if __name__ == "__main__":
    out = sys.argv[1] if len(sys.argv) > 1 else None
    rewards = {"turns": {"use": "custom_reward:fewer_turns", "weight": 0.01}}
    run = api.train(out, method="perfect", rewards=rewards, episodes=30_000)
    print(f"{run}: training success {api.evaluate(run)['train_success']:.2f}")
