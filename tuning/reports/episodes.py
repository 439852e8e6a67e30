"""Single episodes, step by step, as frames with the message and the listener's attention."""

import io
import math
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from commgscan.concepts.instructions import describe
from commgscan.concepts.vocabulary import ACTIONS
from commgscan.world import render
from commgscan.world.batch import World
from commgscan.world.scenes import clauses_of, scene_of
from rllib_models.analysis.evidence import attention_on_objects
from rllib_models.analysis.glossary import Meaning, meanings
from rllib_models.learning.rollout.play import play, replay
from rllib_models.networks.agents import Agents
from tuning.reports.run_tables import message_text

_CAPTION_PIXELS, _NARROWEST, _WIDEST = 58, 256, 640
_FRAME_MILLISECONDS, _FONT_SIZE = 600, 13


class Moment(NamedTuple):
    """The scene before a step, or at the end."""

    scene: dict[str, Any]
    attention: list[float] | None  # For the scene's objects, in their order.


class Episode(NamedTuple):
    """One episode as it is shown, with its scenes as dictionaries."""

    instruction: str
    message: list[Any]
    moments: list[Moment]
    solved: bool
    grid_size: int
    actions: list[str]
    meanings: list[Meaning]  # One for each symbol, unless the channel is continuous or the speaker random.


def record_episode(
    agents: Agents, concept_id: Any, rng: np.random.Generator, message: np.ndarray | None = None
) -> Episode:
    """A greedy episode on a fresh scene, with the speaker's own message unless one is given."""
    ids = np.array([concept_id])
    start = World.generate(agents.settings, agents.split.rows(ids), rng)
    messages = agents.greedy_messages(ids, rng) if message is None else message[None]
    played = play(agents, start, ids, messages, rng)
    moments, actions = [], []
    for world, _, (action,) in replay(played, bool(agents.settings.sub_policies)):
        actions.append(ACTIONS[action])
        moments.append(_moment(agents, world, played.signals))
    moments.append(_moment(agents, world, played.signals))
    instruction = agents.split.instruction(concept_id)
    said, solved = agents.channel.spoken(messages)[0], bool(played.solved[0])
    return Episode(instruction, said, moments, solved, agents.settings.grid_size, actions, meanings(agents, said))


def gif(episode: Episode) -> bytes:
    """An animation with a frame for each moment."""
    frames = (_frame(episode, step) for step in range(len(episode.moments)))
    durations = [_FRAME_MILLISECONDS] * (len(episode.moments) - 1) + [3 * _FRAME_MILLISECONDS]
    file = io.BytesIO()
    next(frames).save(file, "GIF", save_all=True, append_images=frames, duration=durations, loop=0)
    return file.getvalue()


def _moment(agents: Agents, world: World, signals: np.ndarray) -> Moment:
    scene, weights = scene_of(world), attention_on_objects(agents, world, signals)
    return Moment(scene, None if weights is None else weights[0, : len(scene["objects"])].tolist())


def _frame(episode: Episode, step: int) -> Image.Image:
    grid = render.picture(episode.moments[step].scene, episode.grid_size, episode.moments[step].attention)
    grid = grid.reduce(math.ceil(grid.width / _WIDEST))
    font = render.font(_FONT_SIZE)
    needed = _NARROWEST if "clauses" in episode.moments[0].scene else math.ceil(font.getlength(episode.instruction)) + 8
    frame = Image.new("RGB", (max(grid.width, _NARROWEST, needed), grid.height + _CAPTION_PIXELS), "white")
    frame.paste(grid, (0, _CAPTION_PIXELS))
    ending = ("  solved" if episode.solved else "  failed") * (step == len(episode.moments) - 1)
    message = "message " + message_text(episode.message)
    instruction, scene = episode.instruction, episode.moments[step].scene
    if "clauses" in scene:  # There is room for one.
        clauses = clauses_of(scene)
        present = min(scene["finished"], len(clauses) - 1)
        instruction, message = describe(clauses[present]), f"clause {present + 1} of {len(clauses)}"
    caption = f"{instruction}\n{message}\nstep {step}{ending}"
    ImageDraw.Draw(frame).multiline_text((4, 2), caption, fill="black", font=font)
    return frame
