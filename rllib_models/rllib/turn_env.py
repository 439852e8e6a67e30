"""The PettingZoo env, for RLlib's stock sampler."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from ray.rllib.env.multi_agent_env import MultiAgentEnv

from commgscan.channel import channel_of
from commgscan.env import ASKER, LISTENER, SPEAKER, env_of
from commgscan.envs.parallel import IS_SOLVED, ONLY
from commgscan.world.state import RUNNING, SOLVED
from rllib_models.config.settings import Settings
from rllib_models.learning.rollout.columns import CONCEPT, MESSAGE, OPTION, ROUND, SOLUTION, VIEW
from rllib_models.learning.rollout.episodes import HIDDEN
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
        self.possible_agents, self.agents = list(settings.agents), list(settings.agents)
        self._hears_questions, self._channel = settings.declared(SPEAKER).hears_questions, channel_of(settings)
        self._to_choose_from = len(settings.sub_policies)
        self._has_view = settings.speaker_space is not None
        # Whether or not a loss uses it: an env's settings do not say which of RLlib's algorithms is learning.
        self._shows_solution = settings.game_instance.offers("solution")
        self._hides_concept, seen = not settings.labels, self.game.observation_spaces
        concepts = spaces.Box(HIDDEN, 0, (), np.int64) if self._hides_concept else _number_to(settings.space.count - 1)
        listener = self._listener_parts(seen[LISTENER], _number_to(self._to_choose_from))
        listener |= {SOLUTION: _number_to(settings.action_count - 1)} if self._shows_solution else {}
        parts = {SPEAKER: self._speaker_parts(seen[SPEAKER], concepts), LISTENER: listener}
        parts |= {ASKER: self._asker_parts(seen[ASKER])} if ASKER in seen else {}
        self.observation_spaces = {
            agent: spaces.Dict(own) if isinstance(own, dict) else own for agent, own in parts.items()
        }
        whole = {} if self._hears_questions else {SPEAKER: self._channel.message_space()}
        self.action_spaces = self.game.action_spaces | whole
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
        self._return, self._unsent = 0.0, np.zeros(0)
        return {self.game.turn: self._observation(self.game.turn)}, {}

    def step(self, actions: dict) -> tuple[dict, dict, dict, dict, dict]:
        """Take a question, what the speaker says, the master's choice or the listener's action."""
        reward, terminated, truncated, actor = 0.0, False, False, self.game.turn
        if actor == LISTENER and self._to_choose_from and self._option == CHOOSING:
            self._option = held_option(np.array([actions[LISTENER]]), self._to_choose_from, self.rng).reshape(())
        elif actor == SPEAKER:
            self._unsent = np.asarray(actions[SPEAKER])
        else:
            self._seen, *results, _ = self.game.step(actions)
            reward, terminated, truncated = (result[LISTENER] for result in results)
        while self._unsent.size and self.game.turn == SPEAKER:  # A whole message goes out round by round.
            answer, self._unsent = np.split(self._unsent, [self._channel.answer_length])
            self._seen, *_ = self.game.step({SPEAKER: answer})
        self._return += reward
        rewards = {self.game.turn: reward}
        if terminated or truncated:  # The others' turns stand for the whole episode.
            rewards = dict.fromkeys(self.agents, self._return) | rewards
        seen, flagged = {agent: self._observation(agent) for agent in rewards}, [*rewards, "__all__"]
        infos = {LISTENER: {IS_SOLVED: self.game.status == SOLVED}} if LISTENER in seen else {}
        return seen, rewards, dict.fromkeys(flagged, terminated), dict.fromkeys(flagged, truncated), infos

    def _observation(self, agent: str) -> Any:
        seen = self._seen[agent]
        if agent == SPEAKER:
            concept = HIDDEN if self._hides_concept else self.game.config.concept_split.ids(self.game.concept)
            return self._speaker_parts(seen, np.array(concept))
        if agent == ASKER:
            return self._asker_parts(seen)
        parts = self._listener_parts(seen, self._option)
        if self._shows_solution:
            parts[SOLUTION] = np.array(self.game.referee.solution(ONLY)[0] if self.game.status == RUNNING else 0)
        return parts

    def _speaker_parts(self, seen: Any, concept: Any) -> Any:
        """These three serve both spaces and their samples."""
        if self._hears_questions:
            return {**seen, CONCEPT: concept}
        told = seen[VIEW] if self.game.config.speaks_in_turns else seen
        return {VIEW: told, CONCEPT: concept} if self._has_view else told

    def _asker_parts(self, parts: Any) -> dict[str, Any]:
        return {VIEW: parts[self.game.view_key], ROUND: parts[ROUND], MESSAGE: parts[MESSAGE]}

    def _listener_parts(self, parts: Any, option: Any) -> dict[str, Any]:
        return {VIEW: parts[self.game.view_key], MESSAGE: parts[MESSAGE], OPTION: option}


def _number_to(highest: int) -> spaces.Box:
    return spaces.Box(0, highest, (), np.int64)
