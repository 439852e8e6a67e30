"""An agent's model as an ONNX file, with one named input for each part of its observation."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from commgscan.env import ASKER, SPEAKER
from commgscan.errors import UsageError
from rllib_models.learning.rollout.columns import ACTIONS, MESSAGE, OBS, OPTION, QUESTION, ROUND, VIEW, to_columns
from rllib_models.learning.rollout.sampling import SampleRequest, sample_episodes
from rllib_models.rllib.old_stack.models import AgentModel, ModelAgents
from rllib_models.runtime.streams import stream

_EXAMPLES, _LEAST_OPSET = 7, 18


class _Exported(nn.Module):
    def __init__(self, model: Any, agents: ModelAgents) -> None:
        super().__init__()
        self.model, self.logits, self.turn_keys = model, agents.distribution.logits, _turn_keys(model, agents)
        self.passes = agents.channel.length * agents.autoregressive

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        if self.turn_keys:
            return (self.model.forward({OBS: dict(zip(self.turn_keys, inputs, strict=True))}, [], None)[0],)
        if self.model.role != SPEAKER:
            seen = dict(zip((self.model.view_key, MESSAGE, OPTION), inputs, strict=False))
            logits, memory = self.model.forward({OBS: seen}, list(inputs[3:]), None)
            return logits, *memory
        fed = {OBS: inputs[0], ACTIONS: inputs[0].new_zeros(inputs[0].shape[0], self.passes, dtype=torch.int64)}
        for _ in range(self.passes - 1):  # An autoregressive speaker is fed its likeliest symbols.
            outputs = self.model.forward(fed, [], None)[0]
            fed[ACTIONS] = self.logits(outputs, fed[ACTIONS]).argmax(-1)
        return (self.model.forward(fed, [], None)[0],)


def export_onnx(model: AgentModel, agents: ModelAgents, folder: Path, opset: int) -> None:
    """Write model.onnx. Its `output` is the model's, for any number of rows."""
    if opset < _LEAST_OPSET:
        raise UsageError(f"Torch exports ONNX from opset {_LEAST_OPSET}, so give onnx={_LEAST_OPSET} or more.")
    if not find_spec("onnxscript"):
        raise UsageError("Torch exports ONNX with the package onnxscript. Install it: pip install onnxscript.")
    if model.role == ASKER and agents.settings.declared(ASKER).fixed:
        raise UsageError(f"The asker {agents.settings.asker} is a script, and has no network to export.")
    played = sample_episodes(agents, SampleRequest(_EXAMPLES, agents.split.train), stream(0, "export"))
    inputs, outputs = (
        {OBS: agents.split.rows(played.concept_ids) if agents.sees_words else played.speaker_views},
        ["output"],
    )
    if keys := _turn_keys(model, agents):
        seen = to_columns(played, agents)[model.role][OBS]
        inputs = {key: seen[key] for key in keys}
    elif model.role != SPEAKER:
        inputs = {VIEW: played.views, MESSAGE: played.row_signals}
        inputs |= {OPTION: played.options} if OPTION in model.space.spaces else {}
        if agents.memory_size:
            inputs["memory"], outputs = played.memories, [*outputs, "next_memory"]
    program: Any = torch.onnx.export(
        _Exported(model, agents).eval(),
        tuple(map(agents.tensor, inputs.values())),
        input_names=[f"{name}.input" for name in inputs],
        output_names=outputs,
        dynamic_shapes=(tuple({0: "rows"} for _ in inputs),),
        opset_version=opset,
        verbose=False,
    )
    _name_inputs(program.model.graph, list(inputs))
    folder.mkdir(parents=True, exist_ok=True)
    program.save(folder / "model.onnx", external_data=False)


def _turn_keys(model: Any, agents: ModelAgents) -> tuple[str, ...]:
    """The inputs of a model whose rows are rounds."""
    if model.role == ASKER:
        return VIEW, ROUND, MESSAGE
    return (VIEW, ROUND, QUESTION, MESSAGE) if model.role == SPEAKER and agents.hears_questions else ()


def _name_inputs(graph: Any, names: list[str]) -> None:
    """The exporter names a value after the call that made it, such as `view`, even if an input is to have that name."""
    for value in (*graph.initializers.values(), *(value for node in graph.all_nodes() for value in node.outputs)):
        if value.name in names:
            value.name = f"{value.name}.result"
    for value, name in zip(list(graph.inputs), names, strict=True):
        value.name = name
        if not value.uses() and len(graph.inputs) > 1:  # Or a runtime would ask for it.
            graph.inputs.remove(value)
