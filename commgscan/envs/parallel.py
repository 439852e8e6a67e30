"""The PettingZoo parallel environment: a view of a batched world of one episode."""

import warnings
from collections.abc import Mapping
from functools import cached_property
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from commgscan.channel import channel_of
from commgscan.concepts.instructions import describe_sequence, read_clause, read_clauses
from commgscan.concepts.vocabulary import NO_CLAUSE, AnyConcept
from commgscan.config import ENV_VERSION, GameConfig, WorldConfig, check_config
from commgscan.errors import UsageError, warn_of_unknown
from commgscan.splits import split_of
from commgscan.world.batch import World
from commgscan.world.layout import TILE_PIXELS, layout_of
from commgscan.world.overview import overview, overview_size
from commgscan.world.scenes import clauses_of, scene_of, world_from_scene
from commgscan.world.state import FAILED, RUNNING, SOLVED, TIMED_OUT

SPEAKER, LISTENER = "speaker", "listener"
_ONLY = np.array([0])


class CommGscanEnv(ParallelEnv):
    """The speaker's first action is its message, while the listener waits. From then on only the listener acts."""

    metadata: ClassVar[dict[str, Any]] = {  # type: ignore[misc]
        "name": f"commgscan_v{ENV_VERSION}",
        "render_modes": ["ansi", "rgb_array", "human"],
        "render_fps": 2,
    }

    def __init__(self, config: GameConfig, subset: str = "train", render_mode: str | None = None) -> None:
        check_config(config, GameConfig)
        require_choice("subset", subset, ["train", "test"])
        require_choice("render_mode", render_mode, [None, *self.metadata["render_modes"]])
        self.config = config
        self.render_mode = render_mode
        self.possible_agents = [SPEAKER, LISTENER]
        self.agents: list[str] = []
        self._split = split_of(config)
        self.concept_weights = self._split.weights(subset)
        self._channel = channel_of(config)
        self._counts = {} if config.observation == "objects" or config.force_in_view else _count_spaces(config)
        self._world: World | None = None
        self._is_seeded = False
        self.observation_spaces: dict[str, spaces.Space] = {
            SPEAKER: _concept_space(config),
            LISTENER: spaces.Dict(
                {config.observation: view_space(config), "message": self._channel.signal_space()} | self._counts
            ),
        }
        self.action_spaces = {SPEAKER: self._channel.message_space(), LISTENER: spaces.Discrete(config.action_count)}
        words = config.most_clauses * sum(config.word_counts)
        state_size = words + self._channel.signal_size + 1 + overview_size(config)
        self.state_space = spaces.Box(-1, 1, (state_size,), np.float32)

    @cached_property
    def np_random(self) -> np.random.Generator:
        """The source of scenes and channel noise. A copy of an env that was never given a seed makes its own."""
        return np.random.default_rng()

    def __getstate__(self) -> dict[str, Any]:
        # Vector envs are made of copies, which must not all draw the same scenes unless a seed asks for that.
        return {name: each for name, each in vars(self).items() if self._is_seeded or name != "np_random"}

    def observation_space(self, agent: str) -> spaces.Space:
        """What an agent observes."""
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space:
        """What an agent can do."""
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[dict, dict]:
        """Start an episode. `options` may hold an "instruction" or a whole "scene"."""
        options = {} if options is None else options
        if not isinstance(options, Mapping):
            raise UsageError(f"options must be a dictionary with an 'instruction' or a 'scene'; got {options!r}.")
        warn_of_unknown("option", options, ("instruction", "scene"))
        if seed is not None:
            self.np_random, self._is_seeded = _seeded(seed), True
        if "scene" in options and "instruction" in options:
            raise UsageError("Give an instruction or a scene, not both: a scene names its own verb and target.")
        if "scene" in options:
            world = world_from_scene(self.config, options["scene"])
            clauses = clauses_of(scene_of(world), self.config.relative_sizes)
        else:
            typed = "instruction" in options
            clauses = _settable(clauses_in(options["instruction"], self.config), self.config) if typed else self._draw()
            world = World.generate(self.config, self._words(clauses)[None], self.np_random)
        self._world = world  # Only now, so that a refused reset leaves the running episode whole.
        self.instruction = describe_sequence(clauses)  # Not in the infos, which other libraries turn into tensors.
        self._concept = self._words(clauses)
        self._signal = np.zeros(self._channel.signal_size, np.float32)
        self._spoken = False
        self.agents = [SPEAKER, LISTENER]
        return self._observe(), {SPEAKER: {}, LISTENER: {}}

    def step(self, actions: dict[str, Any]) -> tuple[dict, dict, dict, dict, dict]:
        """Send the message, or after it take the listener's action."""
        if not self.agents:
            if self._world is not None and isinstance(actions, Mapping) and not actions:
                return {}, {}, {}, {}, {}  # SuperSuit's black_death takes one empty step after the end.
            raise UsageError("No episode is running. Call reset() first.")
        if not isinstance(actions, dict | Mapping):
            raise UsageError(f"actions must be a dictionary by agent, such as {{'listener': 2}}; got {actions!r}.")
        warn_of_unknown("agent", actions, self.possible_agents)
        actor = LISTENER if self._spoken else SPEAKER
        if actor not in actions:
            raise UsageError(f"It is the {actor}'s turn, but the actions have no {actor!r}.")
        if self._spoken:
            action = checked_choice(actions[LISTENER], self.config.action_count, "An action")
            status = self.world.step(_ONLY, np.array([action])).item()
        else:
            self._signal = self._channel.received(self._message(actions[SPEAKER]), self.np_random)
            self._spoken, status = True, RUNNING
        if status != RUNNING:
            self.agents = []
        if self.render_mode == "human":
            self.render()
        reward, terminated, truncated = float(status == SOLVED), status in (SOLVED, FAILED), status == TIMED_OUT
        return self._observe(), _both(reward), _both(terminated), _both(truncated), {SPEAKER: {}, LISTENER: {}}

    @property
    def world(self) -> World:
        """The running episode, as a batch of one."""
        if self._world is None:
            raise UsageError("There is no scene yet. Call reset() first.")
        return self._world

    def scene(self) -> dict[str, Any]:
        """The present state, in the form that `reset(options={"scene": ...})` takes."""
        return scene_of(self.world)

    def state(self) -> np.ndarray:
        """For centralised critics: the concept one-hot, the signal, whether it was sent, and the whole scene."""
        scene = overview(self.world)[0]
        columns = zip(self.config.word_counts, self._concept.T, strict=True)
        concept = np.concatenate([np.arange(count) == words[..., None] for count, words in columns], axis=-1)
        return np.concatenate([concept.ravel(), self._signal, [self._spoken], scene], dtype=np.float32)

    def render(self) -> np.ndarray | str | None:
        """The scene as a picture, as text or printed, by `render_mode`."""
        from commgscan.world import render  # Pillow is only needed here.

        if self.render_mode == "rgb_array":
            return np.array(render.picture(self.scene(), self.config.grid_size))
        if self.render_mode == "ansi":
            return render.text(self.scene(), self.config.grid_size)
        if self.render_mode == "human":
            print(render.text(self.scene(), self.config.grid_size), end="\n\n")
        else:
            warnings.warn("render() shows nothing without a render_mode. Make the env with one.", stacklevel=2)
        return None

    def _observe(self) -> dict[str, Any]:
        seen = {self.config.observation: self.world.view(_ONLY)[0], "message": self._signal.copy()}
        seen |= {name: self.world.episodes[name].copy() for name in self._counts}
        return {SPEAKER: self._concept.copy(), LISTENER: seen}

    def _message(self, action: Any) -> np.ndarray:
        return self._channel.checked(action)

    def _draw(self) -> list[AnyConcept]:
        split = self._split
        return split.clauses(split.draw(self.concept_weights, 1, self.np_random)[0])

    def _words(self, clauses: list[AnyConcept]) -> np.ndarray:
        rows = list(map(self._split.space.row, clauses))
        rows += [(NO_CLAUSE,) * len(rows[0])] * (self.config.most_clauses - len(rows))
        return np.array(rows if self.config.sequences else rows[0])


def clauses_in(instruction: str, config: WorldConfig) -> list[AnyConcept]:
    """The clauses of a typed instruction, in a world's own words."""
    words = config.object_words
    return read_clauses(instruction, words) if config.sequences else [read_clause(instruction, words)]


def _settable(clauses: list[AnyConcept], config: WorldConfig) -> list[AnyConcept]:
    for concept in clauses:
        if concept.size and not config.relative_sizes:
            raise UsageError(f"{concept.size!r} needs an env made with relative_sizes=True.")
        if config.relative_sizes and not concept.size:
            raise UsageError("In this env the target has a twin, so say 'small' or 'big'.")
    return clauses


def checked_choice(action: Any, count: int, name: str) -> int:
    """An action of a Discrete space as an integer, or a UsageError that calls it `name`."""
    number = action.item() if getattr(action, "size", None) == 1 else action
    if not (isinstance(number, int | Integral) and 0 <= int(number) < count):
        raise UsageError(f"{name} is an integer from 0 to {count - 1}; got {action!r}.")
    return int(number)


def view_space(config: WorldConfig) -> spaces.Box:
    """The space of one episode's `World.view`."""
    size, layout = config.grid_size, layout_of(config)
    if config.observation == "pixels":
        return spaces.Box(0, 255, (size * TILE_PIXELS + config.force_in_view, size * TILE_PIXELS, 3), np.uint8)
    if config.observation == "grid":
        return spaces.Box(0, 1, (size, size, layout.grid_channels), np.int8)
    highest = max(size - 1, config.most_clauses)
    return spaces.Box(0, highest, (config.distractors[1] + 1, layout.object_features), np.int8)


def _concept_space(config: WorldConfig) -> spaces.Space:
    if not config.sequences:
        return spaces.MultiDiscrete(config.word_counts)
    return spaces.Box(NO_CLAUSE, np.tile(config.word_counts, (config.most_clauses, 1)) - 1, dtype=np.int64)


def _count_spaces(config: WorldConfig) -> dict[str, spaces.Space]:
    """The fields of an episode that the listener knows, where its view does not hold them."""
    steps, clauses = config.max_steps * config.most_clauses, config.most_clauses
    known = [("force", -steps, steps)] if config.strict else []
    if config.sequences:
        known.append(("finished", 0, clauses))
    return {name: spaces.Box(low, high, (1,), np.int16) for name, low, high in known}


def _seeded(seed: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise UsageError(f"seed must be an integer, 0 or more; got {seed!r}.") from None


def _both(value: Any) -> dict[str, Any]:
    return {SPEAKER: value, LISTENER: value}


def require_choice(name: str, value: Any, choices: list) -> None:
    """Refuse an argument that is none of its choices."""
    if value not in choices:
        raise UsageError(f"{name} must be one of {choices}; got {value!r}.")
