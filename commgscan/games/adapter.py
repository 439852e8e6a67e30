"""Any PettingZoo env that has a speaker and a listener, as a `Game`."""

import inspect
import pkgutil
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from reprlib import repr as brief
from typing import Annotated, Any

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.utils.conversions import aec_to_parallel
from pydantic import BeforeValidator, Field

from commgscan.config import as_list
from commgscan.errors import UsageError
from commgscan.games.base import Game
from commgscan.games.referee import MAX_STEPS
from commgscan.world.state import FAILED, RUNNING, SOLVED, TIMED_OUT

_Env = Annotated[Any, Field(description="what makes the env, as module:name")]
_EnvOptions = Annotated[dict[str, Any] | None, Field(description="its keyword arguments")]
_Speaker = Annotated[str, Field(description="the agent whose first observation the speaker sees")]
_Listener = Annotated[str, Field(description="the agent that acts, and whose reward counts")]
_Heard = Annotated[
    tuple[int, int] | None,
    BeforeValidator(as_list),
    Field(description="where the env's own message begins and ends in the listener's observation, which loses it"),
]
_Concept = Annotated[
    Any, Field(description="a function from the speaker's first observation to a value for each attribute")
]
_SuccessKey = Annotated[str, Field(description="the key of the listener's last info that says whether it succeeded")]
_Truncation = Annotated[
    int, Field(ge=0, le=MAX_STEPS, description="steps after which an episode is cut off; 0 for never")
]

_RANDOM_EPISODES = 32
_SURVEYED = 1000  # Episodes whose concepts give the attributes' values.
_PACKAGES = ("commgscan", "rllib_models", "tuning")


class PettingZooGame(Game):
    """Any PettingZoo env with a speaker and a listener. The project's channel takes the place of its own."""

    holds_out = "nothing"
    most_episodes = 64

    def __init__(
        self,
        env: _Env,
        speaker: _Speaker = "speaker",
        listener: _Listener = "listener",
        env_options: _EnvOptions = None,
        heard: _Heard = None,
        concept: _Concept = None,
        success_key: _SuccessKey = "",
        truncate_after: _Truncation = 0,
    ) -> None:
        self._make, self._env_options = _env_maker(env), env_options or {}
        self._speaker, self._listener, self._success_key = speaker, listener, success_key
        self._concept = concept and _imported("concept", concept)
        self._truncates, self.max_steps = bool(truncate_after), truncate_after or MAX_STEPS
        self.has_success = bool(success_key)
        self._envs = [first := self._new_env()]
        self._check_agents(first)
        self._spaces = {agent: first.observation_space(agent) for agent in (speaker, listener)}
        self.speaker_space, whole = (_box(agent, space) for agent, space in self._spaces.items())
        self._shown = _shown(whole, heard)
        self.view_space = spaces.Box(whole.low[self._shown], whole.high[self._shown], dtype=whole.dtype)  # type: ignore[arg-type]
        actions = first.action_space(listener)
        if not isinstance(actions, spaces.Discrete):
            raise UsageError(f"The env's {listener} must have Discrete actions; got {actions}.")
        self.action_count, self._first_action = int(actions.n), int(actions.start)
        # The env's own speaker always does the same, so its channel carries nothing.
        first.action_space(speaker).seed(0)
        self._silence = first.action_space(speaker).sample()
        self.attributes = self._surveyed() if self._concept else {}
        self.typical_steps, self.return_spread = self._random_play()

    def reset(self, concepts: np.ndarray, rng: np.random.Generator, subset: str) -> None:
        """An env for each episode, with a seed of its own."""
        self._envs += [self._new_env() for _ in range(len(concepts) - len(self._envs))]
        seeds = rng.integers(2**31, size=len(concepts)).tolist()
        firsts = [self._started(env, seed) for env, seed in zip(self._envs, seeds, strict=False)]
        self._told = [each[self._speaker] for each in firsts]
        self._seen = [each[self._listener] for each in firsts]
        self._steps = [0] * len(firsts)

    def speaker_view(self) -> np.ndarray:
        """The speaker's first observation."""
        return self._stacked(self._speaker, self._told)

    def view(self, rows: np.ndarray) -> np.ndarray:
        """The listener's latest observation, without `heard`."""
        return self._stacked(self._listener, [self._seen[row] for row in rows.tolist()])[:, self._shown]

    def step(self, rows: np.ndarray, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The listener's rewards. An episode ends when the listener's does."""
        rewards, statuses = zip(*map(self._step, rows.tolist(), actions.tolist()), strict=True)
        return np.array(rewards), np.array(statuses)

    def drawn_concepts(self) -> np.ndarray:
        """What `concept` makes of each speaker's observation."""
        rows = np.zeros((len(self._told), len(self.attributes)), np.int64)
        for row, observation in enumerate(self._told if self._concept else ()):
            for place, (name, word) in enumerate(self._words(observation).items()):
                if word not in (known := list(self.attributes.get(name, ()))):  # type: ignore[arg-type]
                    raise UsageError(
                        f"concept gave {name} the value {word!r}, which it had in none of {_SURVEYED:,} episodes. "
                        "Merge rare values with others."
                    )
                rows[row, place] = known.index(word)
        return rows

    def picture(self, row: int) -> np.ndarray | None:
        """The env's own, if `env_options` has render_mode = "rgb_array"."""
        env = self._envs[row]
        return env.render() if getattr(env, "render_mode", None) == "rgb_array" else None  # type: ignore[return-value]

    def _step(self, row: int, action: int) -> tuple[float, int]:
        env, listener = self._envs[row], self._listener
        joint = {listener: self._first_action + action}
        if self._speaker in env.agents:
            joint[self._speaker] = self._silence
        seen, rewards, terminated, truncated, infos = env.step(joint)
        self._steps[row] += 1
        try:
            reward, ended, cut = rewards[listener], terminated[listener], truncated[listener]
            if not (ended or cut or (self._truncates and self._steps[row] == self.max_steps)):
                self._seen[row] = seen[listener]
                return reward, RUNNING
        except KeyError:
            raise UsageError(
                f"The env's step must give {listener!r} an observation, a reward and both flags until its episode ends."
            ) from None
        if self._success_key and self._success_key not in infos.get(listener, {}):
            raise UsageError(f"success_key = {self._success_key!r}, but the listener's last info has no such key.")
        if self._success_key and infos[listener][self._success_key]:
            return reward, SOLVED
        return reward, FAILED if ended else TIMED_OUT

    def _new_env(self) -> ParallelEnv:
        env = self._make(**self._env_options)
        if isinstance(env, AECEnv) and env.metadata.get("is_parallelizable"):
            env = aec_to_parallel(env)
        if not isinstance(env, ParallelEnv):
            raise UsageError(f"env must make a ParallelEnv, or an AECEnv that is_parallelizable; got {brief(env)}.")
        return env

    def _check_agents(self, env: ParallelEnv) -> None:
        agents = list(env.possible_agents)
        for role, name in (("speaker", self._speaker), ("listener", self._listener)):
            if name not in agents:
                raise UsageError(f"The env has no agent {name!r}. Give game_options.{role} one of {brief(agents)}.")
        if len(agents) != 2 or self._speaker == self._listener:
            raise UsageError(f"The env must have two agents, a speaker and a listener; got {brief(agents)}.")

    def _started(self, env: ParallelEnv, seed: int) -> dict[str, Any]:
        result = env.reset(seed=seed)
        seen = result[0] if isinstance(result, tuple) and result else None
        for agent in (self._speaker, self._listener):
            if not (isinstance(seen, Mapping) and agent in seen):
                raise UsageError(f"The env's reset must return observations and infos, with one for {agent!r}.")
        return seen  # type: ignore[return-value]

    def _stacked(self, agent: str, observations: list) -> np.ndarray:
        space = self._spaces[agent]
        if not (isinstance(space, spaces.Box) and space.shape):
            return np.array([spaces.flatten(space, each) for each in observations])
        for each in observations:
            if np.shape(each) != space.shape:
                raise UsageError(f"The env's {agent} must observe the shape {space.shape}; got {np.shape(each)}.")
        return np.array(observations)

    def _words(self, observation: Any) -> dict[str, str]:
        values = self._concept(observation)
        if not isinstance(values, Mapping):
            listed = np.atleast_1d(np.asarray(values, object)).tolist()
            names = [f"attribute{place + 1}" for place in range(len(listed))] if len(listed) > 1 else ["concept"]
            values = dict(zip(names, listed, strict=False))
        return {str(name): str(value) for name, value in values.items()}

    def _surveyed(self) -> dict[str, list[str]]:
        said = [self._words(self._started(self._envs[0], seed)[self._speaker]) for seed in range(_SURVEYED)]
        if not said[0] or any(list(each) != list(said[0]) for each in said):
            raise UsageError("concept must return a value for each attribute, with the same attributes every time.")
        found = {name: sorted({each[name] for each in said}, key=lambda word: (len(word), word)) for name in said[0]}
        for name, words in found.items():
            if not 2 <= len(words) <= _SURVEYED // 2:
                raise UsageError(
                    f"concept gave {name} {len(words):,} different values in {_SURVEYED:,} episodes. "
                    "An attribute needs a few values that recur."
                )
        return found

    def _random_play(self) -> tuple[int, float]:
        """The most steps in some episodes, and the deviation of their returns."""
        rng, returns, longest = np.random.default_rng(0), [], 0
        for _ in range(_RANDOM_EPISODES):
            self.reset(np.zeros((1, 0)), rng, "train")
            earned, status = 0.0, RUNNING
            while status == RUNNING:
                if self._steps[0] == MAX_STEPS:
                    raise UsageError(
                        f"The env's step did not end an episode within {MAX_STEPS:,} steps. "
                        "Give truncate_after, or make it end."
                    )
                reward, status = self._step(0, int(rng.integers(self.action_count)))
                earned += reward
            returns.append(earned)
            longest = max(longest, self._steps[0])
        if not np.isfinite(returns).all():
            raise UsageError("The env's step must give rewards that are finite numbers; got NaN or infinity.")
        return longest, float(np.std(returns))


def _imported(option: str, given: Any) -> Callable:
    try:
        found = pkgutil.resolve_name(given) if isinstance(given, str) else given
    except (ImportError, AttributeError, ValueError) as error:
        raise UsageError(f"Cannot import {option} = {given!r}: {error}. Write it as module:name.") from None
    if not callable(found):
        raise UsageError(f"{option} must name a function or a class, as module:name; got {brief(found)}.")
    return found


def _env_maker(given: Any) -> Callable:
    """A run's folder may come from anyone, and must not have just any installed function called with its options."""
    maker = _imported("env", given)
    if inspect.isclass(maker) and issubclass(maker, ParallelEnv | AECEnv):
        return maker
    if inspect.isfunction(maker):
        file = Path(maker.__code__.co_filename)
        installed = any(map(file.is_relative_to, (sys.prefix, sys.base_prefix))) or "site-packages" in file.parts
        is_users = not (installed or file.name.startswith("<frozen") or maker.__module__.startswith(_PACKAGES))
        if is_users or "env" in maker.__name__.lower().split("_") or maker.__module__.startswith("pettingzoo."):
            return maker
    raise UsageError(
        "env must be a PettingZoo env's class, a function of your own, or an installed one with a name such as "
        f"parallel_env; got {brief(maker)}."
    )


def _box(agent: str, space: spaces.Space) -> spaces.Box:
    if isinstance(space, spaces.Box) and space.shape:
        return space
    if not space.is_np_flattenable:
        raise UsageError(f"The env's {agent} must observe a fixed number of numbers; got {space}.")
    return spaces.flatten_space(space)  # type: ignore[return-value]


def _shown(space: spaces.Box, heard: tuple[int, int] | None) -> np.ndarray | slice:
    if not heard:
        return slice(None)
    (start, stop), size = heard, space.shape[0]
    if len(space.shape) > 1 or not 0 <= start < stop <= size or stop - start == size:
        raise UsageError(
            f"heard = {list(heard)} must mark a part of the listener's observation, from its first place up to but "
            f"not including its second. That has the shape {space.shape}."
        )
    return np.r_[0:start, stop:size]
