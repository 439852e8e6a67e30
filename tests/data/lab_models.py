"""A user's own `TorchModelV2`s. Tests copy this module into a folder that is not on the import path."""

import torch

from rllib_models import ListenerModel, SpeakerModel


class NeverTurnsLeft(ListenerModel):
    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self.habit = torch.nn.Parameter(torch.zeros(self.num_outputs))

    def forward(self, input_dict, state, seq_lens):
        logits, state = super().forward(input_dict, state, seq_lens)
        logits = logits + self.habit
        logits[:, 0] = -1e4
        return logits, state


class SaysNoZeroFirst(SpeakerModel):
    def forward(self, input_dict, state, seq_lens):
        outputs, state = super().forward(input_dict, state, seq_lens)
        return outputs.index_fill(1, torch.tensor([0]), -1e4), state


class Unchanged(ListenerModel):
    def forward(self, input_dict, state, seq_lens):
        return super().forward(input_dict, state, seq_lens)
