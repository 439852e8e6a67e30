"""The PettingZoo env, for RLlib's stock sampler."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from ray.rllib.env.multi_agent_env import MultiAgentEnv

from commgscan.env import LISTENER, SPEAKER, env_of
from commgscan.envs.parallel import IS_SOLVED, ONLY
from commgscan.world.state import RUNNING, SOLVED
from rllib_models.config.settings import Settings
from rllib_models.learning.rollout.columns import CONCEPT, MESSAGE, OPTION, SOLUTION, VIEW
from rllib_models.learning.rollout.play import held_option
from rllib_models.networks.listeners.attention import CHOOSING
from rllib_models.rllib.evaluation import SUBSET, subset_weights
from rllib_models.rllib.settings import settings_in


class TurnEnv(MultiAgentEnv):
    """Asks only the agent whose turn it is, so no ignored action enters a loss, and holds the master's choice."""

    def __init__(self, config: Mapping[str, Any]) -> None:
        super().__init__()
        settings = settings_in({name: value for name, value in config.items() if name != SUBSET})
        self.game = env_of(settings)
        self._subset = config.get(SUBSET, "train")
        self.draw_as(settings)
        self.possible_agents = [SPEAKER, LISTENER]
        self.agents = [SPEAKER, LISTENER]
        self._to_choose_from = len(settings.sub_policies)
        self._has_view = settings.speaker_space is not None
        # Whether or not a loss uses it: an env's settings do not say which of RLlib's algorithms is learning.
        self._shows_solution = settings.game_instance.offers("solution")
        speaker = self.game.observation_space(SPEAKER)
        if self._has_view:
            speaker = spaces.Dict({VIEW: speaker, CONCEPT: _number_to(settings.space.count - 1)})
        listener = self._listener_parts(self.game.observation_space(LISTENER), _number_to(self._to_choose_from))
        listener |= {SOLUTION: _number_to(settings.action_count - 1)} if self._shows_solution else {}
        self.observation_spaces = {SPEAKER: speaker, LISTENER: spaces.Dict(listener)}
        self.action_spaces = self.game.action_spaces
        self.observation_space = spaces.Dict(self.observation_spaces)
        self.action_space = spaces.Dict(self.action_spaces)
        # The learner sends another for each batch, which follows from the run's seed.
        self.rng = np.random.default_rng([getattr(config, name, 0) for name in ("worker_index", "vector_index")])

    def draw_as(self, settings: Settings) -> None:
        """Take a run's holdout. It can follow from the seed or from a borrowed agent, which an env is not told."""
        self.game.concept_weights = subset_weights(settings, self._subset)
        self.game.subset = self._subset

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[dict, dict]:
        """Start an episode. RLlib's own seeds overlap between runs, so they are ignored in favour of `rng`."""
        self._seen, _ = self.game.reset(int(self.rng.integers(2**63)), options)
        self._option = np.array(CHOOSING)
        self._return = 0.0
        return {SPEAKER: self._speaker_parts()}, {}

    def step(self, actions: dict) -> tuple[dict, dict, dict, dict, dict]:
        """Take the message, the master's choice or the listener's action."""
        reward, terminated, truncated = 0.0, False, False
        if LISTENER in actions and self._to_choose_from and self._option == CHOOSING:
            self._option = held_option(np.array([actions[LISTENER]]), self._to_choose_from, self.rng).reshape(())
        else:
            self._seen, *results, _ = self.game.step(actions)
            reward, terminated, truncated = (result[LISTENER] for result in results)
        seen, rewards = {LISTENER: self._listener_parts(self._seen[LISTENER], self._option)}, {LISTENER: reward}
        if self._shows_solution:
            running = self.game.status == RUNNING
            seen[LISTENER][SOLUTION] = np.array(self.game.referee.solution(ONLY)[0] if running else 0)
        self._return += reward
        if terminated or truncated:  # The speaker's one step stands for the whole episode.
            seen[SPEAKER], rewards[SPEAKER] = self._speaker_parts(), self._return
        flagged, infos = [*seen, "__all__"], {LISTENER: {IS_SOLVED: self.game.status == SOLVED}}
        return seen, rewards, dict.fromkeys(flagged, terminated), dict.fromkeys(flagged, truncated), infos

    def _speaker_parts(self) -> Any:
        if not self._has_view:
            return self._seen[SPEAKER]
        return {VIEW: self._seen[SPEAKER], CONCEPT: np.array(self.game.config.space.ids(self.game.concept))}

    def _listener_parts(self, parts: Any, option: Any) -> dict[str, Any]:
        return {VIEW: parts[self.game.view_key], MESSAGE: parts[MESSAGE], OPTION: option}


def _number_to(highest: int) -> spaces.Box:
    return spaces.Box(0, highest, (), np.int64)
