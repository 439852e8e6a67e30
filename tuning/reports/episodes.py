"""Single episodes, step by step, as frames with the message and the listener's attention."""

import io
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from commgscan.channel import BLANK
from commgscan.concepts.instructions import describe
from commgscan.dialogue import NO_QUESTION
from commgscan.games.referee import Referee
from commgscan.world import render
from commgscan.world.batch import World
from commgscan.world.scenes import clauses_of, scene_of
from rllib_models.analysis.glossary import Meaning, meanings
from rllib_models.analysis.grid_evidence import attention_on_objects
from rllib_models.analysis.transcripts import action_names, or_null
from rllib_models.learning.rollout.dialogue import Speak, greedy_dialogue
from rllib_models.learning.rollout.play import ListenerStep, listen, play, replay
from rllib_models.learning.rollout.scenes import Scenes
from rllib_models.networks.agents import Agents
from tuning.reports.run_tables import message_text
from tuning.reports.tables import Table

_CAPTION_PIXELS, _NARROWEST, _WIDEST = 58, 256, 640
_FRAME_MILLISECONDS, _FONT_SIZE = 600, 13
_MOST_ACTIONS = 40
TRANSCRIPT_KEY = "Bars part the rounds. A question has a question mark, and a symbol that was erased is in brackets."


class Moment(NamedTuple):
    """What there is to see before a step; on the grid, at the end too."""

    scene: dict[str, Any] | None  # On the grid.
    attention: list[float] | None  # For the scene's objects, in their order.
    text: str
    picture: np.ndarray | None = None  # Off the grid, if the game has any.


class Episode(NamedTuple):
    """One episode as it is shown. `solved` is None in a game that cannot be, and `grid_size` off the grid."""

    instruction: str
    message: list[Any]
    moments: list[Moment]
    solved: bool | None
    grid_size: int | None
    actions: list[Any]  # By name, or as numbers in a game that gives them none.
    meanings: list[Meaning]  # One for each symbol, unless the channel is continuous or the speaker random.
    task_return: float
    questions: list[int | None]  # For each round; None where there was none.
    received: list[Any]  # The message as it arrived, with None for a blank.

    @property
    def transcript(self) -> str:
        """All that was said, in a line."""
        return transcript_text(self.questions, self.message, self.received)

    @property
    def outcome(self) -> str:
        """How it ended, in a word or two."""
        return f"return {self.task_return:.2f}" if self.solved is None else "solved" if self.solved else "failed"

    @property
    def has_pictures(self) -> bool:
        """Whether `gif` can show it."""
        return all(moment.scene or moment.picture is not None for moment in self.moments)


def record_episode(agents: Agents, scenes: Scenes, rng: np.random.Generator, speak: Speak | None = None) -> Episode:
    """A batch of one, played greedily. `speak` stands in for the speaker."""
    settings, moments = agents.settings, []

    def watched(referee: Referee, *inputs: np.ndarray) -> ListenerStep:
        if not settings.on_grid:
            moments.append(Moment(None, None, referee.game.scene_text(0), referee.picture(0)))
        return listen(agents, referee, *inputs)

    played = play(agents, scenes, greedy_dialogue(agents, scenes, rng, speak), rng, listener=watched)
    questions, arrived = played.questions(settings.rounds)[0].tolist(), agents.channel.read(played.signals)
    if played.start:
        for world, *_ in replay(played, bool(settings.sub_policies)):
            moments.append(_on_the_grid(agents, world, played.signals))
        moments.append(_on_the_grid(agents, world, played.signals))
    return Episode(
        agents.split.instruction(scenes.concept_ids[0]),
        said := agents.channel.spoken(played.messages)[0],
        moments,
        bool(played.solved[0]) if settings.has_success else None,
        settings.world.grid_size if settings.on_grid else None,
        action_names(agents, played.listener.actions),
        meanings(agents, said, questions),
        float(played.task_returns[0]),
        or_null(questions, NO_QUESTION),
        or_null(arrived[0].tolist(), BLANK) if settings.channel_erasure else agents.channel.spoken(arrived)[0],
    )


def episodes_table(title: str, episodes: Sequence[tuple[str, Episode]]) -> Table:
    """A row for each episode, after the name of its subset."""
    rows = [
        [name, each.instruction or None, each.transcript, actions_text(each), each.outcome] for name, each in episodes
    ]
    has_marks = any("?" in each.transcript or "(" in each.transcript for _, each in episodes)
    return Table(
        title, ["on", "instruction", "message", "actions", "outcome"], rows, TRANSCRIPT_KEY if has_marks else ""
    )


def transcript_text(questions: list[int | None], message: list[Any], received: list[Any]) -> str:
    """Each round's question with a question mark, and its answer. A symbol that was erased is in brackets."""
    if None not in received and questions == [None]:
        return message_text(message)
    symbols = [f"({sent})" if arrived is None else str(sent) for sent, arrived in zip(message, received, strict=True)]
    answers = np.reshape(symbols, (len(questions), -1)).tolist()
    asked = ([] if question is None else [f"{question}?"] for question in questions)
    return " | ".join(" ".join(question + answer) for question, answer in zip(asked, answers, strict=True))


def actions_text(episode: Episode) -> str:
    """Its actions; of a long episode, the first."""
    more = len(episode.actions) - _MOST_ACTIONS
    return " ".join(map(str, episode.actions[:_MOST_ACTIONS])) + (f" and {more:,} more" if more > 0 else "")


def gif(episode: Episode) -> bytes:
    """An animation with a frame for each moment."""
    frames = (_frame(episode, step) for step in range(len(episode.moments)))
    durations = [_FRAME_MILLISECONDS] * (len(episode.moments) - 1) + [3 * _FRAME_MILLISECONDS]
    file = io.BytesIO()
    next(frames).save(file, "GIF", save_all=True, append_images=frames, duration=durations, loop=0)
    return file.getvalue()


def _on_the_grid(agents: Agents, world: World, signals: np.ndarray) -> Moment:
    scene, weights = scene_of(world), attention_on_objects(agents, world, signals)
    attention = None if weights is None else weights[0, : len(scene["objects"])].tolist()
    return Moment(scene, attention, render.text(scene, world.config.grid_size))


def _frame(episode: Episode, step: int) -> Image.Image:
    moment = episode.moments[step]
    scene: Any = moment.scene or {}
    if episode.grid_size:
        grid = render.picture(scene, episode.grid_size, moment.attention)
    else:
        grid = Image.fromarray(np.asarray(moment.picture))
    grid = grid.reduce(math.ceil(grid.width / _WIDEST))
    font = render.font(_FONT_SIZE)
    lines = [episode.instruction, *([f"message {episode.transcript}"] if len(episode.questions) > 1 else [])]
    needed = _NARROWEST if "clauses" in scene else math.ceil(max(map(font.getlength, lines))) + 8
    frame = Image.new("RGB", (max(grid.width, _NARROWEST, needed), grid.height + _CAPTION_PIXELS), "white")
    frame.paste(grid, (0, _CAPTION_PIXELS))
    ending = f"  {episode.outcome}" if step == len(episode.moments) - 1 else ""
    if not episode.grid_size:  # There is no picture after the action.
        ending = f"  action {episode.actions[step]}{ending}"
    message = "message " + episode.transcript
    instruction = episode.instruction
    if "clauses" in scene:  # There is room for one.
        clauses = clauses_of(scene)
        present = min(scene["finished"], len(clauses) - 1)
        instruction, message = describe(clauses[present]), f"clause {present + 1} of {len(clauses)}"
    caption = f"{instruction}\n{message}\nstep {step}{ending}"
    ImageDraw.Draw(frame).multiline_text((4, 2), caption, fill="black", font=font)
    return frame
