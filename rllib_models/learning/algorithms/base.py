"""What all algorithms share: an optimiser for each agent."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Annotated, Any

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from commgscan.env import ASKER, LISTENER, SPEAKER
from commgscan.errors import UsageError, warn
from rllib_models.config.components import BUILT_IN, declare
from rllib_models.config.components.options import arguments_for, derived_by, inheritable, options_of, takes_any_option
from rllib_models.config.settings import Settings
from rllib_models.errors import DivergedError
from rllib_models.learning.asker_training import AskerTraining
from rllib_models.learning.optimizers import optimizer_of
from rllib_models.learning.rollout.episodes import Episodes
from rllib_models.learning.terms.batch import LossBatch
from rllib_models.networks.agents import Agents
from rllib_models.runtime.streams import global_streams
from rllib_models.storage.state import State, nested, part

RATE_RANGES = {"learning_rate": "0.002:0.04:log", "speaker_rate": "0.0002:0.01:log"}
ENTROPY_RANGES = {"listener_entropy": "0.003:0.15:log", "speaker_entropy": "0.001:0.6:log"}
LEAST_DEVIATION = 1e-4  # Of advantages that are divided by theirs.
_TERMS = "terms"

Gradients = list[np.ndarray | None]


def _td_lambda_fits(settings: Settings) -> bool:
    # Other options that the algorithm lacks get a warning. This one is too easily taken for gae_lambda.
    has_it = "td_lambda" in options_of("algorithm", kind := settings.component("algorithm")) or takes_any_option(kind)
    return has_it or "td_lambda" not in settings.algorithm_options


@declare(needs={"td_lambda left out. It is for iql, vdn, qmix and maddpg; the others have gae_lambda": _td_lambda_fits})
class BaseAlgorithm:
    """Updates the agents from batches of episodes. A subclass writes `loss` for one step a batch, or else `update`."""

    def __init__(self, agents: Agents) -> None:
        self.agents, self.settings = agents, agents.settings
        self.optimizers = {
            agent: optimizer_of(self.settings, agents.parameters_of(agent)) for agent in (SPEAKER, LISTENER)
        }
        self._rates = {SPEAKER: self.settings.speaker_rate}  # The others learn at the listener's.
        if self.settings.asker_learns:
            self.optimizers[ASKER] = optimizer_of(self.settings, agents.parameters_of(ASKER))
            self._rates[ASKER] = AskerTraining(agents).rate
        if weights := [each for each in agents.terms.parameters() if each.requires_grad]:
            self.optimizers[_TERMS] = optimizer_of(self.settings, weights)
        self.held: set[str] = set()  # The agents that `descend` leaves as they are.
        self.metrics: dict[str, float] = {}  # The latest weighted value of each loss term.
        self._weights = [each for optimizer in self.optimizers.values() for each in optimizer.weights]
        self._batch: tuple[Episodes, np.random.Generator] | None = None  # What the loss terms read.
        self.anneal(1.0)

    def learn(self, episodes: Episodes, number: int, rng: np.random.Generator) -> None:
        """`update` in training mode, with the run's loss terms added to each of its steps."""
        with self._training(episodes, rng):
            self.update(episodes, number, rng)

    def update(self, episodes: Episodes, number: int, rng: np.random.Generator) -> None:
        """Learn from a batch that has its returns and advantages. `number` counts the updates before it."""
        self.descend(self.loss(episodes, rng))

    def loss(self, episodes: Episodes, rng: np.random.Generator) -> Tensor:
        """All agents' losses on a batch, summed."""
        raise NotImplementedError

    def gradients(self, episodes: Episodes, rng: np.random.Generator) -> Gradients:
        """The gradient of `loss`, as arrays that can travel between processes."""
        with self._training(episodes, rng):
            self._differentiate(self.loss(episodes, rng))
        return [None if each.grad is None else each.grad.numpy(force=True) for each in self._weights]

    def apply(self, gradients: Sequence[Gradients], shares: Sequence[float]) -> None:
        """One step down a weighted sum of `gradients`."""
        for weights, *own in zip(self._weights, *gradients, strict=True):
            terms = [share * each for share, each in zip(shares, own, strict=True) if each is not None]
            if terms and weights.requires_grad:
                weights.grad = torch.as_tensor(sum(terms), device=weights.device)
        self._step()

    def anneal(self, share: float) -> None:
        """Scale the learning rates and any entropy bonuses to a share of their first values."""
        settings, self.annealed = self.settings, share
        for name, optimizer in self.optimizers.items():
            optimizer.rate = share * self._rates.get(name, settings.learning_rate)

    def descend(self, loss: Tensor) -> None:
        """One step down a loss and the run's loss terms, for whichever weights they depend on."""
        self._differentiate(loss)
        self._step()

    def state_dict(self) -> State:
        """All that later updates depend on, apart from the agents."""
        state: State = {}
        for agent, optimizer in self.optimizers.items():
            state |= nested(f"adam.{agent}", optimizer.state_dict())
        return state

    def load_state_dict(self, state: State) -> None:
        """The inverse of `state_dict`."""
        for agent, optimizer in self.optimizers.items():
            optimizer.load_state_dict(part(f"adam.{agent}", state))

    @contextmanager
    def _training(self, episodes: Episodes, rng: np.random.Generator) -> Iterator[None]:
        self._batch = episodes, rng
        with self.agents.mode(rng, training=True):
            yield

    def _with_terms(self, loss: Tensor) -> Tensor:
        if not (self._batch and self.agents.losses):
            return loss
        batch = LossBatch(self.agents, *self._batch)  # One for all terms, so that each network runs once.
        for name, (term, function) in self.agents.losses.items():
            value = _scalar(function(batch), term.use)
            if not value.requires_grad and value.item() and term.use not in BUILT_IN["losses"]:
                warn(f"The loss {term.use} has no gradient. Compute it from batch.logits or batch.message_logits.")
            self.metrics[name] = term.weight * value.item()
            if term.weight:  # Even a gradient of 0 would let Adam's momentum move weights that are not in the loss.
                loss = loss + term.weight * value
        return loss

    def _differentiate(self, loss: Tensor) -> None:
        loss = self._with_terms(loss)
        require_finite(loss.item())
        for optimizer in self.optimizers.values():
            optimizer.zero_grad()
        loss.backward()
        self.agents.cached_table = None  # Its graph is spent, and the weights are about to change.

    def _step(self) -> None:
        for name, optimizer in self.optimizers.items():
            if name not in self.held:
                optimizer.step()


def _usual_speaker_entropy(settings: Settings) -> float:
    # A strong coverage reward fixes the first code that it finds, unless the speaker explores in proportion.
    return round(0.02 + 0.4 * max(0, settings.value("lambda1")), 6)


class WithEntropyBonus(BaseAlgorithm):
    """One whose agents have stochastic policies, and are paid for keeping them so."""

    @inheritable("algorithm")
    def __init__(
        self,
        agents: Agents,
        listener_entropy: Annotated[
            float, Field(ge=0, description="entropy bonus of the listener, at the start")
        ] = 0.045,
        speaker_entropy: Annotated[
            float, Field(ge=0, description="entropy bonus of the speaker, at the start (0.02 + 0.4·λ1)")
        ] = derived_by(_usual_speaker_entropy),
    ) -> None:
        super().__init__(agents)
        self._first_bonuses = {SPEAKER: speaker_entropy, LISTENER: listener_entropy}
        if self.settings.asker_learns:
            self._first_bonuses[ASKER] = AskerTraining(agents).entropy

    @property
    def entropy_weights(self) -> dict[str, float]:
        """Each agent's bonus, as it has been annealed."""
        return {agent: self.annealed * bonus for agent, bonus in self._first_bonuses.items()}


class Algorithm(WithEntropyBonus):
    """An on-policy algorithm, whose batches have advantages. A subclass writes `loss`, or else `update`."""

    @inheritable("algorithm")
    def __init__(
        self,
        agents: Agents,
        gae_lambda: Annotated[float, Field(ge=0, le=1, description="GAE's λ; 1 gives Monte Carlo advantages")] = 0.8,
        value_weight: Annotated[float, Field(ge=0, description="weight of the value baseline's loss")] = 2.0,
    ) -> None:
        super().__init__(agents)
        self.gae_lambda, self.value_weight = gae_lambda, value_weight


def algorithm_of(agents: Agents) -> BaseAlgorithm:
    """A fresh instance of the algorithm that the agents' settings name."""
    settings, kind = agents.settings, agents.settings.component("algorithm")
    if not (isinstance(kind, type) and issubclass(kind, BaseAlgorithm)):
        raise UsageError(f"An algorithm is a subclass of rllib_models.Algorithm, and {settings.algorithm} is not.")
    with global_streams(settings.seed, "algorithm") if agents.has_user_code else nullcontext():
        return kind(agents, **arguments_for("algorithm", kind, settings.algorithm_options))


def _scalar(value: Any, use: str) -> Tensor:
    if not isinstance(value, Tensor | float | int) or torch.as_tensor(value).numel() != 1:
        found = f"shape {tuple(value.shape)}" if isinstance(value, Tensor) else type(value).__name__
        raise UsageError(f"The loss {use} must return a scalar tensor; got {found}.")
    return torch.as_tensor(value).reshape(())


def require_finite(loss: float) -> None:
    """Stop training before a loss that has overflowed can spoil the weights."""
    if not math.isfinite(loss):
        raise DivergedError(f"The loss became {loss}. Lower the rates or the λs.")
