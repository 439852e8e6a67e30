"""The off-policy baselines, whole, on games of one simultaneous move whose answers are known."""

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box
from helpers import batch_of, trainer_of

from commgscan import Game
from rllib_models import declare

# The speaker's symbol picks the row, and the listener's action the column.
MONOTONIC = np.array([[0, 0.1], [0.1, 0.8]])  # Rashid et al. (2018), scaled.
RISKY = np.array([[0.4, -0.6, -0.6], [-0.6, 0, 0], [-0.6, 0, 0]])  # Son et al. (2019), scaled.
PAYOFFS = {2: MONOTONIC, 3: RISKY}
AT_RANDOM = {"final_epsilon": 1, "optimism": 0}


class OneMove(Game):
    def __init__(self, actions: int = 2):
        self.attributes = {"side": 2}
        self.view_space, self.action_count, self.max_steps = Box(0, 1, (1,)), actions, 1

    def reset(self, concepts, rng, subset):
        pass

    def view(self, rows):
        return np.ones((len(rows), 1))

    def step(self, rows, actions):
        return np.zeros(len(rows)), np.ones(len(rows), int)


@declare(reads=[])
class Deaf(torch.nn.Module):
    def __init__(self, settings):
        super().__init__()
        self.outputs = torch.nn.Parameter(torch.zeros(settings.action_count + 1))

    def forward(self, view, signals, option):
        outputs = self.outputs.expand(*signals.shape[:2], -1)
        return outputs[..., :-1], outputs[..., -1]


def payoff(batch, mirrored: bool = False):
    rows = batch.messages[:, 0] ^ (batch.concepts[:, 0] * mirrored)
    return PAYOFFS[batch.settings.action_count][rows, batch.actions]


def trained(method, actions, mirrored=False, **values):
    game = {"game": OneMove, "actions": actions, "slots": 1, "slot_size": actions, "listener": Deaf, "speaker": "mlp"}
    rates = {"learning_rate": 0.02, "speaker_rate": 0.003, "episodes": 25_000, "final_share": 0.02}
    rewards = {"payoff": {"use": payoff, "mirrored": mirrored}}
    return trainer_of(method=method, rewards=rewards, **game, **rates, **values).train()


def outputs_of(trainer):
    agents = trainer.agents
    return agents.speaker_table()[0].detach().numpy(), agents.listener.outputs[:-1].detach().numpy()


def team_values(trainer):
    episodes = batch_of(trainer, 256, epsilon=1)
    values = np.full((trainer.settings.action_count,) * 2, np.nan)
    values[episodes.messages[:, 0], episodes.listener.actions] = trainer.algorithm.transitions(episodes).values.detach()
    return values


def test_iql_learns_each_choices_mean_over_the_others():
    speakers, listeners = outputs_of(trained("iql", 3, replay_batches=32, **AT_RANDOM))
    assert speakers == pytest.approx(np.tile(RISKY.mean(1), (2, 1)), abs=0.03)
    assert listeners == pytest.approx(RISKY.mean(0), abs=0.03)


def test_vdn_learns_the_nearest_sum():
    nearest = MONOTONIC.mean(1)[:, None] + MONOTONIC.mean(0) - MONOTONIC.mean()
    assert team_values(trained("vdn", 2, **AT_RANDOM)) == pytest.approx(nearest, abs=0.03)


def test_qmix_learns_a_monotonic_game_exactly():
    assert team_values(trained("qmix", 2, mixer_ratio=1, replay_updates=6, **AT_RANDOM)) == pytest.approx(
        MONOTONIC, abs=0.03
    )


@pytest.mark.parametrize("method", ["iql", "vdn"])
def test_only_optimists_take_the_risky_best_move(method):
    for optimism in (0, 0.9):
        speakers, listeners = outputs_of(trained(method, 3, final_epsilon=1, optimism=optimism))
        assert RISKY[speakers.argmax(1), listeners.argmax()].tolist() == [0.4 if optimism else 0] * 2


@pytest.mark.parametrize("mirrored", [False, True])
def test_maddpg_finds_the_best_move_and_its_value(mirrored):
    # Centred symbols can only be told apart where the best one depends on the concept.
    trainer = trained("maddpg", 2, mirrored, centre_symbols=mirrored)
    speakers, listeners = outputs_of(trainer)
    assert (speakers.argmax(1).tolist(), listeners.argmax()) == ([1, 0] if mirrored else [1, 1], 1)
    values = trainer.agents.critic(torch.ones(1, 1), trainer.agents.concepts[:1], torch.tensor([[0.0, 1]]))
    assert values[0, 1].item() == pytest.approx(0.8, abs=0.03)
