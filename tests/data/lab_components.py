"""A user's own components, with options, declarations and state."""

from __future__ import annotations

from typing import Literal

import numpy as np
import torch
from torch import nn

from rllib_models import Algorithm, declare


class Speaker(nn.Module):
    def __init__(self, settings, middle: Literal["plain", "dropout", "norm", "noise"] = "plain", width: int = 16):
        super().__init__()
        self.noisy, self.values = middle == "noise", settings.most_values
        self.first = nn.Linear(len(settings.attributes) * self.values, width)
        self.middle = {"dropout": nn.Dropout(0.5), "norm": nn.BatchNorm1d(width)}.get(middle, nn.Identity())
        self.last = nn.Linear(width, settings.slots * settings.slot_size + 1)

    def forward(self, concepts):
        state = self.middle(self.first(nn.functional.one_hot(concepts, self.values).flatten(1).float()))
        outputs = self.last(state + self.noisy * torch.randn_like(state))
        return outputs[:, 1:], outputs[:, 0]


@declare(
    needs={"a small grid": lambda settings: settings.grid_size < 6},
    defaults={"speaker_rate": 0.002, "gamma": 0.8},
    ranges={"width": "8:64", "speaker_rate": "0.001:0.01:log"},
    reads=["temperature"],
)
class Declaring(Speaker):
    pass


class Heir(Declaring):
    pass


@declare(autoregressive=True)
class Counting(nn.Module):
    """Its first symbol is any, and each other one is the one before plus 1, or with `ahead` its own."""

    def __init__(self, settings, ahead: bool = False):
        super().__init__()
        self.first, self.ahead = nn.Parameter(torch.zeros(settings.slot_size)), ahead

    def forward(self, concepts, messages):
        count = len(self.first)
        fed = messages[:, 1:] if self.ahead else messages[:, :-1]
        rest = 50.0 * nn.functional.one_hot((fed + 1) % count, count).flatten(1)
        return torch.cat([self.first.expand(len(concepts), -1), rest], 1), torch.zeros(len(concepts))


@declare(memory=True)
class Clock(nn.Module):
    """Its value is the number of steps that it has taken."""

    memory_size = 1

    def __init__(self, settings):
        super().__init__()
        self.logits = nn.Parameter(torch.zeros(settings.action_count))

    def forward(self, view, signals, option, memory):
        return self.logits.expand(*signals.shape[:2], -1), memory[..., 0], memory + 1


class Guesser(nn.Module):
    def __init__(self, settings, scale: float = 1.0):
        super().__init__()
        self.layer, self.scale = nn.Linear(settings.slots * settings.slot_size, len(settings.attributes)), scale

    def forward(self, signals, concepts):
        return self.scale * (self.layer(signals) - concepts).square().sum(1)


@declare(joint_loss=True)
class AlwaysPush(Algorithm):
    def __init__(self, agents, action: int = 4):
        super().__init__(agents)
        self.action = action

    def loss(self, episodes, rng):
        return -self.agents.listen_again(episodes)[0].log_softmax(-1)[..., self.action].mean()


def say_zero(batch, symbol: int = 0):
    return -batch.message_logits.log_softmax(-1)[..., symbol].mean()


def turn_left(batch):
    return -batch.logits.log_softmax(-1)[:, 0].mean()


class Steps(nn.Module):
    """Learns the mean length of an episode."""

    def __init__(self, settings):
        super().__init__()
        self.guess = nn.Parameter(torch.zeros(()))

    def forward(self, batch):
        return (self.guess - len(batch.last) / len(batch.concepts)).square()


class Curiosity(Steps):
    def forward(self, batch):
        return self.guess.expand(len(batch.concepts))

    def loss(self, batch):
        return super().forward(batch)


def each_step(batch, pay: float = 1.0):
    return np.full(len(batch.last), pay)


def each_episode(batch):
    return np.ones(len(batch.concepts))


def first_symbol(batch):
    return batch.messages[:, 0].mean()


def view_rows(batch):
    return batch.views.any(axis=(1, 2)).mean()


class Asker(nn.Module):
    def __init__(self, settings, spare: int = 0):
        super().__init__()
        self.logits = nn.Parameter(torch.zeros(settings.rounds, settings.question_size + spare))

    def forward(self, views, rounds, signals):
        return self.logits[rounds], signals.new_zeros(len(rounds))
