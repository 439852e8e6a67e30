"""Any game as a PettingZoo parallel environment: a view of a batch of one episode."""

import warnings
from collections.abc import Mapping
from functools import cached_property
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from commgscan.channel import channel_of
from commgscan.config import ENV_VERSION
from commgscan.dialogue import NO_QUESTION, Transcript
from commgscan.errors import UsageError, warn_of_unknown
from commgscan.games.config import GameConfig
from commgscan.games.tasks import start_on
from commgscan.world.state import FAILED, RUNNING, SOLVED, TIMED_OUT

SPEAKER, LISTENER = "speaker", "listener"
ASKER = "asker"  # The listener, while it chooses a question.
VIEW, MESSAGE, ROUND, QUESTION = "view", "message", "round", "question"  # Keys of observations.
IS_SOLVED = "solved"  # The key of an info.
ONLY = np.array([0])  # The rows of a batch of one.


class GameEnv(ParallelEnv):
    """One agent's action counts at each step: in each round any asker's and the speaker's, and then the listener's."""

    metadata: ClassVar[dict[str, Any]] = {  # type: ignore[misc]
        "name": f"commgscan_v{ENV_VERSION}",
        "render_modes": ["ansi", "rgb_array", "human"],
        "render_fps": 2,
    }

    view_key = VIEW  # Within the listener's observation.
    reset_options: ClassVar[tuple[str, ...]] = ("instruction",)

    def __init__(self, config: GameConfig, subset: str = "train", render_mode: str | None = None) -> None:
        if not isinstance(config, GameConfig):
            raise UsageError(f"config must be a commgscan.games.config.GameConfig; got a {type(config).__name__}.")
        require_choice("subset", subset, ["train", "test"])
        require_choice("render_mode", render_mode, [None, *self.metadata["render_modes"]])
        self.config, self.render_mode = config, render_mode
        self.possible_agents = [SPEAKER, LISTENER, ASKER] if config.question_size else [SPEAKER, LISTENER]
        self.agents: list[str] = []
        self.referee, self._split, self._channel = config.new_referee(), config.concept_split, channel_of(config)
        self.subset, self.concept_weights = config.subset_name(subset), self._split.weights(subset)
        self.status: int | None = None  # That of the latest episode.
        self._is_seeded = False
        self.observation_spaces: dict[str, spaces.Space] = {
            SPEAKER: self._speaker_space(),
            LISTENER: spaces.Dict(self._view_spaces() | {MESSAGE: self._channel.signal_space()}),
        }
        self.action_spaces = {SPEAKER: self._channel.answer_space(), LISTENER: spaces.Discrete(config.action_count)}
        self._in_turns = config.speaks_in_turns
        if self._in_turns:
            self._add_dialogue_spaces()
        self.state_space = self._state_space()

    @cached_property
    def np_random(self) -> np.random.Generator:
        """The source of scenes and channel noise. A copy of an env that was never given a seed makes its own."""
        return np.random.default_rng()

    def __getstate__(self) -> dict[str, Any]:
        # Vector envs are made of copies, which must not all draw the same scenes unless a seed asks for that.
        return {name: each for name, each in vars(self).items() if self._is_seeded or name != "np_random"}

    @property
    def turn(self) -> str:
        """The agent whose next action counts."""
        self._require_episode()
        return LISTENER if self.transcript.is_over else ASKER if self.transcript.awaits_question else SPEAKER

    def observation_space(self, agent: str) -> spaces.Space:
        """What an agent observes."""
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space:
        """What an agent can do."""
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[dict, dict]:
        """Start an episode. `options` may hold an "instruction", or on the grid a whole "scene"."""
        options = {} if options is None else options
        if not isinstance(options, Mapping):
            named = " or a ".join(map(repr, self.reset_options))
            raise UsageError(f"options must be a dictionary with an {named}; got {options!r}.")
        warn_of_unknown("option", options, self.reset_options)
        if seed is not None:
            self.np_random, self._is_seeded = _seeded(seed), True
        self._begin(options)
        self.transcript = Transcript(self._channel, 1)
        self._signal = self.transcript.received[0]
        self.status, self.agents = RUNNING, list(self.possible_agents)
        return self._observe(), self._infos()

    def step(self, actions: dict[str, Any]) -> tuple[dict, dict, dict, dict, dict]:
        """Take the action of the agent whose turn it is, and ignore the others'."""
        if not self.agents:
            if self.status is not None and isinstance(actions, Mapping) and not actions:
                return {}, {}, {}, {}, {}  # SuperSuit's black_death takes one empty step after the end.
            raise UsageError("No episode is running. Call reset() first.")
        if not isinstance(actions, dict | Mapping):
            raise UsageError(f"actions must be a dictionary by agent, such as {{'listener': 2}}; got {actions!r}.")
        warn_of_unknown("agent", actions, self.possible_agents)
        actor, reward = self.turn, 0.0
        if actor not in actions:
            raise UsageError(f"It is the {actor}'s turn, but the actions have no {actor!r}.")
        action = self.checked_action(actions[actor])
        if actor == LISTENER:
            reward, self.status = self._act(action)
        elif actor == ASKER:
            self.transcript.ask(action)
        else:
            self.transcript.answer(action[None], self.np_random)
            self._signal = self.transcript.received[0]
        if self.status != RUNNING:
            self.agents = []
        if self.render_mode == "human":
            self.render()
        terminations = dict.fromkeys(self.possible_agents, self.status in (SOLVED, FAILED))
        truncations = dict.fromkeys(self.possible_agents, self.status == TIMED_OUT)
        return self._observe(), dict.fromkeys(self.possible_agents, reward), terminations, truncations, self._infos()

    def checked_action(self, action: Any) -> Any:
        """An action of the agent whose turn it is, or a UsageError."""
        if (actor := self.turn) == LISTENER:
            return checked_choice(action, self._action_count, "An action")
        if actor == ASKER:
            return checked_choice(action, self.config.question_size, "A question")
        return self._answer(action)

    def state(self) -> np.ndarray:
        """For centralised critics: all agents' observations, flattened."""
        self._require_episode()
        return np.asarray(spaces.flatten(self._joint_space, GameEnv._observe(self)), np.float32)

    def render(self) -> np.ndarray | str | None:
        """The scene as a picture, as text or printed, by `render_mode`."""
        if self.render_mode is None:
            warnings.warn("render() shows nothing without a render_mode. Make the env with one.", stacklevel=2)
            return None
        self._require_episode()
        if self.render_mode == "human":
            print(self._shown(), end="\n\n")
            return None
        return self._shown()

    def _speaker_space(self) -> spaces.Space:
        space = self.config.speaker_space
        if space is None:
            return spaces.MultiDiscrete(self.config.word_counts)
        return spaces.Box(space.low.astype(np.float32), space.high.astype(np.float32))

    def _view_spaces(self) -> dict[str, spaces.Space]:
        return {self.view_key: self.referee.game.view_space}

    def _add_dialogue_spaces(self) -> None:
        config, seen = self.config, self.observation_spaces
        so_far = {ROUND: spaces.Box(0, config.rounds - 1, (), np.int64), MESSAGE: self._channel.signal_space()}
        question = spaces.Box(NO_QUESTION, max(0, config.question_size - 1), (), np.int64)
        seen[SPEAKER] = spaces.Dict({VIEW: seen[SPEAKER], QUESTION: question} | so_far)
        if config.question_size:
            seen[ASKER] = spaces.Dict(self._view_spaces() | so_far)
            self.action_spaces[ASKER] = spaces.Discrete(config.question_size)

    def _state_space(self) -> spaces.Box:
        self._joint_space = spaces.Dict(self.observation_spaces)
        return vector_space(self._joint_space)

    def _begin(self, options: Mapping[str, Any]) -> None:
        """Start an episode, and note its `concept`, its `instruction` and what the speaker is `_told`."""
        split, rng = self._split, self.np_random
        if "instruction" in options:
            self.concept = split.rows(split.read(options["instruction"]))
            start_on(self.referee, self.concept, rng, self.subset)
        else:
            self.concept = self.referee.reset(split.rows(split.draw(self.concept_weights, 1, rng)), rng, self.subset)[0]
        self.instruction = split.space.text(self.concept)  # Not in the infos, which other libraries turn into tensors.
        self._told = self.concept if self.config.speaker_space is None else self.referee.speaker_view()[0]
        self._look()

    def _act(self, action: int) -> tuple[float, int]:
        rewards, statuses = self.referee.step(ONLY, np.array([action]))
        if statuses[0] == RUNNING:  # A game is never asked about an episode that has ended, so the last view stays.
            self._look()
        return float(rewards[0]), int(statuses[0])

    def _look(self) -> None:
        self._view = self.referee.view(ONLY)[0]
        if self.render_mode:
            self._rendered = (
                self.referee.picture(0) if self.render_mode == "rgb_array" else self.referee.game.scene_text(0)
            )

    def _views(self) -> dict[str, Any]:
        return {self.view_key: self._view.copy()}

    def _shown(self) -> np.ndarray | str:
        if self._rendered is None:
            raise UsageError(f"The game {self.referee.name} has no pictures. Use the render_mode 'ansi'.")
        return self._rendered

    def _observe(self) -> dict[str, Any]:
        seen: dict[str, Any] = {SPEAKER: self._told.copy(), LISTENER: self._views() | {MESSAGE: self._signal.copy()}}
        if self._in_turns:
            so_far = self.transcript
            now = min(so_far.round, self.config.rounds - 1)  # A critic may be asked of an episode's last observation.
            heard = {QUESTION: np.array(so_far.question[0]), MESSAGE: so_far.sent[0]}
            seen[SPEAKER] = {VIEW: seen[SPEAKER], ROUND: np.array(now)} | heard
            if self.config.question_size:
                seen[ASKER] = self._views() | {ROUND: np.array(now), MESSAGE: self._signal.copy()}
        return seen

    def _infos(self) -> dict[str, dict[str, Any]]:
        has_success = self.referee.game.has_success
        return {agent: {IS_SOLVED: self.status == SOLVED} if has_success else {} for agent in self.possible_agents}

    def _answer(self, action: Any) -> np.ndarray:
        return self._channel.checked_answer(action)

    def _require_episode(self) -> None:
        if self.status is None:
            raise UsageError("There is no scene yet. Call reset() first.")

    @cached_property
    def _action_count(self) -> int:
        return self.config.action_count


def vector_space(space: spaces.Space) -> spaces.Box:
    """That of a space's flattened samples, as float32."""
    flat: Any = spaces.flatten_space(space)
    return spaces.Box(flat.low.astype(np.float32), flat.high.astype(np.float32))


def checked_choice(action: Any, count: int, name: str) -> int:
    """An action of a Discrete space as an integer, or a UsageError that calls it `name`."""
    number = action.item() if getattr(action, "size", None) == 1 else action
    if not (isinstance(number, int | Integral) and 0 <= int(number) < count):
        raise UsageError(f"{name} is an integer from 0 to {count - 1}; got {action!r}.")
    return int(number)


def _seeded(seed: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise UsageError(f"seed must be an integer, 0 or more; got {seed!r}.") from None


def require_choice(name: str, value: Any, choices: list) -> None:
    """Refuse an argument that is none of its choices."""
    if value not in choices:
        raise UsageError(f"{name} must be one of {choices}; got {value!r}.")
