"""A user's own components keep their state through resuming and workers, and repeat whatever they draw from."""

import random
from collections import Counter, defaultdict, deque
from itertools import count

import numpy as np
import pytest
import torch
from helpers import assert_same_state, batch_of, finished, resumed_at_every_update, trainer_of, with_workers

from commgscan.errors import UsageError
from rllib_models import resolve, save_run
from rllib_models.learning import shaping
from rllib_models.learning.terms.checks import require_saveable_state
from rllib_models.storage.run_folder import RunFolder
from tuning import api

SHORT = {"episodes": 256, "batch_episodes": 32}


class Novelty:
    """Pays 1/√visits for each concept."""

    def __init__(self, settings):
        self.visits = Counter()

    def __call__(self, batch):
        concepts = list(map(tuple, batch.concepts))
        self.visits.update(concepts)
        return np.array([self.visits[each] ** -0.5 for each in concepts])


class NoveltyInABuffer(torch.nn.Module):
    def __init__(self, settings):
        super().__init__()
        self.register_buffer("visits", torch.zeros(16))

    def forward(self, batch):
        ids = torch.from_numpy(batch.concepts @ [4, 1])
        self.visits += ids.bincount(minlength=16)
        return self.visits[ids] ** -0.5


class Mean:
    value = 0.0


class Hoarder:
    def __init__(self, settings):
        self.settings, self.mean, self.recent = settings, Mean(), deque(maxlen=3)
        self.table, self.seen = defaultdict(lambda: defaultdict(int)), set()
        self.rng, self.python_rng, self.constant = np.random.default_rng(1), random.Random(1), np.ones(1000)

    def __call__(self, batch):
        for concept, message in zip(batch.concepts, batch.messages, strict=True):
            self.table[concept.tobytes()][tuple(message)] += 1
            self.seen.add(tuple(message.tolist()))
        self.recent.append(torch.tensor(batch.task_reward))
        self.mean.value += batch.task_reward.mean()
        self.lazy = getattr(self, "lazy", np.zeros(2)) + 1
        sums = sum(map(len, self.table.values())), len(self.seen), sum(map(sum, self.recent)), self.mean.value
        return batch.last * float(sum(sums) + self.lazy[0] + self.rng.random() + self.python_rng.random()) / 100


class SavesItself:
    def __init__(self, settings):
        self.calls = count()

    def __call__(self, batch):
        return batch.last / (1 + next(self.calls))

    def state_dict(self):
        self.calls = count(calls := next(self.calls))
        return {"calls": calls}

    def load_state_dict(self, state):
        self.calls = count(state["calls"])


class Fading:
    def __init__(self, settings):
        self.steps = 0

    def __call__(self, batch):
        self.steps += 1
        return batch.logits.square().mean() / self.steps


class CountingDiscriminator(torch.nn.Module):
    def __init__(self, settings):
        super().__init__()
        self.counts = np.ones(settings.slots * settings.slot_size, np.float32)

    def fit(self, signals, concepts):
        self.counts = self.counts + signals.sum(0).numpy()

    def forward(self, signals, concepts):
        return signals @ torch.from_numpy(np.log(self.counts))


def noisy(batch):
    return np.random.rand(len(batch.concepts)) + random.random() + torch.rand(1).item()


KEEPERS = [
    *({"rewards": {"own": kind}} for kind in (Novelty, NoveltyInABuffer, Hoarder, SavesItself, noisy)),
    {"losses": {"own": Fading}},
    {"discriminator": CountingDiscriminator},
]


@pytest.mark.parametrize("own", KEEPERS)
def test_a_run_resumed_from_its_folder_or_with_workers_ends_as_an_unbroken_one(own, tmp_path, monkeypatch):
    monkeypatch.setattr("rllib_models.analysis.evaluation.EPISODES", 8)
    unbroken, resumed = (trainer_of(**SHORT, **own) for _ in range(2))
    for _ in range(3):
        unbroken.step()
    resumed.load_state_dict(RunFolder(save_run(unbroken, tmp_path)).checkpoint())
    assert_same_state(resumed.train(), unbroken.train())
    assert_same_state(resumed_at_every_update(**SHORT, **own), with_workers(**SHORT, **own).train())
    require_saveable_state(unbroken.settings)


@pytest.mark.parametrize("parallelism", ["overlap", "lockstep"])
@pytest.mark.parametrize("kind", [Novelty, NoveltyInABuffer])
def test_workers_count_together(kind, parallelism):
    trainer = with_workers(**SHORT, rewards={"own": kind}, parallelism=parallelism)
    alone = trainer_of(**SHORT, rewards={"own": kind})
    means = [[each.step()["own_reward"] for _ in range(8)] for each in (trainer, alone)]
    assert means[0] == pytest.approx(means[1], abs=0.06)
    visits = trainer.agents.rewards["own_reward"][1].visits
    assert (visits.total() if kind is Novelty else visits.sum()) == 256


@pytest.mark.parametrize("paid_to", ["both", "speaker", "listener"])
def test_the_learner_pays_what_a_worker_would_have(paid_to):
    whole, parted = (trainer_of(rewards={"own": {"use": Novelty, "paid_to": paid_to}}) for _ in range(2))
    with parted.agents.as_worker():
        episodes = batch_of(parted)
    shaping.add_learners_rewards(parted.agents, episodes, np.random.default_rng(0))
    expected = batch_of(whole)
    for agent, field in [
        ("listener", "rewards"),
        *((a, f) for a in ("speaker", "listener") for f in ("returns", "advantages")),
    ]:
        assert getattr(getattr(episodes, agent), field) == pytest.approx(
            getattr(getattr(expected, agent), field), abs=1e-5
        )


def test_workers_get_what_a_discriminator_keeps_and_a_reset_clears_it():
    trainer = with_workers(**SHORT, discriminator=CountingDiscriminator, parallelism="lockstep")
    trainer.step()
    counts = trainer.agents.discriminator.counts
    trainer.step()
    assert trainer.parallelism.pool.worker.agents.discriminator.counts.tolist() == counts.tolist() != [1] * 8
    trainer.resets._replace("discriminator")
    assert trainer.agents.discriminator.counts.tolist() == [1] * 8


def test_the_curriculums_discarded_runs_leave_no_state_and_constants_are_not_saved():
    trainer = trainer_of(preset="visual", curriculum_warmup=64, **SHORT, rewards={"own": Novelty, "more": Hoarder})
    trainer.step()
    assert trainer.agents.rewards["own_reward"][1].visits.total() == 32
    assert not [name for name in trainer.state_dict() if "constant" in name or "settings" in name]


def test_global_generators_follow_the_seed_and_are_left_as_they_were():
    def paid(seed, **rewards):
        return batch_of(trainer_of(seed=seed, rewards=rewards)).term_rewards

    np.random.seed(5), random.seed(5)
    first, other, expected = paid(0, a=noisy, b=noisy), paid(1, a=noisy), (np.random.rand(), random.random())
    assert first["a_reward"].sum() == paid(0, a=noisy)["a_reward"].sum()
    assert len({first["a_reward"].sum(), first["b_reward"].sum(), other["a_reward"].sum()}) == 3
    np.random.seed(5), random.seed(5)
    assert (np.random.rand(), random.random()) == expected


CALLS = count()


def counts_outside(batch):
    return batch.last * next(CALLS)


class CountsOutOfSight:
    def __init__(self, settings):
        self.calls = count()

    def __call__(self, batch):
        return batch.last * next(self.calls)


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"rewards": {"own": counts_outside}}, "reward own keeps state.*cannot save"),
        ({"rewards": {"own": CountsOutOfSight}}, "reward own keeps state.*cannot save"),
        ({"losses": {"own": Fading}, "workers": 1, "parallelism": "gradients"}, "loss own keeps state.*overlap"),
    ],
)
def test_state_that_would_be_lost_is_refused_before_training(tmp_path, values, cause):
    with pytest.raises(UsageError, match=cause):
        api.train(tmp_path, **values)


def test_a_class_turns_a_large_batchs_default_from_shared_gradients():
    large = {"batch_episodes": 1024}
    assert [resolve(large, {"rewards": {"own": each}}).parallelism for each in (noisy, Novelty)] == [
        "gradients",
        "overlap",
    ]


SCRIPT = """
import sys, torch
from rllib_models import Trainer, resolve, save_run
from rllib_models.learning.algorithms.mappo import Mappo
from rllib_models.networks.discriminators import SlotDiscriminator

class Loss(torch.nn.Module):
    def __init__(self, settings):
        super().__init__()
        self.scale, self.calls = torch.nn.Parameter(torch.ones(())), 0
    def forward(self, batch):
        self.calls += 1
        return self.scale * batch.logits.square().mean()

class Learner(Mappo): pass
class Reader(SlotDiscriminator): pass
def reward(batch): return batch.last
def metric(batch): return 1.0

terms = {"losses": {"own": Loss}, "rewards": {"own": reward}, "metrics": {"own": metric}}
settings = resolve(terms | {"algorithm": Learner, "discriminator": Reader, "episodes": 256})
save_run(Trainer.build(settings).train(), sys.argv[1])
"""


def test_a_run_opens_without_the_scripts_parts_that_only_training_needed(tmp_path, command):
    finished(run := tmp_path / "run", program=("-c", SCRIPT))
    then = RunFolder(run).evaluation_file.read_text()
    with pytest.warns(UserWarning, match="metric own is left out"):
        now = api.evaluate(run)
        assert trainer_of(frozen_speaker=str(run), episodes=32).train().episodes == 32
    assert all(f'"{key}": {now[key]}' in then for key in ("train_success", "zero_shot_success", "topsim"))
    for arguments in (["report"], ["play", "walk to the red square"], ["export", "--out", tmp_path / "lines"]):
        assert command(arguments[0], run, *arguments[1:])[0] == 0
    status, _, errors = command("train", "--out", run, "--resume", "--episodes", 512)
    assert (status, "notebook or a script" in errors) == (2, True)


@pytest.mark.parametrize("name", ["gamma", "lambda1", "budget"])
def test_a_metric_never_overwrites_a_setting_in_a_table(tmp_path, monkeypatch, name):
    monkeypatch.setattr("rllib_models.analysis.evaluation.EPISODES", 8)
    run = save_run(trainer_of(episodes=32, metrics={name: lambda batch: -7}).train(), tmp_path)
    for table in (api.load(run), api.load(run, curves=True)):
        assert (table[f"figures.{name}"][0], table.gamma[0], table.lambda1[0]) == (-7, 0.9, 0.65)
    assert table.budget[0] == 32
