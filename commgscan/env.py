"""The PettingZoo parallel environment: a view of a batched world of one episode."""

from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from commgscan.channel import channel_of
from commgscan.config import GameConfig
from commgscan.errors import UsageError, validated
from commgscan.instructions import describe, parse
from commgscan.splits import draw, split_of
from commgscan.vocabulary import ATTRIBUTES
from commgscan.world.batch import World
from commgscan.world.scenes import concept_of, scene_of, world_from_scene
from commgscan.world.state import FAILED, RUNNING, SOLVED, TIMED_OUT
from commgscan.world.views import GRID_CHANNELS, OBJECT_FEATURES

SPEAKER, LISTENER = "speaker", "listener"
_ONLY = np.array([0])


def parallel_env(
    *, subset: str = "train", observation: str = "grid", render_mode: str | None = None, **settings: Any
) -> "CommGscanEnv":
    """Make the environment. `settings` are the fields of `commgscan.config.GameConfig`."""
    return CommGscanEnv(validated(GameConfig, settings), subset, observation, render_mode)


class CommGscanEnv(ParallelEnv):
    """The speaker's first action is its message, while the listener waits. From then on only the listener acts."""

    metadata: ClassVar[dict[str, Any]] = {  # type: ignore[misc]
        "name": "commgscan_v0",
        "render_modes": ["ansi", "rgb_array", "human"],
        "render_fps": 2,
    }

    def __init__(
        self, config: GameConfig, subset: str = "train", observation: str = "grid", render_mode: str | None = None
    ) -> None:
        _require("subset", subset, ["train", "test"])
        _require("observation", observation, ["grid", "objects"])
        _require("render_mode", render_mode, [None, *self.metadata["render_modes"]])
        self.config = config
        self.render_mode = render_mode
        self.possible_agents = [SPEAKER, LISTENER]
        self.agents: list[str] = []
        self._split = split_of(config)
        self.concept_weights = self._split.train if subset == "train" else self._split.test
        self._channel = channel_of(config)
        self._sees_grid = observation == "grid"
        self._rng = np.random.default_rng()
        self._world: World | None = None
        self.observation_spaces = {
            SPEAKER: spaces.MultiDiscrete([len(words) for words in ATTRIBUTES.values()]),
            LISTENER: self._listener_space(),
        }
        self.action_spaces = {SPEAKER: self._channel.message_space(), LISTENER: spaces.Discrete(config.action_count)}

    def observation_space(self, agent: str) -> spaces.Space:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[dict, dict]:
        """Start an episode. `options` may hold an "instruction" or a whole "scene"."""
        options = options or {}
        if seed is not None:
            self._rng = np.random.default_rng(seed)
        if "scene" in options and "instruction" in options:
            raise UsageError("Give an instruction or a scene, not both: a scene names its own verb and target.")
        if "scene" in options:
            self._world = self._load(options["scene"])
            concept = concept_of(self.scene())
        else:
            if "instruction" in options:
                concept = parse(options["instruction"])
            else:
                concept = self._split.concepts[draw(self.concept_weights, 1, self._rng)[0]]
            self._world = World.generate(self.config, np.array([concept.indices()]), self._rng)
        self._concept = np.array(concept.indices())
        self._signal = np.zeros(self._channel.signal_size, np.float32)
        self._spoken = False
        self.agents = [SPEAKER, LISTENER]
        return self._observe(), {SPEAKER: {"instruction": describe(concept)}, LISTENER: {}}

    def step(self, actions: dict[str, Any]) -> tuple[dict, dict, dict, dict, dict]:
        if not self.agents:
            raise UsageError("No episode is running. Call reset() first.")
        actor = LISTENER if self._spoken else SPEAKER
        if actor not in actions:
            raise UsageError(f"It is the {actor}'s turn, but the actions have no {actor!r}.")
        if self._spoken:
            status = self.world.step(_ONLY, self._checked_action(actions[LISTENER])).item()
        else:
            self._signal = self._channel.signals(self._channel.checked(actions[SPEAKER]))
            self._spoken, status = True, RUNNING
        if status != RUNNING:
            self.agents = []
        if self.render_mode == "human":
            self.render()
        reward, terminated, truncated = float(status == SOLVED), status in (SOLVED, FAILED), status == TIMED_OUT
        return self._observe(), _both(reward), _both(terminated), _both(truncated), {SPEAKER: {}, LISTENER: {}}

    @property
    def world(self) -> World:
        if self._world is None:
            raise UsageError("There is no scene yet. Call reset() first.")
        return self._world

    def scene(self) -> dict[str, Any]:
        """The present state, in the form that `reset(options={"scene": ...})` takes."""
        return scene_of(self.world)

    def render(self) -> np.ndarray | str | None:
        from commgscan import render  # Pillow is only needed here.

        if self.render_mode == "rgb_array":
            return np.array(render.picture(self.scene(), self.config.grid_size))
        if self.render_mode == "ansi":
            return render.text(self.scene(), self.config.grid_size)
        if self.render_mode == "human":
            print(render.text(self.scene(), self.config.grid_size), end="\n\n")
        return None

    def _listener_space(self) -> spaces.Dict:
        size, message = self.config.grid_size, self._channel.signal_space()
        if not self._sees_grid:
            shape = (self.config.distractors[1] + 1, OBJECT_FEATURES)
            return spaces.Dict(objects=spaces.Box(0, size - 1, shape, np.int8), message=message)
        parts = {"grid": spaces.Box(0, 1, (size, size, GRID_CHANNELS), np.int8), "message": message}
        if self.config.strict:
            parts["force"] = spaces.Box(-self.config.max_steps, self.config.max_steps, (1,), np.int16)
        return spaces.Dict(dict(parts))

    def _observe(self) -> dict[str, Any]:
        seen = {"message": self._signal.copy()}
        if self._sees_grid:
            seen["grid"] = self.world.grid_view(_ONLY)[0]
            if self.config.strict:
                seen["force"] = self.world.episodes["force"].copy()
        else:
            seen["objects"] = self.world.objects_view(_ONLY)[0]
        return {SPEAKER: self._concept.copy(), LISTENER: seen}

    def _load(self, scene: Any) -> World:
        world = world_from_scene(self.config, scene)
        needed = world.objects.shape[1] - 1
        if not self._sees_grid and needed > self.config.distractors[1]:
            raise UsageError(f"This scene does not fit the objects view. Make the env with distractors={needed}.")
        return world

    def _checked_action(self, action: Any) -> np.ndarray:
        number = action.item() if getattr(action, "size", None) == 1 else action
        if not (isinstance(number, Integral) and 0 <= int(number) < self.config.action_count):
            raise UsageError(f"An action is an integer from 0 to {self.config.action_count - 1}; got {action!r}.")
        return np.array([int(number)])


def _both(value: Any) -> dict[str, Any]:
    return {SPEAKER: value, LISTENER: value}


def _require(name: str, value: Any, choices: list) -> None:
    if value not in choices:
        raise UsageError(f"{name} must be one of {choices}; got {value!r}.")
