"""An agent's model as an ONNX file, with one named input for each part of its observation."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from commgscan.env import SPEAKER
from rllib_models.learning.rollout.columns import ACTIONS, MESSAGE, OBS, OPTION, VIEW
from rllib_models.learning.rollout.sampling import SampleRequest, sample_episodes
from rllib_models.rllib.old_stack.models import AgentModel, ModelAgents
from rllib_models.runtime.streams import stream


class _Exported(nn.Module):
    def __init__(self, model: Any, agents: ModelAgents) -> None:
        super().__init__()
        self.model, self.logits = model, agents.distribution.logits
        self.passes = agents.channel.length * agents.autoregressive

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        if self.model.role != SPEAKER:
            seen = dict(zip((self.model.view_key, MESSAGE, OPTION), inputs, strict=False))
            logits, memory = self.model.forward({OBS: seen}, list(inputs[3:]), None)
            return logits, *memory
        fed = {OBS: inputs[0], ACTIONS: inputs[0].new_zeros(inputs[0].shape[0], self.passes)}
        for _ in range(self.passes - 1):  # An autoregressive speaker is fed its likeliest symbols.
            outputs = self.model.forward(fed, [], None)[0]
            fed[ACTIONS] = self.logits(outputs, fed[ACTIONS]).argmax(-1)
        return (self.model.forward(fed, [], None)[0],)


def export_onnx(model: AgentModel, agents: ModelAgents, folder: Path, opset: int) -> None:
    """Write model.onnx. Its `output` is the model's, for any number of rows."""
    played = sample_episodes(agents, SampleRequest(2, agents.split.train), stream(0, "export"))
    inputs, outputs = {OBS: agents.split.rows(played.concept_ids)}, ["output"]
    if model.role != SPEAKER:
        inputs = {VIEW: played.views, MESSAGE: played.row_signals}
        inputs |= {OPTION: played.options} if OPTION in model.space.spaces else {}
        if agents.memory_size:
            inputs["memory"], outputs = played.memories, [*outputs, "next_memory"]
    folder.mkdir(parents=True, exist_ok=True)
    torch.onnx.export(
        _Exported(model, agents).eval(),
        tuple(map(agents.tensor, inputs.values())),
        folder / "model.onnx",
        input_names=list(inputs),
        output_names=outputs,
        dynamic_axes={name: {0: "rows"} for name in (*inputs, *outputs)},
        opset_version=opset,
        dynamo=False,
    )
