"""What goes on beside a stock PPO's own updates, on either API stack: the discriminator, the counters and the log."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from commgscan.errors import UsageError
from rllib_models.analysis.logbook import Logbook
from rllib_models.learning.rollout.summary import Summary, merged
from rllib_models.learning.trainer import Trainer
from rllib_models.networks.agents import Agents
from rllib_models.rllib.results import custom_metrics
from rllib_models.rllib.sources import load_borrowed_or_wait
from rllib_models.runtime.streams import stream


class AuxiliaryTrainer:
    """PPO updates the agents. This keeps the rest of a `Trainer` going."""

    def __init__(self, agents: Agents) -> None:
        load_borrowed_or_wait(agents)
        self.trainer = Trainer(agents)
        self.logbook = Logbook(self.trainer)
        self._played: list[Summary] = []  # Since the last report, like the losses.
        self._losses: list[float] = []

    def learn(self, played: Sequence[Summary], config: Any) -> None:
        """Count the episodes that PPO has just learnt from, and train the discriminator on them."""
        trainer, settings = self.trainer, self.trainer.settings
        summary = merged(played)
        ids = summary.concept_ids
        if settings.labels and (ids.min() < 0 or not trainer.agents.split.train[ids].all()):
            raise UsageError("The env trains on concepts that the models' settings withhold. Give both the same.")
        if trainer.discriminator_trainer.in_use:
            trainer.discriminator_trainer.remember(
                trainer.agents.subjects(summary), summary.messages, summary.questions
            )
            speaker_steps = config.num_epochs * math.ceil(len(ids) / (config.minibatch_size or len(ids)))
            steps = math.ceil(speaker_steps / trainer.discriminator_trainer.period)
            rng = stream(settings.seed, "learning", trainer.updates)
            self._losses += [trainer.discriminator_trainer.update(rng) for _ in range(steps)]
        trainer.episodes += len(ids)
        trainer.updates += 1
        self._played.append(summary)

    def report(self, result: dict) -> None:
        """Log an iteration, and add its metrics to its result."""
        if not self._played:
            return
        trainer, (ids, *_, metrics) = self.trainer, merged(self._played)
        metrics |= {"discriminator_loss": fmean(self._losses)} if self._losses else {}
        self._played, self._losses = [], []
        trainer.seconds += result["time_this_iter_s"]
        self.logbook.add(metrics, len(ids))
        self.logbook.renew()
        result.setdefault("custom_metrics", {}).update(custom_metrics(self.logbook))
        result["done"] |= trainer.episodes >= trainer.settings.episodes
