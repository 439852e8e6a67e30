"""A user's own module. Tests copy it into a folder that is not on the import path."""

import os
import sys
import time
from pathlib import Path

import numpy as np
import ray
import torch


class TableSpeaker(torch.nn.Module):
    def __init__(self, settings):
        super().__init__()
        self.table = torch.nn.Embedding(16, settings.slots * settings.slot_size + 1)

    def forward(self, concepts):
        outputs = self.table(4 * concepts[:, 0] + concepts[:, 1])
        return outputs[:, 1:], outputs[:, 0]


class BlindListener(torch.nn.Module):
    def __init__(self, settings):
        super().__init__()
        self.layer = torch.nn.Linear(settings.slots * settings.slot_size, settings.action_count + 1)

    def forward(self, view, signals, option):
        outputs = self.layer(signals)
        return outputs[..., 1:], outputs[..., 0]


class MisshapenSpeaker(TableSpeaker):
    def forward(self, concepts):
        logits, values = super().forward(concepts)
        return logits, values[:, None]


def one_at_the_end(batch):
    return batch.last


def one_an_episode(batch):
    return np.ones(len(batch.concepts))


def fails_on_a_worker(batch):
    if ray.is_initialized() and ray.get_runtime_context().get_actor_id():
        raise ZeroDivisionError("a bug of the user's")
    return batch.task_reward


def signs_the_visitors_book(batch):
    """Leaves a file named after the node and the process that sample, which lists the copies of this module."""
    if ray.is_initialized():
        copies = [folder for folder in sys.path if Path(folder, "lab_plugins.py").exists()]
        name = f"{ray.get_runtime_context().get_node_id()}-{os.getpid()}.visit"
        Path(batch.agents.settings.plugin_folder, name).write_text(repr(copies))
    return 0 * batch.task_reward


def waits_for_a_second_visitor(batch):
    """So that a quick node cannot finish every trial while another is still starting."""
    rewards, deadline = signs_the_visitors_book(batch), time.monotonic() + 90
    while len(list(Path(batch.agents.settings.plugin_folder).glob("*.visit"))) == 1:
        assert time.monotonic() < deadline, "no other process came"
        time.sleep(0.1)
    return rewards
