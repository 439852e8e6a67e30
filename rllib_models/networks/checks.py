"""Checks on a user's own game and networks, on a few scenes."""

from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from commgscan.dialogue import NO_QUESTION
from commgscan.errors import UsageError, warn
from commgscan.games.trial import try_game
from rllib_models.config.settings import Settings
from rllib_models.networks.agents import Agents
from rllib_models.runtime.streams import global_streams

_ROWS, _SIGNALS = 5, 2


def check_game(settings: Settings) -> None:
    """Play a few episodes at random, if the game or anything that it calls is the user's."""
    if settings.plugins:
        try_game(
            (settings.referee, settings.new_referee()),
            settings.concept_split,
            settings.subset_name("test"),
            partial(global_streams, 0, "trial"),
        )


@torch.no_grad()
def check_outputs(agents: Agents) -> None:
    """Refuse outputs of the wrong shapes, which broadcasting might hide, and a speaker that reads ahead."""
    settings, size = agents.settings, agents.distribution.raw_size
    with agents.mode(None):
        found = _outputs(agents)
    if agents.hears_questions:
        size //= settings.rounds
    if agents.autoregressive and not (settings.sequences and settings.credits_parts):  # A wrapper gives them all.
        size = agents.channel.message_size
    heard = [(_ROWS, _SIGNALS, settings.action_count), (_ROWS, _SIGNALS)]
    for role, names, wanted in (
        ("speaker", "logits and values", [(_ROWS, size), (_ROWS,)]),
        (
            "listener",
            "logits, values and a memory" if agents.memory_size else "logits and values",
            [*heard, (_ROWS, _SIGNALS, agents.memory_size)] if agents.memory_size else heard,
        ),
        ("asker", "logits and values", [(_ROWS, settings.question_size), (_ROWS,)]),
        ("discriminator", "a loss for each pair,", [(_ROWS,)]),
    ):
        if role in found and (shapes := [tuple(each.shape) for each in found[role]]) != wanted:
            name = getattr(settings, role)
            raise UsageError(f"The {role} {name} must return {names} of shapes {wanted}; got {shapes}.")
    if agents.autoregressive:
        _require_causal(agents)


@torch.no_grad()
def warn_if_random(agents: Agents) -> None:
    """Tell the user of a network that gives two answers to one input in evaluation mode."""
    if not agents.has_user_code:
        return
    with agents.mode(None):
        first, second = _outputs(agents), _outputs(agents)
    for role, outputs in first.items():
        if not torch.allclose(outputs[0], second[role][0], equal_nan=True):
            warn(
                f"The {role} {getattr(agents.settings, role)} is random in evaluation mode. It is seeded there, "
                "so its figures repeat, but they are one draw of many."
            )


def _examples(agents: Agents) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A few episodes' concepts, speaker's inputs and first views."""
    rng, split, referee = np.random.default_rng(0), agents.split, agents.settings.referee
    ids = split.ids(referee.reset(split.rows(split.draw(split.train, _ROWS, rng)), rng, "train"))
    return ids, ids if agents.sees_words else referee.speaker_view(), referee.view(np.arange(_ROWS))


def _outputs(agents: Agents) -> dict[str, list[Tensor]]:
    ids, inputs, views = _examples(agents)
    signals = agents.channel.signals(
        np.ones((_ROWS, _SIGNALS, agents.channel.length), int) * (agents.settings.slot_size > 1)
    )
    last, nothing = np.full(_ROWS, agents.settings.rounds - 1), np.zeros_like(signals[:, 0])
    turn = last, np.full(_ROWS, 0 if agents.settings.question_size else NO_QUESTION), nothing
    further = map(agents.tensor, turn) if agents.hears_questions else agents.fed(_ROWS)
    outputs: dict[str, Any] = {
        "speaker": agents.speaker(agents.told(inputs), *further),
        "listener": agents.listen(*map(agents.tensor, (views, signals, np.zeros(_ROWS, np.int64)))),
    }
    if agents.settings.question_size:
        outputs["asker"] = agents.asker_outputs(views, last, nothing)
    if agents.settings.trains_discriminator:
        subjects, sent = agents.clause_pairs(
            ids if agents.settings.trains_on_labels else inputs, np.zeros((_ROWS, agents.channel.length), int)
        )
        outputs["discriminator"] = agents.discriminator(agents.tensor(sent[:_ROWS]), agents.guessed(subjects[:_ROWS]))
    return {role: list(each) if isinstance(each, tuple | list) else [each] for role, each in outputs.items()}


def _require_causal(agents: Agents) -> None:
    inputs, channel = _examples(agents)[1], agents.channel

    def logits(changed_from: int) -> Tensor:
        messages = np.tile(np.arange(channel.length) >= changed_from, (_ROWS, 1)).astype(np.int64)
        with agents.mode(None):
            return agents.speaker_outputs(inputs, messages)[0][:, : channel.message_size].unflatten(
                1, (channel.length, -1)
            )

    plain = logits(channel.length)
    for position in range(channel.length):
        if not torch.allclose(logits(position)[:, position], plain[:, position], atol=1e-5):
            raise UsageError(
                f"The speaker {agents.settings.speaker} reads ahead: its logits at position {position} change with "
                "the symbols from there on. They may depend only on those before."
            )
